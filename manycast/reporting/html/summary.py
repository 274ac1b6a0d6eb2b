"""The summary at the top of the report: what is forecast, and how accurately."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from manycast.reporting.formatting import (
    format_count,
    format_number,
    format_period,
    truncate_text,
)
from manycast.reporting.report_data import MAX_KEY_LENGTH, ReportData

PERIOD_NAMES = {
    "yearly": "year",
    "quarterly": "quarter",
    "monthly": "month",
    "weekly": "week",
    "daily": "day",
    "business-daily": "business day",
    "hourly": "hour",
}


@dataclass(frozen=True)
class MetricTile:
    """One headline figure."""

    label: str
    value: str
    description: str


def format_headline(data: ReportData) -> str:
    """Return sentences that name the value column, the keys, the horizon and the model."""
    forecast_count = data.series["model"].count()
    if not forecast_count:
        return "No series could be forecast."
    period_name = PERIOD_NAMES.get(data.manifest.calendar.name, "period")
    horizon = f"{format_count(data.manifest.horizon, period_name)} ahead"
    if len(data.forecast_dates):
        first_dates = data.scan("forecasts").filter(step=1).select(pl.col("ds").n_unique())
        qualifier = "" if first_dates.collect(engine="streaming").item() == 1 else "most often "
        horizon += f", {qualifier}{data.format_date_range(data.forecast_dates)}"
    target = _format_target(data)
    if data.series_count > 1:
        total = "" if forecast_count == data.series_count else f" of {data.series_count:,}"
        verb = "is" if forecast_count == 1 else "are"
        return (
            f"{target}{forecast_count:,}{total} series {verb} forecast {horizon}, "
            f"by {data.selected_model}."
        )
    row = data.scan("forecasts").sort("step").head(1).collect().row(0, named=True)
    forecast, lower, upper = (format_number(row[name]) for name in ("forecast", "lo_80", "hi_80"))
    return (
        f"{target}{format_period(row['ds'], data.periods_per_year)} is forecast at {forecast}, "
        f"with an 80% prediction interval of {lower} to {upper}. "
        f"The forecast runs {horizon}, by {row['model']}."
    )


def _format_target(data: ReportData) -> str:
    """Return a prefix such as "Forecast of sales by product and store: "."""
    extension, metadata = data.extension, data.manifest.understood
    if extension.measure:
        return extension.measure + (f", in {extension.unit.lower()}: " if extension.unit else ": ")
    parts = []
    if metadata.get("layout") == "long" and metadata.get("value"):
        parts.append(f"of {truncate_text(str(metadata['value']), MAX_KEY_LENGTH)}")
    if data.key_names:
        *others, last = (truncate_text(name, MAX_KEY_LENGTH) for name in data.key_names)
        parts.append(f"by {', '.join(others)} and {last}" if others else f"by {last}")
    return f"Forecast {' '.join(parts)}: " if parts else ""


def make_metric_tiles(data: ReportData) -> Iterator[MetricTile]:
    """Yield the selected model's error, bias, skill and coverage on the evaluation split."""
    scores = data.selected_scores
    if scores is None:
        return
    split = f"on the {data.evaluation_split} data"
    if scores.get("wape") is not None and data.series_count > 1 and data.extension.has_common_unit:
        description = f"absolute errors over actuals, {split}"
        yield MetricTile("WAPE", f"{format_number(scores['wape'], 1)}%", description)
    # MAPE is undefined for a window with a zero actual, so it must cover nearly every series.
    elif scores["mape"] is not None and scores["undefined_mape"] <= 0.1 * scores["series"]:
        description = f"mean absolute percentage error {split}"
        yield MetricTile("MAPE", f"{format_number(scores['mape'], 1)}%", description)
    elif scores["mase"] is not None:
        description = f"mean absolute scaled error {split}"
        yield MetricTile("MASE", format_number(scores["mase"], 2), description)
    elif scores["mae"] is not None:
        yield MetricTile("MAE", format_number(scores["mae"]), f"mean absolute error {split}")
    if (bias := scores.get("bias")) is not None:
        description = f"forecasts were too {'high' if bias > 0 else 'low'}" if bias else "none"
        yield MetricTile("Bias", f"{'+' * (bias > 0)}{format_number(bias, 1)}%", description)
    if (skill := scores["skill"]) is not None and data.selected_model != data.baseline_model:
        value = f"{format_number(abs(skill), 1)}% {'less' if skill >= 0 else 'more'}"
        baseline = "seasonal naive" if data.season_lengths else "naive"
        yield MetricTile("Error vs baseline", value, f"than the {baseline} forecast")
    actuals = format_count(data.scored_actual_count, f"{data.evaluation_split} actual")
    for level in (80, 95):
        if (coverage := scores[f"coverage_{level}"]) is not None:
            value = f"{format_number(coverage, 0)}%"
            yield MetricTile(f"{level}% coverage", value, f"of {actuals}")
