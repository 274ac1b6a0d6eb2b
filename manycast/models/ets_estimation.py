"""Penalized maximum likelihood for one ETS form, on many folds at once.

StatsForecast's optimizer bounds the smoothing parameters near their initial values and stops
after 1,000 Nelder-Mead iterations, often far from the optimum. The Gaussian likelihood is a sum of
squares, so Levenberg-Marquardt converges, and faster. For a short series the optimum is often on
a bound, where it forecasts badly, so a weak prior shrinks the smoothing parameters.
"""

from dataclasses import dataclass
from math import exp, log, sin, sqrt

import numpy as np

from manycast.core.arrays import (
    FloatArray,
    IntArray,
    compute_offsets,
    concatenate_ranges,
    sum_segments,
)
from manycast.core.kernels import compile_kernel
from manycast.models.formulas import compute_fold_scales, compute_information_criteria, get_steps
from manycast.models.levenberg_marquardt import minimize_squares
from manycast.panel.forecast_batch import ForecastBatch
from manycast.preprocessing.seasonality import compute_seasonal_indices

_MIN_PHI, _MAX_PHI = 0.8, 0.98
# Tuned: each smoothing parameter's prior mode, as a fraction of its range, and its penalty weight.
_PRIOR = {"alpha": (0.55, 2.0), "beta": (0.03, 5.0), "gamma": (0.1, 2.0), "phi": (0.7, 2.0)}
_BOUND_MARGIN = 1e-4
_FINAL_COLUMNS = (*_PRIOR, "level", "slope")  # of the kernel's output, before the seasonal states


@dataclass(frozen=True)
class EtsForm:
    error: str  # A or M
    trend: str  # N, A or Ad
    season: str  # N, A or M

    def __str__(self) -> str:
        return f"ETS({self.error},{self.trend},{self.season})"

    @property
    def smoothing_names(self) -> list[str]:
        is_used = (True, self.trend != "N", self.season != "N", self.trend == "Ad")
        return [name for name, flag in zip(_PRIOR, is_used, strict=True) if flag]

    def count_parameters(self, season_length: int) -> int:
        """Count the smoothing parameters and initial states, but not the error variance."""
        state_count = 1 + (self.trend != "N") + (season_length - 1) * (self.season != "N")
        return len(self.smoothing_names) + state_count


class EtsFits:
    """One form fitted to each fold of ragged `y`.

    A row of `parameters` is an angle per smoothing parameter, then the initial level, slope and
    seasonal states but the first, for `y` divided by `scales`.
    """

    def __init__(self, y: FloatArray, offsets: IntArray, season_length: int, form: EtsForm) -> None:
        self.form, self.season_length = form, season_length if form.season != "N" else 1
        self.offsets, self.lengths = offsets, np.diff(offsets)
        self.scales = compute_fold_scales(y, offsets)
        self.y = y / self.scales.repeat(self.lengths)
        modes, self._penalty_weights = np.array([_PRIOR[n] for n in form.smoothing_names]).T.copy()
        self._prior_angles = np.arcsin(np.sqrt(modes))
        folds, counts = np.arange(len(self.lengths)), self.lengths + len(modes)
        self.parameters = minimize_squares(self._run, folds, counts, self._initialize_parameters())
        self._final = np.empty((len(folds), len(_FINAL_COLUMNS) + self.season_length))
        self.components = np.empty((len(y), 4))  # the level, slope and season, and the fitted value
        residuals = self._run(folds, self.parameters, self._final, self.components)
        residuals = residuals[concatenate_ranges(compute_offsets(counts)[:-1], self.lengths)]
        squares = np.maximum(sum_segments(residuals**2, offsets), 1e-20)
        deviance = self.lengths * (np.log(squares) + 2 * np.log(self.scales))
        parameter_count = self.parameters.shape[1] + 1
        self.criteria = compute_information_criteria(deviance, parameter_count, self.lengths)

    def _initialize_parameters(self) -> FloatArray:
        form, m, starts = self.form, self.season_length, self.offsets[:-1]
        indices = np.zeros((len(starts), m))
        for fold in range(len(starts) if m > 1 else 0):
            y = self.y[starts[fold] : self.offsets[fold + 1]]
            indices[fold] = compute_seasonal_indices(y, m, form.season == "M")
        counts, time = np.minimum(self.lengths, max(10, 2 * m)), np.arange(max(10, 2 * m))
        is_in_head, seasonal = time < counts[:, None], indices[:, time % m]
        head = self.y[starts[:, None] + time * is_in_head]
        head = (head / seasonal if form.season == "M" else head - seasonal) * is_in_head
        # `cumsum` adds in the same order for any number of folds.
        level = head.cumsum(axis=1)[:, -1] / counts
        trend_states = [level]
        if form.trend != "N":
            moment = (head * (time - (counts[:, None] - 1) / 2)).cumsum(axis=1)[:, -1]
            slope = 12 * moment / (counts**3 - counts)
            level = level - slope * (counts + 1) / 2
            is_invalid = (level + slope <= 0) & (form.error == "M")
            trend_states = [np.where(is_invalid, head[:, 0], level), np.where(is_invalid, 0, slope)]
        angles = np.tile(self._prior_angles, (len(starts), 1))
        return np.ascontiguousarray(np.column_stack([angles, *trend_states, indices[:, 1:]]))

    def _run(
        self,
        folds: IntArray,
        parameters: FloatArray,
        final: FloatArray = np.empty((0, 0)),  # noqa: B008
        components: FloatArray = np.empty((0, 0)),  # noqa: B008
    ) -> FloatArray:
        form, prior = self.form, (self._prior_angles, self._penalty_weights)
        flags = (form.error == "M", form.trend != "N", form.trend == "Ad", form.season == "M")
        arguments = (self.y, self.offsets, self.season_length, flags, *prior, folds, parameters)
        return _run_recursion(*arguments, final, components)

    def compute_errors(self) -> FloatArray:
        """Return the ragged one-step errors: relative ones, or else in units of `scales`."""
        fitted = self.components[:, 3]
        return (self.y - fitted) / (fitted if self.form.error == "M" else 1)

    def forecast(self, horizon: int) -> ForecastBatch:
        """Return the forecasts of every fold, in the units of the data."""
        form, m, steps, scales = self.form, self.season_length, get_steps(horizon), self.scales
        alpha, beta, gamma, phi, level, slope = self._final.T[: len(_FINAL_COLUMNS), :, None]
        phases = (self.lengths[:, None] + np.arange(horizon)) % m
        seasonal = np.take_along_axis(self._final[:, len(_FINAL_COLUMNS) :], phases, axis=1)
        damping = phi.repeat(horizon, axis=1).cumprod(axis=1).cumsum(axis=1)
        point = level + damping * slope + (seasonal if form.season == "A" else 0)
        # The impulse response: the effect of an innovation on the forecast j steps later.
        response = alpha + beta * damping + gamma * (steps % m == 0)
        weights = np.column_stack([np.ones(len(point)), response[:, :-1] ** 2])
        if form.error == "M":
            pairs = zip(point**2, weights, strict=True)
            growth = np.array([np.convolve(*pair)[:horizon] for pair in pairs])
        else:
            growth = weights.cumsum(axis=1)
        residual_df = self.lengths - self.parameters.shape[1]
        variance = sum_segments(self.compute_errors() ** 2, self.offsets) / residual_df
        factor = scales[:, None] * (seasonal if form.season == "M" else 1)
        coefficients = {n: self._final[:, _FINAL_COLUMNS.index(n)] for n in form.smoothing_names}
        initial_states = self.parameters[:, len(coefficients) :].T * scales
        state_names = ("level", "slope")[: 1 + (form.trend != "N")]
        return ForecastBatch(
            self.offsets,
            np.ones(len(point), bool),
            point * factor,
            np.sqrt(variance[:, None] * growth) * np.abs(factor),
            self.components[:, 3] * scales.repeat(self.lengths),
            np.full(len(point), str(form), object),
            self.criteria,
            coefficients | dict(zip(state_names, initial_states, strict=False)),
        )


@compile_kernel
def _map_to_unit_interval(angle: float) -> float:
    """This reparameterization turns the bounded optimization into an unconstrained one."""
    sine = sin(angle)
    return _BOUND_MARGIN + (1 - 2 * _BOUND_MARGIN) * sine * sine


@compile_kernel
def _run_recursion(
    y: FloatArray,
    offsets: IntArray,
    m: int,
    flags: tuple[bool, bool, bool, bool],
    prior_angles: FloatArray,
    penalty_weights: FloatArray,
    folds: IntArray,
    parameters: FloatArray,
    final: FloatArray,
    components: FloatArray,
) -> FloatArray:
    """Return each fold's n residuals and its penalties, whose least squares are the optimum.

    Unless they are empty, fill `final` (k, 6 + m) and `components` (len(y), 4).
    """
    has_relative_error, has_trend, is_damped, is_multiplicative = flags
    residual_count, angle_count = 0, len(prior_angles)
    for fold in folds:
        residual_count += offsets[fold + 1] - offsets[fold] + angle_count
    residuals, season, position = np.empty(residual_count), np.empty(m), 0
    for row in range(len(folds)):
        start, values = offsets[folds[row]], parameters[row]
        history = y[start : offsets[folds[row] + 1]]
        n, errors = len(history), residuals[position:]
        alpha = _map_to_unit_interval(values[0])
        beta = alpha * _map_to_unit_interval(values[1]) if has_trend else 0.0
        gamma = (1 - alpha) * _map_to_unit_interval(values[2 if has_trend else 1]) if m > 1 else 0.0
        phi = 1.0
        if is_damped:
            phi = _MIN_PHI + (_MAX_PHI - _MIN_PHI) * _map_to_unit_interval(values[angle_count - 1])
        level, slope = values[angle_count], values[angle_count + 1] if has_trend else 0.0
        season[0] = m if is_multiplicative else 0
        for phase in range(1, m):
            season[phase] = values[len(values) - m + phase]
            season[0] -= season[phase]
        phase, squares, log_total, product = 0, 0.0, 0.0, 1.0
        for t in range(n):
            seasonal = season[phase]
            slope *= phi
            level += slope
            fitted = level * seasonal if is_multiplicative else level + seasonal
            error = change = history[t] - fitted
            if is_multiplicative:
                season[phase], change = seasonal + gamma * error / level, error / seasonal
            elif m > 1:
                season[phase] = seasonal + gamma * error
            level += alpha * change
            slope += beta * change
            if len(components):
                components[start + t, 0], components[start + t, 1] = level, slope
                components[start + t, 2], components[start + t, 3] = season[phase], fitted
            if has_relative_error:
                error /= fitted
                product *= abs(fitted)
                if not 1e-50 < product < 1e50:
                    log_total, product = log_total + log(product), 1.0
            errors[t], squares = error, squares + error * error
            phase = phase + 1 if phase + 1 < m else 0
        # Relative errors are multiplied by the geometric mean of the fitted values.
        size = exp((log_total + log(product)) / n)
        for t in range(n if has_relative_error else 0):
            errors[t] *= size
        for index in range(angle_count):
            deviation = values[index] - prior_angles[index]
            errors[n + index] = deviation * penalty_weights[index] * size * sqrt(squares / n)
        position += n + angle_count
        if len(final):
            for index, value in enumerate((alpha, beta, gamma, phi, level, slope)):
                final[row, index] = value
            for phase in range(m):
                final[row, len(_FINAL_COLUMNS) + phase] = season[phase]
    return residuals
