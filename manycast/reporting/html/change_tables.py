"""Tables that compare the run with earlier runs: `changes` and `track_record`."""

from collections.abc import Iterator

import polars as pl

from manycast.reporting.html.table import (
    BIAS_COLUMN,
    COVERAGE_COLUMNS,
    SERIES_COLUMN,
    WAPE_COLUMN,
    HtmlColumn,
    HtmlTable,
    format_code,
    format_percent,
    make_date_column,
    make_table,
)
from manycast.reporting.report_data import ReportData

_CHANGE_TITLES = {
    "revised_forecast": "Revised forecasts",
    "restated_history": "Restated history",
    "new_series": "New series",
    "vanished_series": "Vanished series",
}


def sum_changes_by_series(data: ReportData) -> pl.DataFrame:
    """Sum `changes` by kind and series, the largest absolute change first.

    `percent_change` is the net change of the values that changed.
    """
    # A withdrawn or late value is null on one side, and counts as 0 there.
    previous, current = pl.col("previous").fill_null(0), pl.col("current").fill_null(0)
    rows = (
        data.scan("changes")
        .group_by("kind", "unique_id")
        .agg(
            pl.col("previous", "current").sum(),
            start=pl.min("ds"),
            value_count=pl.col("ds").count(),
            absolute_change=(current - previous).abs().sum(),
            absolute_previous=previous.abs().sum(),
        )
        .collect(engine="streaming")
    )
    return rows.with_columns(
        pl.when(pl.col("value_count") > 0).then(pl.col("previous", "current", "value_count")),
        percent_change=_to_percent(current - previous, pl.col("absolute_previous")),
    ).sort("absolute_change", "unique_id", descending=[True, False])


def make_change_tables(data: ReportData, changes: pl.DataFrame) -> Iterator[HtmlTable]:
    """Yield a summary of `changes`, from `sum_changes_by_series`, then a table per kind."""
    if changes.is_empty():
        return
    summary = changes.group_by("kind").agg(
        pl.sum("value_count").replace(0, None),
        series_count=pl.len(),
        percent=_to_percent(pl.sum("absolute_change"), pl.sum("absolute_previous")),
    )
    yield from make_table(
        f"Since run {data.scan('changes').head(1).collect()['previous_run_id'][0]}",
        summary.sort("kind"),
        HtmlColumn("kind", "Kind", format_code),
        HtmlColumn("series_count", "Series"),
        HtmlColumn("value_count", "Values"),
        HtmlColumn("percent", "Absolute change", format_percent, "Relative to the previous values"),
    )
    for kind, title in _CHANGE_TITLES.items():
        rows = changes.filter(kind=kind)
        yield from make_table(
            title,
            rows,
            SERIES_COLUMN,
            make_date_column(data, "start", "From"),
            HtmlColumn("value_count", "Values"),
            HtmlColumn("previous", "Previous sum"),
            HtmlColumn("current", "Current sum"),
            HtmlColumn("percent_change", "Change", format_percent),
            note="Sums of the values that changed." if rows["value_count"].count() else "",
            source_table="changes",
        )


def make_track_record_tables(data: ReportData) -> Iterator[HtmlTable]:
    """Yield the accuracy of earlier runs' forecasts, by run and by series."""
    error, total_actual = pl.col("error"), pl.col("y").abs().sum()
    metrics = [
        pl.len().alias("actual_count"),
        error.abs().mean().alias("mae"),
        _to_percent(error.abs().sum(), total_actual).alias("wape"),
        _to_percent(-error.sum(), total_actual).alias("bias"),
        *((100 * pl.col(f"in_{level}").mean()).alias(f"coverage_{level}") for level in (80, 95)),
    ]
    columns = (
        HtmlColumn("actual_count", "Actuals"),
        HtmlColumn("mae", "MAE"),
        WAPE_COLUMN,
        BIAS_COLUMN,
        *COVERAGE_COLUMNS,
    )
    by_run, by_series = (
        data.scan("track_record").group_by(key).agg(metrics).collect(engine="streaming")
        for key in ("forecast_run_id", "unique_id")
    )
    yield from make_table(
        "Earlier forecasts against the actuals that have since arrived",
        by_run.sort("forecast_run_id", descending=True),
        HtmlColumn("forecast_run_id", "Run"),
        *columns,
    )
    if data.series_count > 1:
        yield from make_table(
            "Track record by series",
            by_series.sort("mae", "unique_id", descending=[True, False]),
            SERIES_COLUMN,
            *columns,
            source_table="track_record",
        )


def _to_percent(numerator: pl.Expr, denominator: pl.Expr) -> pl.Expr:
    return pl.when(denominator != 0).then(100 * numerator / denominator)
