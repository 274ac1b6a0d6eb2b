"""Dates of periods that are numbered within a year or a day: weeks, fiscal periods, half-hours."""

import numpy as np

from manycast.calendars.epoch import DAY, to_first_days, to_months, to_weekdays
from manycast.calendars.frequencies import parse_frequency
from manycast.calendars.schemes import (
    FiscalScheme,
    PeriodScheme,
    SemiMonthlyScheme,
    SplitWeekScheme,
)
from manycast.core.arrays import BoolArray, IntArray
from manycast.core.errors import InputError

# Each convention with whole weeks: its default weekday, and the `month` and `slack` of week 1.
_WEEK_CONVENTIONS = {
    "iso-weekly": (0, 0, 3),  # week 1 contains 4 January
    "us-weekly": (6, 0, 0),  # week 1 contains 1 January
    "epi-weekly": (6, 0, 3),  # the CDC's MMWR weeks
    "retail-weekly": (6, 1, 3),  # the NRF's year, from the Sunday nearest to 1 February
}
_SLOTS_PER_DAY = (24, 48, 96, 144, 288)


def resolve_week_numbers(
    years: IntArray, numbers: IntArray, freq: str, week_start: int | None
) -> tuple[IntArray, BoolArray, str, PeriodScheme | None]:
    """Return the first day of each week, whether it exists, the convention and its scheme.

    `years` (n,) count from 1970. Unless `freq` names the convention, it is ISO if every week
    exists in it, and otherwise the one with the fewest invalid and then the fewest absent weeks.
    """
    candidates: dict[str, tuple[IntArray, BoolArray, IntArray, PeriodScheme | None]] = {}
    for name, (weekday, month, slack) in _WEEK_CONVENTIONS.items():
        weekday = weekday if week_start is None else week_start
        rule = FiscalScheme(name="13-period", weekday=weekday, month=month, slack=slack)
        days = rule.compute_year_starts(years) + 7 * (numbers - 1)
        is_valid = (numbers > 0) & (days < rule.compute_year_starts(years + 1))
        candidates[name] = days, is_valid, days // 7, None
    for weekday in (6, 0) if week_start is None else (week_start,):
        scheme = SplitWeekScheme(weekday=weekday)
        new_years = to_first_days(years * 12)
        # Where week 0 exists, it holds the days before the year's first `weekday`.
        shift = (numbers.min() == 0) & (to_weekdays(new_years) != weekday)
        periods = scheme.to_periods(new_years) + numbers - 1 + shift
        days = scheme.to_first_days(periods)
        name = scheme.name if scheme.name not in candidates else f"{scheme.name} from Monday"
        candidates[name] = days, to_months(days * DAY) // 12 == years, periods, scheme

    def count_errors(name: str) -> tuple[int, int]:
        _, is_valid, periods, _ = candidates[name]
        absent_count = int(np.ptp(periods)) + 1 - len(np.unique(periods))
        return int((~is_valid).sum()), -1 if name == "iso-weekly" else absent_count

    names = [name for name in candidates if name.split()[0] == freq.strip().lower()]
    name = min(names or candidates, key=count_errors)
    days, is_valid, _, chosen_scheme = candidates[name]
    return days, is_valid, name, chosen_scheme


def resolve_period_numbers(
    years: IntArray, numbers: IntArray, freq: str
) -> tuple[IntArray, BoolArray, str, PeriodScheme | None]:
    """Return the first day of each fiscal period, whether it exists, the frequency and its scheme.

    `years` (n,) count from 1970. The largest number gives the frequency, unless `freq` names a
    business calendar.
    """
    count = int(numbers.max())
    scheme = parse_frequency(freq).scheme if freq else None
    if scheme is None and count in (13, 24):
        scheme = FiscalScheme(name="13-period") if count == 13 else SemiMonthlyScheme()
    if scheme:
        is_valid = (numbers > 0) & (numbers <= scheme.season_length)
        days = scheme.to_first_days(years * scheme.season_length + numbers - 1)
        return days, is_valid, scheme.name, scheme
    if count > 12:
        raise InputError(
            f"periods are numbered up to {count}, which matches no calendar. Give --freq, or "
            "replace the numbers with dates.",
            "freq",
            freq,
        )
    months_per_period = 12 // count if count in (2, 4) and np.ptp(years) else 1
    name = {1: "monthly", 3: "quarterly", 6: "half-yearly"}[months_per_period]
    return to_first_days(years * 12 + (numbers - 1) * months_per_period), numbers > 0, name, None


def count_slots_per_day(numbers: IntArray) -> int:
    """Return the periods per day that the settlement period `numbers` imply, or 0 if none."""
    count = len(np.unique(numbers))
    counts = [n for n in _SLOTS_PER_DAY if count in (n, n + n // 24) and numbers.max() <= count]
    return counts[0] if counts else 0


def resolve_slot_numbers(days: IntArray, numbers: IntArray) -> IntArray:
    """Return the wall-clock start of each settlement period, in seconds after midnight.

    `days` (n,) are day numbers. A day on which the clocks change has one hour more or less.
    """
    count = count_slots_per_day(numbers) or int(numbers.max())
    numbers = numbers - numbers.min()
    distinct_days, codes = np.unique(days, return_inverse=True)
    lengths = np.zeros(len(distinct_days), dtype=np.int64)
    np.maximum.at(lengths, codes, numbers + 1)
    excess = (lengths[codes] - count) * (DAY // count)
    seconds = numbers * (DAY // count)
    is_short = (excess == -3600) & (to_weekdays(days) == 6) & (days < days.max())
    shift = 3600 * (is_short & (seconds >= 3600)) - 3600 * ((excess == 3600) & (seconds >= 7200))
    return np.asarray(seconds + shift)
