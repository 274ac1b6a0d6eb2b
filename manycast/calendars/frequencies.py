"""The step between dates: parsed from `--freq`, or estimated for each series."""

import re
from dataclasses import dataclass

import numpy as np

from manycast.calendars.calendar import BUSINESS_WEEKDAYS, FREQUENCY_NAMES, Calendar, Unit
from manycast.calendars.date_formats import parse_date_setting
from manycast.calendars.epoch import DAY, MONDAY, MONTH_END, to_first_days, to_months
from manycast.calendars.schemes import (
    FiscalScheme,
    SemiMonthlyScheme,
    SplitWeekScheme,
    create_fiscal_scheme,
)
from manycast.core.arrays import BoolArray, IntArray
from manycast.core.errors import InputError

_UNITS: tuple[Unit, ...] = ("second", "day", "month")
_UNIT_SECONDS = np.array([1, DAY, 2_629_800])
_STEP_PATTERNS: dict[str, tuple[Unit, int]] = {
    "y|a|ys|ye|as|years?|annual(ly)?": ("month", 12),
    "q|qs|qe|quarters?": ("month", 3),
    "m|ms|me|mo|months?": ("month", 1),
    "w|weeks?|(iso|us|epi|retail)-weekly": ("day", 7),
    "biweekly": ("day", 14),
    "d|days?": ("day", 1),
    "h|hours?": ("second", 3600),
    "t|mins?|minutes?|minutely": ("second", 60),
    "s|secs?|seconds?": ("second", 1),
}
_STEP_PATTERNS |= {name: step for step, name in FREQUENCY_NAMES.items()}


def parse_frequency(freq: str, week_start: int | None = None) -> Calendar:
    """Parse a name such as `monthly` or `4-5-4 from 2024-02-04`, or a step such as `15min`."""
    text = freq.strip().lower().removeprefix("every ")
    if text in ("b", "business", "business-daily"):
        return Calendar("day", weekdays=BUSINESS_WEEKDAYS)
    if re.fullmatch("semi-?monthly|twice-monthly|sms?", text):
        return Calendar.from_scheme(SemiMonthlyScheme())
    if text == "spreadsheet-weekly":
        return Calendar.from_scheme(
            SplitWeekScheme(weekday=6 if week_start is None else week_start)
        )
    if fiscal := re.fullmatch(r"(4-?4-?5|4-?5-?4|5-?4-?4|13[- ]periods?)(?: from (.+))?", text):
        name = "13-period" if text[0] == "1" else "-".join(fiscal[1].replace("-", ""))
        if not fiscal[2]:
            return Calendar.from_scheme(FiscalScheme(name=name))
        year_start = parse_date_setting(fiscal[2], parameter="freq").timestamp // DAY
        return Calendar.from_scheme(create_fiscal_scheme(name, year_start))
    match = re.fullmatch(r"([1-9][0-9]{0,3})?\s*(.+?)(-(mon|tue|wed|thu|fri|sat|sun|dec))?", text)
    # 15m is rejected: it means minutes in some libraries and months in others.
    if match and not (match[1] and match[2] == "m"):
        for pattern, (unit, size) in _STEP_PATTERNS.items():
            if re.fullmatch(pattern, match[2]):
                step = size * int(match[1] or 1)
                is_whole_days = unit == "second" and step % DAY == 0
                return Calendar("day", step // DAY) if is_whole_days else Calendar(unit, step)
    raise InputError(
        f"--freq {freq!r} is not a frequency. Use {', '.join(FREQUENCY_NAMES.values())}, "
        "business-daily, semi-monthly, 4-4-5, 4-5-4, 5-4-4, 13-period, or a step such as 10min.",
        "freq",
        freq,
    )


def get_step_seconds(calendar: Calendar) -> int:
    """Return the nominal length of a period, in seconds."""
    return int(_UNIT_SECONDS[_UNITS.index(calendar.unit)]) * calendar.step


@dataclass(frozen=True)
class StepEstimates:
    """The step of each of n series, estimated from its own dates. It is 0 for a single date."""

    units: IntArray  # (n,) indices into `_UNITS`
    sizes: IntArray  # (n,) in that unit
    match_counts: IntArray  # (n,) gaps of exactly one step

    @property
    def seconds(self) -> IntArray:
        """(n,) the nominal length of each step."""
        return np.asarray(_UNIT_SECONDS[self.units] * self.sizes)

    def to_calendar(self, series: int) -> Calendar:
        """Return a calendar with the step of the series at this index."""
        return Calendar(_UNITS[self.units[series]], int(self.sizes[series]))


def estimate_steps(timestamps: IntArray, offsets: IntArray) -> StepEstimates:
    """Estimate the step of each non-empty, ascending `timestamps[offsets[i]:offsets[i + 1]]`."""
    starts, lengths = offsets[:-1], np.diff(offsets)
    gap_counts = np.maximum(lengths - 1, 1)

    def compute_gaps(ticks: IntArray) -> IntArray:
        gaps = np.diff(ticks, prepend=0)
        gaps[starts] = 0
        return gaps

    def count_true(flags: BoolArray) -> IntArray:
        return np.asarray(np.add.reduceat(flags, starts, dtype=np.int64))

    seconds, days, months = map(
        compute_gaps, (timestamps, timestamps // DAY, to_months(timestamps))
    )
    median_gaps = _compute_medians(seconds, offsets, skip_smallest=True)
    month_days = timestamps // DAY - to_first_days(to_months(timestamps))
    is_drifting = np.maximum.reduceat(month_days, starts) > np.minimum.reduceat(month_days, starts)
    is_whole_weeks = is_drifting & (lengths > 3) & (count_true(days % 7 != 0) == 0)
    is_even = count_true(seconds == np.repeat(median_gaps, lengths)) == gap_counts
    # A few dates that share a month are errors in that series, not evidence of a finer step.
    is_monthly = (median_gaps >= 27 * DAY) & (count_true(months == 0) - 1 <= gap_counts // 20)
    # Monthly dates stay in one part of the month, unlike rare events in daily data.
    distances = np.abs(month_days - np.repeat(_compute_medians(month_days, offsets), lengths))
    is_monthly &= count_true(np.minimum(distances, 31 - distances) <= 6) >= 0.8 * lengths
    is_monthly &= ~(is_whole_weeks & is_even)
    units = np.where(is_monthly, 2, np.where((median_gaps >= 20 * 3600) | (lengths == 1), 1, 0))

    gaps = np.choose(np.repeat(units, lengths), [seconds, days, months])
    # The median gap is the step if most gaps are near a multiple of it. This tolerates timestamp
    # jitter, and a weekly date that was moved for a holiday.
    whole_minutes = np.where(median_gaps >= 290, (median_gaps + 30) // 60 * 60, median_gaps)
    rounded = np.maximum(np.where(units == 0, whole_minutes, (median_gaps + DAY // 2) // DAY), 1)
    ratios = gaps / np.repeat(rounded, lengths)
    is_multiple = (np.abs(ratios - np.rint(ratios)) < 0.04) & (ratios > 0.5)
    is_near = count_true(is_multiple) >= 0.7 * gap_counts
    is_near &= (units == 0) | ((units == 1) & (rounded % 7 == 0))
    sizes = np.where(is_near, rounded, np.gcd.reduceat(gaps, starts))
    expected = np.repeat(sizes, lengths)
    return StepEstimates(units, sizes, count_true(np.abs(gaps - expected) < 0.04 * expected))


def estimate_anchors(calendar: Calendar, timestamps: IntArray, offsets: IntArray) -> IntArray:
    """Return the `Calendar.anchor` of each `timestamps[offsets[i]:offsets[i + 1]]`."""
    starts, lengths = offsets[:-1], np.diff(offsets)
    if calendar.scheme:
        return np.zeros_like(lengths)
    if calendar.unit != "month":
        ticks = (timestamps - MONDAY * DAY) // (DAY if calendar.unit == "day" else 1)
        phases = ticks % calendar.step
        if calendar.unit == "second" and calendar.step >= 300 and calendar.step % 60 == 0:
            phases = (phases + 30) // 60 * 60 % calendar.step
        return _compute_medians(phases, offsets)
    months = to_months(timestamps)
    days = timestamps // DAY - to_first_days(months)
    last_days = to_first_days(months + 1) - to_first_days(months) - 1
    day = _compute_medians(days, offsets)
    is_on_day = days == np.minimum(np.repeat(day, lengths), last_days)
    is_fixed = np.add.reduceat(is_on_day, starts, dtype=np.int64) >= 0.9 * lengths
    # The first and last trading days of a month represent its start and end.
    day = np.where(is_fixed, day, np.where(day >= 20, MONTH_END, np.where(day < 7, 0, day)))
    day[np.logical_and.reduceat(days == last_days, starts)] = MONTH_END
    return np.asarray(_compute_medians(months % calendar.step, offsets) * 31 + day)


def _compute_medians(values: IntArray, offsets: IntArray, skip_smallest: bool = False) -> IntArray:
    """Return the lower median of each segment, optionally without one smallest value."""
    lengths = np.diff(offsets)
    segments = np.repeat(np.arange(len(lengths)), lengths)
    middles = offsets[:-1] + (lengths - 1 + skip_smallest) // 2
    low, width = int(values.min()), int(np.ptp(values)) + 1
    if width * len(lengths) < 2**62:
        return np.asarray(np.sort(segments * width + (values - low))[middles] % width + low)
    return np.asarray(values[np.lexsort((values, segments))[middles]])
