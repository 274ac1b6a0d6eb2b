from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest

from manycast.calendars import Calendar
from manycast.calendars.frequencies import parse_frequency
from manycast.calendars.schemes import FiscalScheme, SemiMonthlyScheme


def get_day_ranges(calendar, text, count):
    first_days, day_counts = calendar.to_day_ranges(calendar.parse_period(text) + np.arange(count))
    return list(zip(first_days.astype("datetime64[D]").tolist(), day_counts.tolist(), strict=True))


@pytest.mark.parametrize(
    ("calendar", "expected"),
    [
        (Calendar("month"), [(date(2024, 1, 1), 31), (date(2024, 2, 1), 29)]),
        (Calendar("month", anchor=30), [(date(2024, 1, 1), 31), (date(2024, 2, 1), 29)]),
        (Calendar("month", 3, 92), [(date(2024, 1, 1), 91), (date(2024, 4, 1), 91)]),
        (Calendar("month", 3, 62), [(date(2024, 1, 1), 91), (date(2024, 4, 1), 91)]),
        (Calendar("month", 12, 5 * 31 + 30), [(date(2023, 7, 1), 366), (date(2024, 7, 1), 365)]),
        (Calendar("day", 7, 4), [(date(2024, 1, 5), 7), (date(2024, 1, 12), 7)]),
        (Calendar("day"), [(date(2024, 1, 1), 1), (date(2024, 1, 2), 1)]),
        (parse_frequency("semi-monthly"), [(date(2024, 1, 1), 15), (date(2024, 1, 16), 16)]),
        (parse_frequency("spreadsheet-weekly"), [(date(2024, 1, 1), 6), (date(2024, 1, 7), 7)]),
        (
            Calendar.from_scheme(SemiMonthlyScheme(day_indices=(14, 30), is_dated_at_end=True)),
            [(date(2024, 1, 1), 15), (date(2024, 1, 16), 16)],
        ),
    ],
)
def test_day_ranges_cover_each_period(calendar, expected):
    assert get_day_ranges(calendar, "2024-01-01", 2) == expected


def test_retail_calendar_has_a_53rd_week_in_fiscal_2023():
    ranges = get_day_ranges(parse_frequency("4-5-4 from 2024-02-04"), "2023-01-29", 13)
    assert [day_count // 7 for _, day_count in ranges] == [4, 5, 4] * 3 + [4, 5, 5, 4]
    assert (ranges[0][0], ranges[12][0]) == (date(2023, 1, 29), date(2024, 2, 4))


@pytest.mark.parametrize(("variation", "slack"), [("nearest", 3), ("last", 0)])
@pytest.mark.parametrize(("month", "weekday"), [(1, 5), (8, 6), (12, 4)])
def test_fiscal_years_end_as_in_pandas(variation, slack, month, weekday):
    offset = pd.offsets.FY5253(weekday=weekday, startingMonth=month, variation=variation)
    expected = pd.date_range("2001-03-01", periods=30, freq=offset).date.tolist()
    scheme = FiscalScheme(
        name="4-4-5", is_dated_at_end=True, weekday=(weekday + 1) % 7, month=month % 12, slack=slack
    )
    calendar = Calendar.from_scheme(scheme)
    periods = calendar.parse_period(str(expected[0])) + 12 * np.arange(30)
    assert calendar.to_dates(periods).to_list() == expected
    assert (periods % 12 == 11).all()


def test_local_times_follow_future_clock_changes():
    calendar = Calendar("second", 3600, time_zone="America/New_York")
    periods = np.array([calendar.parse_period(f"2031-{day} 04:00") for day in ("01-15", "07-15")])
    expected = [datetime(2031, 1, 14, 23), datetime(2031, 7, 15, 0)]
    assert calendar.to_local_times(periods).tolist() == expected
    first_days = calendar.to_day_ranges(periods)[0].astype("datetime64[D]")
    assert first_days.tolist() == [time.date() for time in expected]
