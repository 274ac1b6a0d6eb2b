"""Many LGT smoothers run in parallel on one series, each with its marginal likelihood.

In the local and global trend model (Smyl and others, 2025), the one-step forecast is

    (level + growth × level^curvature + trend_share × trend) × season

with Student's t errors whose size is (level × season)^noise_power. The kernels' inner loops run
over the candidates, so that they compile to vector instructions.
"""

from functools import lru_cache, partial
from math import log
from typing import NamedTuple

import numpy as np

from manycast.core.arrays import FloatArray, IntArray
from manycast.core.kernels import compile_kernel

_STUDENT_DF = 5
_MIN_LEVEL = 1e-3  # of the series' mean
_LOG_2 = log(2)
_SQRT_HALF_BITS = int(np.sqrt(0.5).view(np.int64))


class LgtCandidates(NamedTuple):
    """Each array has one entry per candidate."""

    alpha: FloatArray  # the smoothing parameters of the level, trend and season
    beta: FloatArray
    gamma: FloatArray
    trend_share: FloatArray
    curvature: FloatArray  # 0 for linear growth, 1 for exponential
    noise_power: FloatArray
    season_share: FloatArray  # shrinkage of the initial seasonal indices
    outlier_threshold: FloatArray  # errors are clipped at this multiple of their recent scale
    growth_location: FloatArray  # the parameters of a Cauchy prior on yearly growth
    growth_scale: FloatArray


@lru_cache
def sample_candidates(season_length: int, seed: int) -> LgtCandidates:
    """Return a Sobol sample of the prior, larger for non-seasonal series, which are short."""
    from scipy.stats import qmc

    u = qmc.Sobol(10, seed=seed).random(512 if season_length > 1 else 1024).T.copy()
    alpha = 1.3 * u[0] ** 1.3
    return LgtCandidates(
        alpha,
        beta=u[1],
        gamma=0.6 * u[2],
        trend_share=u[3] / np.maximum(alpha, 1),  # a larger value is unstable
        curvature=1.5 * u[4] - 0.5,
        noise_power=u[5],
        season_share=np.minimum(2.5 * u[6], 1),
        outlier_threshold=2 * 5 ** u[7],
        growth_location=0.17 * u[8] - 0.05,
        growth_scale=0.003 * 30 ** u[9],
    )


class LgtFilter:
    """The smoothers of `y` (n,), on a positive scale with a mean of 1. There are C candidates."""

    def __init__(
        self, y: FloatArray, season_length: int, periods_per_year: float, candidates: LgtCandidates
    ) -> None:
        self.candidates = candidates
        self.season_length = m = season_length if len(y) >= 2 * season_length else 1
        # A shift away from zero makes the model more additive, and fully so for a signed series.
        lowest, mean, magnitudes = y.min(), y.sum() / len(y), np.abs(y)
        self.shift = 0 if lowest > 0 else (mean or 1) if lowest == 0 else 10 * magnitudes.max()
        self.unit = mean + self.shift
        self.y = (y + self.shift) / self.unit
        count = len(candidates.alpha)
        self._regression = np.empty((3, len(y) - m, count))
        self._states, self._seasons = np.zeros((3, count)), np.empty((m, count))
        _run_filter(self.y, candidates, self._regression, self._states, self._seasons)
        self._estimates = np.empty((3, count))
        per_period = magnitudes.sum() / len(y) / self.unit / periods_per_year
        _estimate_growth(candidates, per_period, self._regression, self._states[2], self._estimates)
        self.log_evidence: FloatArray = self._estimates[2]

    def compute_fitted(self, weights: FloatArray) -> FloatArray:
        """Return (n,): the one-step forecasts, averaged with `weights` (C,)."""
        fitted = np.full(len(self.y), np.nan)
        errors = self._regression[0] @ weights
        fitted[self.season_length :] = self.y[self.season_length :] - errors
        return fitted

    def forecast_paths(self, horizon: int, indices: IntArray) -> tuple[FloatArray, FloatArray]:
        """Return the forecasts and variances, each (horizon, len(indices)), of some candidates."""
        paths, states = np.empty((2, horizon, len(indices))), (self._states, self._seasons)
        _forecast_paths(self.candidates, indices, *states, len(self.y), self._estimates, paths)
        return paths[0], paths[1]

    def invert_scaling(self, values: FloatArray) -> FloatArray:
        restored: FloatArray = values * self.unit - self.shift
        return restored


@partial(compile_kernel, forceinline=True)
def _log(x: float) -> float:
    """The logarithm of positive `x`, within 3e-8. A call of the C library would not vectorize."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    square = ratio * ratio
    series = (2 + square * (2 / 3)) + square * square * (2 / 5 + square * (2 / 7))
    return float(np.int32(exponent) * _LOG_2 + ratio * series)


@partial(compile_kernel, forceinline=True)
def _exp(x: float) -> float:
    """The exponential, within a relative 2e-7, and saturating beyond ±700."""
    x = -700.0 if x < -700 else 700.0 if x > 700 else x
    shifted = x * (1 / _LOG_2) + 1.5 * 2**52  # its low bits are the nearest integer
    r = x - (shifted - 1.5 * 2**52) * _LOG_2
    square = r * r
    tail = (1 / 24 + r * (1 / 120)) + square * (1 / 720)
    series = (1 + r) + square * ((1 / 2 + r * (1 / 6)) + square * tail)
    bits = np.float64(series).view(np.int64) + (np.float64(shifted).view(np.int64) << 52)
    return float(np.int64(bits).view(np.float64))


@partial(compile_kernel, forceinline=True)
def _clip_below(value: float, lower: float) -> float:
    return value if value > lower else lower


@compile_kernel
def _run_filter(
    y: FloatArray,
    candidates: LgtCandidates,
    regression: FloatArray,
    states: FloatArray,
    seasons: FloatArray,
) -> None:
    """Fill the outputs, for n points, a season length of m and C candidates.

    `regression` (3, n - m, C): the errors without growth, their slope in growth, and 1 / size.
    `states` (3, C): the final level and trend, and the sum of the logarithms of the sizes.
    `seasons` (m, C): the final indices.
    """
    m, count = seasons.shape
    alpha, beta, gamma, trend_share, curvature, noise_power, share, threshold = candidates[:8]
    level, trend, log_sizes = states[0], states[1], states[2]
    log_seasons, work = np.zeros((m, count)), np.zeros((4, count))
    error_scale, log_level, ratio, season_rate = work[0], work[1], work[2], work[3]
    slope = centre = initial_scale = 0.0
    for t in range(m):
        slope += log(y[t + m] / y[t]) / (m * m)
        centre += log(y[t]) / m
    for t in range(m, len(y)):
        initial_scale += abs(_log(y[t] / y[t - m])) / (len(y) - m)
    for t in range(m):
        index = log(y[t]) - centre - slope * (t - (m - 1) / 2)
        for c in range(count):
            log_seasons[t, c] = index * share[c]
            seasons[t, c] = _exp(index * share[c])
    for c in range(count):
        level[c], error_scale[c] = y[0] / seasons[0, c], initial_scale
    for t in range(1, len(y)):
        value, season, log_season = y[t], seasons[t % m], log_seasons[t % m]
        if t >= m:
            errors, slopes, precision = (
                regression[0, t - m],
                regression[1, t - m],
                regression[2, t - m],
            )
            for c in range(count):
                log_level[c] = _log(level[c])
            for c in range(count):
                log_size = noise_power[c] * (log_level[c] + log_season[c])
                precision[c] = _exp(-log_size)
                log_sizes[c] += log_size
            for c in range(count):
                slopes[c] = _exp(curvature[c] * log_level[c]) * season[c]
            for c in range(count):
                errors[c] = value - (level[c] + trend_share[c] * trend[c]) * season[c]
        for c in range(count):
            limit, error = threshold[c] * error_scale[c], value / (season[c] * level[c]) - 1
            ratio[c] = error = _clip_below(error if error < limit else limit, -limit)
            error_scale[c] = 0.85 * error_scale[c] + 0.165 * abs(error)
        # Each state is a running mean until its smoothing parameter exceeds 1 / t.
        min_alpha = 1 / (t + 1)
        for c in range(count):
            change = level[c] * _clip_below(alpha[c], min_alpha) * ratio[c]
            level[c] = _clip_below(level[c] + change, _MIN_LEVEL)
            trend[c] += beta[c] * (change - trend[c])
        if t < m or m == 1:
            continue
        for c in range(0 if t % m else count):
            season_rate[c] = share[c] * _clip_below(gamma[c], 1 / (1 + share[c] * (t // m)))
        for c in range(count):
            factor = (1 + ratio[c]) / (1 + _clip_below(alpha[c], min_alpha) * ratio[c] / 2)
            log_season[c] += season_rate[c] * _log(
                _clip_below(factor if factor < 7.4 else 7.4, 0.135)
            )
        for c in range(count):
            season[c] = _exp(log_season[c])


@compile_kernel
def _estimate_growth(
    candidates: LgtCandidates,
    per_period: float,
    regression: FloatArray,
    log_sizes: FloatArray,
    estimates: FloatArray,
) -> None:
    """A robust regression of the one-step errors, with growth and error size integrated out.

    Fills `estimates` (3, C) with the growth, the variance and the log evidence, and subtracts
    the growth from the errors in `regression`.
    """
    _, length, count = regression.shape
    growth, variance, evidence = estimates[0], estimates[1], estimates[2]
    work = np.zeros((5, count))
    xx, xr, rr, inverse_variance, product = work[0], work[1], work[2], work[3], work[4]
    for c in range(count):
        growth[c] = candidates.growth_location[c] * per_period
    for iteration in range(2):  # of reweighted least squares, from equal weights
        for t in range(length):
            errors, slopes, precision = regression[0, t], regression[1, t], regression[2, t]
            for c in range(count):
                x = slopes[c] * precision[c]
                r = errors[c] * precision[c] - growth[c] * x
                weight = (_STUDENT_DF + 1) / (_STUDENT_DF + r * r * inverse_variance[c])
                weight = weight if iteration else 1.0
                xx[c] += weight * x * x
                xr[c] += weight * x * r
                rr[c] += weight * r * r
        for c in range(count):
            spread = candidates.growth_scale[c] * per_period
            location = candidates.growth_location[c] * per_period
            previous = variance[c] if iteration else rr[c] / (2 * length) + 1e-24
            prior = 2 / (spread * spread + (growth[c] - location) * (growth[c] - location))
            information = xx[c] / previous + prior
            change = (xr[c] / previous + (location - growth[c]) * prior) / information
            squares = _clip_below(rr[c] - change * (2 * xr[c] - change * xx[c]), 1e-14 * rr[c])
            growth[c] += change
            variance[c] = squares / (length - 1) + 1e-24
            inverse_variance[c], xx[c], xr[c], rr[c], product[c] = 1 / variance[c], 0, 0, 0, 1
            if iteration:
                deviation = growth[c] - location
                penalty = np.sqrt(information) * (spread + deviation * deviation / spread)
                evidence[c] = -log_sizes[c] - (length - 1) / 2 * _log(variance[c]) - _log(penalty)
    for t in range(length):
        errors, slopes, precision = regression[0, t], regression[1, t], regression[2, t]
        for c in range(count):
            errors[c] -= growth[c] * slopes[c]
            r = errors[c] * precision[c]
            product[c] *= (_STUDENT_DF + r * r * inverse_variance[c]) * (1 / (_STUDENT_DF + 1))
        for c in range(count if t % 16 == 15 or t == length - 1 else 0):
            evidence[c] -= (_STUDENT_DF + 1) / 2 * _log(product[c])
            product[c] = 1


@compile_kernel
def _forecast_paths(
    candidates: LgtCandidates,
    indices: IntArray,
    states: FloatArray,
    seasons: FloatArray,
    length: int,
    estimates: FloatArray,
    paths: FloatArray,
) -> None:
    """Fill `paths` (2, horizon, len(indices)) with the forecasts and their variances."""
    for column, c in enumerate(indices):
        alpha, beta, share = candidates.alpha[c], candidates.beta[c], candidates.trend_share[c]
        # The variance grows by the impulse response of later forecasts to one innovation.
        level_response, trend_response, spread = alpha, alpha * beta, 1.0
        for step in range(paths.shape[1]):
            paths[1, step, column], feedback = spread * estimates[1, c], share * trend_response
            spread += (level_response + feedback) * (level_response + feedback)
            level_response += alpha * feedback
            trend_response += beta * (alpha * feedback - trend_response)
    work = np.zeros((6, len(indices)))
    level, trend, growth, curvature, power, increment = (
        work[0],
        work[1],
        work[2],
        work[3],
        work[4],
        work[5],
    )
    for column, c in enumerate(indices):
        level[column], trend[column], growth[column] = states[0, c], states[1, c], estimates[0, c]
        curvature[column], power[column] = candidates.curvature[c], 2 * candidates.noise_power[c]
    for step in range(paths.shape[1]):
        means, variances = paths[0, step], paths[1, step]
        season = seasons[(length + step) % len(seasons)]
        for column in range(len(indices)):
            log_level = _log(_clip_below(level[column], _MIN_LEVEL))
            increment[column] = growth[column] * _exp(curvature[column] * log_level)
        for column, c in enumerate(indices):
            change = increment[column] + candidates.trend_share[c] * trend[column]
            means[column] = _clip_below(level[column] + change, _MIN_LEVEL) * season[c]
            level[column] += candidates.alpha[c] * change
            trend[column] += candidates.beta[c] * (candidates.alpha[c] * change - trend[column])
        for column in range(len(indices)):
            variances[column] *= _exp(power[column] * _log(means[column]))
