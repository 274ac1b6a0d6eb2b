"""What needs attention: warnings for the summary, the series behind each, and their tables."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from manycast.reporting.formatting import format_count, format_number
from manycast.reporting.html.table import (
    MODEL_COLUMN,
    SERIES_COLUMN,
    HtmlColumn,
    HtmlTable,
    format_code,
    make_date_column,
    make_decimal_formatter,
    make_table,
)
from manycast.reporting.report_data import ReportData

MIN_ERROR_TABLE_ROWS = 10
HIGH_ERROR_RATIO = 4  # of a series' validation MASE to the median
DEVIATION_RATIO = 3  # of an actual to its forecast, or the reverse
COVERAGE_TOLERANCE = 7  # percentage points
# Flag name: (label in the report's filter, predicate of the warning's sentence).
_FLAG_TEXTS = {
    "failed": ("Failed", "got no forecast"),
    "deviation": (
        "Actual far from forecast",
        f"had a recent actual that differs from its forecast by a factor of {DEVIATION_RATIO} "
        "or more",
    ),
    "fallback": ("Fallback model", "used a fallback model"),
    "stale": ("Stale", "ended well before the rest"),
    "new": ("New, without history", "had no history to forecast from"),
    "high_error": ("High error", f"had over {HIGH_ERROR_RATIO} times the median validation MASE"),
    "anomalies": ("Anomalies", "had anomalies"),
    "imputed": ("Imputed values", "had missing values, which were imputed for fitting"),
    "restated": ("Restated history", "had past values restated since the previous run"),
}


@dataclass(frozen=True)
class SeriesFlag:
    """The series that one warning counts. `name` identifies the filter in the report's URL."""

    name: str
    label: str
    ids: pl.Series


@dataclass(frozen=True)
class ReportWarning:
    """A sentence for the summary, and the URL fragment of its details."""

    message: str
    fragment: str


@dataclass(frozen=True)
class Attention:
    """The content of the summary's warnings and of the Attention section."""

    flags: list[SeriesFlag]
    warnings: list[ReportWarning]
    tables: list[HtmlTable]


def collect_attention(data: ReportData) -> Attention:
    """Check the whole run. Each count of series links to a list of exactly those series."""
    series, deviations = data.series, _find_deviations(data)
    mase = pl.col("validation_mase")
    # A MASE under 1 beats the in-sample baseline, so it is not flagged whatever the median.
    high_errors = series.filter(mase > HIGH_ERROR_RATIO * mase.median(), mase > 1)
    anomalies = data.read("anomalies") if data.has_rows("anomalies") else series.clear()
    changes = data.scan("changes").filter(pl.col("kind") != "revised_forecast")
    changed = changes.select("kind", "unique_id").unique().collect(engine="streaming")
    flagged_rows = {
        **{
            status: series.filter(status=status)
            for status in ("failed", "fallback", "stale", "new")
        },
        "deviation": deviations,
        "high_error": high_errors,
        "anomalies": anomalies,
        "imputed": series.filter(pl.col("filled") > 0),
        "restated": changed.filter(kind="restated_history"),
    }
    flags, warnings = [], list(_check_scores(data))
    for name, (label, predicate) in _FLAG_TEXTS.items():
        if len(ids := flagged_rows[name]["unique_id"].unique()):
            suffix = f", {len(anomalies):,} in all" if name == "anomalies" else ""
            message = f"{len(ids):,} series {predicate}{suffix}."
            flags.append(SeriesFlag(name, label, ids))
            warnings.append(ReportWarning(message, f"filter={name}"))
    if vanished_count := len(changed.filter(kind="vanished_series")):
        message = f"{vanished_count:,} series vanished since the previous run."
        warnings.append(ReportWarning(message, "changes"))
    tables = [
        *_make_deviation_table(data, deviations),
        *_make_status_table(data),
        *_make_error_table(data, len(high_errors)),
        *_make_anomaly_table(data, anomalies),
        *_make_issue_table(data),
    ]
    return Attention(flags, warnings, tables)


def _check_scores(data: ReportData) -> Iterator[ReportWarning]:
    scores = data.selected_scores
    if scores is None:
        message = "The selected model was not scored on held-out data: its accuracy is unknown."
        yield ReportWarning(message, "leaderboard")
        return
    if (scores["skill"] or 0) < 0:
        message = f"{data.selected_model} did worse than the baseline"
        yield ReportWarning(f"{message} on the {data.evaluation_split} data.", "leaderboard")
    for level in (80, 95):
        standard_error = math.sqrt(level * (100 - level) / max(1, data.scored_actual_count))
        coverage = scores[f"coverage_{level}"]
        if coverage is not None and level - coverage > max(COVERAGE_TOLERANCE, 2 * standard_error):
            message = (
                f"The {level}% prediction intervals covered only {format_number(coverage, 0)}% "
                "of the actuals: they are too narrow."
            )
            yield ReportWarning(message, "accuracy")


def _find_deviations(data: ReportData) -> pl.DataFrame:
    """Return each series' largest recent deviation of an actual from its forecast.

    A deviation lies outside the 95% interval and differs by `DEVIATION_RATIO` or more. Recent
    actuals are those that the latest tracked run forecast, and each series' last actual, which
    is compared with its backtest.
    """
    y, forecast = pl.col("y"), pl.col("forecast")
    error = (y - forecast).abs()
    is_far = error >= (DEVIATION_RATIO - 1) * pl.min_horizontal(y.abs(), forecast.abs())
    columns = ("unique_id", "ds", "y", "forecast")
    track_record = data.scan("track_record")
    run_id = track_record.select(pl.max("forecast_run_id")).collect(engine="streaming").item()
    tracked = track_record.filter(pl.col("forecast_run_id").eq_missing(run_id), ~pl.col("in_95"))
    last_periods = data.series.lazy().select("unique_id", "model", ds="last_ds")
    backtests = (
        data.scan("predictions")
        .filter(~y.is_between("lo_95", "hi_95"), is_far)
        .join(last_periods, on=["unique_id", "model", "ds"], how="semi")
    )
    rows = pl.concat(
        [
            tracked.filter(is_far).select(*columns, source=pl.format("Run {}", "forecast_run_id")),
            backtests.select(*columns, source=pl.lit("Backtest")),
        ]
    )
    return (
        rows.filter(~y.is_close(forecast, abs_tol=1e-9))
        .collect(engine="streaming")
        .sort(pl.col("source") == "Backtest", -error, "unique_id", "ds")
        .unique("unique_id", keep="first", maintain_order=True)
    )


def _make_deviation_table(data: ReportData, deviations: pl.DataFrame) -> list[HtmlTable]:
    return make_table(
        "Recent actuals far from their forecast",
        deviations,
        SERIES_COLUMN,
        make_date_column(data),
        HtmlColumn("y", "Actual"),
        HtmlColumn("forecast", "Forecast"),
        HtmlColumn("source", "Forecast by"),
        note=f"Outside the 95% prediction interval, and off by a factor of {DEVIATION_RATIO} "
        "or more. One row per series.",
    )


def _make_status_table(data: ReportData) -> list[HtmlTable]:
    rows = data.series.filter(pl.col("status") != "ok")
    return make_table(
        "Series whose status is not ok",
        rows.sort("status", "size", "unique_id", descending=[False, True, False], nulls_last=True),
        SERIES_COLUMN,
        HtmlColumn("status", "Status", format_code),
        MODEL_COLUMN,
        HtmlColumn("reason", "Reason"),
        source_table="series",
    )


def _make_error_table(data: ReportData, flagged_count: int) -> list[HtmlTable]:
    if data.series_count < 2:
        return []
    rows = data.series.drop_nulls("validation_mase")
    rows = rows.sort("validation_mase", "unique_id", descending=[True, False])
    return make_table(
        "The series with the highest error",
        rows.head(max(MIN_ERROR_TABLE_ROWS, flagged_count)),
        SERIES_COLUMN,
        MODEL_COLUMN,
        HtmlColumn("validation_mase", "Mean validation MASE", make_decimal_formatter(2)),
        HtmlColumn("size", "Mean absolute value"),
        HtmlColumn("length", "Periods"),
        note="The mean is over all validation windows.",
        source_table="series",
    )


def _make_anomaly_table(data: ReportData, anomalies: pl.DataFrame) -> list[HtmlTable]:
    if anomalies.is_empty():
        return []
    return make_table(
        "Anomalies in the history",
        anomalies.sort("ds", "unique_id", descending=[True, False]),
        SERIES_COLUMN,
        make_date_column(data),
        HtmlColumn("y", "Actual"),
        HtmlColumn("expected", "Expected"),
        HtmlColumn("kind", "Kind", format_code),
        HtmlColumn("action", "Action", format_code),
        note="The latest first.",
        source_table="anomalies",
    )


def _make_issue_table(data: ReportData) -> list[HtmlTable]:
    groups = (
        data.scan("issues")
        .group_by("kind", "model")
        .agg(
            pl.col("unique_id", "message").first(),
            series_count=pl.col("unique_id").drop_nulls().n_unique(),
            row_count=pl.len(),
        )
        .sort("row_count", "kind", "model", descending=[True, False, False])
        .collect(engine="streaming")
    )
    return make_table(
        "What failed or was repaired",
        groups.with_columns(pl.col("series_count").replace(0, None)),
        HtmlColumn("kind", "Kind", format_code),
        MODEL_COLUMN,
        HtmlColumn("series_count", "Series"),
        HtmlColumn("unique_id", "Example", SERIES_COLUMN.formatter),
        HtmlColumn("message", "Message"),
        note=f"{format_count(int(groups['row_count'].sum()), 'row')} of issues.parquet, grouped.",
        source_table="issues",
    )
