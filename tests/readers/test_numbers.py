import pytest

from tests.readers.helpers import get_error_message, get_notes, get_rows, make_days, read_input


def write_column(write_csv, cells, separator=","):
    lines = [f'{day}{separator}"{cell}"' for day, cell in zip(make_days(99), cells, strict=False)]
    return write_csv(f"date{separator}v", *lines)


@pytest.mark.parametrize(
    "cells",
    [
        ("1,234.5", "(12)", "7"),
        ("1.234,5", "-12", "7,0"),
        ("1\u00a0234,5", "−12", " 7 "),
        ("$1,234.50", "($12.00)", "$7"),
        ("1.234,50 €", "12,00- €", "7 €"),
        ("CHF 1'234.5", "-CHF 12", "７"),  # noqa: RUF001
        ("1.2345e3", "-1.2E+1", "+7"),
    ],
)
@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_when_numbers_have_grouping_signs_or_currency_then_they_are_read(
    write_csv, cells, separator
):
    assert read_input(write_column(write_csv, cells, separator)).panel.values.tolist() == [
        1234.5,
        -12,
        7,
    ]


@pytest.mark.parametrize(("mark", "thousands"), [(".", "comma"), (",", "point")])
def test_when_the_decimal_mark_is_ambiguous_then_the_option_is_named(write_csv, mark, thousands):
    path = write_column(write_csv, [f"1{mark}234", "987", f"2{mark}500"], ";")
    assert "--decimal" in get_error_message(path)
    assert read_input(path, decimal=thousands).panel.values.tolist() == [1234, 987, 2500]


def test_when_decimal_marks_are_mixed_then_it_is_rejected(write_csv):
    assert "row 4" in get_error_message(write_column(write_csv, ["1.5", "2.25", "3,5"]))


@pytest.mark.parametrize("mark", [".", "*", "NA", "n/a", "#N/A", "-"])
def test_when_a_cell_marks_no_value_then_it_is_a_reported_gap(write_csv, mark):
    dataset = read_input(write_column(write_csv, [1, 2, mark, 4, 5]))
    assert [row[2] for row in get_rows(dataset)] == [1, 2, 4, 5]
    assert repr(mark) in get_notes(dataset)


def test_when_cells_are_not_numbers_then_they_are_counted_and_cited(write_csv):
    path = write_column(write_csv, [1, 2, "closed", 4, "closed", -999, 7, 8])
    message = get_error_message(path)
    assert all(
        p in message for p in ("input.csv", "2 cells", "row 4", "'v'", "closed", "--missing")
    )
    assert [row[2] for row in get_rows(read_input(path, missing=["closed", "-999"]))] == [
        1,
        2,
        4,
        7,
        8,
    ]


def test_when_a_wide_column_is_mostly_text_then_it_is_not_dropped(write_csv):
    lines = [f"{day},1,{i if i < 3 else 'tbd'}" for i, day in enumerate(make_days(9))]
    assert "'tbd'" in get_error_message(write_csv("date,a,b", *lines))


def test_when_a_thousands_comma_is_not_quoted_then_the_row_is_cited(write_csv):
    assert "row 3" in get_error_message(
        write_csv("date,v", "2020-01,999", "2020-02,1,234", "2020-03,998")
    )
