"""The `contributions` table: an additive decomposition of each final forecast."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from manycast.core.arrays import FloatArray, IntArray
from manycast.pipeline.problem import ForecastProblem


def build_contributions(
    problem: ForecastProblem,
    series: IntArray,
    forecast: FloatArray,
    effects: Mapping[str, FloatArray],
) -> pl.DataFrame:
    """Decompose `forecast` (n, horizon) of the panel's `series` (n,).

    `effects` are the model's additive effects by driver, each (n, horizon) and NaN if it has none.
    What they leave of the forecast is split into its level and its season.
    """
    panel, horizon = problem.panel, problem.horizon
    drivers = {name: np.nan_to_num(effects[name]) for name in sorted(effects)}
    remainder = forecast - sum(drivers.values())
    level = _estimate_level(problem, series, remainder)
    drivers = {"level": level, "season": remainder - level + drivers.pop("season", 0)} | drivers
    rows = np.repeat(series, horizon)
    periods = problem.origins[rows] + np.tile(np.arange(1, horizon + 1), len(series))
    labels = pl.DataFrame(
        {"unique_id": panel.keys["unique_id"].gather(rows), "ds": panel.to_dates(rows, periods)}
    )
    return pl.concat(
        labels.with_columns(driver=pl.lit(name), value=values.ravel())
        for name, values in drivers.items()
    )


def _estimate_level(problem: ForecastProblem, series: IntArray, path: FloatArray) -> FloatArray:
    """Return (n, horizon): the line through `path` that leaves a season with a mean of zero.

    A path that is shorter than a season is first completed with the latest history.
    """
    panel, m, horizon = (
        problem.all_folds.panel,
        problem.panel.calendar.season_length,
        problem.horizon,
    )
    if m == 1:
        return path
    if horizon < m:
        points = panel.offsets[series + 1, None] + np.arange(horizon - m, 0)
        history = np.where(
            points >= panel.offsets[series, None], panel.values[points.clip(0)], np.nan
        )
        return np.repeat(np.nanmean(np.hstack([history, path]), axis=1)[:, None], horizon, axis=1)
    length = horizon // m * m
    slope = (path[:, m:] - path[:, :-m]).sum(axis=1, keepdims=True) / (m * max(horizon - m, 1))
    time = np.arange(horizon) - (length - 1) / 2
    level: FloatArray = path[:, :length].mean(axis=1, keepdims=True) + slope * time
    return level
