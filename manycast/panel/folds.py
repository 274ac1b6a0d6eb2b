"""A fold is one series at one cutoff: the unit of fitting, failure and caching."""

from dataclasses import dataclass

from manycast.core.arrays import BoolArray, IntArray

# An inner fold is a backtest that only trains ensembles, and is not reported.
INNER, VALIDATION, TEST, FUTURE = range(4)
SPLIT_NAMES = ("inner", "validation", "test", "future")


@dataclass(frozen=True)
class Folds:
    """K folds, sorted by series and then by cutoff. Each array is (K,)."""

    series: IntArray  # index in the panel
    cutoff: IntArray  # last period of the training data
    horizon: IntArray
    split: IntArray

    def __len__(self) -> int:
        return len(self.series)

    def __getitem__(self, rows: IntArray | BoolArray | slice) -> Folds:
        return Folds(self.series[rows], self.cutoff[rows], self.horizon[rows], self.split[rows])
