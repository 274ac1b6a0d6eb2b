"""The first stage: define what is forecast, from which cutoffs, and by which models."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from manycast.core.arrays import BoolArray, IntArray
from manycast.models.inputs import ForecastContext
from manycast.panel.panel import Dataset, Panel
from manycast.panel.partition import Partition
from manycast.pipeline.bound_settings import resolve_bound_settings
from manycast.pipeline.defaults import resolve_horizon, resolve_plotted_series
from manycast.pipeline.holidays import attach_calendars, resolve_countries
from manycast.pipeline.plan import ModelPlan, make_plan
from manycast.preprocessing.exclusions import (
    find_excluded_points,
    mask_points,
    reject_excluded_series,
)
from manycast.preprocessing.new_series import append_new_series
from manycast.preprocessing.regressors import get_term_names
from manycast.preprocessing.series_ends import find_forecast_origins, pad_series
from manycast.splitting.partitioning import compute_max_in_sample_length
from manycast.splitting.rolling_origin import make_rolling_origin_folds, select_refit_cutoffs
from schemas.settings import Settings


@dataclass(frozen=True)
class ForecastProblem:
    dataset: Dataset
    settings: Settings
    plan: ModelPlan
    horizon: int
    context: ForecastContext
    all_folds: Partition  # the whole panel, with each series padded up to its origin
    origins: IntArray  # (N,) each series' final cutoff
    is_stale: BoolArray  # (N,)
    plotted_series: IntArray
    is_excluded: BoolArray  # aligned with `panel.values`; these points are NaN in `all_folds`

    @property
    def panel(self) -> Panel:
        return self.dataset.panel

    @property
    def country(self) -> str:
        """The default holiday calendar of the final forecasts."""
        return self.all_folds.get_country(len(self.all_folds.refit_cutoffs) - 1)

    @cached_property
    def common_origin(self) -> int:
        """The final cutoff of the current series."""
        return int(self.origins[~self.is_stale].min())


def define_problem(dataset: Dataset, settings: Settings) -> ForecastProblem:
    dataset = replace(dataset, panel=_include_new_series(dataset))
    dataset = reject_excluded_series(dataset, settings.exclude)
    dataset = replace(dataset, panel=attach_calendars(dataset, settings))
    panel, calendar = dataset.panel, dataset.panel.calendar
    plan = make_plan(settings, panel)
    origins, is_stale = find_forecast_origins(panel)
    horizon = resolve_horizon(panel, settings, origins)
    is_excluded = find_excluded_points(panel, settings.exclude)
    panel = mask_points(panel, is_excluded)  # after the origins, which exclusions do not move
    folds = make_rolling_origin_folds(panel, settings, horizon, origins)
    refit_cutoffs = select_refit_cutoffs(folds, int(panel.first_period.min()))
    uses_holidays = any(model.tags.uses_panel for model in plan.base_models.values())
    all_folds = Partition(
        pad_series(panel, origins),
        folds,
        np.arange(len(panel)),
        int(folds.horizon.max()),
        refit_cutoffs,
        compute_max_in_sample_length(settings.windows, calendar.season_lengths),
        resolve_bound_settings(dataset, settings),
        refit_countries=resolve_countries(panel, settings, refit_cutoffs, uses_holidays),
    )
    context = ForecastContext(
        calendar.season_lengths,
        calendar.periods_per_year,
        settings.seed,
        all_folds.max_horizon,
        get_term_names(panel),
        settings.transform,
        settings.back_transform,
    )
    plotted = resolve_plotted_series(dataset.panel, settings)
    return ForecastProblem(
        dataset,
        settings,
        plan,
        horizon,
        context,
        all_folds,
        origins,
        is_stale,
        plotted,
        is_excluded,
    )


def _include_new_series(dataset: Dataset) -> Panel:
    if dataset.new_series is None or not len(dataset.new_series):
        return dataset.panel
    origins, is_stale = find_forecast_origins(dataset.panel)
    origin = int(origins[~is_stale].min())
    donors = np.flatnonzero(origins == origin)
    return append_new_series(dataset.panel, dataset.new_series, donors, origin)
