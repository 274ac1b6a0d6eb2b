"""Predictive distributions at one level of the hierarchy: the series, or a grouping's groups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from manycast.core.arrays import BoolArray, FloatArray, divide_or_nan
from manycast.panel.folds import FUTURE, INNER, VALIDATION
from manycast.reconciliation.error_history import ErrorHistory, KnownErrors
from manycast.reconciliation.hierarchy import Grouping
from manycast.reconciliation.moments import SumDistribution
from manycast.reconciliation.series_correlation import (
    calibrate_deviations,
    estimate_correlation,
    sum_deviations,
)
from manycast.reconciliation.step_correlation import sum_step_deviations
from manycast.reconciliation.window import Window

_MAX_INDEPENDENT_SERIES, _MAX_INDEPENDENT_GROUPS = 100, 8
_MIN_DISPERSION, _MAX_SQUARED_SCORE = 0.4, 100


@dataclass(frozen=True)
class LevelForecast:
    """The forecasts of G nodes from one cutoff, for S steps or spans."""

    distribution: SumDistribution
    has_forecast: BoolArray  # (G, S)
    actuals: FloatArray  # (G, S), NaN in the future
    # Each (G, S), by column name. Where a sum has one term, its quantiles; elsewhere NaN.
    exact_quantiles: dict[str, FloatArray]

    @cached_property
    def dispersion(self) -> FloatArray:
        """(S,) the mean squared standard score, weighted by deviation; 1 if it is calibrated."""
        deviation = self.distribution.deviation
        scores = divide_or_nan(self.actuals - self.distribution.mean, deviation)
        squares = np.fmin(np.nan_to_num(scores) ** 2, _MAX_SQUARED_SCORE)
        return divide_or_nan((deviation * squares).sum(axis=0), deviation.sum(axis=0))

    def compute_quantiles(self, probabilities: Mapping[str, float]) -> dict[str, FloatArray]:
        """Return the quantile (G, S) at each named probability."""
        quantiles = {}
        for name, probability in probabilities.items():
            quantile = self.distribution.compute_quantile(probability)
            exact = self.exact_quantiles.get(name, quantile)
            quantiles[name] = np.where(np.isnan(exact), quantile, exact)
        return quantiles


def make_series_forecast(
    window: Window, actuals: FloatArray, is_integer: BoolArray
) -> LevelForecast:
    """Return the forecasts of `window`. A backtest keeps only those that have an actual."""
    has_forecast = ~np.isnan(window.mean)
    if window.split != FUTURE:
        has_forecast &= ~np.isnan(actuals)
    mean, deviation, lower, upper = (
        np.where(has_forecast, x, 0) for x in (window.mean, window.deviation, *window.get_bounds())
    )
    distribution = SumDistribution(mean, deviation, lower, upper, is_integer, np.inf)
    return LevelForecast(
        distribution, has_forecast, np.where(has_forecast, actuals, np.nan), window.quantiles
    )


class Level:
    """Estimates sums from the errors of earlier windows, which must come in order of cutoff."""

    def __init__(self, grouping: Grouping | None, series_count: int, horizon: int) -> None:
        """Without a `grouping`, the nodes are the series."""
        self.grouping = grouping
        self._errors = ErrorHistory((len(grouping) if grouping else series_count, horizon))
        self._series_dispersions = ErrorHistory((1, horizon))

    def sum_series(
        self, window: Window, series: LevelForecast, changes: FloatArray
    ) -> LevelForecast:
        """Return the nodes' forecasts by step, and record their errors for later windows.

        `changes` are the series' `compute_recent_changes`.
        """
        forecast = _sum_members(self.grouping, series, changes) if self.grouping else series
        distribution = forecast.distribution
        if self.grouping:
            factors, degrees = calibrate_deviations(self._get_known_errors(window.cutoff))
            calibrated = replace(
                distribution, deviation=distribution.deviation * factors, degrees_of_freedom=degrees
            )
            forecast = replace(forecast, distribution=calibrated)
        if window.split in (INNER, VALIDATION):
            errors = divide_or_nan(forecast.actuals - distribution.mean, distribution.deviation)
            self._errors.add_window(window.cutoff, errors)
            self._series_dispersions.add_window(window.cutoff, series.dispersion[None])
        return forecast

    def sum_steps(
        self, window: Window, steps: LevelForecast, spans: Sequence[slice]
    ) -> LevelForecast:
        """Return the sums over `spans` of this level's forecasts by step."""
        distribution = steps.distribution
        deviation, degrees = sum_step_deviations(
            distribution.deviation,
            self._get_known_errors(window.cutoff),
            spans,
            _MAX_INDEPENDENT_GROUPS if self.grouping else _MAX_INDEPENDENT_SERIES,
        )

        def sum_spans(values: FloatArray | BoolArray) -> FloatArray:
            return np.column_stack([values[:, span].sum(axis=1) for span in spans])

        has_forecast = sum_spans(steps.has_forecast) > 0
        actuals = sum_spans(np.where(steps.has_forecast, steps.actuals, 0))
        summed = replace(
            distribution,
            mean=sum_spans(distribution.mean),
            deviation=deviation,
            lower=sum_spans(distribution.lower),
            upper=sum_spans(distribution.upper),
            degrees_of_freedom=min(degrees, distribution.degrees_of_freedom),
        )
        return LevelForecast(summed, has_forecast, np.where(has_forecast, actuals, np.nan), {})

    def _get_known_errors(self, cutoff: int) -> KnownErrors:
        """Return the scaled errors, corrected in windows whose series' intervals were too wide.

        The series' own calibration corrects that in later windows, so a group's must not repeat it.
        """
        errors = self._errors.get_known_errors(cutoff)
        dispersions = self._series_dispersions.get_known_errors(cutoff).values
        means = divide_or_nan(np.nansum(dispersions, axis=2), np.isfinite(dispersions).sum(axis=2))
        errors.values[:] /= np.sqrt(np.nan_to_num(means, nan=1)).clip(_MIN_DISPERSION, 1)[
            :, :, None
        ]
        return errors


def _sum_members(grouping: Grouping, series: LevelForecast, changes: FloatArray) -> LevelForecast:
    members, is_member = series.distribution, series.has_forecast.any(axis=1)
    counts = grouping.sum_members(series.has_forecast)
    distribution = SumDistribution(
        grouping.sum_members(members.mean),
        sum_deviations(grouping, members.deviation, estimate_correlation(grouping, changes)),
        grouping.sum_members(members.lower),
        grouping.sum_members(members.upper),
        grouping.sum_members(is_member & ~members.is_integer) == 0,
        np.inf,
    )

    def sum_known(values: FloatArray, is_defined: BoolArray) -> FloatArray:
        sums = grouping.sum_members(np.where(series.has_forecast, values, 0))
        return np.where(is_defined, sums, np.nan)

    quantiles = series.exact_quantiles if (counts == 1).any() else {}
    return LevelForecast(
        distribution,
        counts > 0,
        sum_known(series.actuals, counts > 0),
        {name: sum_known(values, counts == 1) for name, values in quantiles.items()},
    )
