// A minimal .xlsx writer (ECMA-376). A workbook types each cell, whereas a spreadsheet that opens
// a CSV file reads the key "007" as 7, "7/3" as a date and "=A1" as a formula.

const XLSX_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml";
const OPENXML = "http://schemas.openxmlformats.org";
const SPREADSHEET_XMLNS = `xmlns="${OPENXML}/spreadsheetml/2006/main"`;
const RELATIONSHIP_TYPES = `${OPENXML}/officeDocument/2006/relationships`;
const MAX_WORKBOOK_CELL_LENGTH = 32767;
const UNIX_EPOCH_SERIAL = 25569; // the spreadsheet date of 1970-01-01
const MIN_DATE_SERIAL = 61; // 1900-03-01; earlier serial dates differ between applications

function formatXmlCell(value, isHeader) {
  if (value == null) return "<c/>";
  if (typeof value === "number") return `<c><v>${value}</v></c>`;
  if (value instanceof Date) {
    const serial = value / 1000 / SECONDS_PER_DAY + UNIX_EPOCH_SERIAL;
    if (serial >= MIN_DATE_SERIAL) return `<c s="1"><v>${serial}</v></c>`;
    value = value.toISOString().slice(0, run.hasTime ? 19 : 10);
  }
  const toHex = (character) => character.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0");
  const text = value
    .slice(0, MAX_WORKBOOK_CELL_LENGTH)
    .replace(/_(?=x[\da-f]{4}_)|[\0-\x08\x0b-\x1f\ufffe\uffff]/gi, (match) => `_x${toHex(match)}_`)
    .replace(/[&<>]/g, (match) => `&#${match.charCodeAt(0)};`);
  const style = isHeader ? 2 : 3;
  return `<c s="${style}" t="inlineStr"><is><t xml:space="preserve">${text}</t></is></c>`;
}

function* generateWorksheet(headers, rows) {
  yield `<worksheet ${SPREADSHEET_XMLNS}><sheetViews><sheetView workbookViewId="0">
<pane ySplit="1" topLeftCell="A2" state="frozen"/></sheetView></sheetViews>
<cols><col min="1" max="${headers.length}" width="17" customWidth="1"/></cols><sheetData>`;
  let chunk = `<row>${headers.map((text) => formatXmlCell(text, true)).join("")}</row>`;
  for (const row of rows) {
    chunk += `<row>${row.map((value) => formatXmlCell(value)).join("")}</row>`;
    if (chunk.length < 2 ** 20) continue;
    yield chunk;
    chunk = "";
  }
  yield `${chunk}</sheetData></worksheet>`;
}

// Packs [byte count, value] pairs as little-endian integers.
const packIntegers = (...fields) =>
  Uint8Array.from(
    fields.flatMap(([size, value]) => Array.from({ length: size }, (_, i) => value >>> (8 * i))),
  );

// `files` maps each ASCII path to an iterable of strings.
async function createZip(files, type) {
  const [entries, directory] = [[], []];
  let offset = 0;
  for (const [path, chunks] of Object.entries(files)) {
    const compressor = new CompressionStream("gzip");
    const output = new Response(compressor.readable).arrayBuffer();
    const writer = compressor.writable.getWriter();
    for (const chunk of chunks) await writer.write(new TextEncoder().encode(chunk));
    await writer.close();
    // A gzip member is a 10-byte header, the deflate data, the CRC-32 and the uncompressed size.
    const gzip = new Uint8Array(await output);
    const data = gzip.subarray(10, -8);
    const commonHeader = new Blob([
      packIntegers([2, 20], [2, 0], [2, 8], [2, 0], [2, 33]), // version, flags, deflate, time, date
      gzip.subarray(-8, -4),
      packIntegers([4, data.length]),
      gzip.subarray(-4),
      packIntegers([2, path.length], [2, 0]),
    ]);
    entries.push(new Blob([packIntegers([4, 0x04034b50]), commonHeader, path, data]));
    const location = packIntegers([2, 0], [2, 0], [2, 0], [4, 0], [4, offset]);
    directory.push(packIntegers([4, 0x02014b50], [2, 20]), commonHeader, location, path);
    offset += entries.at(-1).size;
  }
  const [count, directorySize] = [entries.length, new Blob(directory).size];
  const counts = packIntegers([4, 0x06054b50], [4, 0], [2, count], [2, count]);
  const trailer = packIntegers([4, directorySize], [4, offset], [2, 0]);
  return new Blob([...entries, ...directory, counts, trailer], { type });
}

// `rows` is an iterable of arrays of strings, numbers, Dates and nulls. Resolves to a Blob.
function createWorkbook(sheetName, headers, rows) {
  const formatRelationships = (targets) => {
    const items = Object.entries(targets).map(
      ([type, path]) =>
        `<Relationship Id="${type}" Type="${RELATIONSHIP_TYPES}/${type}" Target="${path}"/>`,
    );
    return [
      `<Relationships xmlns="${OPENXML}/package/2006/relationships">${items.join("")}</Relationships>`,
    ];
  };
  const files = {
    "[Content_Types].xml": [
      `<Types xmlns="${OPENXML}/package/2006/content-types">
<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>
<Default Extension="xml" ContentType="application/xml"/>
<Override PartName="/xl/workbook.xml" ContentType="${XLSX_TYPE}.sheet.main+xml"/>
<Override PartName="/xl/worksheets/sheet1.xml" ContentType="${XLSX_TYPE}.worksheet+xml"/>
<Override PartName="/xl/styles.xml" ContentType="${XLSX_TYPE}.styles+xml"/></Types>`,
    ],
    "_rels/.rels": formatRelationships({ officeDocument: "xl/workbook.xml" }),
    "xl/_rels/workbook.xml.rels": formatRelationships({
      worksheet: "worksheets/sheet1.xml",
      styles: "styles.xml",
    }),
    "xl/workbook.xml": [
      `<workbook ${SPREADSHEET_XMLNS} xmlns:r="${RELATIONSHIP_TYPES}">
<sheets><sheet name="${sheetName}" sheetId="1" r:id="worksheet"/></sheets></workbook>`,
    ],
    // The cell styles are, by index: general, date, bold header, text.
    "xl/styles.xml": [
      `<styleSheet ${SPREADSHEET_XMLNS}>
<numFmts><numFmt numFmtId="164" formatCode="yyyy-mm-dd${run.hasTime ? " hh:mm" : ""}"/></numFmts>
<fonts><font><sz val="11"/><name val="Calibri"/></font>
<font><b/><sz val="11"/><name val="Calibri"/></font></fonts>
<fills><fill><patternFill patternType="none"/></fill>
<fill><patternFill patternType="gray125"/></fill></fills><borders><border/></borders>
<cellStyleXfs><xf/></cellStyleXfs>
<cellXfs><xf numFmtId="0"/><xf numFmtId="164" applyNumberFormat="1"/>
<xf numFmtId="49" fontId="1" applyFont="1"/><xf numFmtId="49" applyNumberFormat="1"/></cellXfs>
<cellStyles><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>`,
    ],
    "xl/worksheets/sheet1.xml": generateWorksheet(headers, rows),
  };
  return createZip(files, `${XLSX_TYPE}.sheet`);
}
