"""Accuracy and cost of totals: `python -m benchmarks.totals PANEL_DIRECTORY [PART ...]`.

The parts are `synthetic`, `tourism` and `cost`. docs/totals.md has the results.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import manycast
from benchmarks.measure import measure_usage
from manycast.core.arrays import FloatArray

type Sampler = Callable[[np.random.Generator, FloatArray], Any]  # draws values with given means

SAMPLERS: dict[str, Sampler] = {
    "log-normal": lambda rng, mean: mean * rng.lognormal(-0.32, 0.8, mean.shape),
    "gamma": lambda rng, mean: rng.gamma(2, mean / 2),
    "negative binomial": lambda rng, mean: rng.negative_binomial(2, 2 / (2 + mean)),
    "Poisson": lambda rng, mean: rng.poisson(mean),
}
PARTS = ("synthetic", "tourism", "cost")
TOURISM_GROUPINGS = ["state", "zone", "region", "purpose", "state,purpose", "zone,purpose"]


def make_frame(values: FloatArray) -> pl.DataFrame:
    """Return monthly `values` (stores, products, periods), with ten stores to a region."""
    store, product, period = np.indices(values.shape).reshape(3, -1)
    keys = pl.DataFrame({"region": store // 10, "store": store, "product": product})
    dates = (np.datetime64("2015-01") + period.astype("m8[M]")).astype("M8[D]")
    return keys.cast(pl.String).with_columns(ds=dates, y=values.astype(float).ravel())


def join_actuals(rows: pl.DataFrame, future: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """Add `y`, the sum of `future` by `keys`, to `rows`: once for each `draw`, if it has any."""
    return rows.join(future.group_by(*keys, pl.col("^draw$")).agg(pl.sum("y")), keys)


def measure_synthetic(models: list[str], seed_count: int) -> None:
    """Print the bias of the total, and the percent of actuals in each tail of the 80% interval."""
    horizon, lead_time, ids = 12, 6, ["store", "product"]
    print("panel | level | points | bias % | below lo_80 % | above hi_80 %")
    for name, sample in SAMPLERS.items():
        parts = []
        for seed in range(seed_count):
            rng = np.random.default_rng([seed, *name.encode()])
            means = rng.lognormal(2.5, 0.5, (20, 20, 1)) * np.ones(60)
            history = make_frame(sample(rng, means)).drop("region")
            results = manycast.forecast(
                history, horizon, id=ids, models=models, lead_time=lead_time
            )
            # Each forecast is scored on many futures, since a total has few points.
            futures = (make_frame(sample(rng, means[:, :, :horizon])) for _ in range(20))
            future = pl.concat(x.with_columns(draw=index) for index, x in enumerate(futures))
            future, spans = (
                future.with_columns(pl.col("ds").dt.offset_by("5y")),
                results.period_totals,
            )
            early = future.filter(pl.col("ds") <= spans["end"][0])
            levels = [
                ("series", results.forecasts, future, [*ids, "ds"]),
                ("series, lead time", spans.drop_nulls("unique_id"), early, ids),
                ("total", results.totals.filter(grouping="total"), future, ["ds"]),
            ]
            for key in ids:
                levels += [
                    ("groups", results.totals.filter(grouping=key), future, [key, "ds"]),
                    ("groups, lead time", spans.filter(grouping=key), early, [key]),
                ]
            for level, forecasts, actuals, keys in levels:
                rows = join_actuals(forecasts, actuals, keys)
                parts.append(rows.select("y", "forecast", "lo_80", "hi_80", level=pl.lit(level)))
        y = pl.col("y")
        scores = (
            pl.concat(parts)
            .group_by("level", maintain_order=True)
            .agg(
                pl.len(),
                bias=pl.sum("forecast") / y.sum() - 1,
                below=(y < pl.col("lo_80")).mean(),
                above=(y > pl.col("hi_80")).mean(),
            )
        )
        for level, count, *shares in scores.iter_rows():
            print(name, level, count, *(f"{100 * x:.1f}" for x in shares), sep=" | ", flush=True)


def compute_scaled_crps(rows: pl.DataFrame) -> float:
    """Twice the mean pinball loss over the 99 percentiles, over the sum of the actuals `y`."""
    names = [f"lo_{level}" for level in range(98, 0, -2)]
    names += ["median", *(f"hi_{level}" for level in range(2, 100, 2))]
    errors = rows["y"].to_numpy()[:, None] - rows[names].to_numpy()
    losses = 2 * errors * (np.arange(1, 100) / 100 - (errors < 0))
    return float(losses.mean(axis=1).sum() / rows["y"].to_numpy().sum())


def measure_tourism(directory: Path, models: list[str]) -> None:
    """Print the scaled CRPS of each level of `tourism_large`, over its last 12 months."""
    frame = pl.read_parquet(directory / "tourism_large.parquet")
    is_past = pl.col("ds") < frame["ds"].unique().sort()[-12]
    results = manycast.forecast(
        frame.filter(is_past), 12, models=models, total=TOURISM_GROUPINGS, level=[*range(2, 100, 2)]
    )
    scores = {}
    for name in ("total", *TOURISM_GROUPINGS, "region,purpose"):
        rows = results.totals.filter(grouping=name)
        keys = ["ds", *(name.split(",") if name != "total" else [])]
        rows = join_actuals(rows if len(rows) else results.forecasts, frame.filter(~is_past), keys)
        scores[name] = compute_scaled_crps(rows)
    for name, score in (scores | {"mean": np.mean([*scores.values()])}).items():
        print(f"tourism_large | {name} | {score:.4f}", flush=True)


def measure_cost(models: list[str]) -> None:
    """Print the time and memory of 100,000 series, without and with three reconciled groupings."""
    rng, ids = np.random.default_rng(0), ["region", "store", "product"]
    frame = make_frame(rng.gamma(2, rng.lognormal(2, 1, (100, 1000, 1)) * np.ones(36)))
    for total in ([], ids):
        with measure_usage() as usage:
            summary = manycast.forecast(frame, 6, id=ids, models=models, total=total).summary
        timings = {stage: round(seconds, 1) for stage, seconds in summary.timings.items()}
        print(f"total={total}: {usage}; wall seconds by stage: {timings}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("parts", nargs="*", choices=PARTS)
    parser.add_argument("--models", default="auto")
    parser.add_argument("--seeds", type=int, default=10, help="synthetic panels of each kind")
    arguments = parser.parse_args()
    requested, model_names = arguments.parts or PARTS, arguments.models.split(",")
    if "synthetic" in requested:
        measure_synthetic(model_names, arguments.seeds)
    if "tourism" in requested:
        measure_tourism(arguments.directory, model_names)
    if "cost" in requested:
        measure_cost(model_names)
