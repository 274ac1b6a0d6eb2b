"""Standard errors and information criteria that several models share."""

from functools import lru_cache
from typing import Any

import numpy as np

from manycast.core.arrays import FloatArray, IntArray, divide_or_nan, sum_segments


def estimate_residual_sd(y: FloatArray, fitted: FloatArray, parameter_count: int = 0) -> float:
    """Return the root mean square of the residuals, corrected for degrees of freedom."""
    residuals = y - fitted
    degrees_of_freedom = len(residuals) - parameter_count
    if degrees_of_freedom <= 0:
        return np.nan
    return float((residuals.dot(residuals) / degrees_of_freedom).item() ** 0.5)


@lru_cache
def get_steps(horizon: int) -> FloatArray:
    """Return 1 to `horizon`. The array is shared between calls, so it is read-only."""
    steps = np.arange(1.0, horizon + 1)
    steps.flags.writeable = False
    return steps


def estimate_fold_sds(
    residuals: FloatArray, offsets: IntArray, degrees_of_freedom: IntArray
) -> FloatArray:
    """Return (K, 1): `estimate_residual_sd` of each fold of ragged `residuals`, ignoring NaN."""
    totals = sum_segments(np.where(np.isnan(residuals), 0, residuals**2), offsets)
    return np.sqrt(divide_or_nan(totals, np.maximum(degrees_of_freedom, 0)))[:, None]


def compute_fold_scales(y: FloatArray, offsets: IntArray) -> FloatArray:
    """Return (K,): the mean absolute value of each fold of ragged `y`, or 1 if that is 0."""
    scales = sum_segments(np.abs(y), offsets) / np.diff(offsets)
    return np.where(scales > 0, scales, 1)


def compute_ses_error_growth(alpha: FloatArray, horizon: int) -> FloatArray:
    """Return (K, horizon): the standard error of simple smoothing, relative to step 1."""
    growth: FloatArray = np.sqrt(1 + alpha[:, None] ** 2 * (get_steps(horizon) - 1))
    return growth


def compute_seasonal_inflation(cycle_counts: FloatArray) -> FloatArray:
    """Return (K, 1): the factor on standard errors for a season estimated from few cycles."""
    inflation: FloatArray = np.sqrt((cycle_counts + 1) / (cycle_counts - 1))[:, None]
    return inflation


def compute_information_criteria(
    deviance: Any, parameter_count: int, point_count: int | IntArray
) -> dict[str, Any]:
    """Return `aic`, `aicc` and `bic`, each a float or an array as `deviance` is."""
    k, denominator = parameter_count, point_count - parameter_count - 1
    aic = deviance + 2 * k
    return {
        "aic": aic,
        "aicc": aic + 2 * k * (k + 1) / np.where(denominator > 0, denominator, np.nan),
        "bic": deviance + k * np.log(point_count),
    }
