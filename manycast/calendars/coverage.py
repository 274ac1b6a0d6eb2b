"""Checks on the two ends of an input's date range."""

import numpy as np

from manycast.calendars.calendar import Calendar
from manycast.calendars.epoch import DAY
from manycast.calendars.frequencies import get_step_seconds
from manycast.calendars.inference import CalendarHints, DateSequences, infer_calendar
from manycast.core.arrays import IntArray

_YEAR = 365 * DAY


def find_outlying_timestamp(timestamps: IntArray) -> tuple[int, int] | None:
    """Return the indices of an implausibly early or late timestamp and of its nearest neighbor.

    `timestamps` are distinct and ascending. Up to three at either end can be outliers. The
    thresholds are tuned.
    """
    gaps, edge = np.diff(timestamps), min(3, (len(timestamps) - 1) // 3)
    if edge < 1:
        return None
    limit = max(12 * gaps[edge:-edge].max(), 90 * DAY) if len(gaps) > 8 else 20 * _YEAR
    for index in range(len(gaps) - edge, len(gaps)):
        if gaps[index] > max(limit, 12 * np.median(gaps)):
            return index + 1, index
    for index in reversed(range(edge)):
        if gaps[index] > max(limit, _YEAR, timestamps[-1] - timestamps[index + 1]):
            return index, index + 1
    return None


def extend_timestamps(timestamps: IntArray, target: Calendar) -> tuple[IntArray, bool]:
    """Return (n + 2,): the n distinct, ascending `timestamps` with one more at each end.

    The added ones are where the input would have continued; if one is in the same `target` period
    as its neighbor, that period is incomplete. Also return whether the timestamps are regular.
    """
    count = len(timestamps)
    if count > 2:
        codes, offsets = np.arange(count, dtype=np.int32), np.array([0, count])
        sequence = DateSequences(timestamps, codes, offsets, np.ones(1, np.int64))
        source = infer_calendar(sequence, CalendarHints(accepts_sparse=True)).calendar
        first, last = source.assign_periods(timestamps[[0, -1]], False)[0]
        if count >= 0.9 * (last - first + 1):
            before, after = source.to_timestamps(np.array([first - 1, last + 1]))
            return np.concatenate([[before], timestamps, [after]]), True
    # Irregular timestamps: allow the margins that the other periods leave empty, plus 5%.
    periods = target.assign_periods(timestamps, True)[0]
    changes = np.flatnonzero(np.diff(periods))
    head = tail = int(np.diff(timestamps).max(initial=1))
    if len(changes):
        starts, slack = target.to_timestamps(periods[changes + 1]), get_step_seconds(target) // 20
        head = int(np.quantile(timestamps[changes + 1] - starts, 0.9)) + slack + 1
        tail = int(np.quantile(starts - timestamps[changes], 0.9)) + slack
    return np.concatenate([timestamps[:1] - head, timestamps, timestamps[-1:] + tail]), False
