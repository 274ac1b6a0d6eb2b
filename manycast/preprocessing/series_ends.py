"""Give all current series one forecast origin, so that their forecasts can be summed by date."""

from dataclasses import replace

import numpy as np

from manycast.core.arrays import BoolArray, IntArray, compute_offsets, concatenate_ranges
from manycast.panel.panel import Panel
from manycast.preprocessing.regressors import count_known_future_periods


def compute_reporting_tolerance(periods_per_year: float) -> int:
    """Return the periods by which a current series may end before the rest.

    That is a quarter for monthly data, four weeks for weekly and daily data, and a week for finer
    data, and always at least one period.
    """
    share_of_year = 1 / 4 if periods_per_year < 50 else 1 / 13 if periods_per_year < 400 else 1 / 52
    return max(1, round(periods_per_year * share_of_year))


def find_forecast_origins(panel: Panel) -> tuple[IntArray, BoolArray]:
    """Return each series' final cutoff (N,), and whether the series is stale (N,).

    A stale series keeps its own end. It ended over the reporting tolerance before the rest or, in
    a panel with regressors, ended early and has no future rows.
    """
    ends, tolerance = (
        panel.last_period,
        compute_reporting_tolerance(panel.calendar.periods_per_year),
    )
    # From the ninth decile, so that one mistyped date does not make all other series stale.
    origin = ends[ends <= np.quantile(ends, 0.9, method="higher") + tolerance].max()
    is_stale = origin - ends > tolerance
    if panel.regressor_names:
        has_future = count_known_future_periods(panel, np.maximum(ends, origin)).max(axis=1) > 0
        is_stale = (ends < origin) & ~has_future
    return np.where(is_stale, ends, np.maximum(ends, origin)), is_stale


def pad_series(panel: Panel, ends: IntArray) -> Panel:
    """Return `panel` with each series extended by NaN up to the period `ends` (N,)."""
    if (ends == panel.last_period).all():
        return panel
    offsets = compute_offsets(ends - panel.first_period + 1)
    points = concatenate_ranges(offsets[:-1], panel.lengths)
    values, is_excluded = np.full(offsets[-1], np.nan), None
    values[points] = panel.values
    if panel.is_excluded is not None:
        is_excluded = np.zeros(len(values), bool)
        is_excluded[points] = panel.is_excluded
    return replace(panel, offsets=offsets, values=values, is_excluded=is_excluded)
