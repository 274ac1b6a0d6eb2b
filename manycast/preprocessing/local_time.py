"""Keep a daily pattern at its local time across clock changes, in data whose periods are UTC."""

from dataclasses import dataclass

import numpy as np

from manycast.calendars import Calendar
from manycast.core.arrays import FloatArray, IntArray
from manycast.panel.forecast_batch import ForecastBatch


@dataclass(frozen=True)
class ClockChanges:
    """One fold of n points and h steps. Its model sees a clock that stays as at the last point."""

    shifts: IntArray  # (n + h,) the periods by which local time is ahead of that clock
    length: int
    day_length: int

    def align_history(self, y: FloatArray) -> FloatArray:
        """Return `y` (n,) with each value at the position of its local time."""
        return y[self.get_positions(-1)]

    def get_positions(self, direction: int) -> IntArray:
        """Return (n,): each point's position in local time (1), or each position's point (-1)."""
        n = self.length
        return (np.arange(n) + direction * self.shifts[:n]).clip(0, n - 1)

    def restore_forecast(self, forecasts: ForecastBatch, fold: int, aligned: FloatArray) -> None:
        """Move the fold's outputs back to UTC, in place. `aligned` (n,) was the model's input."""
        n, positions = self.length, np.arange(len(self.shifts)) + self.shifts
        positions[positions >= len(positions)] -= self.day_length
        fitted, horizon = forecasts.fitted[forecasts.get_slice(fold)], len(positions) - n
        fitted[:] = fitted[self.get_positions(1)]
        for values in (forecasts.point, *forecasts.outputs.values()):
            if not np.isnan(values[fold, 0]):
                values[fold, :horizon] = np.r_[aligned, values[fold]][positions[n:].clip(0)]
        steps = (positions[n:] - n).clip(0)
        forecasts.standard_error[fold, :horizon] = forecasts.standard_error[fold, steps]


def has_clock_changes(calendar: Calendar) -> bool:
    """Return whether the calendar's seasons are whole days in a known time zone."""
    is_sub_daily = bool(calendar.time_zone) and not calendar.times
    return is_sub_daily and calendar.season_length * calendar.step % 86_400 == 0


def compute_utc_offsets(calendar: Calendar, periods: IntArray) -> IntArray:
    """Return the seconds by which local time is ahead of UTC in each period."""
    return calendar.to_local_times(periods).astype(np.int64) - calendar.to_timestamps(periods)


def find_clock_changes(
    y: FloatArray, utc_offsets: IntArray, calendar: Calendar
) -> ClockChanges | None:
    """Return None if `utc_offsets` (n + h,) are constant, or if `y` (n,) evidently follows UTC.

    Sunlight does, for example.
    """
    n, day_length = len(y), 86_400 // calendar.step
    shifts = np.trunc((utc_offsets - utc_offsets[n - 1]) / calendar.step).astype(np.int64)
    if not shifts.any():
        return None
    utc_error = local_error = 0.0
    for change in (np.flatnonzero(np.diff(shifts[:n])) + 1).tolist():
        jump = shifts[change] - shifts[change - 1]
        lag = max((m for m in calendar.season_lengths if m + abs(jump) <= change), default=0)
        later = np.arange(change, min(change + lag - abs(jump), n))
        utc_error += np.nansum(np.abs(y[later] - y[later - lag]))
        local_error += np.nansum(np.abs(y[later] - y[later - lag + jump]))
    return None if utc_error < 0.7 * local_error else ClockChanges(shifts, n, day_length)
