"""Quantiles from a model's own standard errors: normal, or by a residual bootstrap."""

import numpy as np
from scipy.special import ndtri

from manycast.core.arrays import FloatArray
from manycast.intervals.error_scale import get_standard_errors, widen_new_series
from manycast.intervals.own_quantiles import apply_own_quantiles
from manycast.panel.forecast_batch import ForecastBatch
from manycast.panel.partition import Partition
from manycast.preprocessing.boxcox import apply_boxcox, invert_boxcox

_PATH_COUNT = 1000
_MIN_RESIDUAL_COUNT = 8


def compute_model_quantiles(
    partition: Partition, forecasts: ForecastBatch, probabilities: FloatArray, seed: int | None
) -> FloatArray:
    """Return (Q, K, H): normal quantiles, or bootstrapped ones if there is a `seed`."""
    standard_errors, statistics = get_standard_errors(partition, forecasts), partition.statistics
    standard_errors = widen_new_series(partition, forecasts.point, standard_errors)
    deviations = ndtri(probabilities)[:, None, None] * standard_errors
    medians = forecasts.outputs.get("median", np.empty((0, 1)))
    transformed = np.flatnonzero(~np.isnan(medians[:, 0])).tolist()
    lambdas = {fold: float(forecasts.coefficients["lambda"][fold]) for fold in transformed}
    for fold in np.flatnonzero(forecasts.is_fitted).tolist() if seed is not None else ():
        y, fitted = (x[statistics.get_slice(fold)] for x in (statistics.observed, forecasts.fitted))
        if fold in lambdas:
            y, fitted = apply_boxcox(y, lambdas[fold]), apply_boxcox(fitted, lambdas[fold])
        residuals = (y - fitted)[np.isfinite(y - fitted)]
        if len(residuals) >= _MIN_RESIDUAL_COUNT:
            resampled = _bootstrap_errors(residuals, standard_errors[fold], probabilities, seed)
            np.copyto(deviations[:, fold], resampled, where=np.isfinite(resampled))
    quantiles: FloatArray = forecasts.point + deviations
    apply_own_quantiles(forecasts, probabilities, quantiles)
    for fold, lambda_ in lambdas.items():
        # `deviations` are in the data's units at the median, and the model's scale is another.
        median = medians[fold]
        z = apply_boxcox(median, lambda_) + deviations[:, fold] * median ** (lambda_ - 1)
        restored = np.minimum(invert_boxcox(z, lambda_), partition.plausible_magnitude[fold])
        quantiles[:, fold] = np.where(np.isfinite(restored), restored, quantiles[:, fold])
    # Intervals of 80% and more contain the point forecast, and all quantiles stay in order.
    is_low, is_high = probabilities <= 0.1, probabilities >= 0.9
    quantiles[is_low] = np.minimum(quantiles[is_low], forecasts.point)
    quantiles[is_high] = np.maximum(quantiles[is_high], forecasts.point)
    return quantiles


def _bootstrap_errors(
    residuals: FloatArray, standard_errors: FloatArray, probabilities: FloatArray, seed: int | None
) -> FloatArray:
    """Return (Q, H) error quantiles. The variance's growth gives the impulse response."""
    horizon, variance = len(standard_errors), np.maximum.accumulate(standard_errors) ** 2
    response = np.sqrt(np.diff(variance, prepend=0))
    innovations = (residuals - residuals.mean()) / residuals.std()
    draws = np.random.default_rng(seed).choice(innovations, (_PATH_COUNT, horizon))
    spectrum = np.fft.rfft(draws, 2 * horizon) * np.fft.rfft(response, 2 * horizon)
    paths = np.fft.irfft(spectrum)[:, :horizon]
    quantiles: FloatArray = (
        np.quantile(paths, probabilities, axis=0) * standard_errors / np.sqrt(variance)
    )
    return quantiles
