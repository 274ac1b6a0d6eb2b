"""A sequence of periods, numbered so that a date has the same number in every input."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from manycast.calendars.date_formats import parse_date_setting
from manycast.calendars.epoch import DAY, MONDAY, to_first_days, to_month_days, to_months
from manycast.calendars.schemes import PeriodScheme, find_nearest_periods
from manycast.core.arrays import BoolArray, IntArray

Unit = Literal["month", "day", "second"]

ALL_WEEKDAYS = (0, 1, 2, 3, 4, 5, 6)
BUSINESS_WEEKDAYS = (0, 1, 2, 3, 4)
FREQUENCY_NAMES: dict[tuple[Unit, int], str] = {
    ("month", 12): "yearly",
    ("month", 6): "half-yearly",
    ("month", 3): "quarterly",
    ("month", 1): "monthly",
    ("day", 14): "fortnightly",
    ("day", 7): "weekly",
    ("day", 1): "daily",
    ("second", 3600): "hourly",
    ("second", 1800): "half-hourly",
    ("second", 900): "quarter-hourly",
}


@dataclass(frozen=True)
class Calendar:
    """One period every `step` units. Period 0 starts a cycle: January, Monday or opening time.

    Methods that take `periods` (n,) return arrays of that shape. Their `anchors` (n,) override
    `anchor` for each element.
    """

    unit: Unit
    step: int = 1
    # The offset of a period's date within its step, in `unit`. For months it is 31 × months + days,
    # and the day is clipped to the end of the month.
    anchor: int = 0
    weekdays: tuple[int, ...] = ALL_WEEKDAYS  # the open weekdays; Monday is 0
    times: tuple[int, ...] = ()  # business hours, in seconds after midnight; empty if always open
    skipped: tuple[int, ...] = ()  # ascending timestamps of holidays that have no period
    season_lengths: tuple[int, ...] = ()  # ascending; derived from the frequency if empty
    # The IANA zone of sub-daily data whose timestamps are in UTC; empty if it is unknown.
    time_zone: str = field(default="", repr=False)
    # The boundaries of periods that differ in length. `unit` and `step` are then nominal.
    scheme: PeriodScheme | None = None

    def __post_init__(self) -> None:
        lengths = tuple(sorted({*self.season_lengths})) or self._get_default_season_lengths()
        object.__setattr__(self, "season_lengths", lengths)

    @classmethod
    def from_scheme(cls, scheme: PeriodScheme) -> Calendar:
        """Return the calendar of `scheme`, with the nominal step of its periods."""
        if scheme.season_length == 12:
            return cls("month", scheme=scheme)
        return cls("day", round(364 / scheme.season_length), scheme=scheme)

    @property
    def name(self) -> str:
        """The frequency, as `--freq` accepts it."""
        if self.scheme:
            return self.scheme.name
        count, unit = self.step, str(self.unit)
        for size, larger_unit in ((3600, "hour"), (60, "minute")):
            if unit == "second" and count % size == 0:
                count, unit = count // size, larger_unit
        generic_name = f"every {unit}" if count == 1 else f"every {count} {unit}s"
        name = FREQUENCY_NAMES.get((self.unit, self.step), generic_name)
        return "business-daily" if name == "daily" and self.weekdays != ALL_WEEKDAYS else name

    @property
    def season_length(self) -> int:
        """The shortest season length, in periods."""
        return self.season_lengths[0]

    @property
    def periods_per_year(self) -> float:
        """The mean number of periods in a year."""
        if self.scheme:
            return self.scheme.season_length
        if self.unit == "month":
            return 12 / self.step
        return 365.25 * self._periods_per_day * len(self.weekdays) / 7

    @property
    def default_horizon(self) -> int:
        """The horizon, in periods, of a run that specifies none."""
        if self.unit == "month":
            return 12 if self.step == 1 else 8 if self.step <= 3 else 4
        if self.unit == "day":
            return 2 * len(self.weekdays) if self.step == 1 else max(4, 91 // self.step)
        return max(4, min(round(2 * self._periods_per_day), 288))

    @property
    def date_type(self) -> pl.DataType:
        """The type of the `ds` column."""
        return pl.Datetime("us") if self.unit == "second" else pl.Date()

    def to_dates(self, periods: IntArray, anchors: IntArray | None = None) -> pl.Series:
        """Return the date of each period, as a series of `date_type` named `ds`."""
        timestamps = self.to_timestamps(periods, anchors)
        if self.unit == "second":
            timestamps *= 1_000_000
            return pl.Series("ds", timestamps).cast(self.date_type)
        timestamps //= DAY
        return pl.Series("ds", timestamps.astype(np.int32)).cast(self.date_type)

    def to_local_times(
        self, periods: IntArray, anchors: IntArray | None = None
    ) -> NDArray[np.datetime64]:
        """Return the wall-clock time of each period in `time_zone`, as datetime64[s]."""
        timestamps = self.to_timestamps(periods, anchors)
        if self.time_zone:
            utc = pl.Series(timestamps.ravel() * 1000).cast(pl.Datetime("ms", "UTC"))
            local = utc.dt.convert_time_zone(self.time_zone).dt.replace_time_zone(None)
            timestamps = local.dt.epoch("s").to_numpy().reshape(timestamps.shape)
        return timestamps.astype("datetime64[s]")

    def to_day_ranges(
        self, periods: IntArray, anchors: IntArray | None = None
    ) -> tuple[IntArray, IntArray]:
        """Return the first day that each period covers, in days since 1970, and its day count.

        Month units cover whole months: the calendar quarter or year if the date is in its first or
        last month, and otherwise the months that start at the date (or end at a month-end date).
        Day units start at the date. A sub-daily period covers its local day.
        """
        periods = np.asarray(periods, dtype=np.int64)
        if self.scheme:
            first_days = self.scheme.to_first_days(periods)
            return first_days, self.scheme.to_first_days(periods + 1) - first_days
        if self.unit == "month":
            month, day = np.divmod(self.anchor if anchors is None else anchors, 31)
            shift = np.where(day >= 27, month + 1 - self.step, month * (month < self.step - 1))
            months = periods * self.step + shift
            return to_first_days(months), to_first_days(months + self.step) - to_first_days(months)
        days = self.to_local_times(periods, anchors).astype(np.int64) // DAY
        return days, np.full_like(days, self.step if self.unit == "day" else 1)

    def parse_period(self, text: str) -> int:
        """Return the first period dated on or after the date in `text`."""
        timestamp = parse_date_setting(text).timestamp
        candidates = self.to_periods(np.array([timestamp]))[0] + np.arange(-1, 3)
        return int(candidates[np.searchsorted(self.to_timestamps(candidates), timestamp)])

    def to_timestamps(self, periods: IntArray, anchors: IntArray | None = None) -> IntArray:
        """Return the date of each period, in seconds since 1970."""
        periods = np.asarray(periods, dtype=np.int64)
        if anchors is None and periods.size > 1000:
            # A panel repeats few periods many times, and a lookup is faster than date arithmetic.
            low, high = int(periods.min()), int(periods.max())
            if high - low < periods.size // 2:
                lookup = self._compute_timestamps(np.arange(low, high + 1), self.anchor)
                return lookup[periods - low]
        return self._compute_timestamps(periods, self.anchor if anchors is None else anchors)

    def to_periods(self, timestamps: IntArray) -> IntArray:
        """Return the period that contains each timestamp, or the next one for a closed time."""
        periods = self._compute_periods(timestamps)
        if not self.skipped:
            return periods
        return periods - np.searchsorted(self._compute_periods(np.array(self.skipped)), periods)

    def assign_periods(
        self, timestamps: IntArray, is_aggregated: bool
    ) -> tuple[IntArray, BoolArray, BoolArray]:
        """Return each timestamp's period, whether its date differs, and whether it is closed.

        The period is the nearest one, or the containing one if `is_aggregated`.
        """
        if self.unit != "second":
            timestamps = timestamps // DAY * DAY
        is_closed = np.zeros(len(timestamps), dtype=bool)
        if self.scheme and not is_aggregated:
            periods = find_nearest_periods(self.scheme, timestamps // DAY)
        elif self.scheme or self.unit == "month":
            periods = self.to_periods(timestamps)
        else:
            grid = replace(self, weekdays=ALL_WEEKDAYS, times=())
            shift = (0 if is_aggregated else self.step // 2) - self.anchor
            rounded = grid.to_timestamps(grid.to_periods(timestamps + shift * self._unit_seconds))
            periods = self.to_periods(rounded)
            is_closed = self.to_timestamps(periods) != rounded
        return periods, self.to_timestamps(periods) != timestamps, is_closed

    def _compute_timestamps(self, periods: IntArray, anchor: IntArray | int) -> IntArray:
        if self.scheme:
            return self.scheme.to_days(periods) * DAY
        if self.unit == "month":
            return to_month_days(periods * self.step + anchor // 31, anchor % 31) * DAY
        if self.skipped:
            skipped = self._compute_periods(np.array(self.skipped)) - np.arange(len(self.skipped))
            periods = periods + np.searchsorted(skipped, periods, side="right")
        if self._is_always_open:
            return (periods * self.step + anchor) * self._unit_seconds + MONDAY * DAY
        times = self._get_open_times()
        open_days, slots = np.divmod(periods, len(times))
        weeks, days = np.divmod(open_days, len(self.weekdays))
        return np.asarray((weeks * 7 + np.array(self.weekdays)[days] + MONDAY) * DAY + times[slots])

    def _compute_periods(self, timestamps: IntArray) -> IntArray:
        if self.scheme:
            return self.scheme.to_periods(timestamps // DAY)
        if self.unit == "month":
            return to_months(timestamps) // self.step
        elapsed = timestamps - MONDAY * DAY
        if self._is_always_open:
            return elapsed // (self.step * self._unit_seconds)
        open_times = (np.array(self.weekdays)[:, None] * DAY + self._get_open_times()).ravel()
        weeks, time_of_week = np.divmod(elapsed, 7 * DAY)
        return np.asarray(weeks * len(open_times) + np.searchsorted(open_times, time_of_week))

    def _get_open_times(self) -> IntArray:
        if self.unit == "day":
            return np.zeros(1, np.int64)
        return np.array(self.times) if self.times else np.arange(self.anchor, DAY, self.step)

    @property
    def _is_always_open(self) -> bool:
        return self.weekdays == ALL_WEEKDAYS and not self.times

    @property
    def _unit_seconds(self) -> int:
        return DAY if self.unit == "day" else 1

    @property
    def _periods_per_day(self) -> float:
        return len(self.times) or DAY / (self.step * self._unit_seconds)

    def _get_default_season_lengths(self) -> tuple[int, ...]:
        if self.scheme:
            return (self.scheme.season_length,)
        if self.unit == "month" or (self.unit == "day" and self.step > 1):
            year = 12 if self.unit == "month" else 364
            return (1,) if year % self.step else (year // self.step,)
        if self._periods_per_day % 1:
            return (1,)
        day = int(self._periods_per_day)
        return tuple(sorted({day, day * len(self.weekdays)} - {1})) or (1,)
