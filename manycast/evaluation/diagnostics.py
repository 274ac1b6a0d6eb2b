"""Tests of whether residuals are Gaussian white noise, for many folds at once."""

import numpy as np
from scipy.special import chdtrc, stdtr

from manycast.core.arrays import (
    FloatArray,
    IntArray,
    compute_offsets,
    concatenate_ranges,
    divide_or_nan,
    sum_segments,
)

MIN_RESIDUAL_COUNT = 5
_MAX_LAGS = 48


def run_residual_tests(
    residuals: FloatArray, n: IntArray, season_length: int
) -> dict[str, FloatArray | IntArray]:
    """Return the columns of `diagnostics`, for ragged `residuals` without NaN, of lengths `n`."""
    offsets = compute_offsets(n)

    def sum_by_fold(terms: FloatArray) -> FloatArray:
        return sum_segments(terms, offsets)

    mean = sum_by_fold(residuals) / n
    centred = residuals - np.repeat(mean, n)
    sd = np.sqrt(sum_by_fold(centred * centred) / n)
    sd[sd <= 1e-12 * np.abs(mean)] = np.nan
    z = centred / np.repeat(sd, n)
    squares = z * z
    skew, kurtosis = sum_by_fold(squares * z) / n, sum_by_fold(squares * squares) / n
    jarque_bera = n / 6 * (skew**2 + (kurtosis - 3) ** 2 / 4)

    # Koenker's form of the Breusch-Pagan test: n times the R² of the squares on time.
    time = concatenate_ranges(np.zeros_like(n), n) - np.repeat((n - 1) / 2, n)
    breusch_pagan = divide_or_nan(
        sum_by_fold(time * squares) ** 2, n * (n**2.0 - 1) / 12 * (kurtosis - 1)
    )

    lags = np.minimum(min(2 * season_length if season_length > 1 else 10, _MAX_LAGS), n // 5)
    ljung_box = _compute_ljung_box(z, n, lags)
    return {
        "points": n,
        "mean": mean,
        "mean_p": 2 * stdtr(n - 1, -np.abs(mean) / sd * np.sqrt(n - 1)),
        "ljung_box_lags": lags,
        "ljung_box": ljung_box,
        "ljung_box_p": chdtrc(lags, ljung_box),
        "variance_p": chdtrc(1, breusch_pagan),
        "normality_p": chdtrc(2, jarque_bera),
    }


def _compute_ljung_box(z: FloatArray, n: IntArray, lags: IntArray) -> FloatArray:
    statistic, offsets = np.zeros(len(n)), compute_offsets(n)
    for length in np.unique(n):  # segments of equal length form a matrix
        folds = np.flatnonzero(n == length)
        rows = z[offsets[folds, None] + np.arange(length)]
        for lag in range(1, lags[folds[0]] + 1):
            acf = np.einsum("ij,ij->i", rows[:, lag:], rows[:, :-lag]) / length
            statistic[folds] += acf**2 / (length - lag)
    return n * (n + 2.0) * statistic
