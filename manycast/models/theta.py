"""The dynamic optimized Theta method (Fiorucci and others, 2016)."""

import numpy as np

from manycast.core.arrays import FloatArray, IntArray, concatenate_ranges
from manycast.core.kernels import compile_kernel
from manycast.models.base import BatchModel, ModelTags
from manycast.models.formulas import (
    compute_fold_scales,
    compute_seasonal_inflation,
    compute_ses_error_growth,
    estimate_fold_sds,
)
from manycast.models.inputs import ModelInputBatch
from manycast.models.levenberg_marquardt import minimize_squares
from manycast.models.registry import register_model
from manycast.panel.forecast_batch import ForecastBatch
from manycast.preprocessing.seasonality import compute_seasonal_indices, is_seasonal

# Of the initial level, alpha, and the weight of the trend line, which is 1 - 1 / theta.
_BOUNDS = (np.array([-np.inf, 0.1, 0]), np.array([np.inf, 0.99, 1 - 1e-10]))
# The first errors precede a usable trend line. Their small weights only identify the initial level.
_BURN_IN_WEIGHTS = (0, 0.1, 0.1)
_FORM = "dynamic optimised Theta"


@register_model
class Theta(BatchModel):
    """The dynamic optimized Theta method."""

    name: str = "theta"
    tags = ModelTags(uses_adjusted_history=True, min_length=4, max_history_length=500, cost_ms=0.05)

    def forecast_batch(self, batch: ModelInputBatch) -> ForecastBatch:
        forecasts, offsets, lengths = batch.allocate_forecasts(), batch.offsets, batch.lengths
        folds, horizon = np.arange(len(batch)), forecasts.point.shape[1]
        factors, shifts, forecasts.forms[:] = _estimate_seasons(batch)
        factors *= compute_fold_scales(batch.y, offsets)[:, None]
        m = factors.shape[1]
        past = folds.repeat(lengths), concatenate_ranges(0 * lengths, lengths) % m
        future = folds[:, None], (lengths[:, None] + np.arange(horizon)) % m
        y = (batch.y - shifts[past]) / factors[past]

        def compute_residuals(rows: IntArray, parameters: FloatArray) -> FloatArray:
            errors = _run_recursion(y, offsets, rows, parameters, np.empty((len(rows), 0)))
            starts = np.cumsum(lengths[rows]) - lengths[rows]
            for t, weight in enumerate(_BURN_IN_WEIGHTS):
                errors[starts[lengths[rows] > t] + t] *= weight
            return errors

        initial = np.full((len(batch), 3), 0.5)
        initial[:, 0] = y[offsets[:-1]] / 2
        parameters = minimize_squares(compute_residuals, folds, lengths, initial, _BOUNDS)
        errors = _run_recursion(y, offsets, folds, parameters, forecasts.point)
        errors[offsets[:-1]] = np.nan
        _, alpha, trend_weight = parameters.T
        growth = compute_ses_error_growth(alpha, horizon)
        has_season = forecasts.forms != _FORM
        growth[has_season] *= compute_seasonal_inflation(lengths[has_season] / m)
        sds = estimate_fold_sds(errors, offsets, lengths - 3)
        forecasts.point = forecasts.point * factors[future] + shifts[future]
        forecasts.fitted = batch.y - errors * factors[past]
        forecasts.standard_error = sds * growth * factors[future]
        forecasts.coefficients = {"alpha": alpha.copy(), "theta": 1 / (1 - trend_weight)}
        forecasts.is_fitted[:] = True
        return forecasts


def _estimate_seasons(batch: ModelInputBatch) -> tuple[FloatArray, FloatArray, list[str]]:
    """Return the multiplicative and the additive indices, each (K, season_length), and forms."""
    m, forms = batch.context.season_lengths[0], [_FORM] * len(batch)
    factors, shifts = np.ones((len(batch), m)), np.zeros((len(batch), m))
    for fold in range(len(batch) if m > 1 else 0):
        y = batch.y[batch.offsets[fold] : batch.offsets[fold + 1]]
        if not is_seasonal(y, m):
            continue
        if y.min() > 0 and (indices := compute_seasonal_indices(y, m, True)).min() > 0.01:
            factors[fold], forms[fold] = indices, f"{_FORM}, multiplicative season"
        else:
            shifts[fold] = compute_seasonal_indices(y, m, False)
            forms[fold] = f"{_FORM}, additive season"
    return factors, shifts, forms


@compile_kernel
def _run_recursion(
    y: FloatArray,
    offsets: IntArray,
    folds: IntArray,
    parameters: FloatArray,
    point: FloatArray,
) -> FloatArray:
    """Fill `point` (k, h) for `folds` (k,), and return their ragged one-step errors."""
    error_count = 0
    for fold in folds:
        error_count += offsets[fold + 1] - offsets[fold]
    errors, position = np.empty(error_count), 0
    for row in range(len(folds)):
        history = y[offsets[folds[row]] : offsets[folds[row] + 1]]
        level, alpha, trend_weight = parameters[row, 0], parameters[row, 1], parameters[row, 2]
        n, decay, mean, intercept, slope = len(history), 1.0, 0.0, 0.0, 0.0
        for t in range(n + point.shape[1]):
            next_decay = decay * (1 - alpha) if decay > 1e-30 else 0.0
            value = level + trend_weight * (intercept * decay + slope * (1 - next_decay) / alpha)
            if t >= n:
                point[row, t - n] = value
            else:
                errors[position + t], value = history[t] - value, history[t]
            # The least-squares line through the points so far, updated recursively.
            level, decay = alpha * value + (1 - alpha) * level, next_decay
            mean_change = (value - mean) * (1 / (t + 1))
            slope = ((t - 1) * slope + 6 * mean_change) * (1 / (t + 2)) if t else 0.0
            mean += mean_change
            intercept = mean - slope * (t + 2) / 2
        position += n
    return errors
