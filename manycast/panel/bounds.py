"""The range of each fold's forecasts: from `lower` and `upper`, or from its training data."""

from dataclasses import dataclass, replace

import numpy as np

from manycast.core.arrays import BoolArray, FloatArray, reduce_slices
from manycast.panel.distribution import PredictiveDistribution
from manycast.panel.forecast_batch import ForecastBatch
from manycast.panel.statistics import FoldStatistics

# Steady growth is common in yearly data, so it takes a longer history to show a running total.
_MIN_RUNNING_TOTAL_LENGTH, _MIN_YEARLY_RUNNING_TOTAL_LENGTH, _MIN_INCREASE_COUNT = 24, 40, 12


@dataclass(frozen=True)
class BoundSettings:
    """The settings `lower` and `upper`, and what the name of the value column implies."""

    lower: float | None = None
    upper: float | None = None
    is_percentage: bool = False
    is_running_total: bool = False


@dataclass(frozen=True)
class FoldBounds:
    """For K folds. No bound uses a value after the fold's cutoff."""

    lower: FloatArray  # (K, 1)
    upper: FloatArray  # (K, 1)
    is_running_total: BoolArray  # (K,)
    can_close: BoolArray  # (K,) whether a certain forecast of 0 means a closed period

    def clip_values(self, values: FloatArray, forecasts: ForecastBatch) -> FloatArray:
        """Return `values` (..., K, H) within the bounds, and non-decreasing for a running total.

        A closed period, whose point and standard error in `forecasts` are both 0, stays 0.
        """
        clipped = np.clip(values, self.lower, self.upper)
        if (is_total := self.is_running_total).any():
            clipped[..., is_total, :] = np.maximum.accumulate(clipped[..., is_total, :], axis=-1)
        is_closed = (forecasts.point == 0) & (forecasts.standard_error == 0)
        clipped[..., is_closed & self.can_close[:, None]] = 0
        return clipped

    def clip_distribution(
        self, distribution: PredictiveDistribution, forecasts: ForecastBatch
    ) -> PredictiveDistribution:
        """Apply `clip_values` to the mean and to every quantile of `forecasts`."""
        return replace(
            distribution,
            mean=self.clip_values(distribution.mean, forecasts),
            quantiles=self.clip_values(distribution.quantiles, forecasts),
        )


def compute_bounds(
    statistics: FoldStatistics,
    settings: BoundSettings,
    periods_per_year: float,
    is_inferred: BoolArray | bool = True,
) -> FoldBounds:
    """The folds outside `is_inferred` (K,) only get the bounds in `settings`, which always win."""
    is_total = _find_running_totals(statistics, settings, periods_per_year) & is_inferred
    lower = np.where(is_inferred, statistics.lower_bound[:, 0], -np.inf)
    upper = np.where(is_inferred, _infer_upper_bounds(statistics, settings), np.inf)
    if settings.lower is not None:
        lower[:], upper[upper < settings.lower] = settings.lower, np.inf
    if settings.upper is not None:
        upper[:] = settings.upper
    lower = np.minimum(np.where(is_total, np.maximum(lower, statistics.train_max), lower), upper)
    can_close = (statistics.train_max > 0) & ~is_total
    return FoldBounds(lower[:, None], upper[:, None], is_total, can_close)


def _find_running_totals(
    statistics: FoldStatistics, settings: BoundSettings, periods_per_year: float
) -> BoolArray:
    """Return (K,): whether the training data never fell, for longer than a trend explains."""
    values = statistics.values
    observed, changes = np.flatnonzero(~np.isnan(values)), np.zeros(len(values))
    changes[observed[1:]] = np.diff(values[observed])
    changes[statistics.starts] = 0
    decrease_count, increase_count = (
        reduce_slices(np.add, flags, statistics.starts, statistics.train_lengths)
        for flags in (changes < 0, changes > 0)
    )
    is_yearly = periods_per_year < 2
    min_length = _MIN_YEARLY_RUNNING_TOTAL_LENGTH if is_yearly else _MIN_RUNNING_TOTAL_LENGTH
    is_long = (statistics.train_lengths >= min_length) & (increase_count >= _MIN_INCREASE_COUNT)
    is_named = settings.is_running_total & (increase_count > 0)
    is_total: BoolArray = (decrease_count == 0) & (is_long | is_named)
    return is_total


def _infer_upper_bounds(statistics: FoldStatistics, settings: BoundSettings) -> FloatArray:
    """Return (K,): 100 for a percentage, 1 for a proportion, and otherwise infinity.

    Without a column name to show it, the data must be saturated: fractional values do not tie at
    a maximum of exactly 100 or 1 by chance.
    """
    values, is_nonnegative = statistics.values, statistics.train_min >= 0
    is_percentage = settings.is_percentage & is_nonnegative & (statistics.train_max <= 100)
    upper = np.where(is_percentage, 100, np.inf)
    for limit in (100, 1):
        folds = np.flatnonzero(is_nonnegative & (statistics.train_max == limit))
        if len(folds):
            starts, lengths = statistics.starts[folds], statistics.train_lengths[folds]
            tie_count = reduce_slices(np.add, values == limit, starts, lengths)
            fraction_count = reduce_slices(np.add, values % 1 > 0, starts, lengths)
            is_continuous = 2 * fraction_count > lengths - tie_count
            upper[folds[(tie_count >= 2) & is_continuous]] = limit
    return upper
