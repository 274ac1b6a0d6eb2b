"""The variance of a sum over series, whose errors are correlated.

The recent history gives each group's mean correlation, and backtest errors then calibrate the
result. The prior sample sizes were tuned on validation folds.
"""

import numpy as np

from manycast.core.arrays import BoolArray, FloatArray, divide_or_nan
from manycast.panel.panel import Panel
from manycast.reconciliation.error_history import KnownErrors
from manycast.reconciliation.hierarchy import Grouping
from manycast.reconciliation.history import take_periods

_DIFFERENCE_COUNT = 56
_MIN_DIFFERENCE_COUNT = 4
_DEFAULT_CORRELATION = 0.3  # of a group with fewer differences
_MIN_VARIANCE_RATIO = 0.05  # to the variance of independent series
_PRIOR_SAMPLE_SIZE, _GROUP_PRIOR_SAMPLE_SIZE, _PRIOR_DEGREES_OF_FREEDOM = 3, 12, 6
_MAX_POOLED_GROUPS = 4  # groups share shocks, so many of them count as this many
_GROWTH_EXPONENTS = np.linspace(-0.2, 0.6, 17)
_GROWTH_PRIOR_DEVIATION = 0.12


def compute_recent_changes(
    panel: Panel, cutoff: int, horizon: int, is_member: BoolArray
) -> FloatArray:
    """Return (N, T): the members' centred differences up to `cutoff`; 0 where they are unknown.

    Their lag is half the horizon, in whole seasons, since correlation changes with the time scale.
    """
    length, season = cutoff - int(panel.first_period.min()) + 1, panel.calendar.season_length
    lags = (season * -(-horizon // (2 * season)), season)
    lag = next((lag for lag in lags if length >= lag + 2 * _MIN_DIFFERENCE_COUNT), 1)
    count = max(min(length - lag, _DIFFERENCE_COUNT), 1)
    periods = np.arange(cutoff - count + 1, cutoff + 1)
    if lag < count:
        values = take_periods(panel, np.arange(periods[0] - lag, cutoff + 1))
        changes = values[:, lag:] - values[:, :-lag]
    else:
        changes = take_periods(panel, periods) - take_periods(panel, periods - lag)
    is_known = is_member[:, None] & ~np.isnan(changes)
    changes[~is_known] = 0
    changes -= (changes.sum(axis=1) / np.maximum(is_known.sum(axis=1), 1))[:, None]
    changes *= is_known
    return changes


def estimate_correlation(grouping: Grouping, changes: FloatArray) -> FloatArray:
    """Return (G,): the mean correlation of each group's `changes` (N, T).

    A negative value is instead the relative reduction from the variance of independent series.
    """
    squares, sums = np.einsum("nt,nt->n", changes, changes), grouping.sum_members(changes)
    independent = grouping.sum_members(squares)
    excess = np.einsum("gt,gt->g", sums, sums) - independent
    max_excess = grouping.sum_members(np.sqrt(squares)) ** 2 - independent
    correlation = divide_or_nan(excess, np.where(excess > 0, max_excess, independent))
    is_known = np.isfinite(correlation) & (changes.shape[1] >= _MIN_DIFFERENCE_COUNT)
    return np.where(is_known, correlation.clip(_MIN_VARIANCE_RATIO - 1, 1), _DEFAULT_CORRELATION)


def sum_deviations(
    grouping: Grouping, deviation: FloatArray, correlation: FloatArray
) -> FloatArray:
    """Return (G, H): the standard deviation of the sum of members with `deviation` (N, H)."""
    independent, correlation = grouping.sum_members(deviation**2), correlation[:, None]
    max_excess = np.maximum(grouping.sum_members(deviation) ** 2 - independent, 0)
    excess = correlation * np.where(correlation > 0, max_excess, independent * (max_excess > 0))
    summed: FloatArray = np.sqrt(independent + excess)
    return summed


def calibrate_deviations(errors: KnownErrors) -> tuple[FloatArray, float]:
    """Return factors (G, H) for the deviations that scaled `errors`, and the degrees of freedom.

    A factor is a power of the step, common to the groups, times the group's mean absolute error.
    That is shrunk towards the mean over the groups, which is shrunk towards 1.
    """
    magnitudes, sample_size = np.abs(errors.values), errors.sample_size
    _, group_count, horizon = magnitudes.shape
    is_known = ~np.isnan(magnitudes)
    sums, counts = np.nansum(magnitudes, axis=0), is_known.sum(axis=0)
    is_informative = sums.sum(axis=1) > 0
    if not is_informative.any():
        return np.ones((group_count, horizon)), _PRIOR_DEGREES_OF_FREEDOM
    pooled_size = sample_size * min(is_informative.sum() ** 0.5, _MAX_POOLED_GROUPS)
    growth = _estimate_growth(sums[is_informative], counts[is_informative], pooled_size)
    # For a normal variable, the standard deviation is 1.25 times the mean absolute value.
    log_scales = np.log(1.2533 * (sums / growth).sum(axis=1) / counts.sum(axis=1)).clip(-3, 3)
    pooled = log_scales[is_informative].mean()
    weight = pooled_size / (pooled_size + _PRIOR_SAMPLE_SIZE)
    common_scale = weight * np.exp(log_scales[is_informative]).mean() + 1 - weight
    sizes = sample_size * counts.sum(axis=1) / counts.sum(axis=1).max() * is_informative
    weights = sizes / (sizes + _GROUP_PRIOR_SAMPLE_SIZE)
    scales = common_scale * np.exp(weights * np.where(is_informative, log_scales - pooled, 0))
    return scales[:, None] * growth, sample_size + _PRIOR_DEGREES_OF_FREEDOM


def _estimate_growth(sums: FloatArray, counts: FloatArray, sample_size: float) -> FloatArray:
    """Return (H,): the power of the step that best fits absolute errors' `sums` (G, H).

    Errors that the members share dominate a large sum, and may grow faster than the members' own.
    """
    log_steps = np.log(np.arange(1, sums.shape[1] + 1))
    log_steps -= np.average(log_steps, weights=counts.sum(axis=0))
    shares = (sums / sums.sum(axis=1, keepdims=True) * counts.sum(axis=1, keepdims=True)).sum(
        axis=0
    )
    curves = np.exp(_GROWTH_EXPONENTS[:, None] * log_steps)
    # The negative log-likelihood of a Laplace distribution whose scale is profiled out.
    losses = 1.5 * sample_size * np.log((shares / curves).sum(axis=1))
    growth: FloatArray = curves[
        np.argmin(losses + (_GROWTH_EXPONENTS / _GROWTH_PRIOR_DEVIATION) ** 2 / 2)
    ]
    return growth
