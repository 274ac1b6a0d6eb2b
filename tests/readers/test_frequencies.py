import pickle
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest

from manycast.calendars import Calendar
from manycast.core.errors import InputError
from tests.readers.helpers import (
    get_error_message,
    get_future_dates,
    get_ids,
    get_notes,
    get_rows,
    make_days,
    make_frame,
    make_hours,
    make_months,
    read_input,
)


def make_business_days(count, week=5):
    return [day for day in make_days(2 * count) if day.weekday() < week][:count]


@pytest.mark.parametrize(
    ("freq", "seasons"),
    [
        *[(f, (1,)) for f in ("YS", "YE", "YE-JUN")],
        *[(f, (4,)) for f in ("QS", "QE", "QS-FEB")],
        *[(f, (12,)) for f in ("MS", "ME")],
        *[(f, (52,)) for f in ("W-MON", "W-FRI", "W-SUN")],
        *[("2W", (26,)), ("4W", (13,)), ("D", (7,)), ("B", (5,)), ("6MS", (2,))],
        *[("h", (24, 168)), ("15min", (96, 672)), ("6h", (4, 28)), ("bh", (8, 40))],
    ],
)
def test_when_dates_are_regular_then_the_future_continues_them_as_pandas_does(freq, seasons):
    index = pd.date_range("2019-03-06", periods=130, freq=freq)
    dataset = read_input(pd.Series(np.arange(120.0), index[:120]))
    assert dataset.panel.calendar.season_lengths == seasons
    assert len(dataset.panel.values) == 120
    assert list(pd.to_datetime(get_future_dates(dataset, 10))) == list(index[120:])
    assert dataset.repairs.is_empty()


def test_when_start_dates_differ_then_a_date_keeps_its_number_and_cycles_start_at_zero():
    for dates in (make_months(40), make_days(40), make_business_days(40), make_hours(400)):
        whole, late = (
            read_input(make_frame(a=dates)).panel,
            read_input(make_frame(a=dates[7:])).panel,
        )
        assert whole.last_period[0] == late.last_period[0]
        assert whole.first_period[0] % whole.calendar.season_lengths[-1] == 0
        assert repr(pickle.loads(pickle.dumps(whole.calendar))) == repr(late.calendar)


def test_when_a_date_setting_is_between_periods_then_the_next_is_taken():
    business = Calendar("day", weekdays=(0, 1, 2, 3, 4))
    for calendar, text, expected in [
        (business, "9 Jan 2021", date(2021, 1, 11)),
        (Calendar("month"), "2020-01-15", date(2020, 2, 1)),
        (Calendar("month", anchor=30), "2020 Feb", date(2020, 2, 29)),
        (Calendar("month", 3), "2008 Q1", date(2008, 1, 1)),
    ]:
        assert calendar.to_dates(np.array([calendar.parse_period(text)]))[0] == expected
    for text in ("soon", "01/02/2020"):
        with pytest.raises(InputError):
            business.parse_period(text)


@pytest.mark.parametrize(("freq", "expected"), [("BMS", 1), ("BME", 31)])
def test_when_months_are_dated_by_a_trading_day_then_they_are_monthly(freq, expected):
    dataset = read_input(make_frame(a=pd.date_range("2020-01-01", periods=36, freq=freq).date))
    assert len(dataset.panel.values) == 36
    assert get_future_dates(dataset, 1) == [date(2023, 1, expected)]


def test_when_series_keep_different_weekdays_then_each_continues_on_its_own():
    dataset = read_input(make_frame(a=make_days(20, step=7), b=make_days(20, date(2021, 1, 9), 7)))
    assert get_future_dates(dataset, 1, 0) == [date(2021, 5, 24)]
    assert get_future_dates(dataset, 1, 1) == [date(2021, 5, 29)]


def test_when_sundays_are_closed_then_they_are_not_gaps():
    dataset = read_input(make_frame(a=make_business_days(60, 6)))
    assert (dataset.panel.calendar.season_lengths, len(dataset.panel.values)) == ((6,), 60)


def test_when_there_are_holidays_then_they_preserve_the_phase_unless_there_is_no_season():
    dates = [day for i, day in enumerate(make_business_days(100)) if i % 12 != 5]
    dataset = read_input(make_frame(a=dates))
    assert np.isnan(dataset.panel.values).sum() == 8
    assert "8 days" in get_notes(dataset)
    plain = read_input(make_frame(a=dates), season=[1])
    assert plain.panel.values.tolist() == list(range(1, 93))
    assert get_rows(plain) == get_rows(dataset)
    assert get_future_dates(plain) == get_future_dates(dataset) == make_business_days(102)[-2:]


def test_when_there_are_business_hours_then_the_night_is_skipped():
    opens = [datetime(2005, 3, day, 6, 30) for day in range(1, 16)]
    dataset = read_input(
        make_frame(a=[t + timedelta(minutes=15 * i) for t in opens for i in range(63)])
    )
    assert (dataset.panel.calendar.season_lengths, len(dataset.panel.values)) == ((63, 441), 945)
    assert get_future_dates(dataset, 1) == [datetime(2005, 3, 16, 6, 30)]


@pytest.mark.parametrize("first", [datetime(2021, 3, 26), datetime(2021, 10, 29)])
def test_when_the_clocks_change_then_the_grid_is_regular(write_csv, first):
    utc = make_hours(120, first)
    local = [time.replace(tzinfo=UTC).astimezone(ZoneInfo("Europe/Berlin")) for time in utc]
    aware = read_input(
        write_csv("t,v", *(f"{time.isoformat()},{i}" for i, time in enumerate(local)))
    )
    assert get_rows(aware) == [("v", time, i) for i, time in enumerate(utc)]
    zoned = make_frame(v=utc).with_columns(pl.col("ds").dt.convert_time_zone("Europe/Berlin"))
    assert [row[1] for row in get_rows(read_input(zoned))] == utc

    naive = read_input(make_frame(a=[time.replace(tzinfo=None) for time in local])).panel.values
    if first.month == 3:
        assert (len(naive), np.isnan(naive).sum()) == (121, 1)
    else:
        assert naive[47:50].tolist() == [48, 49.5, 51]


@pytest.mark.parametrize(
    "other_dates", [make_days(900), make_days(30, step=7), make_months(12, step=3)]
)
def test_when_series_101_has_another_frequency_then_only_it_is_rejected(other_dates):
    regular = {f"s{i:03}": make_months(24) for i in range(100)}
    dataset = read_input(make_frame(**regular, z=other_dates))
    assert dataset.rejected_series["unique_id"].to_list() == ["z"]
    assert "monthly" in dataset.rejected_series["reason"][0]
    assert dataset.input_hash == read_input(make_frame(**regular)).input_hash


def test_when_one_series_is_open_on_weekends_then_the_others_are_zero_then():
    dataset = read_input(
        make_frame(a=make_business_days(50), b=make_business_days(50), c=make_days(70))
    )
    assert (get_ids(dataset), dataset.panel.calendar.season_length) == (["a", "b", "c"], 7)
    assert dataset.panel.values[:9].tolist() == [1, 2, 3, 4, 5, 0, 0, 6, 7]
    prices = make_frame(a=make_business_days(50), c=make_days(70)).with_columns(
        y=100 + pl.col("y") / 7
    )
    assert "--gaps interpolate" in get_error_message(prices)


def test_when_series_are_very_short_then_they_take_the_panels_calendar():
    dataset = read_input(
        make_frame(
            a=make_months(30), b=make_months(1), c=make_months(2, step=3), d=make_months(5, 1990)
        )
    )
    assert dataset.panel.lengths.tolist() == [30, 1, 4, 5]


def test_when_a_coarser_frequency_is_given_then_a_rule_combines_the_rows():
    daily = make_frame(a=make_days(59, date(2021, 1, 1)))
    assert "--duplicates" in get_error_message(daily, freq="monthly")
    monthly = read_input(daily, freq="monthly", duplicates="sum")
    assert get_rows(monthly) == [("a", date(2021, 1, 1), 496), ("a", date(2021, 2, 1), 1274)]
    weekly = read_input(make_frame(a=make_days(14)), freq="weekly", duplicates="mean")
    assert get_rows(weekly) == [("a", date(2021, 1, 4), 4), ("a", date(2021, 1, 11), 11)]
    assert "quarterly" in get_error_message(daily, freq="often")


def test_when_timestamps_jitter_then_times_snap_to_the_grid():
    times = [t + timedelta(seconds=i * 7 % 9 - 4) for i, t in enumerate(make_hours(100))]
    assert [row[1] for row in get_rows(read_input(make_frame(a=times)))] == make_hours(100)


@pytest.mark.parametrize("year", [1021, 2201])
def test_when_a_year_is_mistyped_then_its_row_is_cited(write_csv, year):
    times = make_hours(100)
    times[40] = times[40].replace(year=year)
    message = get_error_message(write_csv("time,v", *(f"{time},1" for time in times)), gaps="zero")
    assert "row 42" in message and str(year) in message


def test_when_local_midnights_were_stored_in_utc_then_each_keeps_its_day():
    index = pd.date_range("2021-03-01", periods=300, tz="Europe/London")
    assert [row[1] for row in get_rows(read_input(pd.Series(1.0, index.tz_convert(UTC))))] == [
        *index.date
    ]


def test_when_weekend_values_are_rare_then_their_values_are_not_lost():
    dates = [day for i, day in enumerate(make_days(700)) if day.weekday() < 5 or i // 7 % 15 == 0]
    assert "--gaps" in get_error_message(make_frame(a=dates))
    assert [
        row[1] for row in get_rows(read_input(make_frame(a=dates), gaps="interpolate"))
    ] == dates


def test_when_one_saturday_has_a_value_then_it_is_never_dropped_by_default():
    table = make_frame(a=sorted([*make_business_days(100), date(2021, 1, 9)]))
    assert all(part in get_error_message(table) for part in ("2021-01-09", "--freq business-daily"))
    assert len(get_rows(read_input(table, freq="business-daily"))) == 100
    daily = read_input(table, freq="daily", gaps="zero").panel
    assert (daily.calendar.season_length, len(daily.values)) == (7, 138)
