"""Date arithmetic on integers.

A timestamp counts seconds since 1970-01-01 in the input's own time zone, a day number counts days
and a month number counts months. Weekdays are numbered from Monday, 0.
"""

from datetime import date

import numpy as np

from manycast.core.arrays import IntArray

DAY = 86_400  # seconds
MONDAY = -3  # the day number of 1969-12-29, from which weeks are counted
MONTH_END = 30  # a zero-based day of the month that is clipped to the last day of every month
EPOCH_ORDINAL = date(1970, 1, 1).toordinal()
WEEKDAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def to_timestamp(day: date, seconds: int = 0) -> int:
    """Return the timestamp of `seconds` after midnight on `day`."""
    return (day.toordinal() - EPOCH_ORDINAL) * DAY + seconds


def to_months(timestamps: IntArray) -> IntArray:
    """Return the month number of each timestamp."""
    return timestamps.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)


def to_first_days(months: IntArray) -> IntArray:
    """Return the day number of the first day of each month."""
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)


def to_month_days(months: IntArray, day_index: IntArray | int) -> IntArray:
    """Return the day number of the zero-based `day_index` in each month, clipped to its end."""
    return np.asarray(np.minimum(to_first_days(months) + day_index, to_first_days(months + 1) - 1))


def to_weekdays(days: IntArray) -> IntArray:
    """Return the weekday of each day number."""
    return (days - MONDAY) % 7


def format_timestamp(timestamp: int) -> str:
    """Return ISO 8601 text, without a time of midnight or zero seconds."""
    text = str(np.datetime64(int(timestamp), "s")).replace("T", " ")
    return text.removesuffix(" 00:00:00") if timestamp % DAY == 0 else text.removesuffix(":00")
