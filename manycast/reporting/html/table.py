"""Convert a frame to a table of formatted cells for the report's template."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from manycast.reporting.formatting import (
    format_number,
    format_p_value,
    format_period,
    truncate_text,
)
from manycast.reporting.report_data import ReportData

MAX_ROWS = 600
MAX_CELL_LENGTH = 300


@dataclass(frozen=True)
class HtmlColumn:
    """How to show the frame's column `name`. The default formatter follows the column's type."""

    name: str
    header: str
    formatter: Callable[[Any], str] | None = None
    tooltip: str = ""


@dataclass(frozen=True)
class HtmlCell:
    """A formatted value."""

    text: str
    is_numeric: bool
    unique_id: str | None = None  # the series that the cell links to
    sort_key: str | None = None  # for a date, whose text does not sort


@dataclass(frozen=True)
class HtmlTable:
    """A formatted table."""

    title: str
    note: str
    headers: list[tuple[HtmlColumn, bool]]  # the flag is True for a numeric column
    rows: list[list[HtmlCell]]
    highlighted_rows: Collection[int]


def make_table(
    title: str,
    rows: pl.DataFrame,
    *columns: HtmlColumn,
    note: str = "",
    highlight_column: str | None = None,
    source_table: str = "",
    max_rows: int = MAX_ROWS,
) -> list[HtmlTable]:
    """Return one table, or none if `rows` is empty. Absent and all-null columns are omitted.

    `highlight_column` names a Boolean column. Above `max_rows`, the note gives the row count and
    refers to `source_table`.
    """
    if rows.is_empty():
        return []
    if len(rows) > max_rows:
        note += f" The first {max_rows:,} of {len(rows):,} rows"
        note += f"; see {source_table}.parquet for the rest." if source_table else "."
        rows = rows.head(max_rows)
    shown = [column for column in columns if column.name in rows and rows[column.name].count()]
    cells = zip(*(_format_cells(column, rows[column.name]) for column in shown), strict=True)
    headers = [(column, rows[column.name].dtype.is_numeric()) for column in shown]
    highlighted_rows = set(rows[highlight_column].arg_true()) if highlight_column else set()
    return [HtmlTable(title, note.strip(), headers, [list(row) for row in cells], highlighted_rows)]


def _format_cells(column: HtmlColumn, values: pl.Series) -> list[HtmlCell]:
    is_numeric, is_date = values.dtype.is_numeric(), values.dtype.is_temporal()
    default_formatter: Callable[[Any], str] = format_number if is_numeric else _format_text
    formatter = column.formatter or default_formatter
    return [
        HtmlCell(
            "–" if value is None else formatter(value),
            is_numeric,
            unique_id=value if column.name == "unique_id" else None,
            sort_key=str(value) if is_date else None,
        )
        for value in values.to_list()
    ]


def _format_text(value: object) -> str:
    return truncate_text(str(value), MAX_CELL_LENGTH)


def format_code(code: str) -> str:
    """Format a snake_case code as words: "too_short" becomes "Too short"."""
    return code.replace("_", " ").capitalize()


def make_decimal_formatter(decimals: int, unit: str = "") -> Callable[[float], str]:
    """Return a formatter with a fixed number of `decimals` and the suffix `unit`."""
    return lambda value: format_number(value, decimals) + unit


def make_date_column(data: ReportData, name: str = "ds", header: str = "Period") -> HtmlColumn:
    """Return a column of dates, formatted for the run's frequency."""
    return HtmlColumn(name, header, partial(format_period, periods_per_year=data.periods_per_year))


format_percent = make_decimal_formatter(1, "%")
SERIES_COLUMN = HtmlColumn("unique_id", "Series", partial(truncate_text, max_length=60))
MODEL_COLUMN = HtmlColumn("model", "Model")
REGRESSION_COLUMNS = (
    HtmlColumn("r_squared", "R²", make_decimal_formatter(3)),
    HtmlColumn("p_value", "p-value", format_p_value),
)
WAPE_COLUMN = HtmlColumn(
    "wape", "WAPE", format_percent, "Absolute errors as a percentage of actuals"
)
BIAS_COLUMN = HtmlColumn("bias", "Bias", format_percent, "Positive when forecasts are too high")
MEAN_ERROR_COLUMN = HtmlColumn("me", "ME", tooltip="Mean error: actual minus forecast")
COVERAGE_COLUMNS = tuple(
    HtmlColumn(
        f"coverage_{level}",
        f"In {level}%",
        make_decimal_formatter(0, "%"),
        f"Coverage: actuals inside the {level}% prediction interval",
    )
    for level in (80, 95)
)
