"""Complex exponential smoothing (Svetunkov, Kourentzes and Ord, 2022).

The forms, initial states and bounds are those of StatsForecast's AutoCES.
"""

from typing import NamedTuple

import numpy as np

from manycast.core.arrays import (
    FloatArray,
    IntArray,
    compute_offsets,
    concatenate_ranges,
    sum_segments,
)
from manycast.core.kernels import compile_kernel
from manycast.models.base import BatchModel, ModelTags
from manycast.models.formulas import (
    compute_fold_scales,
    compute_information_criteria,
    compute_ses_error_growth,
)
from manycast.models.inputs import ModelInputBatch
from manycast.models.levenberg_marquardt import minimize_squares
from manycast.models.registry import register_model
from manycast.panel.forecast_batch import ForecastBatch
from manycast.preprocessing.seasonality import compute_seasonal_indices

_PARAMETER_NAMES = ("alpha_0", "alpha_1", "beta_0", "beta_1")
_UPPER_BOUNDS = np.array([1.8, 1.9, 1.5, 1.5])
# The seasonal types are none, simple, partial and full.
_INITIAL_PARAMETERS = {"N": (1.3, 1), "S": (1.3, 1), "P": (1.3, 1, 0.1), "F": (1.3, 1, 1.3, 1)}


@register_model
class Ces(BatchModel):
    """Complex exponential smoothing."""

    name: str = "ces"
    tags = ModelTags(uses_adjusted_history=True, min_length=6, max_history_length=500, cost_ms=0.2)

    def forecast_batch(self, batch: ModelInputBatch) -> ForecastBatch:
        m, forecasts = batch.context.season_lengths[0], batch.allocate_forecasts()
        scales = compute_fold_scales(batch.y, batch.offsets)
        y = batch.y / scales.repeat(batch.lengths)
        seasonal_folds = np.flatnonzero((batch.lengths >= 2 * m) & (m > 1))
        indices = np.zeros((len(batch), m))
        for fold in seasonal_folds.tolist():
            indices[fold] = compute_seasonal_indices(y[forecasts.get_slice(fold)], m, False)
        series, best_aicc = _Series(y, batch.offsets, scales, indices), np.full(len(batch), np.inf)
        for kind in _INITIAL_PARAMETERS if len(seasonal_folds) else "N":
            folds = np.arange(len(batch)) if kind == "N" else seasonal_folds
            candidate = _fit_form(series, kind, folds, forecasts.point.shape[1])
            aicc = candidate.statistics["aicc"]
            better = np.flatnonzero((aicc < best_aicc[folds]) | (kind == "N"))
            best_aicc[folds[better]] = aicc[better]
            forecasts.merge_batch(folds[better], candidate, better)
        return forecasts


class _Series(NamedTuple):
    y: FloatArray  # ragged, divided by `scales`
    offsets: IntArray
    scales: FloatArray  # (K,)
    seasonal_indices: FloatArray  # (K, season_length), additive


def _fit_form(series: _Series, kind: str, folds: IntArray, horizon: int) -> ForecastBatch:
    lengths, scales = np.diff(series.offsets)[folds], series.scales[folds]
    forecasts = ForecastBatch.allocate(compute_offsets(lengths), horizon)

    def run(rows: IntArray, parameters: FloatArray, point: FloatArray | None = None) -> FloatArray:
        point = np.empty((len(rows), 0)) if point is None else point
        indices, is_simple = series.seasonal_indices, kind == "S"
        return _run_recursion(series.y, series.offsets, indices, is_simple, rows, parameters, point)

    initial = np.tile(_INITIAL_PARAMETERS[kind], (len(folds), 1))
    count = initial.shape[1]
    bounds = (np.full(count, 0.01), _UPPER_BOUNDS[:count])
    parameters = minimize_squares(run, folds, lengths, initial, bounds)
    errors = run(folds, parameters, forecasts.point)
    squares = np.maximum(sum_segments(errors**2, forecasts.offsets), 1e-30)
    # With an imaginary part near 1, as is typical, CES is simple smoothing at this rate.
    growth = compute_ses_error_growth(np.clip(parameters[:, 0] - 1, 0.1, 1), horizon)
    forecasts.standard_error = (scales * np.sqrt(squares / (lengths - count)))[:, None] * growth
    forecasts.point *= scales[:, None]
    y = series.y[concatenate_ranges(series.offsets[folds], lengths)]
    forecasts.fitted = (y - errors) * scales.repeat(lengths)
    deviance = lengths * (np.log(squares) + 2 * np.log(scales))
    forecasts.statistics = compute_information_criteria(deviance, count + 1, lengths)
    forecasts.coefficients = dict(zip(_PARAMETER_NAMES, parameters.T, strict=False))
    forecasts.is_fitted[:], forecasts.forms[:] = True, f"CES({kind})"
    return forecasts


@compile_kernel
def _run_recursion(
    y: FloatArray,
    offsets: IntArray,
    seasonal_indices: FloatArray,
    is_simple: bool,
    folds: IntArray,
    parameters: FloatArray,
    point: FloatArray,
) -> FloatArray:
    """Fill `point` (k, h) for `folds` (k,), and return their ragged one-step errors.

    The filter runs forward, backward to backcast the initial states, and forward again.
    """
    error_count, parameter_count = 0, parameters.shape[1]
    for fold in folds:
        error_count += offsets[fold + 1] - offsets[fold]
    m = seasonal_indices.shape[1] if is_simple or parameter_count > 2 else 1
    errors, position = np.empty(error_count), 0
    season, season_potential = np.empty(m), np.empty(m)
    for row in range(len(folds)):
        history = y[offsets[folds[row]] : offsets[folds[row] + 1]]
        n, level = len(history), 0.0
        # A component (value, potential) with the parameter (real, imaginary) becomes
        #   value + (imaginary - 1) potential + (real - imaginary) error,
        #   value + (1 - real) potential + (real + imaginary) error.
        real, imaginary = parameters[row, 0], parameters[row, 1]
        a = (imaginary - 1, real - imaginary, 1 - real, real + imaginary)
        b = (0.0, 0.0, 0.0, 0.0)
        if is_simple:
            a, b = b, a
        elif parameter_count == 3:
            b = (0.0, parameters[row, 2], 0.0, 0.0)
        elif parameter_count == 4:
            real, imaginary = parameters[row, 2], parameters[row, 3]
            b = (imaginary - 1, real - imaginary, 1 - real, real + imaginary)
        head_length = 0 if is_simple else m if m > 1 else min(10, n)
        for t in range(head_length):
            level += history[t] / head_length
        potential = level / 1.1
        for phase in range(m):
            index = seasonal_indices[folds[row], phase] if m > 1 else 0.0
            season[phase] = history[phase] if is_simple else index
            season_potential[phase] = season[phase] / 1.1
        for sweep in range(3):
            t, direction = (n - 1, -1) if sweep == 1 else (0, 1)
            phase = t % m
            for step in range(n + (point.shape[1] if sweep == 2 else 0)):
                seasonal, seasonal_potential, error = season[phase], season_potential[phase], 0.0
                if step < n:
                    error = errors[position + t] = history[t] - seasonal - level
                else:
                    point[row, step - n] = level + seasonal
                level, potential = (
                    level + a[0] * potential + a[1] * error,
                    level + a[2] * potential + a[3] * error,
                )
                if m > 1:
                    season[phase] = seasonal + b[0] * seasonal_potential + b[1] * error
                    season_potential[phase] = seasonal + b[2] * seasonal_potential + b[3] * error
                    phase += direction
                    phase = 0 if phase == m else m - 1 if phase < 0 else phase
                t += direction
            # Before the direction reverses, every state takes one step without an error.
            level, potential = level + a[0] * potential, level + a[2] * potential
            for phase in range(m):
                seasonal, seasonal_potential = season[phase], season_potential[phase]
                season[phase] = seasonal + b[0] * seasonal_potential
                season_potential[phase] = seasonal + b[2] * seasonal_potential
        position += n
    return errors
