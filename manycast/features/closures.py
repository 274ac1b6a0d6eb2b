"""Periods in which a series is closed: it is always zero on that weekday, holiday or flag."""

import numpy as np

from manycast.core.arrays import BoolArray, FloatArray, IntArray
from manycast.features.timeline import Timeline

OPEN, BY_CYCLE, BY_HOLIDAY = -1, -2, -3
_SIGNIFICANCE = 1e-3
_HOLIDAY_SIGNIFICANCE = 0.02  # a holiday has few occurrences, and is a likely cause
_RECENT_CYCLE_COUNT = 26
_MAX_OPEN_SHARE = 0.002  # of non-zero values, under a flag that closes the whole panel


def learn_closing_values(timeline: Timeline) -> FloatArray:
    """Return (covariates,): the value, 0 or 1, at which the whole panel is zero; else NaN."""
    closing_values, y = np.full(len(timeline.covariates), np.nan), timeline.y
    for index, covariate in enumerate(timeline.covariates):
        for value in (0, 1):
            has_value = covariate.values == value
            inside, outside = (y[rows & ~np.isnan(y)] for rows in (has_value, ~has_value))
            if len(outside) and np.count_nonzero(inside) <= _MAX_OPEN_SHARE * len(inside):
                zero_share = (np.sum(outside == 0) + 1) / (len(outside) + 2)
                if zero_share ** len(inside) < _SIGNIFICANCE:
                    closing_values[index] = value
    return closing_values


def find_closures(timeline: Timeline, closing_values: FloatArray) -> IntArray:
    """Return (T,) the cause of each closure, past or future, or `OPEN`.

    A cause is a covariate's index, `BY_CYCLE` or `BY_HOLIDAY`. Each rule sees only the periods
    that the earlier ones left open, so that a flag can open a shop on a Sunday.
    """
    causes, y = np.full(len(timeline.y), OPEN), timeline.y
    for index, covariate in enumerate(timeline.covariates):
        causes[(covariate.values == closing_values[index]) & (causes == OPEN)] = index
    if not (y[causes == OPEN] == 0).any():
        return causes

    def apply_rule(
        cause: int, groups: IntArray, is_used: BoolArray, significance: float, min_count: int = 1
    ) -> None:
        is_open = causes == OPEN
        is_closed = _is_always_zero(timeline, groups, is_used & is_open, significance, min_count)
        causes[is_closed & is_open] = cause

    is_observed = ~np.isnan(y)
    for index, covariate in enumerate(timeline.covariates):
        groups = np.select([covariate.values == 0, covariate.values == 1], [0, 1], -1)
        apply_rule(index, groups, is_observed, _SIGNIFICANCE**2)
    for cycle in timeline.cycles if timeline.cycles != (1,) else ():
        age = timeline.panel.last_period[timeline.series] - timeline.periods
        phases = (timeline.periods + timeline.clock_shifts) % cycle
        is_recent = age < _RECENT_CYCLE_COUNT * cycle
        apply_rule(BY_CYCLE, phases, is_observed & is_recent, _SIGNIFICANCE**2)
    apply_rule(BY_HOLIDAY, timeline.holiday_ids, is_observed, _HOLIDAY_SIGNIFICANCE)
    # A holiday that the series has not seen yet, if it closed on all of the others.
    apply_rule(BY_HOLIDAY, np.minimum(timeline.holiday_ids, 0), is_observed, _SIGNIFICANCE)
    if 200 < timeline.calendar.periods_per_year < 400:  # a date, even without a holiday calendar
        dates = timeline.calendar.to_dates(timeline.periods).dt
        groups = (dates.month().cast(int) * 31 + dates.day()).to_numpy()
        apply_rule(BY_HOLIDAY, groups, is_observed, _SIGNIFICANCE / 10, min_count=2)
    return causes


def _is_always_zero(
    timeline: Timeline, groups: IntArray, is_used: BoolArray, significance: float, min_count: int
) -> BoolArray:
    """Return (T,): whether the series' used values in the point's group are all zero, and more of
    them than its other zeros explain. Group -1 is never closed."""
    width = int(groups.max()) + 2
    cells, shape = timeline.series * width + groups + 1, (len(timeline.panel), width)
    counts, zeros = (
        np.bincount(cells[rows], minlength=shape[0] * width).reshape(shape)
        for rows in (is_used, is_used & (timeline.y == 0))
    )
    is_candidate = (counts == zeros) & (counts >= min_count)
    is_candidate[:, 0] = False
    other_counts, other_zeros = ((x * ~is_candidate).sum(axis=1)[:, None] for x in (counts, zeros))
    zero_share = (other_zeros + 1) / (other_counts + 2)
    is_closed = is_candidate & (zero_share**counts < significance) & (other_counts > 0)
    flags: BoolArray = is_closed.ravel()[cells]
    return flags
