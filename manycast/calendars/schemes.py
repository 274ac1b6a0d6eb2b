"""Business calendars whose periods differ in length, each defined by its period boundaries."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from manycast.calendars.epoch import (
    DAY,
    MONTH_END,
    to_first_days,
    to_month_days,
    to_months,
    to_weekdays,
)
from manycast.core.arrays import FloatArray, IntArray

WEEKS_PER_PERIOD = {
    "4-4-5": (4, 4, 5) * 4,
    "4-5-4": (4, 5, 4) * 4,
    "5-4-4": (5, 4, 4) * 4,
    "13-period": (4,) * 13,
}
# Days after the month's end on which a fiscal year may still end: the weekday nearest to the end,
# the last one in the month, and the first one in the next month.
_YEAR_END_SLACKS = (3, 0, 7)


@dataclass(frozen=True, kw_only=True)
class PeriodScheme(ABC):
    """A partition of each year into periods of whole days."""

    name: str
    is_dated_at_end: bool = False  # a period's date is its last day instead of its first

    @property
    @abstractmethod
    def season_length(self) -> int:
        """The usual number of periods in a year."""

    @abstractmethod
    def compute_starts(self, years: IntArray) -> IntArray:
        """Return (len(years), k): the first day of each period. `years` count from 1970."""

    def to_first_days(self, periods: IntArray) -> IntArray:
        """Return the day number on which each period starts. Period 0 starts the year 1970."""
        boundaries, origin = _compute_boundaries(self)
        return np.asarray(boundaries.take(periods + origin, mode="clip"))

    def to_days(self, periods: IntArray) -> IntArray:
        """Return the day number by which each period is dated."""
        return self.to_first_days(periods + self.is_dated_at_end) - self.is_dated_at_end

    def to_periods(self, days: IntArray) -> IntArray:
        """Return the period that contains each day number."""
        boundaries, origin = _compute_boundaries(self)
        return np.asarray(np.searchsorted(boundaries, days, side="right") - 1 - origin)

    def matches(self, days: IntArray) -> bool:
        """Return whether each of the ascending `days` is the date of a period."""
        first, last = to_months(days[[0, -1]] * DAY) // 12
        starts = self.compute_starts(np.arange(first - 1, last + 3))
        return bool(np.isin(days + self.is_dated_at_end, starts).all())


@lru_cache(maxsize=8)
def _compute_boundaries(scheme: PeriodScheme) -> tuple[IntArray, int]:
    """Return the first day of every period in the years 0 to 10000, and the index of period 0."""
    starts = scheme.compute_starts(np.arange(-1970, 8031))
    boundaries = starts.ravel()
    boundaries = boundaries[np.diff(boundaries, prepend=boundaries[0] - 1) > 0]
    return boundaries, int(np.searchsorted(boundaries, starts[1970, 0]))


@dataclass(frozen=True, kw_only=True)
class FiscalScheme(PeriodScheme):
    """A 52/53-week year, divided as `WEEKS_PER_PERIOD[name]`. The default is the ISO year.

    The year starts on the last `weekday` that is at most `slack` days after the first of `month`.
    """

    weekday: int = 0
    month: int = 0  # zero-based
    slack: int = 3
    leap_period: int = -1  # the index of the period that takes a 53rd week
    origin: int | None = None  # if set, a year starts on this day and every year has 52 weeks

    @property
    def season_length(self) -> int:
        return len(WEEKS_PER_PERIOD[self.name])

    def compute_year_starts(self, years: IntArray) -> IntArray:
        """Return the first day of each fiscal year. `years` count from 1970."""
        if self.origin is not None:
            return self.origin % 364 + 364 * years
        latest = to_first_days(years * 12 + self.month) + self.slack
        return latest - (to_weekdays(latest) - self.weekday) % 7

    def compute_starts(self, years: IntArray) -> IntArray:
        starts = self.compute_year_starts(years)
        lengths = np.tile(7 * np.array(WEEKS_PER_PERIOD[self.name]), (len(years), 1))
        lengths[:, self.leap_period] += self.compute_year_starts(years + 1) - starts - 364
        return np.asarray(starts[:, None] + lengths.cumsum(axis=1) - lengths)


@dataclass(frozen=True, kw_only=True)
class SemiMonthlyScheme(PeriodScheme):
    """Two periods a month, dated on the zero-based `day_indices`."""

    name: str = "semi-monthly"
    day_indices: tuple[int, int] = (0, 15)

    @property
    def season_length(self) -> int:
        return 24

    def compute_starts(self, years: IntArray) -> IntArray:
        months = (years[:, None] * 12 + np.arange(12) - self.is_dated_at_end)[:, :, None]
        days = to_month_days(months, np.array(self.day_indices)).reshape(len(years), 24)
        if not self.is_dated_at_end:
            return days
        # Each period starts the day after the previous period's date.
        return (
            np.column_stack([days[:, 1:], to_month_days(years * 12 + 11, self.day_indices[0])]) + 1
        )


@dataclass(frozen=True, kw_only=True)
class SplitWeekScheme(PeriodScheme):
    """Weeks from `weekday`, split at each 1 January, as in a spreadsheet's WEEKNUM and in %U."""

    name: str = "spreadsheet-weekly"
    weekday: int = 6

    @property
    def season_length(self) -> int:
        return 53

    def compute_starts(self, years: IntArray) -> IntArray:
        first, following = to_first_days(years * 12)[:, None], to_first_days(years * 12 + 12)
        starts = first - (to_weekdays(first) - self.weekday) % 7 + 7 * np.arange(54)
        return np.asarray(starts.clip(first, following[:, None]))


def iterate_fiscal_schemes(name: str, day: int, is_dated_at_end: bool) -> Iterator[FiscalScheme]:
    """Yield the year-end rules under which a period can be dated `day`, most common first."""
    weekday = int(to_weekdays(np.array(day + is_dated_at_end)))
    for leap_period, slack, month in itertools.product((-1, -2), _YEAR_END_SLACKS, range(12)):
        yield FiscalScheme(
            name=name,
            is_dated_at_end=is_dated_at_end,
            weekday=weekday,
            month=month,
            slack=slack,
            leap_period=leap_period,
        )
    yield FiscalScheme(name=name, is_dated_at_end=is_dated_at_end, origin=day + is_dated_at_end)


def create_fiscal_scheme(name: str, year_start: int) -> FiscalScheme:
    """Return the most common scheme called `name` in which a year starts on day `year_start`."""
    years = to_months(np.array([year_start * DAY])) // 12 + np.arange(-1, 3)
    schemes = iterate_fiscal_schemes(name, year_start, False)
    return next(scheme for scheme in schemes if year_start in scheme.compute_year_starts(years))


def infer_scheme(
    days: IntArray, name: str, get_values: Callable[[], FloatArray]
) -> PeriodScheme | None:
    """Return the scheme that dates its periods on the ascending `days`, if there is one.

    `name` restricts the search unless it is empty. `get_values` returns a value for each day.
    """
    gaps = np.diff(days)
    if len(days) < (2 if name else 6) or gaps.min() < 10:
        return None
    if name in ("", "semi-monthly") and np.median(gaps) <= 17:
        return _infer_semi_monthly(days)
    # Equal gaps are a regular calendar, unless a fiscal one was requested.
    if (gaps % 7).any() or gaps.min() < 28 or not (name or (gaps == 35).any()):
        return None
    months = to_months(days * DAY)
    weeks_from_edges = (
        (days - to_first_days(months)) // 7,
        (to_first_days(months + 1) - 1 - days) // 7,
    )
    if not name and any(np.ptp(weeks) == 0 for weeks in weeks_from_edges):
        return None  # calendar months that are dated by a rule such as "the third Friday"
    names = [key for key in WEEKS_PER_PERIOD if name in ("", key)]
    candidates = [
        scheme
        for key, is_dated_at_end in itertools.product(names, (False, True))
        for scheme in iterate_fiscal_schemes(key, int(days[0]), is_dated_at_end)
        if scheme.matches(days)
    ]
    return min(candidates, key=lambda s: _rank_fiscal_scheme(s, days, get_values()), default=None)


def _rank_fiscal_scheme(
    scheme: FiscalScheme, days: IntArray, values: FloatArray
) -> tuple[bool, bool, bool, bool]:
    """Return a sort key, since first days of one scheme are last days of another."""
    year = to_months(days[:1] * DAY)[0] // 12
    starts = scheme.compute_starts(np.arange(year - 1, year + 3 + (days[-1] - days[0]) // 364))
    indices = np.searchsorted(starts.ravel(), days, side="right") - 1
    lengths = np.diff(starts.ravel())[indices]
    is_proportional = np.abs(np.diff(values / lengths)).sum() * lengths.mean() < (
        0.9 * np.abs(np.diff(values)).sum()
    )
    # Weeks start on Sunday or Monday far more often than on other days.
    has_usual_weekday = to_weekdays(starts[0, 0]) in (6, 0)
    is_year_start = indices[0] % scheme.season_length == 0
    return scheme.origin is not None, not is_proportional, not has_usual_weekday, not is_year_start


def _infer_semi_monthly(days: IntArray) -> SemiMonthlyScheme | None:
    months = to_months(days * DAY)
    is_month_end = days == to_month_days(months, MONTH_END)
    counts = np.bincount(np.where(is_month_end, MONTH_END, days - to_first_days(months)))
    first, second = sorted(np.argsort(-counts, kind="stable")[:2].tolist())
    scheme = SemiMonthlyScheme(day_indices=(first, second), is_dated_at_end=second >= 27)
    if not 13 <= second - first <= 17:
        return None
    # A date may have been moved off a weekend.
    shifts = np.abs(scheme.to_days(find_nearest_periods(scheme, days)) - days)
    return scheme if shifts.max() <= 3 and (shifts == 0).mean() >= 0.6 else None


def find_nearest_periods(scheme: PeriodScheme, days: IntArray) -> IntArray:
    """Return the period whose date is nearest to each day number."""
    candidates = scheme.to_periods(days)[:, None] + np.arange(-1, 2)
    distances = np.abs(scheme.to_days(candidates) - days[:, None])
    return np.asarray(candidates[np.arange(len(days)), distances.argmin(axis=1)])
