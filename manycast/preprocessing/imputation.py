"""Fill gaps with the seasonal pattern around a linear interpolation of the level."""

import numpy as np

from manycast.core.arrays import FloatArray, IntArray
from manycast.core.kernels import compile_kernel
from manycast.preprocessing.seasonal_profile import estimate_season, interpolate_in_place

_MIN_R_SQUARED = 0.25


def impute_gaps(
    values: FloatArray, offsets: IntArray, season_lengths: tuple[int, ...]
) -> FloatArray:
    """Return the ragged `values` with each segment's NaN imputed from that segment alone."""
    if not np.isnan(values).any():
        return values
    imputed = values.copy()
    impute_segments(imputed, offsets[:-1].copy(), np.diff(offsets), np.array(season_lengths))
    return imputed


@compile_kernel
def impute_segments(
    values: FloatArray, starts: IntArray, lengths: IntArray, season_lengths: IntArray
) -> None:
    """Impute, in place, the segments of `values` that `starts` and `lengths` (K,) describe."""
    for fold in range(len(starts)):
        y = values[starts[fold] : starts[fold] + lengths[fold]]
        minimum, has_gap = np.inf, False
        for value in y:
            has_gap |= np.isnan(value)
            minimum = value if value < minimum else minimum
        if has_gap:
            _impute_series(y, minimum, season_lengths)


@compile_kernel
def _impute_series(y: FloatArray, minimum: float, season_lengths: IntArray) -> None:
    n, is_multiplicative = len(y), minimum > 0
    work, season, best_r_squared = np.zeros(n), np.zeros(1), _MIN_R_SQUARED
    for t in range(n):
        work[t] = np.log(y[t]) if is_multiplicative else y[t]
    for m in season_lengths:
        if m > 1 and n >= 2 * m:
            candidate, r_squared = estimate_season(work, m, True)
            if r_squared > best_r_squared:
                season, best_r_squared = candidate, r_squared
    m = len(season)
    for t in range(n):
        work[t] = y[t] / np.exp(season[t % m]) if is_multiplicative else y[t] - season[t % m]
    interpolate_in_place(work)
    for t in range(n):
        if np.isnan(y[t]):
            y[t] = work[t] * np.exp(season[t % m]) if is_multiplicative else work[t] + season[t % m]
            if minimum >= 0:
                y[t] = max(y[t], 0.0)
