from datetime import date, datetime

import pytest

from tests.readers.helpers import (
    get_error_message,
    get_notes,
    get_rows,
    make_days,
    make_hours,
    make_months,
    read_input,
)


def parse_dates(write_csv, texts, name="when", **settings):
    path = write_csv(f"{name},v", *(f'"{text}",{i}.5' for i, text in enumerate(texts)))
    return [row[1] for row in get_rows(read_input(path, **settings))]


@pytest.mark.parametrize(
    "date_format",
    [
        *("%Y %b", "%Y-%m", "%YM%m", "%Y%m", "%b-%y", "%B %Y", "%m/%Y", "%y-%b", "%Y.%m"),
        *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y%m%d", "%Y-%m-%d 00:00:00", "%Y年%m月"),
    ],
)
def test_when_months_have_any_format_then_they_are_read(write_csv, date_format):
    expected = make_months(30, 1998)
    assert parse_dates(write_csv, [day.strftime(date_format) for day in expected]) == expected


@pytest.mark.parametrize(
    "date_format",
    [
        *("%d/%m/%Y", "%m/%d/%y", "%d-%b-%y", "%b %d, %Y", "%A, %d %B %Y", "%Y/%m/%d"),
        *("%Y-%m-%dT00:00:00+02:00", "%d.%m.%Y 09:30", "%y-%m-%d", "%d%b%Y"),
    ],
)
def test_when_days_have_any_format_then_they_are_read(write_csv, date_format):
    expected = make_days(70)
    assert parse_dates(write_csv, [day.strftime(date_format) for day in expected]) == expected


@pytest.mark.parametrize("date_format", ["{y} Q{q}", "{y}-Q{q}", "Q{q}-{y}", "{y}q{q}", "{q}Q{y}"])
def test_when_quarters_are_out_of_order_then_they_are_sorted(write_csv, date_format):
    texts = [date_format.format(y=y, q=q) for q in (1, 2, 3, 4) for y in (2020, 2021)]
    assert parse_dates(write_csv, texts) == make_months(8, step=3)


@pytest.mark.parametrize("date_format", ["%G-W%V", "%G%V"])
def test_when_weeks_are_numbered_then_they_are_iso_mondays(write_csv, date_format):
    expected = make_days(60, date(2020, 1, 27), 7)
    assert (
        parse_dates(write_csv, [day.strftime(date_format) for day in expected], "week") == expected
    )


@pytest.mark.parametrize("date_format", ["%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p", "%Y%m%d%H"])
def test_when_times_have_any_format_then_they_are_read(write_csv, date_format):
    expected = make_hours(60, datetime(2021, 1, 14))
    assert (
        parse_dates(write_csv, [time.strftime(date_format) for time in expected], "time")
        == expected
    )


def test_when_dates_are_serial_numbers_then_they_count_from_the_spreadsheet_epoch(write_csv):
    assert parse_dates(write_csv, range(43831, 43841)) == make_days(10, date(2020, 1, 1))


def test_when_two_digit_years_are_old_then_they_are_not_put_in_the_future(write_csv):
    expected = make_months(144, 1949)
    assert parse_dates(write_csv, [day.strftime("%b-%y") for day in expected]) == expected


def test_when_the_date_order_is_ambiguous_then_the_option_is_named(write_csv):
    texts = [f"0{day}/03/2020" for day in range(1, 9)]
    message = get_error_message(write_csv("date,v", *(f"{text},1" for text in texts)))
    assert all(part in message for part in ("input.csv", "row 2", "01/03/2020", "--date-order"))
    assert parse_dates(write_csv, texts, date_order="dmy") == make_days(8, date(2020, 3, 1))


def test_when_days_have_no_year_then_they_are_not_read_as_years(write_csv):
    path = write_csv("date,v", *(f"{day:%b %d},1" for day in make_days(45)))
    assert "without a year" in get_error_message(path)


def test_when_dates_are_wrong_then_they_are_counted_and_the_first_is_cited(write_csv):
    path = write_csv("date,v", *(f"{d},1" for d in make_days(9)), "2021-02-30,4", "soon,5")
    message = get_error_message(path)
    assert all(part in message for part in ("2 rows", "row 11", "'date'", "2021-02-30"))


@pytest.mark.parametrize(
    ("header", "date_format", "expected"),
    [
        ("Year,Month", "%Y,%m", make_months(20)),
        ("Month,Year", "%B,%Y", make_months(20)),
        ("day,month,year", "%d,%m,%Y", make_days(40)),
        ("DATE,TIME", "%d-%b-%y,%H:%M", make_hours(50)),
        ("date,hour", "%Y-%m-%d,%H", make_hours(50)),
        ("date,year,month,weekday", "%Y-%m-%d,%Y,%m,%a", make_days(40)),
    ],
)
def test_when_a_date_is_in_several_columns_then_they_are_joined(
    write_csv, header, date_format, expected
):
    path = write_csv(
        f"{header},v", *(f"{day.strftime(date_format)},{i}" for i, day in enumerate(expected))
    )
    assert get_rows(read_input(path)) == [("v", day, i) for i, day in enumerate(expected)]


def test_when_there_are_no_dates_then_start_supplies_them(write_csv):
    path = write_csv("a,b", ",5", "1,6", "2,7")
    assert "--start" in get_error_message(path)
    assert get_rows(read_input(path, start="1965"))[:3] == [
        ("a", date(1966, 1, 1), 1),
        ("a", date(1967, 1, 1), 2),
        ("b", date(1965, 1, 1), 5),
    ]
    assert "--freq" in get_error_message(path, start="2020-01-31")
    assert get_rows(read_input(path, start="2020-01-31", freq="monthly"))[0][1] == date(2020, 2, 29)


def test_when_seasons_replace_dates_then_the_column_and_start_are_named(write_csv):
    path = write_csv("Quarter,v", "Winter-2011,1", "Spring-2011,2", "Summer-2011,3")
    assert all(part in get_error_message(path) for part in ("'Quarter'", "Winter-2011", "--start"))
    assert [row[1] for row in get_rows(read_input(path, start="2011-Q1"))] == make_months(
        3, 2011, 3
    )


def test_when_the_file_has_dates_then_they_override_start(write_csv):
    dataset = read_input(write_csv("Year,a,b", "1967,1,2", "1968,3,4"), start="1965")
    assert get_rows(dataset)[0] == ("a", date(1967, 1, 1), 1)
    assert "--start 1965 is not used" in get_notes(dataset)


@pytest.mark.parametrize("count", [8, 24])
def test_when_years_are_fiscal_then_they_are_not_months(write_csv, count):
    texts = [f"{2000 + i}-{i + 1:02}" for i in range(count)]
    assert parse_dates(write_csv, texts) == make_months(count, 2000, 12)
