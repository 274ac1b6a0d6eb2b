"""The beer study: one monthly series of US beer, wine and spirits sales."""

from collections.abc import Iterator

import polars as pl

from manycast.reporting.extension import ReportExtension
from manycast.reporting.formatting import format_period
from manycast.reporting.html.table import (
    MODEL_COLUMN,
    HtmlColumn,
    HtmlTable,
    make_decimal_formatter,
    make_table,
)
from manycast.reporting.report_data import ReportData
from manycast.studies.study import DATA_DIRECTORY, ResultTables, Study

_ENSEMBLE_MEMBERS = [
    *("seasonal_naive", "ets", "arima", "arima_full", "nnar"),
    *("calendar_linear", "calendar_tree", "calendar_net"),
]


def _compute_monthly_errors(tables: ResultTables) -> pl.DataFrame:
    error = pl.col("y") - pl.col("forecast")
    test_rows = tables["predictions"].filter(split="test")
    return test_rows.with_columns(error=error, percentage_error=100 * error / pl.col("y"))


def _make_error_tables(data: ReportData) -> Iterator[HtmlTable]:
    rows = data.read("monthly_errors").sort("ds")
    if rows.is_empty():
        return
    months = [format_period(date, data.periods_per_year) for date in rows["ds"]]
    rows = rows.with_columns(month=pl.Series(months))
    ranking = data.get_ranking("test").select("model", "is_published")
    for column, title, formatter in (
        ("percentage_error", "Percentage errors by month", make_decimal_formatter(1, "%")),
        ("error", "Errors by month", make_decimal_formatter(0)),
    ):
        errors = rows.pivot("month", index="model", values=column)
        yield from make_table(
            title,
            ranking.join(errors, on="model", maintain_order="left"),
            MODEL_COLUMN,
            *(HtmlColumn(month, month, formatter) for month in dict.fromkeys(months)),
            note="Actual minus forecast: a positive error is a forecast that was too low.",
            highlight_column="is_published",
        )


BEER = Study(
    name="beer",
    title="The beer sales study",
    file=DATA_DIRECTORY / "beer_sales.csv",
    default_settings={
        "horizon": 12,
        "validation": "12",
        "test": "10",
        "intervals": "model",
        "models": ["mean", "naive", "drift", *_ENSEMBLE_MEMBERS, "average"],
        "param": [f"average.members={','.join(_ENSEMBLE_MEMBERS)}"],
    },
    table_name="monthly_errors",
    compute_table=_compute_monthly_errors,
    report_extension=ReportExtension(
        measure="Beer, wine and spirits sales",
        unit="Millions of dollars",
        shows_all_models=True,
        make_tables=_make_error_tables,
    ),
)
