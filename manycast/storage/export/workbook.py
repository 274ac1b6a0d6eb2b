"""Write a run's forecasts, totals and accuracy as an Excel workbook."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from manycast.core.errors import RunFailedError
from manycast.storage.run_reader import RunReader
from schemas.tables import TABLES

MAX_DATA_ROWS = 2**20 - 1  # Excel's limit, less the header
SHEET_TABLES = ("forecasts", "totals", "period_totals", "leaderboard", "series")
_FIRST_DATE_YEAR = 1901  # Excel's serial dates are wrong or undefined before March 1900
_MAX_COLUMN_WIDTH = 50


def write_workbook(run: RunReader, path: Path) -> None:
    """Write a sheet for each of `SHEET_TABLES` that has rows, and an `about` sheet."""
    scans = {name: run.scan(name) for name in SHEET_TABLES if name in TABLES}
    for name, scan in scans.items():
        if (row_count := scan.select(pl.len()).collect().item()) > MAX_DATA_ROWS:
            raise RunFailedError(
                f"{name} has {row_count:,} rows, and a sheet holds {MAX_DATA_ROWS:,}. "
                "Export to a .csv file or a database."
            )
    frames = {name: scan.drop("run_id").collect() for name, scan in scans.items()}
    frames = {name: frame for name, frame in frames.items() if len(frame)}
    try:
        with xlsxwriter.Workbook(path, {"constant_memory": True, "use_zip64": True}) as workbook:
            for name, frame in frames.items():
                _write_sheet(workbook, name, frame)
            _write_about_sheet(workbook, run, frames)
    except FileCreateError as error:
        raise error.args[0] from None  # the OSError


def _write_sheet(workbook: Any, name: str, frame: pl.DataFrame) -> None:
    sheet = workbook.add_worksheet(name)
    cell_writers = []
    for index, column in enumerate(frame):
        column = _convert_dates(column)
        frame = frame.with_columns(column)
        write_cell, number_format, width = _choose_cell_type(sheet, column)
        cell_writers.append((write_cell, workbook.add_format({"num_format": number_format})))
        # The header also holds the filter button.
        sheet.set_column(index, index, min(max(width, len(column.name) + 3) + 2, _MAX_COLUMN_WIDTH))
        header_format = {"bold": True, "bg_color": "#E7ECF2", "bottom": 1}
        _write_text(sheet, 0, index, column.name, workbook.add_format(header_format))
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, frame.height, frame.width - 1)
    sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
    for row_index, row in enumerate(frame.iter_rows(), start=1):
        for index, (value, (write_cell, cell_format)) in enumerate(
            zip(row, cell_writers, strict=True)
        ):
            if value is not None:
                write_cell(row_index, index, value, cell_format)


def _convert_dates(column: pl.Series) -> pl.Series:
    """Drop a time zone, which Excel lacks. Dates before Excel's first year become text."""
    if not column.dtype.is_temporal():
        return column
    if isinstance(column.dtype, pl.Datetime):
        column = column.dt.replace_time_zone(None)
    is_too_early = (column.dt.year() < _FIRST_DATE_YEAR).any()
    return column.dt.to_string("iso") if is_too_early else column


def _choose_cell_type(sheet: Any, column: pl.Series) -> tuple[Callable[..., object], str, int]:
    """Return the method that writes a cell of `column`, its number format, and its width."""
    if column.dtype == pl.Date:
        return sheet.write_datetime, "yyyy-mm-dd", 10
    if column.dtype == pl.Datetime:
        return sheet.write_datetime, "yyyy-mm-dd hh:mm:ss", 19
    if column.dtype == pl.Boolean:
        return sheet.write_boolean, "General", 5
    if not column.dtype.is_numeric():
        length = column.cast(pl.String).str.len_chars().fill_null(0).to_numpy().max()
        return lambda *cell: _write_text(sheet, *cell), "@", int(length)
    magnitudes = column.abs().drop_nulls().to_numpy()
    magnitudes = magnitudes[magnitudes > 0] if magnitudes.any() else np.ones(1)
    # At least 2 decimals, and 3 significant digits for a typical value.
    exponent = math.floor(math.log10(np.median(magnitudes)))
    decimals = 0 if column.dtype.is_integer() else min(max(2, 2 - exponent), 12)
    width = len(f"{-magnitudes.max():,.{decimals}f}")
    return sheet.write_number, f"#,##0.{'0' * decimals}".rstrip("."), width


def _write_text(sheet: Any, row: int, column: int, text: str, cell_format: Any) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would insert it as XML
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:], cell_format)
    else:
        sheet.write_string(row, column, text, cell_format)


def _write_about_sheet(workbook: Any, run: RunReader, frames: dict[str, pl.DataFrame]) -> None:
    manifest = run.manifest
    sheet = workbook.add_worksheet("about")
    bold = workbook.add_format({"bold": True, "valign": "top"})
    wrapped = workbook.add_format({"text_wrap": True, "valign": "top"})
    sheet.set_column(0, 0, 22)
    sheet.set_column(1, 1, 100)
    rows = [
        ("Input", manifest.input, bold),
        ("Run", manifest.run_id, bold),
        ("Created", manifest.created, bold),
        ("Frequency", manifest.calendar.name, bold),
        ("Model", manifest.published, bold),
        ("Accuracy", manifest.verdict, bold),
    ]
    if time_zone := getattr(frames["forecasts"].schema["ds"], "time_zone", None):
        rows.append(("Time zone", time_zone, bold))
    for name, frame in frames.items():
        rows += [("", "", bold), (name, f"One row per {TABLES[name].row}", bold)]
        columns = (column for column in TABLES[name].columns if column.name in frame.columns)
        rows += [(column.name, column.description, wrapped) for column in columns]
    for index, (label, text, label_format) in enumerate(rows):
        if label:
            _write_text(sheet, index, 0, label, label_format)
            _write_text(sheet, index, 1, text, wrapped)
