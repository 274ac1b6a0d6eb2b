"""The Box-Cox transform (Box and Cox, 1964). A lambda of 0 is the logarithm."""

import numpy as np

from manycast.core.arrays import FloatArray

_LAMBDAS = np.linspace(0, 2, 201)  # a negative lambda has no finite back-transformed mean


def apply_boxcox(y: FloatArray, lambda_: float) -> FloatArray:
    """Without the textbook's "minus one", which changes no forecast and cancels tiny values.

    That cancellation, and a lambda that depends on the unit, rule out coreforecast's version.
    """
    return np.log(y) if lambda_ == 0 else y**lambda_ / lambda_


def invert_boxcox(z: FloatArray, lambda_: float) -> FloatArray:
    return np.exp(z) if lambda_ == 0 else np.maximum(lambda_ * z, 0) ** (1 / lambda_)


def adjust_boxcox_bias(median: FloatArray, variance: FloatArray, lambda_: float) -> FloatArray:
    """Return the mean, from the back-transformed `median` and the transformed `variance`."""
    relative_variance = np.where(median > 0, variance / median ** (2 * lambda_), 0)
    # This second-order Taylor expansion diverges for a large variance, so it is clipped.
    return median * np.clip(1 + relative_variance * (1 - lambda_) / 2, 0.5, 2)


def estimate_boxcox_lambda(y: FloatArray, season_length: int, transform: str) -> float | None:
    """Return lambda for the training data `y` (n,), or None to leave it untransformed.

    For `boxcox`, Guerrero's (1993) method: minimize the variation of each season's deviation.
    """
    if transform == "none" or y.min() <= 0:
        return None
    group_size = max(season_length, 2)
    if transform == "log" or len(y) < 2 * group_size:
        return 0.0
    groups = y[len(y) % group_size :].reshape(-1, group_size)
    ratios = groups.std(axis=1, ddof=1) / groups.mean(axis=1) ** (1 - _LAMBDAS[:, None])
    variation = ratios.std(axis=1, ddof=1) / ratios.mean(axis=1)
    return float(_LAMBDAS[np.argmin(np.nan_to_num(variation))])


def is_log_suitable(y: FloatArray) -> bool:
    """Return whether `y` is positive, with no value near zero whose logarithm is an outlier."""
    return bool(
        y.min() > 0 and (np.minimum(y[1:], y[:-1]) > 0.02 * np.maximum(y[1:], y[:-1])).all()
    )
