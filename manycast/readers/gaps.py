"""Decide what the periods without a row mean: closed days, zeros or unknown values."""

from dataclasses import replace

import numpy as np

from manycast.calendars.calendar import ALL_WEEKDAYS
from manycast.calendars.epoch import DAY, format_timestamp
from manycast.core.arrays import BoolArray, IntArray, concatenate_ranges
from manycast.core.errors import InputError
from manycast.readers.alignment import AlignedObservations
from manycast.readers.log import ReadLog, format_count, format_list

# These thresholds are tuned.
_MAX_IGNORED_ABSENCES = 5  # this many absent periods never cause an error
_MAX_HOLIDAY_FRACTION = 0.15  # of the open days


def find_holidays(aligned: AlignedObservations, log: ReadLog) -> IntArray:
    """Return the periods of days that no series has, in data with business days or hours."""
    calendar, holidays = aligned.calendar, np.empty(0, dtype=np.int64)
    if calendar.weekdays == ALL_WEEKDAYS and not calendar.times:
        return holidays
    per_day = 1 if calendar.unit == "day" else len(calendar.times) or DAY // calendar.step
    days = np.unique(aligned.periods[~np.isnan(aligned.observations.y)] // per_day)
    span = days[-1] - days[0] + 1
    if not 0 < span - len(days) <= max(_MAX_HOLIDAY_FRACTION * span, 3):
        return holidays
    closed = np.setdiff1d(np.arange(days[0], days[-1]), days)
    dates = [format_timestamp(t)[:10] for t in calendar.to_timestamps(closed * per_day)]
    log.metadata["closed_days"], count = len(closed), format_count(len(closed), "day")
    log.add_note(
        "closed_days", f"Read {count} that no series has as closed: {format_list(dates, 3)}."
    )
    return concatenate_ranges(closed * per_day, np.full(len(closed), per_day))


def find_closed_periods(aligned: AlignedObservations, start: int, end: int) -> IntArray:
    """Return the periods, between two rows of a series, in slots of the week that it never has.

    They are zeros. A series that barely varies is a level, such as a price, and has none.
    """
    periods, y = aligned.periods[start : end + 1], aligned.observations.y[start : end + 1]
    y, cycle = y[~np.isnan(y)], replace(aligned.calendar, season_lengths=()).season_lengths[-1]
    span = np.arange(periods[0], periods[-1])
    is_flow = y.min() >= 0 and ((y % 1 == 0).all() or np.abs(np.diff(y)).mean() > 0.05 * y.mean())
    return span[~np.isin(span % cycle, periods % cycle) & is_flow]


def format_longest_gap(aligned: AlignedObservations, start: int, end: int) -> str:
    """Describe the longest gap between the rows `start` and `end`, inclusive, of one series."""
    rows, row = (
        aligned.observations,
        start + int(np.diff(aligned.periods[start : end + 1]).argmax()),
    )
    dates = f"{rows.format_row(row)} and {rows.format_row(row + 1)}"
    return f"{rows.format_id(row)} has no row between {dates}"


def classify_absences(
    aligned: AlignedObservations, heads: IntArray, tails: IntArray, spans: IntArray
) -> tuple[BoolArray, dict[int, str]]:
    """Return which of k series omit their zeros, and the reasons for those to reject, by position.

    `heads` and `tails` (k,) are each series' first and last rows with a value, and `spans` (k,)
    count the open periods between them. Raise if absent periods could be either zeros or unknown.
    """
    rows, absent = aligned.observations, np.maximum(spans - (tails - heads + 1), 0)
    if absent.max() < 3:
        return np.zeros(len(heads), dtype=bool), {}
    steps = np.diff(aligned.periods, prepend=aligned.periods[0])
    steps[rows.offsets[rows.offsets < len(steps)]] = 1
    bounds = np.column_stack([heads, tails + 1]).ravel()

    def reduce_series(function: np.ufunc, values: np.ndarray) -> np.ndarray:
        return function.reduceat(np.concatenate([values, values[:1]]), bounds)[::2]

    # One long gap is an outage. Omitted zeros are scattered.
    scattered = absent - (reduce_series(np.maximum, steps) - 1)
    minimum, has_zeros = reduce_series(np.fmin, rows.y), (rows.y == 0).any()
    mean = reduce_series(np.add, np.nan_to_num(rows.y)) / (tails - heads + 1)
    # Counts that are often 1 or 2 are sometimes 0, and the input never writes a 0.
    is_count = (minimum > 0) & (reduce_series(np.add, rows.y % 1 > 0) == 0) & (not has_zeros)
    is_zero_filled = is_count & (
        2 * reduce_series(np.add, rows.y <= 2) >= np.minimum(absent, spans - absent)
    )
    is_zero_filled &= (scattered >= 2) & (absent > 0.02 * spans)
    limit = 0.3 if has_zeros else 0.15
    is_sparse = absent > limit * spans
    is_ambiguous = (
        scattered
        > np.where(~has_zeros & (minimum > 0) & (4 * minimum <= mean), 0.05, limit) * spans
    )
    is_ambiguous &= (scattered > _MAX_IGNORED_ABSENCES) & ~is_zero_filled
    if (
        absent.sum() > _MAX_IGNORED_ABSENCES
        and is_sparse.mean() > 0.25
        and (is_sparse.sum() > 1 or len(heads) < 3)
    ):
        is_ambiguous = is_sparse
    if is_ambiguous.any():
        worst = (absent * is_ambiguous).argmax()
        advice = "Give --gaps zero if those are zeros, or --gaps interpolate if they are unknown."
        if absent.sum() > 0.9 * spans.sum():
            advice = f"For transactions, give --duplicates sum with --freq and --id. {advice}"
        gap = format_longest_gap(aligned, heads[worst], tails[worst])
        raise InputError(
            f"{absent[is_ambiguous].sum():,} of the {spans[is_ambiguous].sum():,} "
            f"{aligned.calendar.name} dates of {is_ambiguous.sum():,} series have no row, so many "
            f"that they may be zeros: {gap}. {advice}",
            "gaps",
            "auto",
        )
    is_rejected = (absent > _MAX_IGNORED_ABSENCES) & (2 * absent > spans) & ~is_zero_filled
    return is_zero_filled, {
        index: f"It lacks {absent[index]:,} of its {spans[index]:,} dates, which may be zeros. "
        "Give --gaps zero or --gaps interpolate."
        for index in np.flatnonzero(is_rejected).tolist()
    }
