"""Isolated spikes, such as a mistyped digit, which must not recur in next year's forecast."""

import numpy as np

from manycast.core.arrays import BoolArray, FloatArray, IntArray
from manycast.features.timeline import Timeline

# Of the largest neighbour. A coarser period can hold a whole peak, such as Black Friday's week.
_MIN_RATIO, _MIN_COARSE_RATIO = 4, 8
_HOLIDAY_RADIUS = 3  # days


def find_spikes(timeline: Timeline, y: FloatArray) -> BoolArray:
    """Return (T,): the values that no neighbour, holiday, covariate or other year explains."""
    cycle, year = timeline.cycles[0], round(timeline.calendar.periods_per_year)
    ratio, magnitudes = _MIN_RATIO if year > 200 else _MIN_COARSE_RATIO, np.abs(y)
    typical = timeline.average_by_series(np.log(np.where(magnitudes > 0, magnitudes, np.nan)))
    is_dense = timeline.average_by_series(np.where(np.isnan(y), np.nan, y == 0)) < 0.3
    limits = np.where(is_dense, ratio * np.exp(typical), np.inf)
    points = np.flatnonzero(magnitudes > limits[timeline.series])
    series = timeline.series[points, None]

    def gather(values: FloatArray, lags: IntArray) -> FloatArray:
        others = points[:, None] - lags
        is_own = (others >= timeline.offsets[series]) & (others < timeline.offsets[series + 1])
        return np.where(is_own, values[others * is_own], np.nan)

    lags = np.unique([1, 2, cycle, 2 * cycle, *timeline.cycles])
    neighbours = np.fmax.reduce(gather(magnitudes, np.r_[lags, -lags]), axis=1)
    annual = (year * np.array([[-2], [-1], [1], [2]]) + np.arange(-cycle, cycle + 1)).ravel()
    recurs = (gather(magnitudes, annual) > magnitudes[points, None] / 2).any(axis=1)
    distances = timeline.get_calendar_features(points)["days_from_holiday"]
    is_spike = (magnitudes[points] > ratio * neighbours) & ~recurs
    is_spike &= ~(np.abs(distances) <= _HOLIDAY_RADIUS)
    for covariate in timeline.covariates if is_spike.any() else ():
        values = covariate.values
        spread = timeline.average_by_series(
            np.abs(values - timeline.average_by_series(values)[timeline.series])
        )
        change = np.abs(values[points] - gather(values, np.array([2]))[:, 0])
        is_spike &= ~(change > 2 * spread[series[:, 0]])
    flags = np.zeros(len(y), bool)
    flags[points[is_spike]] = True
    return flags
