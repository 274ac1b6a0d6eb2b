"""Holidays, events and the alignment of years, against dates from a printed calendar."""

from dataclasses import replace
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

from manycast.calendars import Calendar
from manycast.calendars.holidays import normalize_country
from manycast.core.errors import InputError
from manycast.features.calendar_table import build_calendar_table
from manycast.panel.events import get_event_flags
from manycast.readers import read_dataset
from schemas.settings import Settings


def get_year_earlier(calendar, day, country):
    period = calendar.parse_period(day)
    table = build_calendar_table(calendar, np.array([period]), calendar.anchor, country)
    return calendar.to_dates(period - table.year_lags)[0]


@pytest.mark.parametrize(
    ("country", "day", "expected"),
    [
        ("US", "2024-11-29", date(2023, 11, 24)),  # Black Friday
        ("US", "2024-03-30", date(2023, 4, 8)),  # Easter Saturday, though no US holiday is near
        ("DE-BY", "2024-05-30", date(2023, 6, 8)),  # Corpus Christi
        ("DE", "2024-12-24", date(2023, 12, 24)),  # across a leap day
        ("GR", "2024-05-05", date(2023, 4, 16)),  # Orthodox Easter
        ("CN", "2024-02-11", date(2023, 1, 23)),  # the second day of the lunar year
        ("none", "2024-03-30", date(2023, 4, 1)),  # the same weekday
    ],
)
def test_years_are_aligned_on_moving_holidays(country, day, expected):
    assert get_year_earlier(Calendar("day"), day, country) == expected


def test_weeks_and_hours_are_aligned_on_easter():
    assert get_year_earlier(Calendar("day", 7), "2024-03-25", "DE") == date(2023, 4, 3)
    hourly = Calendar("second", 3600)
    assert get_year_earlier(hourly, "2024-03-29 07:00", "DE") == datetime(2023, 4, 7, 7)


def test_months_have_their_length_and_trading_days():
    calendar = Calendar("month")
    periods = np.array([calendar.parse_period(month) for month in ("2023-02", "2024-02")])
    features = build_calendar_table(calendar, periods, 0, "none").features
    assert features["day_count"].tolist() == [28, 29]
    assert features["trading_day_count"].tolist() == [20, 21]


def test_country_codes_are_normalized_or_refused():
    assert [normalize_country(x, "country") for x in ("de_by", "USA", "None")] == [
        "DE-BY",
        "US",
        "none",
    ]
    with pytest.raises(InputError, match=r"DE has no subdivision 'XX'.*BY"):
        normalize_country("DE-XX", "country")
    with pytest.raises(InputError, match="--country-column: 'Atlantis' is not a holiday calendar"):
        normalize_country("Atlantis", "country_column")


def test_events_match_their_series_and_the_weeks_that_they_overlap():
    weeks = pl.date_range(date(2024, 1, 1), date(2024, 2, 19), "1w", eager=True)
    frame = pl.DataFrame({"store": ["a", "b"]}).join(
        pl.DataFrame({"ds": weeks, "y": 1.0}), how="cross"
    )
    events = pl.DataFrame(
        {
            "name": ["fair", "strike"],
            "start": [date(2024, 1, 7), date(2024, 1, 24)],
            "end": [date(2024, 1, 8), date(2024, 1, 24)],
            "store": [None, "b"],
        }
    )
    panel = replace(read_dataset(frame, Settings(id=["store"])).panel, events=events)
    series, periods = np.repeat([0, 1], 8), np.tile(panel.first_period[0] + np.arange(8), 2)
    flags = get_event_flags(panel, series, periods, 10)
    assert np.flatnonzero(flags["fair"]).tolist() == [0, 1, 8, 9]
    assert np.flatnonzero(flags["strike"]).tolist() == [11]
