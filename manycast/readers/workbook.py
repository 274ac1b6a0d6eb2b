"""One sheet of an Excel or OpenDocument workbook."""

import io
import re
import zipfile
import zlib

import fastexcel
import polars as pl

from manycast.core.errors import InputError
from manycast.readers.header import HEAD_ROW_COUNT, find_header
from manycast.readers.log import ReadLog, format_list
from manycast.readers.numbers import UNCALCULATED
from manycast.readers.table import RawTable
from schemas.read_settings import ReadSettings

# A sheet is loaded as a dense rectangle, whose area may reach the larger of these two limits.
MAX_SHEET_AREA = 1_000_000
MAX_AREA_PER_CELL = 50
_ERROR_TEXTS = {"NA": "#N/A", "Div0": "#DIV/0!", "Ref": "#REF!", "Name": "#NAME?", "Num": "#NUM!"}
_FORMULA = rb'<c (r="\w+")(?: s="\d+")?(?: t="n")?><f(?:[^>]*/>|[^>]*>[^<]*</f>)(?:%b)?</c>'


def read_workbook(data: bytes, settings: ReadSettings, log: ReadLog) -> RawTable:
    """Return the sheet that `settings` names, or the only one that holds data."""
    try:
        book = fastexcel.read_excel(_prepare_xlsx(data) if data.startswith(b"PK") else data)
        sheet = _select_sheet(book, settings.sheet, log)
        texts, numbers = _load_texts(book, sheet), _load_numbers(book, sheet)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"cannot be read as a workbook ({cause}). Save it again.") from None
    log.metadata |= {"format": "workbook", "sheet": sheet}
    head = texts.head(HEAD_ROW_COUNT + settings.header_row).fill_null("").rows()
    skip_count, names, title = find_header(head, settings.header_row, log)
    texts.columns = numbers.columns = names
    return RawTable(texts[skip_count:], iter(()), skip_count + 1, title, numbers[skip_count:])


def _prepare_xlsx(data: bytes) -> bytes:
    """Validate each sheet's size, and replace formulas that have no result by `UNCALCULATED`."""
    archive, patched = zipfile.ZipFile(io.BytesIO(data)), {}
    marker = rb'<c \1 t="inlineStr"><is><t>%b</t></is></c>' % UNCALCULATED.encode()
    for name in archive.namelist():
        if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
            _validate_sheet_size(xml := archive.read(name))
            # Some libraries store 0 for every formula, and request a calculation on loading.
            has_results = re.search(rb"</f><v>(?!0?<)", xml)
            is_stale = not has_results and b"fullCalcOnLoad" in archive.read("xl/workbook.xml")
            pattern = _FORMULA % (rb"<v ?/>|<v>0?</v>" if is_stale else rb"<v ?/>|<v></v>")
            if b"</f>" in xml and (marked := re.sub(pattern, marker, xml)) != xml:
                patched[name] = marked
    if not patched:
        return data
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as output:
        for name in archive.namelist():
            output.writestr(name, patched.get(name) or archive.read(name))
    return buffer.getvalue()


def _validate_sheet_size(xml: bytes) -> None:
    tags = pl.Series([xml.decode(errors="replace")]).str.extract_all(r'c r="\w+"(?:[^>]*[^/>])?>')
    cells = tags[0].str.extract(r'"([A-Z]+\d+)"').drop_nulls()
    if cells.is_empty():
        return
    letters = max(cells.str.strip_chars_end("0123456789").unique(), key=lambda c: (len(c), c))
    column_count = sum(26**power * (ord(c) - 64) for power, c in enumerate(reversed(letters)))
    corner = f"{letters}{(row_count := int(re.sub(r'\D', '', cells[-1])))}"
    if column_count * row_count > max(MAX_SHEET_AREA, MAX_AREA_PER_CELL * len(cells)):
        raise InputError(
            f"a sheet with {len(cells):,} non-empty cells extends to {corner}. Delete the cells "
            "beyond the data."
        )


def _select_sheet(book: fastexcel.ExcelReader, sheet: str, log: ReadLog) -> str:
    names = book.sheet_names
    if sheet:
        matches = [name for name in names if name.strip().casefold() == sheet.strip().casefold()]
    else:
        matches = [name for name in names if len(names) == 1 or _has_table(book, name)]
    if len(matches) != 1:
        problem = f"no sheet {sheet!r}" if sheet else f"{len(matches)} sheets with data"
        message = f"has {problem}. Give --sheet one of {format_list(matches or names, 12)}."
        raise InputError(message, "sheet", sheet)
    if not sheet and (others := [name for name in names if name != matches[0]]):
        log.add_note("ignored_sheet", f"Ignored hidden or text sheets: {format_list(others)}.")
    return matches[0]


def _has_table(book: fastexcel.ExcelReader, name: str) -> bool:
    """Return whether a sheet is visible and has numbers other than a list's 1, 2, 3."""
    sheet = book.load_sheet(name, header_row=None, dtypes="string")
    if sheet.visible != "visible" or not sheet.width:
        return False
    columns = [c.filter(c.str.contains(r"^\W*\d[\d\W]*$")) for c in sheet.to_polars()]
    counts = [
        len(column)
        for column in columns
        if (
            column.str.strip_chars(".)[] ")
            != pl.int_range(1, len(column) + 1, eager=True).cast(str)
        ).any()
    ]
    return max(counts, default=0) >= 4 or sum(counts) >= 8


def _load_texts(book: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    if not sheet.width:
        raise InputError(f"sheet {name!r} is empty. Give --sheet.", "sheet", name)
    batch, errors = sheet.to_arrow_with_errors()
    cells = pl.DataFrame(batch)
    for error in errors.errors if errors else ():  # fastexcel returns error values as null
        code = error.detail.rpartition("(")[2].partition(")")[0]
        cells[error.offset_position] = _ERROR_TEXTS.get(code, "#VALUE!")
    # A time of day is returned with the epoch's date, and a date with a time of midnight.
    times = pl.all().str.replace(r"^1899-12-3[01] (\d\d:)", "$1")
    return cells.select(times.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1"))


def _load_numbers(book: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
    """Return the numeric cells unrounded. Only the boolean type leaves text such as 1.234 null."""
    floats = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    flags = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="boolean").to_polars()
    return pl.DataFrame(
        [c.set(flag.is_null(), None) for c, flag in zip(floats, flags, strict=True)]
    )
