"""Per-period calendar features, and the period that corresponds to each one a year earlier."""

import zlib
from dataclasses import dataclass

import numpy as np

from manycast.calendars import Calendar
from manycast.calendars.epoch import DAY, to_first_days, to_months, to_weekdays
from manycast.calendars.holidays import Holidays, get_holidays
from manycast.core.arrays import BoolArray, FloatArray, IntArray

HOLIDAY_FEATURES = ("holiday_id", "days_from_holiday", "is_bridge_day")
_HOLIDAY_RADIUS = 10  # days within which a holiday is a feature, and aligns the years
_HOLIDAY_ID_COUNT = 120
_WEEKS_YEAR = 364  # days


@dataclass(frozen=True)
class CalendarTable:
    """Each array is (P,), for P consecutive periods. Lags are in periods."""

    features: dict[str, FloatArray]
    holiday_ids: IntArray  # of a holiday within a daily or shorter period; -1 for none
    year_lags: IntArray  # to the same offset from the same holiday, or else the same weekday
    date_lags: IntArray  # to the same date
    clock_shifts: IntArray  # local time minus UTC


def build_calendar_table(
    calendar: Calendar, periods: IntArray, anchor: int, country: str
) -> CalendarTable:
    anchors = np.full(len(periods), anchor)
    timestamps = calendar.to_timestamps(periods, anchors)
    local_times = calendar.to_local_times(periods, anchors).astype(np.int64)
    first_days, day_counts = calendar.to_day_ranges(periods, anchors)
    days = first_days + day_counts // 2
    holidays = get_holidays(country, int(days[0]) - 400, int(days[-1]) + 400)
    is_daily = calendar.periods_per_year > 200
    radius = np.maximum(_HOLIDAY_RADIUS, day_counts // 2)
    ids, distances, holiday_lags = _find_nearest_holidays(days, holidays, radius)

    months = to_months(days * DAY)
    features = {"day_of_year": days - to_first_days(months // 12 * 12)}
    if calendar.unit == "month":
        starts, ends = (x.astype("M8[D]") for x in (first_days, first_days + day_counts))
        features |= {"day_count": day_counts, "trading_day_count": np.busday_count(starts, ends)}
    elif is_daily:
        features["day_of_month"] = days - to_first_days(months)
        features["days_to_month_end"] = np.minimum(to_first_days(months + 1) - days, 5)
    else:  # coarse, or trees would identify single weeks by it
        features["third_of_month"] = np.minimum((days - to_first_days(months)) // 10, 2)
    if is_daily:
        features["weekday"] = to_weekdays(days)
    if calendar.unit == "second":
        features["time_of_day"] = local_times % DAY
    holiday_features = (ids, distances, _is_bridge_day(days, distances) & is_daily)

    def to_lags(day_lags: IntArray) -> IntArray:
        if calendar.unit == "month" or calendar.scheme:
            return np.full(len(periods), max(round(calendar.periods_per_year), 1))
        if not is_daily:
            return np.round(day_lags / calendar.step).astype(np.int64)
        return periods - calendar.to_periods(timestamps - day_lags * DAY)

    return CalendarTable(
        {name: values.astype(float) for name, values in features.items()}
        | {
            name: x.astype(float)
            for name, x in zip(HOLIDAY_FEATURES, holiday_features, strict=True)
        },
        np.where((distances == 0) & is_daily, np.nan_to_num(ids), -1).astype(np.int64),
        to_lags(np.where(holiday_lags > 0, holiday_lags, _WEEKS_YEAR)),
        to_lags(to_first_days(months) - to_first_days(months - 12)),
        (local_times - timestamps) // calendar.step,
    )


def _find_nearest_holidays(
    days: IntArray, holidays: Holidays, radius: IntArray
) -> tuple[FloatArray, FloatArray, IntArray]:
    """Return the id of the holiday within `radius` of each day, the signed distance from it, and
    the days since its previous occurrence. They are NaN, NaN and 0 where there is none."""
    if len(holidays.days) < 2:
        return np.full(len(days), np.nan), np.full(len(days), np.nan), np.zeros_like(days)
    nearest = np.searchsorted((holidays.days[1:] + holidays.days[:-1]) / 2, days)
    distances = days - holidays.days[nearest]
    # A hash, so that a holiday has one id in every country and at every cutoff.
    ids = np.array([zlib.crc32(name.encode()) % _HOLIDAY_ID_COUNT for name in holidays.names])
    is_near = np.abs(distances) <= radius
    return (
        np.where(is_near, ids[nearest], np.nan),
        np.where(is_near, distances, np.nan),
        np.where(is_near, _compute_holiday_lags(holidays)[nearest], 0),
    )


def _compute_holiday_lags(holidays: Holidays) -> IntArray:
    """Return (n,): the days since each holiday's occurrence about a year earlier, or 0."""
    starts: dict[str, list[int]] = {}  # a holiday of several days is aligned on its first
    lags = []
    for day, name in zip(holidays.days.tolist(), holidays.names, strict=True):
        days = starts.setdefault(name, [])
        if not days or day - days[-1] > _HOLIDAY_RADIUS:
            days.append(day)
        earlier = (days[-1] - start for start in days[-5:])
        lags.append(next((lag for lag in earlier if abs(lag - 365) <= 40), 0))
    return np.array(lags)


def _is_bridge_day(days: IntArray, distances: FloatArray) -> BoolArray:
    """A Friday after a holiday, or a Monday before one."""
    weekdays = to_weekdays(days)
    is_bridge: BoolArray = ((weekdays == 4) & (distances == 1)) | (
        (weekdays == 0) & (distances == -1)
    )
    return is_bridge
