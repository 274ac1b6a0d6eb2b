"""Parse the distinct dates of a column together, which resolves what one date leaves ambiguous."""

import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import date

import numpy as np
import polars as pl
from numpy.typing import NDArray

from manycast.calendars.date_formats import DateCandidates, expand_years, parse_date_candidates
from manycast.calendars.epoch import DAY, to_months, to_timestamp
from manycast.calendars.numbered_periods import resolve_period_numbers, resolve_week_numbers
from manycast.calendars.schemes import PeriodScheme
from manycast.calendars.time_zones import infer_time_zone, is_local_midnight
from manycast.core.arrays import BoolArray, IntArray
from manycast.core.errors import InputError

# The shortest length in days of each period that can aggregate shorter ones, longest first.
PERIOD_DAYS = {"yearly": 365, "half-yearly": 181, "quarterly": 90, "monthly": 28, "weekly": 7}
_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_ISO_TIMESTAMP = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.0+)?$"


@dataclass
class DateColumn:
    """The result of parsing n texts."""

    timestamps: IntArray  # (n,)
    is_date: BoolArray  # (n,)
    frequencies: NDArray[np.str_]  # (n,) the frequency that each text's format implies, or ""
    order: str = ""  # the date order, if any text depended on it
    time_zone: str = ""  # see `Calendar.time_zone`
    scheme: PeriodScheme | None = None  # the business calendar that numbered periods imply
    notes: list[str] = field(default_factory=list)

    def find_aggregate_periods(self, freq: str) -> BoolArray:
        """Return (n,): which dates to drop from a column that mixes, say, years and months.

        The periods of frequency `freq` are kept if there are any, and otherwise the shortest.
        """
        is_dropped, is_shorter = np.zeros_like(self.is_date), self.is_date.copy()
        for name, day_count in PERIOD_DAYS.items():
            is_member = (self.frequencies == name) & self.is_date
            is_shorter &= ~is_member
            if not is_member.any():
                continue
            starts, shorter = self.timestamps[is_member], np.unique(self.timestamps[is_shorter])
            bounds = np.searchsorted(shorter, [starts, starts + day_count * DAY])
            if (bounds[1] - bounds[0] >= 2).any():
                if name == freq:
                    return np.asarray(self.is_date & ~is_member)
                is_dropped |= is_member
        if is_dropped.any() and freq and (self.frequencies == freq).any():
            return np.asarray(self.is_date & (self.frequencies != freq))
        return is_dropped


class AmbiguousDatesError(InputError):
    """The column has several valid interpretations, as the text at `index` shows."""

    def __init__(self, index: int, message: str, parameter: str | None = None) -> None:
        super().__init__(message, parameter, parameter and "auto")
        self.index = index


def parse_date_column(
    texts: pl.Series,
    order: str = "auto",
    freq: str = "",
    week_start: int | None = None,
    time_zone: str = "",
) -> DateColumn:
    """Parse distinct `texts`. `time_zone` is that of a typed column; the others are settings."""
    # Timestamps can be numerous, so those in ISO format bypass the slower general parser.
    prefixes = texts.str.head(19).str.replace("T", " ", literal=True)
    seconds = prefixes.str.to_datetime("%Y-%m-%d %H:%M:%S", strict=False).dt.epoch("s")
    is_date = (texts.str.contains(_ISO_TIMESTAMP) & seconds.is_not_null()).to_numpy().copy()
    column = DateColumn(
        seconds.fill_null(0).to_numpy().copy(), is_date, np.full(len(texts), "", "U11")
    )
    pending = np.flatnonzero(~is_date)
    rewritten = _rewrite_week_numbers(_rewrite_fiscal_years(texts.gather(pending).to_list()))
    remaining = dict(zip(pending.tolist(), rewritten, strict=True))
    parsed = {i: found for i, text in remaining.items() if (found := parse_date_candidates(text))}

    _validate_years_present(remaining, parsed)
    column.order, column.notes = _infer_order(remaining, parsed, order)
    days = _select_days(parsed, column.order)
    indices = np.array(list(days), dtype=np.int64)
    column.timestamps[indices] = [to_timestamp(day, parsed[i].seconds) for i, day in days.items()]
    column.frequencies[indices] = [parsed[i].implied_frequency for i in days]
    column.is_date[indices] = True
    if years := [day.year for i, day in days.items() if not parsed[i].has_century]:
        span = " to ".join(map(str, sorted({min(years), max(years)})))
        column.notes.append(f"Two-digit years are read as {span}.")
    if numbers := {i: number for i in days if (number := parsed[i].period_number) is not None}:
        _resolve_numbered_periods(column, numbers, freq, week_start)
    _resolve_time_zone(column, indices, [parsed[i].utc_offset for i in days], time_zone)
    return column


def _resolve_numbered_periods(
    column: DateColumn, numbers_by_index: dict[int, int], freq: str, week_start: int | None
) -> None:
    indices, numbers = np.array(list(numbers_by_index.items())).T
    years = to_months(column.timestamps[indices]) // 12
    if (column.frequencies[indices] == "weekly").any() or numbers.max() >= 52:
        days, is_valid, name, column.scheme = resolve_week_numbers(years, numbers, freq, week_start)
        column.frequencies[indices] = "weekly"
    else:
        days, is_valid, name, column.scheme = resolve_period_numbers(years, numbers, freq)
        column.frequencies[indices] = "" if column.scheme else name
    column.timestamps[indices], column.is_date[indices] = days * DAY, is_valid
    if name != "iso-weekly":
        first = days.argmin()
        column.notes.append(
            f"Numbered periods are read as {name}: number {numbers[first]} of "
            f"{years[first] + 1970} starts on {days[first].astype('datetime64[D]')}."
        )


def _resolve_time_zone(
    column: DateColumn, indices: IntArray, utc_offsets: list[int | None], time_zone: str
) -> None:
    offsets = np.array([offset or 0 for offset in utc_offsets], dtype=np.int64)
    is_local = offsets.any() or time_zone not in ("", "UTC")
    if is_local and _covers_whole_day(column.timestamps[indices]):
        column.timestamps[indices] -= offsets
        column.time_zone = time_zone or infer_time_zone(column.timestamps[indices], offsets)
        zone = f" Local time is taken to be {column.time_zone}." if column.time_zone else ""
        column.notes.append(f"Times are converted to UTC.{zone}")
    elif not is_local and is_local_midnight(column.timestamps[column.is_date], 0 in utc_offsets):
        column.timestamps += -column.timestamps % DAY
        column.notes.append("Times are local midnights written in UTC, and get their local dates.")


def _rewrite_fiscal_years(texts: list[str]) -> list[str]:
    """Rewrite 2001-02 as the year 2001 if every such text ends in its following year."""
    matches = [re.fullmatch(r"([0-9]{4})[-/–]([0-9]{2})", text) for text in texts]
    is_span = [(int(match[1]) + 1) % 100 == int(match[2]) for match in matches if match]
    if len(is_span) < 2 or not all(is_span):
        return texts
    return [match[1] if match else text for match, text in zip(matches, texts, strict=True)]


def _rewrite_week_numbers(texts: list[str]) -> list[str]:
    """Rewrite 202013 and 2020-13 as weeks if the numbers go well past 12, or as 13 periods."""
    matches = [re.fullmatch(r"([0-9]{4})[-/]?([0-9]{2})", text) for text in texts]
    large = [match[2] for match in matches if match and 12 < int(match[2]) <= 54]
    marker = "W" if len({*large}) >= 4 else "P" if len(large) > 1 and {*large} == {"13"} else ""
    pairs = zip(matches, texts, strict=True)
    return [f"{match[1]}-{marker}{match[2]}" if match and marker else text for match, text in pairs]


def _validate_years_present(texts: dict[int, str], parsed: dict[int, DateCandidates]) -> None:
    """Raise if texts such as `Jan-05` are consecutive days without a year."""
    days = {
        index: candidates.days[""]
        for index, candidates in parsed.items()
        if candidates.implied_frequency == "monthly" and not candidates.has_century
    }
    if len(days) < 14 or not all(1 <= day.year % 100 <= 31 for day in days.values()):
        return
    as_days = np.array([day.month * 31 + day.year % 100 for day in days.values()])
    as_months = np.array([day.year * 12 + day.month for day in days.values()])
    if np.ptp(as_days) <= np.ptp(as_months) and len(days) <= np.ptp(as_months):
        index = next(iter(days))
        message = f"{texts[index]!r} seems to be a day without a year. Write the year in full."
        raise AmbiguousDatesError(index, message)


def _infer_order(
    texts: dict[int, str], parsed: dict[int, DateCandidates], order: str
) -> tuple[str, list[str]]:
    """Return the date order, and notes on how it was inferred."""
    ambiguous = {index: found for index, found in parsed.items() if "" not in found.days}
    if not ambiguous or order != "auto":
        return order if ambiguous else "", []
    valid_counts = Counter(key for found in ambiguous.values() for key in found.days)
    orders = [key for key in _ORDER_NAMES if valid_counts[key] == max(valid_counts.values())]
    days = {key: _select_days(ambiguous, key) for key in orders}
    if valid_counts[orders[0]] < len(ambiguous) or all(d == days[orders[0]] for d in days.values()):
        return orders[0], []

    # 01/02/2020, 01/03/2020 and so on over years are months, not the first days of each January.
    density = {key: _compute_density(list(_select_days(parsed, key).values())) for key in orders}
    best, second = sorted(orders, key=lambda key: -density[key])[:2]
    if density[best] >= 0.6 and (
        density[second] < 0.3 or density[best] == 1 > density[second] > 0.9
    ):
        return best, [f"Dates are read {_ORDER_NAMES[best]}: only then are they evenly spaced."]
    # With slashes or points, a two-digit year conventionally comes last.
    if "ymd" in orders and not re.match(r"\s*\d\d-", texts[next(iter(ambiguous))]):
        orders.remove("ymd")
    first, last = days[orders[0]], days[orders[-1]]
    index = next((i for i in sorted(first, key=texts.__getitem__) if first[i] != last[i]), -1)
    if index < 0:
        return orders[0], []
    raise AmbiguousDatesError(
        index,
        f"{texts[index]!r} could be {first[index]} or {last[index]}, and no other date determines "
        f"the order of day and month. Give --date-order {' or '.join(orders)}.",
        "date_order",
    )


def _select_days(parsed: dict[int, DateCandidates], order: str) -> dict[int, date]:
    days = {i: day for i, p in parsed.items() if (day := p.days.get("") or p.days.get(order))}
    two_digit = [index for index in days if not parsed[index].has_century]
    years = expand_years({days[index].year for index in two_digit}) if two_digit else {}
    for index in two_digit:
        try:
            days[index] = days[index].replace(year=years[days[index].year])
        except ValueError:  # 29 February 1900
            del days[index]
    return days


def _compute_density(days: list[date]) -> float:
    """Return the fraction of the coarsest regular grid through `days` that they occupy."""
    ticks = np.unique([to_timestamp(day) for day in days])
    if len(ticks) < 2:
        return 1.0
    if np.diff(ticks).min() >= 25 * DAY:
        ticks = np.unique(to_months(ticks))
    return float(len(ticks) / (np.ptp(ticks) / max(np.gcd.reduce(np.diff(ticks)), 1) + 1))


def _covers_whole_day(timestamps: IntArray) -> bool:
    """Return False for daily data and business hours, which stay regular in local time."""
    times = np.unique(timestamps % DAY)
    if len(times) < 3:
        return False
    gaps = np.diff(times, append=times[0] + DAY)
    return bool(
        gaps.max() <= 2 * np.median(gaps) and len(timestamps) > np.ptp(timestamps) / DAY + 2
    )
