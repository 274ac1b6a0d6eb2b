"""Split a run into partitions that fit in memory.

The split depends on the data alone, never on the models, the workers or the batch size, and so do
the calibration sample and every sum over partitions.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from manycast.core.arrays import GOLDEN_RATIO_CONJUGATE
from manycast.panel.partition import Partition

# The array elements that one model's results may take: in-sample points and steps of all folds.
SAMPLE_CELLS = 1_600_000
PARTITION_CELLS = 800_000
# Fitted values are kept for this many points per series and model, over all validation windows.
_IN_SAMPLE_POINTS = 200_000
_MIN_IN_SAMPLE_SEASONS = 6


def compute_max_in_sample_length(window_count: int, season_lengths: tuple[int, ...]) -> int:
    return max(
        _IN_SAMPLE_POINTS // max(window_count, 3), _MIN_IN_SAMPLE_SEASONS * season_lengths[-1]
    )


def split_into_partitions(run: Partition) -> Iterator[Partition]:
    """Yield the calibration sample, a uniform sample of the series, and then the rest in order."""
    series, series_count = run.folds.series, len(run.panel)
    fold_cells = np.minimum(run.lengths, run.max_in_sample_length) + 4 * run.max_horizon
    cells = np.bincount(series, fold_cells)
    is_sampled = np.arange(series_count) * GOLDEN_RATIO_CONJUGATE % 1 < SAMPLE_CELLS / cells.sum()
    yield run.select(np.flatnonzero(is_sampled[series]))
    rest = np.flatnonzero(~is_sampled[series])
    index = (np.cumsum(np.where(is_sampled, 0, cells)) // PARTITION_CELLS)[series[rest]]
    for start, end in pairwise(np.r_[0, np.flatnonzero(np.diff(index)) + 1, len(rest)]):
        if end > start:
            yield run.select(rest[start:end])
