"""Classify each fold by the demand pattern of its training data, for `auto`."""

import numpy as np

from manycast.core.arrays import IntArray, sum_segments
from manycast.panel.partition import Partition
from manycast.panel.statistics import FoldStatistics
from manycast.preprocessing.leading_zeros import count_leading_zeros


def classify_folds(group_names: list[str], partition: Partition) -> IntArray:
    """Return (K,) indices in `group_names`. The first condition that holds decides; else 0."""
    statistics, calendar = partition.statistics, partition.panel.calendar
    y, n, m = statistics.interpolated, statistics.lengths, calendar.season_length
    mean, is_nonnegative = sum_segments(y, statistics.offsets) / n, statistics.train_min >= 0
    deviation = np.abs(y - np.repeat(mean, n))
    is_periodic = statistics.mase_scale < 0.7 * sum_segments(deviation, statistics.offsets) / n
    age = n - _count_structural_zeros(statistics, 1)
    zero_share = statistics.compute_tail_mean(y == 0, np.minimum(age, max(2 * m, 24)))
    # Zeros that the previous season predicts, such as a shop's nights, are not intermittency.
    is_intermittent = (zero_share >= 0.3) & is_nonnegative & ~is_periodic
    # A structural break must last a season and a month, or it may be a holiday.
    min_duration = max(calendar.season_lengths[-1], round(calendar.periods_per_year / 12), 3)
    has_ended = _count_structural_zeros(statistics, -1) >= min_duration
    has_ended &= not partition.panel.regressor_names  # a regressor may tell when it resumes
    # An additive season keeps its amplitude, which can be many times the new level.
    has_shrunk = (statistics.compute_tail_mean(y, min_duration) < 0.3 * mean) & is_nonnegative
    is_short = (age < 2 * m) & (m > 1)
    conditions = {
        "ended": has_ended,
        "intermittent": is_intermittent,
        "new": is_short & (age < np.minimum(n, m)),
        "short and repeating": is_short & is_periodic & (age >= 1.3 * m),
        "short": is_short,
        "shrunken": has_shrunk & (m > 1),
    }
    names = [name for name in conditions if name in group_names]
    return np.select([conditions[name] for name in names], list(map(group_names.index, names)), 0)


def _count_structural_zeros(statistics: FoldStatistics, direction: int) -> IntArray:
    """Return (K,): the structural zeros with which each fold starts (1) or ends (-1)."""
    y, offsets = statistics.interpolated, statistics.offsets
    counts = np.zeros(len(offsets) - 1, np.int64)
    for fold in np.flatnonzero(
        y[offsets[:-1] if direction == 1 else offsets[1:] - 1] == 0
    ).tolist():
        counts[fold] = count_leading_zeros(y[statistics.get_slice(fold)][::direction])
    return counts
