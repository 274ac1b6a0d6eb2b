"""Statistics of each fold's training data. None uses a value after the fold's cutoff."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from manycast.core.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    compute_offsets,
    concatenate_ranges,
    divide_or_nan,
    interpolate_gaps,
    reduce_slices,
    sum_segments,
)


@dataclass(frozen=True)
class FoldStatistics:
    """For K folds, of which fold `k` trains on `values[starts[k] : starts[k] + train_lengths[k]]`.

    The in-sample window of a fold is its last `max_in_sample_length` training points. Ragged
    arrays here, and models' fitted values, cover that window and are indexed by `offsets`.
    """

    values: FloatArray
    starts: IntArray
    train_lengths: IntArray
    season_length: int
    max_in_sample_length: int

    @cached_property
    def lengths(self) -> IntArray:
        """(K,) of the in-sample windows."""
        return np.minimum(self.train_lengths, self.max_in_sample_length)

    @cached_property
    def offsets(self) -> IntArray:
        """(K + 1,)"""
        return compute_offsets(self.lengths)

    def get_slice(self, fold: int) -> slice:
        return slice(self.offsets[fold], self.offsets[fold + 1])

    @cached_property
    def observed(self) -> FloatArray:
        """Ragged: the in-sample values, with NaN in gaps."""
        starts = self.starts + self.train_lengths - self.lengths
        return self.values[concatenate_ranges(starts, self.lengths)]

    @cached_property
    def interpolated(self) -> FloatArray:
        """Ragged: `observed`, with each fold's gaps interpolated from that fold alone."""
        values = self.observed.copy()
        for fold in np.flatnonzero(sum_segments(np.isnan(values), self.offsets)).tolist():
            history = self.values[self.starts[fold] :][: self.train_lengths[fold]]
            values[self.get_slice(fold)] = interpolate_gaps(history)[-self.lengths[fold] :]
        return values

    @cached_property
    def train_min(self) -> FloatArray:
        """(K,)"""
        return reduce_slices(np.fmin, self.values, self.starts, self.train_lengths)

    @cached_property
    def train_max(self) -> FloatArray:
        """(K,)"""
        return reduce_slices(np.fmax, self.values, self.starts, self.train_lengths)

    @cached_property
    def train_magnitude(self) -> FloatArray:
        """(K,) the largest absolute value."""
        return np.maximum(-self.train_min, self.train_max)

    @cached_property
    def trailing_gap_lengths(self) -> IntArray:
        """(K,) the missing periods between the last observed value and the cutoff."""
        observed, ends = np.flatnonzero(~np.isnan(self.values)), self.starts + self.train_lengths
        return ends - 1 - observed[np.searchsorted(observed, ends) - 1]

    @cached_property
    def lower_bound(self) -> FloatArray:
        """(K, 1) the minimum of a forecast or quantile: 0 for a series that was never negative."""
        return np.where(self.train_min >= 0, 0, -np.inf)[:, None]

    @cached_property
    def mase_scale(self) -> FloatArray:
        """(K,) the mean absolute seasonal difference; NaN for a fold that has none."""
        return self._average_training(self._compute_differences(self.season_length))

    @cached_property
    def rmsse_scale(self) -> FloatArray:
        """(K,) the root mean squared seasonal difference."""
        return np.sqrt(self._average_training(self._compute_differences(self.season_length) ** 2))

    @cached_property
    def naive_scale(self) -> FloatArray:
        """(K,) the smaller in-sample MAE of the naive and the seasonal naive forecast."""
        return np.fmin(self.mase_scale, self._average_training(self._compute_differences(1)))

    @cached_property
    def robust_scale(self) -> FloatArray:
        """(K,) an outlier-resistant deviation of seasonal differences, at the latest level."""
        lag, y, is_positive = self.season_length, self.interpolated, self.train_min > 0
        differences = _compute_absolute_differences(self.observed, self.offsets[:-1], lag)
        size = np.where(np.repeat(is_positive, self.lengths), (y + np.roll(y, lag)) / 2, 1)
        roots = np.sqrt(differences / size)
        is_known = ~np.isnan(roots)
        mean_root = divide_or_nan(
            sum_segments(np.where(is_known, roots, 0), self.offsets),
            sum_segments(is_known, self.offsets),
        )
        # For a standard normal variable, E[sqrt(|x|)] ** 2 is 0.676.
        return mean_root**2 / 0.676 * np.where(is_positive, self.compute_tail_mean(y, lag), 1)

    def compute_volatility_ratio(self, fitted: FloatArray) -> FloatArray:
        """Return (K,): the size of recent residuals over that of all, from ragged `fitted`."""
        roots = np.sqrt(np.abs(self.observed - fitted) / self._residual_scale)
        is_known = ~np.isnan(roots)
        roots[~is_known] = 0
        overall, recent = (
            divide_or_nan(
                sum_segments(roots * weights, self.offsets), sum_segments(weights, self.offsets)
            )
            for weights in (is_known, is_known * self._recency_weights)
        )
        return divide_or_nan(recent, overall) ** 2

    def compute_tail_mean(self, terms: FloatArray | BoolArray, count: IntArray | int) -> FloatArray:
        """Return (K,): the mean of each fold's last `count` ragged `terms`."""
        counts = np.minimum(self.lengths, count)
        tails = terms[concatenate_ranges(self.offsets[1:] - counts, counts)]
        return sum_segments(tails, compute_offsets(counts)) / counts

    @cached_property
    def _residual_scale(self) -> FloatArray:
        """Ragged: residuals of a positive series are relative to its value."""
        return np.where(np.repeat(self.train_min > 0, self.lengths), self.interpolated, 1)

    @cached_property
    def _recency_weights(self) -> FloatArray:
        """Ragged: exponential weights with a half-life of one season."""
        age = -concatenate_ranges(1 - self.lengths, self.lengths)
        return np.exp2(-age / max(self.season_length, 2))

    def _compute_differences(self, lag: int) -> FloatArray:
        return _compute_absolute_differences(self.values, np.unique(self.starts), lag)

    def _average_training(self, terms: FloatArray) -> FloatArray:
        """Return (K,): each fold's mean of `terms`, which are aligned with `values`."""
        is_known = ~np.isnan(terms)
        total, count = (
            reduce_slices(np.add, summands, self.starts, self.train_lengths)
            for summands in (np.where(is_known, terms, 0), is_known)
        )
        return divide_or_nan(total, count)


def _compute_absolute_differences(values: FloatArray, starts: IntArray, lag: int) -> FloatArray:
    """NaN for the first `lag` points of each segment, which begin at `starts`."""
    differences: FloatArray = np.abs(values - np.roll(values, lag))
    differences[differences < 1e-14 * np.abs(values)] = 0  # rounding, as in 0.1 + 0.2 - 0.3
    lengths = np.diff(starts, append=len(values))
    differences[concatenate_ranges(starts, np.minimum(lengths, lag))] = np.nan
    return differences
