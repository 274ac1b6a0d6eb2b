"""The past values of a panel's series, aligned by period."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from manycast.core.arrays import FloatArray, IntArray, concatenate_ranges
from manycast.panel.panel import Panel


def take_periods(panel: Panel, periods: IntArray) -> FloatArray:
    """Return (N, T): the values at `periods` (T,), with NaN outside each series."""
    index = periods - panel.first_period[:, None]
    is_outside = (index < 0) | (index >= panel.lengths[:, None])
    index += panel.offsets[:-1, None]
    values = panel.values.take(index, mode="clip")
    values[is_outside] = np.nan
    return values


def sum_periods(panel: Panel, first: int, last: int) -> tuple[FloatArray, IntArray, IntArray]:
    """Return each series' sum from period `first` to `last`, its count of values, and of gaps."""
    starts = np.maximum(first, panel.first_period)
    lengths = np.maximum(np.minimum(last, panel.last_period) - starts + 1, 0)
    values = panel.values[
        concatenate_ranges(panel.offsets[:-1] + starts - panel.first_period, lengths)
    ]
    series, is_gap = np.repeat(np.arange(len(panel)), lengths), np.isnan(values)
    sums = np.bincount(series, np.where(is_gap, 0, values), len(panel)).astype(float)
    gap_counts = np.bincount(series[is_gap], minlength=len(panel))
    return sums, lengths - gap_counts, gap_counts


def fill_gaps_forward(panel: Panel) -> Panel:
    """Fill each gap with the latest value of the same season, or else with the latest value.

    Unlike interpolation, this uses no later value, so it is valid at every cutoff.
    """
    values, gaps = panel.values.copy(), np.flatnonzero(np.isnan(panel.values))
    for lag in (panel.calendar.season_length, 1):
        if not len(gaps):
            break
        index = np.where(np.isnan(panel.values), -1, np.arange(len(values)))
        index = np.pad(index, (0, -len(index) % lag)).reshape(-1, lag)
        sources = np.maximum.accumulate(index).ravel()[gaps]
        is_found = sources >= panel.offsets[np.searchsorted(panel.offsets, gaps, "right") - 1]
        values[gaps[is_found]] = panel.values[sources[is_found]]
        gaps = gaps[~is_found]
    values[gaps] = 0
    return replace(panel, values=values)


def find_first_fractions(panel: Panel) -> FloatArray:
    """Return (N,): the period of each series' first value that is not an integer, or infinity."""
    is_fraction = np.floor(panel.values) < panel.values
    first = np.array([is_fraction[a:b].argmax() for a, b in pairwise(panel.offsets.tolist())])
    return np.where(is_fraction[panel.offsets[:-1] + first], panel.first_period + first, np.inf)
