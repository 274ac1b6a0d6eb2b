"""Split conformal prediction on the signed, scaled backtest errors of the calibration sample.

An error is modelled as the product of its fold's scale, a multiplier for its step, and a variable
whose distribution depends on the fold's noise class and the step's coefficient of variation.
"""

from itertools import product

import numpy as np

from manycast.core.arrays import (
    GOLDEN_RATIO_CONJUGATE,
    BoolArray,
    FloatArray,
    IntArray,
    divide_or_nan,
)
from manycast.intervals.error_scale import compute_error_scale, widen_new_series
from manycast.intervals.error_shape import (
    GRID_SIZE,
    ErrorSample,
    estimate_shape,
    get_grid_indices,
    make_prior,
)
from manycast.intervals.fold_profiles import INTERMITTENT, NOISE_CLASSES, FoldProfiles
from manycast.panel.forecast_batch import ForecastBatch
from manycast.panel.partition import Partition

_MIN_ERROR_COUNT = 300  # adjacent steps are pooled until there are this many errors
_PRIOR_FOLD_COUNT = 2  # the weight of the model's own standard errors
_MAX_ERROR_COUNT, _MIN_FOLD_COUNT = 120_000, 1000  # a larger sample is thinned
_SIZE_EXPONENT = 0.5  # a series weighs in the mean by this power of its size; 1 is too noisy
_GROUPS = tuple(product((False, True), NOISE_CLASSES))  # whether the point is a mean, and the class


class ConformalCalibration:
    """One model's error distribution at each refit cutoff, from the errors up to that cutoff."""

    def __init__(
        self,
        sample: Partition,
        profiles: FoldProfiles,
        forecasts: ForecastBatch,
        is_point_mean: BoolArray,
        is_eligible: BoolArray,
        probabilities: FloatArray,
    ) -> None:
        """`is_eligible` (K,) flags the folds to learn from. `probabilities` (Q,) include 0.5."""
        share = max(_MAX_ERROR_COUNT / sample.max_horizon, _MIN_FOLD_COUNT) / len(sample) * 4 / 3
        is_kept = np.arange(len(sample)) * GOLDEN_RATIO_CONJUGATE % 1 < share
        folds = np.flatnonzero(is_eligible & is_kept)
        base, level_factor = (x[folds] for x in compute_error_scale(sample, forecasts, profiles))
        actuals, point = sample.actuals[folds], forecasts.point[folds]
        errors = divide_or_nan(actuals - point, base * level_factor)
        size_weights = divide_or_nan(np.ones(len(folds)), profiles.magnitude[folds])
        size_weights **= 1 - _SIZE_EXPONENT
        groups, multipliers, shapes = _get_groups(profiles, is_point_mean)[folds], [], []
        # The last entry is for folds before the first refit cutoff.
        for cutoff in (*sample.refit_cutoffs, -np.inf):
            is_known = (sample.periods[folds] <= cutoff) & np.isfinite(errors)
            is_known &= np.isfinite(size_weights)[:, None]
            multiplier, sample_size = _estimate_step_multipliers(errors, is_known)
            rows, _ = np.nonzero(is_known)
            scale = (np.maximum.accumulate(base * multiplier, axis=1) * level_factor)[is_known]
            pooled = ErrorSample(
                (actuals - point)[is_known] / scale,
                _get_cv_indices(scale, point[is_known], profiles.is_nonnegative[folds[rows]]),
                rows,
                scale * size_weights[rows],
                actuals[is_known] == 0,
            )
            order = np.argsort(pooled.errors)
            sorted_groups = groups[rows[order]]
            prior = make_prior(probabilities, sample_size)
            multipliers.append(multiplier)
            for index, (is_mean, noise_class) in enumerate(_GROUPS):
                group = pooled.select(order[sorted_groups == index])
                shapes.append(estimate_shape(group, noise_class, probabilities, prior, is_mean))
        self._multipliers = np.array(multipliers)  # (refit cutoffs + 1, H)
        # (Q + 1, (refit cutoffs + 1) * groups * GRID_SIZE)
        self._shapes = np.ascontiguousarray(np.concatenate(shapes).T)

    def predict(
        self,
        partition: Partition,
        profiles: FoldProfiles,
        forecasts: ForecastBatch,
        is_point_mean: BoolArray,
    ) -> tuple[FloatArray, FloatArray]:
        """Return the mean (K, H) and the quantiles (Q, K, H), before bounds are applied."""
        point, refit_index = forecasts.point, partition.refit_index % len(self._multipliers)
        base, level_factor = compute_error_scale(partition, forecasts, profiles)
        scale = np.maximum.accumulate(base * self._multipliers[refit_index], axis=1) * level_factor
        groups = _get_groups(profiles, is_point_mean)
        starts = (refit_index * len(_GROUPS) + groups)[:, None] * GRID_SIZE
        is_nonnegative = profiles.is_nonnegative[:, None]
        columns = starts + _get_cv_indices(scale, point, is_nonnegative)
        mean = point + self._shapes[-1].take(columns) * scale
        if (widened := widen_new_series(partition, point, scale)) is not scale:
            scale, columns = widened, starts + _get_cv_indices(widened, point, is_nonnegative)
        quantiles = self._shapes[:-1].take(columns, axis=1)
        quantiles *= np.where(scale == 0, 1, scale)  # -inf times 0 would be NaN
        quantiles += point
        quantiles[:, scale == 0] = point[scale == 0]
        rows = np.flatnonzero(profiles.noise_class == INTERMITTENT)
        quantiles[:, rows] = np.maximum(quantiles[:, rows], np.minimum(point[rows], 0))
        return mean, quantiles


def _get_groups(profiles: FoldProfiles, is_point_mean: BoolArray) -> IntArray:
    """Return (K,) indices in `_GROUPS`."""
    return is_point_mean * len(NOISE_CLASSES) + profiles.noise_class


def _get_cv_indices(scale: FloatArray, point: FloatArray, is_nonnegative: BoolArray) -> IntArray:
    """Return grid indices. Without a bound at zero the CV implies no skew, and counts as 0."""
    with np.errstate(all="ignore"):
        cv = scale / np.maximum(point, 0)
    return get_grid_indices(np.where(is_nonnegative & ~np.isnan(cv), cv, 0))


def _estimate_step_multipliers(errors: FloatArray, is_known: BoolArray) -> tuple[FloatArray, float]:
    """Return (H,) standard deviations of `errors` (folds, H), and the effective sample size."""
    sizes = np.where(is_known, np.minimum(np.abs(errors), 10), 0)
    counts, sums = (np.r_[0, np.cumsum(x.sum(axis=0))] for x in (is_known, sizes))
    # The steps of one fold are correlated, so they count for much less than their number.
    # Later folds are left out, since even their zeros would change the rounding of the sum.
    sample_size = float((is_known[is_known.any(axis=1)].sum(axis=1) ** 0.25).sum())
    steps, horizon = np.arange(errors.shape[1]), errors.shape[1]
    radius = np.zeros(horizon, np.int64)
    while True:
        low, high = np.maximum(steps - radius, 0), np.minimum(steps + radius + 1, horizon)
        is_short = counts[high] - counts[low] < min(_MIN_ERROR_COUNT, counts[-1])
        if not is_short.any():
            break
        radius += is_short * (1 + radius // 4)
    sd = 1.25 * (sums[high] - sums[low]) / np.maximum(counts[high] - counts[low], 1)
    variance = (sample_size * sd**2 + _PRIOR_FOLD_COUNT) / (sample_size + _PRIOR_FOLD_COUNT)
    return np.sqrt(variance), sample_size
