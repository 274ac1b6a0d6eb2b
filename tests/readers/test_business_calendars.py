from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tests.readers.helpers import (
    get_error_message,
    get_future_dates,
    get_rows,
    make_days,
    make_frame,
    make_hours,
    make_months,
    read_input,
)


def make_fiscal_periods(weeks):
    """Return the first day and length of each period of six NRF years, from pandas' year ends."""
    offset = pd.offsets.FY5253(weekday=5, startingMonth=1, variation="nearest")
    ends, periods = pd.date_range("2019-01-01", periods=7, freq=offset).date, []
    for previous_end, end in pairwise(ends):
        starts = [previous_end + timedelta(1 + 7 * sum(weeks[:i])) for i in range(len(weeks))]
        periods += zip(starts, np.diff([*starts, end + timedelta(1)]), strict=True)
    return [(start, length.days) for start, length in periods]


@pytest.mark.parametrize("is_dated_at_end", [False, True])
@pytest.mark.parametrize(
    ("name", "weeks"),
    [
        ("4-4-5", [4, 4, 5] * 4),
        ("4-5-4", [4, 5, 4] * 4),
        ("5-4-4", [5, 4, 4] * 4),
        ("13-period", [4] * 13),
    ],
)
def test_fiscal_calendar_is_detected_and_continued(name, weeks, is_dated_at_end):
    periods = make_fiscal_periods(weeks)[2:]
    dates = [start + timedelta((length - 1) * is_dated_at_end) for start, length in periods]
    table = pl.DataFrame({"ds": dates, "y": [10.0 * length for _, length in periods]})
    dataset = read_input(table[:-6])
    calendar = dataset.panel.calendar
    assert (calendar.name, calendar.season_length) == (name, len(weeks))
    assert get_future_dates(dataset, 6) == dates[-6:]
    day_counts = calendar.to_day_ranges(dataset.panel.first_period[0] + np.arange(len(dates)))[1]
    assert day_counts.tolist() == [length for _, length in periods]
    assert read_input(table[:-6], freq=name).input_hash == dataset.input_hash


def test_daily_rows_are_summed_into_fiscal_periods():
    table = make_frame(a=make_days(200, date(2024, 2, 4))).with_columns(y=1.0)
    assert "from 2024-02-04" in get_error_message(table, freq="4-5-4", duplicates="sum")
    dataset = read_input(table, freq="4-5-4 from 2024-02-04", duplicates="sum")
    assert dataset.panel.values.tolist() == [28, 35, 28, 28, 35, 28]


@pytest.mark.parametrize("freq", ["SMS", "SME", "SMS-16"])
def test_semi_monthly_dates_continue_as_in_pandas(freq):
    dates = pd.date_range("2021-01-01", periods=60, freq=freq).date.tolist()
    dataset = read_input(make_frame(a=dates[:50], b=dates[7:50]))
    assert (dataset.panel.calendar.season_length, len(dataset.panel.values)) == (24, 93)
    assert get_future_dates(dataset, 10) == dates[50:]


@pytest.mark.parametrize("template", ["{},{}", "{},P{:02}", "FY{},Period {}"])
@pytest.mark.parametrize(
    ("count", "name"), [(12, "monthly"), (13, "13-period"), (24, "semi-monthly")]
)
def test_periods_numbered_within_a_year(write_csv, template, count, name):
    lines = [f"{template.format(2019 + i // count, i % count + 1)},{i}" for i in range(3 * count)]
    panel = read_input(write_csv("Fiscal Year,Period,v", *lines)).panel
    assert (panel.calendar.name, panel.calendar.season_length) == (name, count)
    assert panel.values.tolist() == list(range(3 * count))


def get_spreadsheet_week(day):
    return day.year, int(f"{day:%U}") + (date(day.year, 1, 1).weekday() != 6)


def get_us_week(day):
    saturday = day + timedelta((5 - day.weekday()) % 7)
    return saturday.year, (saturday.timetuple().tm_yday - 1) // 7 + 1


@pytest.mark.parametrize(
    "get_week",
    [
        lambda day: day.isocalendar()[:2],
        lambda day: (day.year, int(f"{day:%U}")),
        lambda day: (day + timedelta(1)).isocalendar()[:2],
        get_spreadsheet_week,
        get_us_week,
    ],
)
def test_each_numbered_week_covers_its_own_days(write_csv, get_week):
    weeks = {}
    for day in make_days(2200, date(2019, 3, 1)):
        weeks.setdefault(get_week(day), []).append(day)
    weeks = dict(list(weeks.items())[1:-1])
    path = write_csv("Year,Week,v", *(f"{y},{w},{len(days)}" for (y, w), days in weeks.items()))
    dataset = read_input(path)
    panel = dataset.panel
    day_counts = panel.calendar.to_day_ranges(panel.first_period[0] + np.arange(len(weeks)))[1]
    assert panel.values.tolist() == day_counts.tolist()
    is_shifted_iso = get_week(date(2021, 1, 3)) == (2021, 1) and len(weeks[2021, 1]) == 7
    if is_shifted_iso and get_week is not get_us_week:  # its numbers equal ISO's
        dataset = read_input(path, week_start="sunday")
    assert [row[1] for row in get_rows(dataset)] == [days[0] for days in weeks.values()]


def test_week_start_sets_the_first_day_of_aggregated_weeks():
    table = make_frame(a=make_days(21))
    dataset = read_input(table, freq="weekly", duplicates="sum", week_start="sunday")
    assert get_rows(dataset) == [("a", date(2021, 1, 10), 70), ("a", date(2021, 1, 17), 119)]


def test_settlement_periods_are_times_of_day_across_a_clock_change(write_csv):
    days = make_days(4, date(2023, 10, 27))
    lines = [f"{d},{n},{n}" for d in days for n in range(1, 51 if d.day == 29 else 49)]
    rows = get_rows(read_input(write_csv("Settlement Date,Settlement Period,MW", *lines)))
    assert len(rows) == 4 * 48
    assert rows[1][1:] == (datetime(2023, 10, 27, 0, 30), 2)
    assert rows[3 * 48 - 1][1:] == (datetime(2023, 10, 29, 23, 30), 50)


def test_padded_counter_with_a_total_row(write_csv):
    path = write_csv(
        "# Users", "", "Day Index,Users", *(f"{i:04},{i + 5}" for i in range(9)), ",81"
    )
    rows = get_rows(read_input(path, start="2021-01-04", freq="daily"))
    assert rows == [("Users", day, i + 5) for i, day in enumerate(make_days(9))]


def test_fiscal_year_labels_with_month_names_are_rejected(write_csv):
    lines = [f"{2020 + i // 12},{day:%b},{i}" for i, day in enumerate(make_months(30)[6:])]
    assert "fiscal" in get_error_message(write_csv("Year,Month,v", *lines))


@pytest.mark.parametrize(
    "zone", ["Europe/Paris", "Asia/Tokyo", "Australia/Sydney", "America/Denver"]
)
def test_local_midnights_in_utc_keep_their_dates(write_csv, zone):
    index = pd.date_range("2023-03-01", periods=60, tz=zone)
    path = write_csv("t,v", *(f"{time:%Y-%m-%dT%H:%M:%SZ},1" for time in index.tz_convert(UTC)))
    assert [row[1] for row in get_rows(read_input(path))] == [*index.date]


def test_market_close_in_utc_keeps_its_date(write_csv):
    index = pd.date_range("2023-02-01 16:00", periods=60, freq="B", tz="America/New_York")
    path = write_csv("t,v", *(f"{time:%Y-%m-%dT%H:%M:%SZ},1" for time in index.tz_convert(UTC)))
    assert [row[1] for row in get_rows(read_input(path))] == [*index.date]


def test_time_zone_is_taken_from_the_column_or_inferred_from_offsets(write_csv):
    utc, zone = make_hours(200, datetime(2022, 3, 10)), "America/Chicago"
    local = [time.replace(tzinfo=UTC).astimezone(ZoneInfo(zone)) for time in utc]
    panel = read_input(write_csv("t,v", *(f"{time},1" for time in local))).panel
    times = panel.calendar.to_local_times(panel.first_period[0] + np.arange(200))
    assert times.tolist() == [time.replace(tzinfo=None) for time in local]
    typed = make_frame(v=utc).with_columns(pl.col("ds").dt.convert_time_zone("Europe/Lisbon"))
    assert read_input(typed).panel.calendar.time_zone == "Europe/Lisbon"
    assert read_input(make_frame(v=utc)).panel.calendar.time_zone == ""


@pytest.mark.parametrize("freq", ["WOM-1MON", "WOM-3FRI"])
def test_months_dated_by_a_weekday_are_not_fiscal(freq):
    for year in range(2015, 2025):
        dates = pd.date_range(f"{year}-01-01", periods=9, freq=freq).date
        assert read_input(make_frame(a=dates)).panel.calendar.name == "monthly"


def test_period_column_without_numbers_is_not_part_of_the_date(write_csv):
    path = write_csv("Year,Period,v", *(f"{year},Annual,1.5" for year in range(2015, 2022)))
    assert read_input(path).panel.calendar.name == "yearly"
