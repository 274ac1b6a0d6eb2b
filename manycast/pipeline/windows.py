"""Assemble the partitions' forecasts into windows that cover the whole panel."""

from collections.abc import Mapping

import numpy as np

from manycast.core.arrays import BoolArray, FloatArray, IntArray
from manycast.panel.folds import FUTURE
from manycast.pipeline.candidates import PartitionCandidates
from manycast.pipeline.problem import ForecastProblem
from manycast.reconciliation.window import Window


def flag_current_series(problem: ForecastProblem) -> BoolArray:
    """Return (N,): whether each series is forecast from the common origin."""
    is_current: BoolArray = ~problem.is_stale & (problem.origins == problem.common_origin)
    return is_current


class WindowAssembler:
    """The final forecasts of the current series, and the backtests that most of them share."""

    def __init__(self, problem: ForecastProblem) -> None:
        self._origin = problem.common_origin
        self._is_current, folds = flag_current_series(problem), problem.all_folds.folds
        self._is_scored = self._is_current & ~problem.panel.get_new_flags()
        folds = folds[self._is_scored[folds.series] & (folds.split != FUTURE)]
        codes, counts = np.unique(folds.cutoff * 4 + folds.split, return_counts=True)
        first_periods = np.sort(problem.panel.first_period[self._is_scored])
        codes = codes[2 * counts >= np.searchsorted(first_periods, codes // 4)]
        # The columns of each window, by cutoff and split.
        self._columns: dict[tuple[int, int], dict[str, FloatArray]] = {
            divmod(code, 4): {} for code in codes.tolist()
        }

    def add_partition(
        self,
        candidates: PartitionCandidates,
        final_columns: Mapping[str, FloatArray],
        backtest_columns: Mapping[str, FloatArray],
    ) -> None:
        """The columns are those of `CandidateForecasts`, each with `deviation`."""
        series, folds = candidates.source_series, candidates.past_folds
        final_columns = {**final_columns, "bounds": candidates.final_bounds}
        backtest_columns = {**backtest_columns, "bounds": candidates.past_bounds}
        self._store((self._origin, FUTURE), series, self._is_current[series], final_columns)
        series = series[folds.series]
        for cutoff, split in self._columns:
            if split != FUTURE:
                is_kept = (
                    self._is_scored[series] & (folds.cutoff == cutoff) & (folds.split == split)
                )
                self._store((cutoff, split), series, is_kept, backtest_columns)

    def build_windows(self) -> list[Window]:
        """Return the windows that have forecasts, by ascending cutoff. The last is the future."""
        windows = []
        for (cutoff, split), columns in self._columns.items():
            mean, deviation, bounds = map(columns.pop, ("forecast", "deviation", "bounds"))
            if split == FUTURE or not np.isnan(mean).all():
                limits = (bounds[:, :1], bounds[:, 1:2], bounds[:, 2] == 1)
                windows.append(Window(cutoff, split, mean, deviation, columns, *limits))
        return windows

    def _store(
        self,
        window: tuple[int, int],
        series: IntArray,
        is_kept: BoolArray,
        columns: Mapping[str, FloatArray],
    ) -> None:
        stored = self._columns.setdefault(window, {})
        for name, values in columns.items():
            if name not in stored:
                stored[name] = np.full((len(self._is_current), values.shape[1]), np.nan)
            stored[name][series[is_kept]] = values[is_kept]
