"""The properties of a fold's training data that decide the shape of its error distribution."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from manycast.core.arrays import BoolArray, FloatArray, IntArray, reduce_slices
from manycast.panel.partition import Partition

NOISE_CLASSES = SMOOTH, NOISY, INTERMITTENT = range(3)
# A noisy fold's naive MAE exceeds these shares of its mean and of its mean absolute deviation. The
# second excludes fast growth. Both were tuned on validation folds.
_MIN_NOISE_RATIO, _MIN_NOISE_SHARE = 0.3, 0.8
_MIN_ZERO_SHARE = 0.3  # of an intermittent fold's recent values


@dataclass(frozen=True)
class FoldProfiles:
    """Each array is (K,), and none depends on a model or on a value after the cutoff."""

    noise_class: IntArray
    is_nonnegative: BoolArray  # but for a few small values, such as returns
    is_integer: BoolArray
    is_dormant: BoolArray  # the last season, and at least three periods, were zero
    magnitude: FloatArray  # the mean absolute value
    recent_level: FloatArray  # positive, or NaN for a signed or dormant series

    @classmethod
    def from_partition(cls, partition: Partition) -> Self:
        statistics, calendar = partition.statistics, partition.panel.calendar
        y, m = statistics.interpolated, calendar.season_length
        magnitude = statistics.compute_tail_mean(np.abs(y), statistics.lengths)
        is_nonnegative = statistics.compute_tail_mean(y, statistics.lengths) >= 0.95 * magnitude
        recent_length = m * max(2, -(-24 // m))
        zero_share = statistics.compute_tail_mean(y == 0, recent_length)
        deviations = np.abs(y - np.repeat(magnitude, statistics.lengths))
        deviation = statistics.compute_tail_mean(deviations, statistics.lengths)
        is_noisy = statistics.naive_scale > np.maximum(
            _MIN_NOISE_RATIO * magnitude, _MIN_NOISE_SHARE * deviation
        )
        conditions = [zero_share >= _MIN_ZERO_SHARE, is_noisy]
        noise_class = np.select(conditions, [INTERMITTENT, NOISY], SMOOTH)
        level = statistics.compute_tail_mean(y, np.where(noise_class == SMOOTH, m, recent_length))
        is_fractional = partition.panel.values % 1 > 0
        return cls(
            np.where(is_nonnegative, noise_class, SMOOTH),
            is_nonnegative,
            reduce_slices(np.add, is_fractional, partition.starts, partition.lengths) == 0,
            statistics.compute_tail_mean(y != 0, max(m, 3)) == 0,
            magnitude,
            np.where(is_nonnegative & (level > 0), level, np.nan),
        )
