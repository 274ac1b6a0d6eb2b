"""A self-contained slice of a panel, with its folds: what one job receives."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from manycast.calendars.holidays import NO_COUNTRY
from manycast.core.arrays import BoolArray, FloatArray, IntArray
from manycast.panel.bounds import BoundSettings, FoldBounds, compute_bounds
from manycast.panel.folds import FUTURE, Folds
from manycast.panel.panel import Panel
from manycast.panel.statistics import FoldStatistics


@dataclass(frozen=True)
class Partition:
    """K folds of up to H steps. A fold's history is a view of `panel.values`."""

    panel: Panel
    folds: Folds
    source_series: IntArray  # (N,) the index of each series in the run's whole panel
    max_horizon: int  # H, the longest horizon in the run
    refit_cutoffs: IntArray  # the periods at which global models and ensembles are trained
    max_in_sample_length: int  # fitted values are kept for this many of a fold's last points
    bound_settings: BoundSettings = field(default_factory=BoundSettings)
    # The default holiday calendar, by `refit_index`. Empty if there is none.
    refit_countries: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.folds)

    def __getstate__(self) -> dict[str, Any]:
        """Leave cached properties out of the pickle: they are larger than the data."""
        return {item.name: getattr(self, item.name) for item in fields(self)}

    def select(self, rows: IntArray | slice) -> Self:
        """Return a partition with the folds at the ascending `rows`, and only their series."""
        folds = self.folds[rows]
        series, local_series = np.unique(folds.series, return_inverse=True)
        return replace(
            self,
            panel=self.panel.select(series),
            folds=replace(folds, series=local_series),
            source_series=self.source_series[series],
        )

    @cached_property
    def starts(self) -> IntArray:
        """(K,) the index of each fold's first point in `panel.values`."""
        return self.panel.offsets[self.folds.series]

    @cached_property
    def lengths(self) -> IntArray:
        """(K,) training periods up to the cutoff, gaps included."""
        return self.folds.cutoff - self.panel.first_period[self.folds.series] + 1

    def get_country(self, refit_index: int) -> str:
        return self.refit_countries[refit_index] if self.refit_countries else NO_COUNTRY

    def get_history(self, fold: int) -> FloatArray:
        """Return a view of the fold's training data, with NaN in gaps."""
        return self.panel.values[self.starts[fold] : self.starts[fold] + self.lengths[fold]]

    def get_regressors(self, fold: int) -> FloatArray:
        """Return a view (length + horizon, regressors), with fewer rows if the future lacks any."""
        series = self.folds.series[fold]
        start, end = self.panel.regressor_offsets[series : series + 2]
        return self.panel.regressors[start:end][: self.lengths[fold] + self.folds.horizon[fold]]

    @cached_property
    def in_horizon(self) -> BoolArray:
        """(K, H) whether each step is within its fold's horizon."""
        return np.arange(self.max_horizon) < self.folds.horizon[:, None]

    @cached_property
    def periods(self) -> IntArray:
        """(K, H) the period of each step."""
        return self.folds.cutoff[:, None] + np.arange(1, self.max_horizon + 1)

    @cached_property
    def precedes_launch(self) -> BoolArray:
        """(K, H) whether each step is before the first row of a new series."""
        launches = self.panel.launch_periods
        launches = self.panel.first_period if launches is None else launches
        return self.in_horizon & (self.periods < launches[self.folds.series, None])

    @cached_property
    def actuals(self) -> FloatArray:
        """(K, H), NaN in gaps, in the future and beyond each fold's horizon."""
        last_period = self.panel.last_period[self.folds.series, None]
        is_past = self.in_horizon & (self.periods <= last_period)
        index = (self.starts + self.lengths)[:, None] + np.arange(self.max_horizon)
        return np.where(is_past, self.panel.values[np.where(is_past, index, 0)], np.nan)

    @cached_property
    def lacks_future_regressors(self) -> BoolArray:
        """(K,) whether a future fold lacks a regressor's value at some step."""
        is_lacking = np.zeros(len(self), bool)
        for fold in np.flatnonzero(self.folds.split == FUTURE).tolist():
            future = self.get_regressors(fold)[self.lengths[fold] :]
            is_lacking[fold] = len(future) < self.folds.horizon[fold] or np.isnan(future).any()
        return is_lacking

    @cached_property
    def plausible_magnitude(self) -> FloatArray:
        """(K,) the limit on a forecast's absolute value. Any linear trend stays within it."""
        return self.statistics.train_magnitude * (20 + 2 * self.folds.horizon)

    @cached_property
    def refit_index(self) -> IntArray:
        """(K,) the index of the last refit cutoff at or before each fold's; -1 if there is none."""
        return np.searchsorted(self.refit_cutoffs, self.folds.cutoff, side="right") - 1

    @cached_property
    def bounds(self) -> FoldBounds:
        periods_per_year = self.panel.calendar.periods_per_year
        return compute_bounds(self.statistics, self.bound_settings, periods_per_year)

    @cached_property
    def statistics(self) -> FoldStatistics:
        season_length = self.panel.calendar.season_length
        return FoldStatistics(
            self.panel.values, self.starts, self.lengths, season_length, self.max_in_sample_length
        )
