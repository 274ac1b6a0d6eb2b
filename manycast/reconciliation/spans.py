"""Spans of consecutive periods: a lead time, or calendar weeks, months, quarters and years."""

from dataclasses import dataclass

import numpy as np

from manycast.calendars import Calendar
from manycast.calendars.epoch import DAY, MONDAY, to_months
from manycast.calendars.schemes import FiscalScheme
from manycast.core.arrays import IntArray
from manycast.core.errors import InputError
from schemas.settings import Settings

_SPANS_PER_YEAR = {"week": 52, "month": 12, "quarter": 4, "year": 1}


@dataclass(frozen=True)
class Span:
    """The periods from `first` to `last`, inclusive."""

    name: str
    first: int
    last: int
    last_year: tuple[int, int]  # `first` and `last` of the same span a year earlier

    def get_steps(self, origin: int) -> slice:
        """Return the span's future periods, as indices into a forecast from `origin`."""
        return slice(max(self.first - origin - 1, 0), self.last - origin)


def make_spans(calendar: Calendar, settings: Settings, origin: int, horizon: int) -> list[Span]:
    """Return the lead time, then each calendar span that begins before the horizon's end.

    The last span of each kind may end after the horizon.
    """
    if settings.fiscal_year_start and not settings.total_by:
        message = "--fiscal-year-start applies to --total-by, which is not given."
        raise InputError(message, "fiscal_year_start", settings.fiscal_year_start)
    spans = [_make_lead_time(calendar, origin, settings.lead_time)] if settings.lead_time else []
    for name in dict.fromkeys(settings.total_by):
        labeller = _SpanLabeller(calendar, settings, name)
        labeller.validate_frequency(origin)
        first, last = labeller.label_periods(np.array([origin + 1, origin + horizon]))
        labels = np.arange(first, last + 2)
        margin = round(3 * calendar.periods_per_year) + 3
        starts, earlier = (
            labeller.find_first_periods(x, origin - margin, origin + horizon + margin).tolist()
            for x in (labels, labels - _SPANS_PER_YEAR[name])
        )
        spans += [
            Span(name, starts[i], starts[i + 1] - 1, (earlier[i], earlier[i + 1] - 1))
            for i in range(len(labels) - 1)
            if starts[i] < starts[i + 1]
        ]
    return spans


def _make_lead_time(calendar: Calendar, origin: int, period_count: int) -> Span:
    first = origin + 1
    earlier = first - round(calendar.periods_per_year)
    if calendar.unit != "month" and not calendar.scheme:  # 52 weeks, so that weekdays match
        timestamps = calendar.to_timestamps(np.array([first])) - 364 * DAY
        earlier = int(calendar.assign_periods(timestamps, is_aggregated=False)[0][0])
    return Span("lead_time", first, origin + period_count, (earlier, earlier + period_count - 1))


@dataclass(frozen=True)
class _SpanLabeller:
    """Numbers the spans of one kind consecutively."""

    calendar: Calendar
    settings: Settings
    name: str

    def label_periods(self, periods: IntArray) -> IntArray:
        """Return the span of each period: that of its date, or of a business period's middle."""
        scheme, span_count = self.calendar.scheme, _SPANS_PER_YEAR[self.name]
        is_fiscal = isinstance(scheme, FiscalScheme) and scheme.origin is None
        if is_fiscal and not self.settings.fiscal_year_start and span_count <= 4:
            years, index = np.divmod(periods, round(self.calendar.periods_per_year))
            # The last quarter of a 13-period year has four periods.
            return np.asarray(years * span_count + np.minimum(index // 3, 3) * span_count // 4)
        first_days, day_counts = self.calendar.to_day_ranges(periods)
        return self._label_days(first_days + (day_counts // 2 if scheme else 0))

    def find_first_periods(self, labels: IntArray, low: int, high: int) -> IntArray:
        """Return the first period of each span in `labels`, by bisection from `low` to `high`."""
        lows, highs = np.full(len(labels), low), np.full(len(labels), high)
        for _ in range((high - low).bit_length()):
            middles = (lows + highs) // 2
            is_before = self.label_periods(middles) < labels
            lows, highs = (
                np.where(is_before, middles + 1, lows),
                np.where(is_before, highs, middles),
            )
        return highs

    def validate_frequency(self, origin: int) -> None:
        """Raise InputError if the calendar's periods do not fit into the spans."""
        calendar, prefix = self.calendar, f"--total-by {self.name} does not fit"
        if calendar.periods_per_year < _SPANS_PER_YEAR[self.name]:
            message = f"{prefix} {calendar.name} data, whose periods are longer than a {self.name}."
            raise InputError(message, "total_by", self.name)
        if calendar.unit != "month" or calendar.scheme:
            return
        first_days, day_counts = calendar.to_day_ranges(origin + np.arange(12))
        if (self._label_days(first_days) != self._label_days(first_days + day_counts - 1)).any():
            month = to_months(first_days * DAY)[1] % 12 + 1
            raise InputError(
                f"{prefix} this {calendar.name} data: some periods lie in two {self.name}s. The "
                f"next period starts in month {month}; set --fiscal-year-start to such a month.",
                "total_by",
                self.name,
            )

    def _label_days(self, days: IntArray) -> IntArray:
        if self.name == "week":
            return (days - MONDAY - (self.settings.week_start_index or 0)) // 7
        months = to_months(days * DAY) - max(self.settings.fiscal_year_start - 1, 0)
        return months // (12 // _SPANS_PER_YEAR[self.name])
