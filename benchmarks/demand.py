"""Default runs on real demand panels, by the protocol of autogluon/fev. See docs/accuracy.md.

python -m benchmarks.demand DIRECTORY [PANEL ...] [--develop] [--windows N] [--series N]

DIRECTORY holds each panel as NAME.parquet, in long form. With --develop all windows lie before
the test windows: use that while changing a model.
"""

import argparse
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import manycast
from benchmarks.measure import measure_usage

_DECILE_LEVELS = (20, 40, 60, 80)
_ROSSMANN: dict[str, Any] = {
    "id": ["Store"],
    "regressor": ["Promo", "Open", "StateHoliday", "SchoolHoliday"],
    "country": "DE",
}
_ROHLIK_FLAGS = ["holiday", "shops_closed", "winter_school_holidays", "school_holidays"]


@dataclass(frozen=True)
class Task:
    horizon: int
    window_count: int
    lag: int  # of the differences that scale the errors
    settings: dict[str, Any] = field(default_factory=dict)
    first_cutoff: date | None = None  # by default, the last window ends with the panel


TASKS = {
    "rossmann_daily": Task(48, 10, 7, _ROSSMANN),
    "rossmann_weekly": Task(13, 8, 1, _ROSSMANN),
    "walmart": Task(
        39, 1, 1, {"id": ["Store", "Dept"], "regressor": ["IsHoliday"], "country": "US"}
    ),
    "rohlik_orders": Task(
        61, 5, 7, {"id": ["warehouse"], "regressor": _ROHLIK_FLAGS}, date(2023, 5, 1)
    ),
    "pasta_sales": Task(28, 10, 7, {"id": ["brand", "item"], "country": "IT"}),
    "nn5_daily": Task(56, 1, 1, {"country": "GB-ENG"}),
    "m4_hourly": Task(48, 1, 24),
    "m4_weekly": Task(13, 1, 1),
    "car_parts": Task(12, 1, 12),
    "hospital": Task(12, 4, 12),
}


def score_window(
    panel: pl.DataFrame, task: Task, cutoff: date, end: date, options: dict[str, Any]
) -> pl.DataFrame:
    """Return one row per model: its means over all actuals, and the sums behind the bias."""
    keys, regressors = task.settings.get("id", ["unique_id"]), task.settings.get("regressor", [])
    is_past = pl.col("ds") <= cutoff
    is_scored = (pl.col("ds").max() >= end) & pl.col("y").filter(is_past).is_not_null().any()
    panel = panel.filter(is_scored.over(keys), pl.col("ds") <= end).select(
        *keys, "ds", "y", *regressors
    )
    data = panel.with_columns(y=pl.when(is_past).then("y")) if regressors else panel.filter(is_past)
    # A series whose history ends in a gap is forecast across it.
    results = manycast.forecast(
        data, task.horizon, level=_DECILE_LEVELS, value="y", **task.settings, **options
    )
    scales = panel.filter(is_past).group_by(keys).agg(scale=pl.col("y").diff(task.lag).abs().mean())
    actuals = panel.filter(~is_past).drop_nulls("y").join(scales.filter(pl.col("scale") > 0), keys)
    if "id" in task.settings:
        actuals = actuals.join(results.series.select(*keys, "unique_id"), keys)
    members = results.predictions.filter(split="future")
    # The protocol's own baseline, whose reported score checks this harness.
    repeated = pl.when(is_past).then("y").forward_fill().over(*keys, "phase", order_by="ds")
    reference = panel.with_columns(
        pl.col("y").forward_fill().over(keys, order_by="ds"),
        phase=pl.col("ds").rank("dense") % task.lag,
    )
    reference = actuals.join(reference.select(*keys, "ds", median=repeated), [*keys, "ds"])
    forecasts = pl.concat(
        [members, reference.select("unique_id", "ds", "median", model=pl.lit("(reference)"))],
        how="diagonal",
    ).select("unique_id", "ds", "model", "forecast", "median", "^(lo|hi)_.*$")
    quantiles = {0.5: "median"}
    for level in _DECILE_LEVELS:
        quantiles |= {0.5 - level / 200: f"lo_{level}", 0.5 + level / 200: f"hi_{level}"}
    y = pl.col("y")
    losses = [(y - pl.col(c)) * (p - (y < pl.col(c)).cast(float)) for p, c in quantiles.items()]
    return (
        actuals.join(forecasts, ["unique_id", "ds"])
        .group_by("model")
        .agg(
            mase=((y - pl.col("median")).abs() / pl.col("scale")).mean(),
            sql=(2 * pl.mean_horizontal(losses) / pl.col("scale")).mean(),
            below_80=(y < pl.col("lo_80")).mean() * 100,
            above_80=(y > pl.col("hi_80")).mean() * 100,
            forecast=pl.col("forecast").sum(),
            y=y.sum(),
            scored_percent=100 * pl.len() / len(actuals),
        )
    )


def score_panel(path: Path, task: Task, arguments: argparse.Namespace) -> pl.DataFrame:
    panel = pl.read_parquet(path)
    keys = task.settings.get("id", ["unique_id"])
    if arguments.series:
        series = panel.select(keys).unique(maintain_order=True)
        panel = panel.join(series.sample(min(arguments.series, len(series)), seed=0), keys)
    dates = panel["ds"].unique().sort()
    first = len(dates) - 1 - task.window_count * task.horizon
    first = int(dates.search_sorted(task.first_cutoff)) if task.first_cutoff else first
    count = min(arguments.windows or task.window_count, task.window_count)
    offsets = np.linspace(task.window_count - 1, 0, count).round().astype(int)
    offsets = -1 - np.arange(count) if arguments.develop else offsets
    options = {"workers": arguments.workers} | (
        {"models": arguments.models} if arguments.models else {}
    )
    windows = pl.concat(
        score_window(panel, task, dates[index], dates[index + task.horizon], options)
        for index in (first + offsets * task.horizon).tolist()
    )
    scores = windows.group_by("model").agg(
        pl.exclude("forecast", "y").mean(), bias=100 * (pl.sum("forecast") / pl.sum("y") - 1)
    )
    return scores.sort("mase")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("panels", nargs="*", default=list(TASKS))
    parser.add_argument("--develop", action="store_true")
    parser.add_argument("--windows", type=int, default=0, help="evenly spaced; 0 for all")
    parser.add_argument("--series", type=int, default=0, help="a random sample; 0 for all")
    parser.add_argument("--workers", type=int, default=0)
    parser.add_argument("--models", nargs="+")
    arguments = parser.parse_args()
    for name in arguments.panels:
        with measure_usage() as usage:
            scores = score_panel(arguments.directory / f"{name}.parquet", TASKS[name], arguments)
        with pl.Config(
            tbl_rows=-1,
            float_precision=3,
            tbl_formatting="MARKDOWN",
            tbl_hide_column_data_types=True,
            tbl_hide_dataframe_shape=True,
        ):
            print(f"\n{name}: {usage.cpu:.0f} CPU s\n{scores}", flush=True)


if __name__ == "__main__":
    main()
