"""The seasonal component of STL (Cleveland and others, 1990), without robustness weights.

Loess is then linear, so its weights are computed once and reused by every iteration.
"""

from functools import lru_cache
from math import ceil

import numpy as np

from manycast.core.arrays import FloatArray, IntArray
from manycast.core.kernels import compile_kernel

_ITERATION_COUNT = 5

type _Smoother = tuple[IntArray, IntArray, FloatArray]  # positions, window starts and weights


def extract_seasonal(y: FloatArray, season_length: int, seasonal_window: int) -> FloatArray:
    """Return (n,) for `y` (n,), which spans two seasons. `seasonal_window` is odd, in cycles."""
    n, m = len(y), season_length
    # As in R, the long smoothers are evaluated at every few points and interpolated.
    jump, cycle_count = ceil(m / 10), n // m
    trend_window = ceil(1.5 * m / (1 - 1.5 / seasonal_window)) | 1
    return _iterate_stl(
        y,
        m,
        _make_smoother(cycle_count, seasonal_window, 0),
        _make_smoother(cycle_count + 1, seasonal_window, 0),
        _make_smoother(n, (m + 1) | 1, jump),
        _make_smoother(n, trend_window, jump),
    )


@lru_cache(maxsize=64)
def _make_smoother(length: int, window: int, jump: int) -> _Smoother:
    """Return local linear loess at every `jump` points, or if `jump` is 0, local constant loess
    at every point and one beyond each end."""
    if jump:
        positions = np.append(np.arange(0, length - 1, jump), length - 1)
    else:
        positions = np.arange(-1, length + 1)
    width = min(window, length)
    starts = np.clip(positions - window // 2, 0, length - width)
    # All interior positions have the same weights.
    shifts, rows = np.unique(starts - positions, return_inverse=True)
    distances = shifts[:, None] + np.arange(width)
    radius = np.abs(distances).max(axis=1, keepdims=True) + (window - width) // 2
    weights = (1 - (np.abs(distances) / radius) ** 3) ** 3
    weights /= weights.sum(axis=1, keepdims=True)
    if jump:
        centre = (weights * distances).sum(axis=1, keepdims=True)
        variance = (weights * (distances - centre) ** 2).sum(axis=1, keepdims=True)
        # STL falls back to a local constant if the window is a tiny part of the series.
        is_linear = np.sqrt(variance) > 0.001 * (length - 1)
        weights *= 1 - is_linear * centre * (distances - centre) / np.maximum(variance, 1e-12)
    return positions, starts, weights[rows]


@compile_kernel
def _apply_smoother(smoother: _Smoother, y: FloatArray, result: FloatArray) -> None:
    """Fill `result`, whose index 0 is the smoother's first position."""
    positions, starts, weights = smoother
    previous = 0
    for row in range(len(positions)):
        window, total, index = y[starts[row] :], 0.0, positions[row] - positions[0]
        for column in range(weights.shape[1]):
            total += weights[row, column] * window[column]
        result[index] = total
        for between in range(previous + 1, index):
            fraction = (between - previous) / (index - previous)
            result[between] = result[previous] + fraction * (total - result[previous])
        previous = index


@compile_kernel
def _iterate_stl(
    y: FloatArray,
    m: int,
    short_subseries: _Smoother,
    long_subseries: _Smoother,
    low_pass: _Smoother,
    trend_smoother: _Smoother,
) -> FloatArray:
    n = len(y)
    seasonal, trend, cycles = np.zeros(n), np.zeros(n), np.zeros(n + 2 * m)
    work, smoothed = np.zeros(n + 2 * m), np.zeros(n + 2)
    for _ in range(_ITERATION_COUNT):
        for phase in range(m):
            count = (n - phase - 1) // m + 1
            for cycle in range(count):
                work[cycle] = y[phase + cycle * m] - trend[phase + cycle * m]
            _apply_smoother(long_subseries if count > n // m else short_subseries, work, smoothed)
            for cycle in range(count + 2):
                cycles[phase + cycle * m] = smoothed[cycle]
        length = n + 2 * m
        for t in range(length):
            work[t] = cycles[t]
        for width in (m, m, 3):  # moving averages, in place
            length, total = length - width + 1, 0.0
            for t in range(width - 1):
                total += work[t]
            for t in range(length):
                total += work[t + width - 1]
                work[t], total = total / width, total - work[t]
        _apply_smoother(low_pass, work, smoothed)
        for t in range(n):
            seasonal[t] = cycles[m + t] - smoothed[t]
            work[t] = y[t] - seasonal[t]
        _apply_smoother(trend_smoother, work, trend)
    return seasonal
