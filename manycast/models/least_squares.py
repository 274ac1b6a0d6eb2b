"""Weighted least squares, with standard errors and goodness-of-fit statistics."""

import numpy as np
from scipy.special import fdtrc

from manycast.core.arrays import FloatArray
from manycast.models.base import ModelNotApplicableError
from manycast.models.formulas import compute_information_criteria
from manycast.panel.forecast_batch import Forecast


def forecast_by_least_squares(
    y: FloatArray, x: FloatArray, names: list[str], form: str, weights: FloatArray | None = None
) -> Forecast:
    """Regress `y` (n,) on an intercept and the first n rows of `x` (n + h, len(names))."""
    n = len(y)
    w = np.ones(n) if weights is None else weights
    x_mean, y_mean = w @ x[:n] / w.sum(), w @ y / w.sum()
    # Scaling conditions the design matrix, in which time in seconds stands beside dummies.
    scale = np.abs(x[:n] - x_mean).max(axis=0)
    scale[np.ptp(x[:n], axis=0) == 0] = np.inf
    z = (x - x_mean) / scale
    u, singular_values, vt = np.linalg.svd(z[:n] * np.sqrt(w)[:, None], full_matrices=False)
    is_nonzero = singular_values > 1e-10 * singular_values[0]
    rank = int(is_nonzero.sum())
    residual_df = n - rank - 1
    if residual_df < 1:
        raise ModelNotApplicableError("too_short", f"requires {rank + 2} points; got {n}")
    whitening = vt[is_nonzero].T / singular_values[is_nonzero]
    slopes = whitening @ (u[:, is_nonzero].T @ ((y - y_mean) * np.sqrt(w)))
    predictions = y_mean + z @ slopes

    residual_ss, total_ss = w @ (y - predictions[:n]) ** 2, w @ (y - y_mean) ** 2
    variance = residual_ss / residual_df
    leverage = 1 / w.sum() + ((z[n:] @ whitening) ** 2).sum(axis=1)
    # The deviance omits the constant, as in R's fable.
    statistics = compute_information_criteria(n * np.log(residual_ss / n), rank + 2, n)
    statistics["r_squared"] = 1 - residual_ss / total_ss
    statistics["p_value"] = fdtrc(rank, residual_df, (total_ss - residual_ss) / rank / variance)
    coefficients = {"intercept": y_mean - x_mean @ (slopes / scale)}
    coefficients |= dict(zip(names, slopes / scale, strict=True))
    standard_error = np.sqrt(variance * (1 + leverage))
    return Forecast(
        predictions[n:], predictions[:n], standard_error, form, statistics, coefficients
    )
