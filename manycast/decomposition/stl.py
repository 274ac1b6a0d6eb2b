"""Additive decomposition by loess: STL, or MSTL for several season lengths."""

import math
from typing import Any

import numpy as np

from manycast.core.arrays import FloatArray
from manycast.decomposition.components import Components, DecompositionError


def decompose_stl(y: FloatArray, season_lengths: tuple[int, ...]) -> Components:
    """Decompose `y`, of shape (n,), by MSTL (Bandara, Hyndman and Bergmeir).

    `seasonal` is the sum over every season length below n / 2.

    statsmodels' `MSTL` applies one set of loess jumps to every season length. For lengths
    (24, 168, 8766), jumps that suit the shortest are about 80 times slower than this loop, and
    jumps that suit the longest corrupt the short seasons.
    """
    periods = sorted({length for length in season_lengths if len(y) > 2 * length})
    if not periods:
        raise DecompositionError(
            f"requires more than two seasons ({2 * min(season_lengths) + 1} observations); "
            f"got {len(y)}"
        )
    seasonals = np.zeros((len(periods), len(y)))
    for _ in range(1 if len(periods) == 1 else 2):
        for index, period in enumerate(periods):
            other_seasonals = seasonals.sum(axis=0) - seasonals[index]
            fit = _fit_stl(y - other_seasonals, period, seasonal_window=11 + 4 * index)
            seasonals[index] = fit.seasonal
    trend, seasonal = np.asarray(fit.trend), seasonals.sum(axis=0)
    return Components("stl", trend, seasonal, y - trend - seasonal, is_multiplicative=False)


def _fit_stl(y: FloatArray, period: int, seasonal_window: int) -> Any:
    # A deferred import: the main process imports this package but never decomposes.
    from statsmodels.tsa.seasonal import STL

    # As in R, evaluate loess at every tenth of a window and interpolate.
    trend_window = 1.5 * period / (1 - 1.5 / seasonal_window)
    return STL(
        y,
        period=period,
        seasonal=seasonal_window,
        seasonal_deg=0,
        seasonal_jump=math.ceil(seasonal_window / 10),
        trend_jump=math.ceil(trend_window / 10),
        low_pass_jump=math.ceil(period / 10),
    ).fit(inner_iter=2)
