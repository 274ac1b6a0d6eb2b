"""Delimited text, parsed in blocks so that the whole file is never in memory."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, islice

import chardet
import clevercsv
import polars as pl

from manycast.core.errors import InputError
from manycast.readers.header import HEAD_ROW_COUNT, find_header
from manycast.readers.log import ReadLog, format_count, format_value
from manycast.readers.table import RawTable
from schemas.read_settings import ReadSettings

MAX_ROW_BYTES = 50_000_000
MAX_COLUMNS = 1_000_000


def read_delimited(blocks: Iterator[bytes], settings: ReadSettings, log: ReadLog) -> RawTable:
    """Return the table in `blocks`, with every cell as text."""
    first_block = next(blocks, b"")
    if not first_block.strip():
        raise InputError("is empty. Export it again.")
    encoding = _detect_encoding(first_block, settings.encoding)
    chunks = _split_at_rows(_transcode_to_utf8(chain([first_block], blocks), encoding))
    chunk = next(chunks, b"").removeprefix(codecs.BOM_UTF8)
    lines = [ln.decode(errors="replace") for ln in islice(io.BytesIO(chunk), 4 * HEAD_ROW_COUNT)]
    separator = _detect_separator(lines, settings.separator)
    log.metadata |= {"format": "text", "encoding": encoding, "separator": separator}

    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        head = [(r, reader.line_num) for r in islice(reader, HEAD_ROW_COUNT + settings.header_row)]
    except csv.Error as error:
        raise InputError(f"row {reader.line_num} is not CSV ({error}). Export it again.") from None
    skip_count, names, title = find_header([row for row, _ in head], settings.header_row, log)
    if len(names) > MAX_COLUMNS:
        raise InputError(f"has more than {MAX_COLUMNS:,} columns, the limit. Use the long layout.")
    line_count = head[skip_count - 1][1] if skip_count else 0

    def parse_chunks() -> Iterator[pl.DataFrame]:
        row_number = line_count + 1
        for data in chain([b"".join(chunk.split(b"\n", line_count)[line_count:])], chunks):
            batch = _parse_chunk(data, names, separator, row_number)
            row_number += batch.height
            if not data.endswith(b"\n"):
                _check_last_line(data, separator, row_number - 1, log)
            yield batch

    batches = parse_chunks()
    return RawTable(next(batches), batches, line_count + 1, title)


def _detect_encoding(data: bytes, encoding: str) -> str:
    era = chardet.EncodingEra.MODERN_WEB
    name = encoding or chardet.detect(data, encoding_era=era, max_bytes=len(data))["encoding"]
    if name is None:
        message = "is not CSV, Excel or Parquet. Save it as one, or give --encoding if it is text."
        raise InputError(message, "encoding", encoding)
    try:
        "".encode(name)
    except LookupError:
        message = f"--encoding {name!r} is unknown. Use utf-8, cp1252 or utf-16, for example."
        raise InputError(message, "encoding", name) from None
    name = codecs.lookup(name).name
    return "utf-8" if name in ("ascii", "utf-8-sig") else name


def _transcode_to_utf8(blocks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        for block in blocks:
            is_ascii = encoding == "utf-8" and block.isascii()
            yield block if is_ascii else decoder.decode(block).encode()
        decoder.decode(b"", final=True)
    except UnicodeError:
        message = f"is not all {encoding} text. Give --encoding, such as cp1252, or save as UTF-8."
        raise InputError(message, "encoding", encoding) from None


def _split_at_rows(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Yield chunks that end at row boundaries, with Unix line endings."""
    remainder, block = b"", next(blocks, b"")
    for next_block in chain(blocks, [None]):
        if b"\r" in block:
            if next_block and block.endswith(b"\r"):  # the block ends inside a CRLF
                next_block = next_block.removeprefix(b"\n")
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        end = len(block) if next_block is None else _find_row_end(block, remainder.count(b'"'))
        if end or next_block is None:
            yield b"".join([remainder, memoryview(block)[:end]])
            remainder = b""
        remainder, block = remainder + block[end:], next_block or b""
        if len(remainder) > MAX_ROW_BYTES:
            raise InputError(f"has a row of over {MAX_ROW_BYTES // 10**6} MB, the limit.")


def _find_row_end(data: bytes, quote_count: int) -> int:
    """Return the end of the last row. `quote_count` counts the unfinished row before `data`."""
    last_line_end = end = data.rfind(b"\n") + 1
    if b'"' in data:
        quote_count += data.count(b'"', 0, end)
    for _ in range(100):  # move back out of a quoted cell that contains line breaks
        if quote_count % 2 == 0:
            return end
        end, previous_end = data.rfind(b"\n", 0, max(end - 1, 0)) + 1, end
        quote_count -= data.count(b'"', end, previous_end)
    return last_line_end


def _detect_separator(lines: list[str], separator: str) -> str:
    separator = "\t" if separator in ("tab", "\\t") else separator
    if separator and (len(separator.encode()) != 1 or separator in '"\r\n'):
        message = f"--separator {separator!r} is invalid. Give one character, or tab."
        raise InputError(message, "separator", separator)
    if separator:
        return separator
    if lines and (declared := re.match(r'"?sep=([,;|\t])', lines[0])):
        return declared[1]
    lines = [line.rstrip("\n")[:1000] for line in lines[:40] if line.strip()]
    if all("\t" in line.strip() for line in lines) and not re.search("[,;|]\t", "".join(lines)):
        return "\t"  # unlike commas, tabs do not occur inside cells
    # Backslashes and apostrophes are never parsed as CSV syntax, so they must not affect detection.
    sample = re.sub(r"[^\w\s,;|\".:-]|\x00", "", "\n".join(lines))
    dialect = clevercsv.Detector().detect(sample, delimiters=[",", ";", "\t", "|"])
    return str(dialect.delimiter) if dialect and dialect.delimiter else ","


def _check_last_line(data: bytes, separator: str, row_number: int, log: ReadLog) -> None:
    """Raise if an unterminated last line is evidently truncated, and add a note if it may be."""
    lines = [line.decode(errors="replace") for line in data.rsplit(b"\n", 21)[-21:]]
    rows = [re.sub(r'"[^"]*"', lambda m: "0" * len(m[0]), ln).split(separator) for ln in lines]
    *previous, last = rows
    if len(previous) < 3 or len({*map(len, previous)}) > 1 or not lines[-1].strip():
        return
    # A footnote also has fewer fields, but does not start like a data row.
    shapes = [re.sub(r"\d", "0", line[: len(last[0])]) for line in lines]
    is_incomplete = len(last) < len(previous[0]) and shapes[-1] in shapes[:-1]
    lengths = sorted(len(row[-1]) for row in previous)
    shortfall = lengths[0] - len(last[-1]) if len(last) == len(previous[0]) else -99
    problem = f"row {row_number}, {format_value(lines[-1][-60:])}, has no line ending and"
    if is_incomplete or lines[-1].count('"') % 2 or (shortfall > 1 and last[-1].isdigit()):
        raise InputError(
            f"{problem} is shorter than the rows above, so the file seems truncated. Export it "
            "again, or end it with a line break if it is complete."
        )
    if shortfall + lengths[len(lengths) // 2] - lengths[0] > 0:
        log.add_note("last_line", f"The last {problem} a short last cell. It may be truncated.")


def _parse_chunk(data: bytes, names: list[str], separator: str, row_number: int) -> pl.DataFrame:
    """Parse every cell as text: polars would read 007 as 7, and guess the date order."""
    schema = dict.fromkeys(names, pl.String)
    # The first row sets the width, so a full row is prepended unless it is known to be full.
    line = data[: data.find(b"\n") + 1]
    is_full = line.count(separator.encode()) == len(names) - 1 and line.strip() and b'"' not in line
    padding = b"" if is_full else separator.join("x" * len(names)).encode() + b"\n"
    try:
        batch = pl.read_csv(padding + data, has_header=False, schema=schema, separator=separator)
        return batch if is_full else batch[1:]
    except pl.exceptions.PolarsError:
        return _parse_leniently(data, names, separator, row_number)


def _parse_leniently(data: bytes, names: list[str], separator: str, first: int) -> pl.DataFrame:
    """Parse slowly, accepting stray quotes and trailing separators. `first` is a row number."""
    reader = csv.reader(io.StringIO(data.decode()), delimiter=separator, skipinitialspace=True)
    rows, overlong, width, row_number = [], [], len(names), first
    try:
        for cells in reader:
            if any(cell.strip(" \t:") for cell in cells[width:]):
                overlong.append(f"{row_number}: {format_value(separator.join(cells))}")
            if any(cell.count("\n") and cell.count(separator) >= width for cell in cells):
                raise csv.Error("a quotation mark is not closed")
            rows.append([cell or None for cell in cells[:width]] + [None] * (width - len(cells)))
            row_number = first + reader.line_num
    except csv.Error as error:
        raise InputError(f"row {row_number} is not CSV ({error}). Correct its quotes.") from None
    if overlong:
        raise InputError(
            f"{format_count(len(overlong), 'row')} with more than the header's {width} fields, "
            f"first row {overlong[0]}. Quote cells that contain {separator!r}, or give "
            "--separator or --header-row."
        )
    return pl.DataFrame(rows, schema=dict.fromkeys(names, pl.String), orient="row")
