"""Partial periods, transactions and omitted zeros."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from tests.readers.helpers import (
    get_error_message,
    get_ids,
    get_notes,
    get_rows,
    make_days,
    make_frame,
    make_months,
    read_input,
)


def make_ones(**dates_by_id):
    return make_frame(**dates_by_id).with_columns(y=1.0)


def test_incomplete_first_and_last_periods_are_dropped():
    table = make_ones(a=make_days(80, date(2023, 1, 20)), b=make_days(55, date(2023, 2, 14)))
    dataset = read_input(table, freq="monthly", duplicates="sum")
    february, march = date(2023, 2, 1), date(2023, 3, 1)
    assert get_rows(dataset) == [("a", february, 28), ("a", march, 31), ("b", march, 31)]
    assert "2023-04-01" in get_notes(dataset)


def test_period_that_ends_on_a_closed_day_is_complete():
    dates = [day for day in make_days(273, date(2023, 1, 1)) if day.weekday() < 5]
    values = read_input(make_ones(a=dates), freq="monthly", duplicates="sum").panel.values
    assert (len(values), values.sum()) == (9, len(dates))


@pytest.mark.parametrize(("month_count", "expected"), [(9, [3, 3, 3]), (8, [3, 3])])
def test_months_are_summed_into_complete_quarters(month_count, expected):
    table = make_ones(a=make_months(month_count)).with_columns(pl.col("ds").dt.month_end())
    assert read_input(table, freq="quarterly", duplicates="sum").panel.values.tolist() == expected


def test_sum_over_many_empty_cells_is_unknown():
    is_outage = pl.col("ds").is_between(date(2023, 2, 5), date(2023, 2, 20))
    table = make_ones(a=make_days(120, date(2023, 1, 1))).with_columns(
        y=pl.when(~is_outage).then(1)
    )
    values = read_input(table, freq="monthly", duplicates="sum").panel.values
    np.testing.assert_array_equal(values, [31, np.nan, 31, 30])


def test_timestamped_transactions_lose_only_their_partial_last_day():
    rng, start = np.random.default_rng(0), datetime(2023, 5, 1, 9)
    seconds = [day * 86_400 + int(s) for day in range(31) for s in rng.choice(32_400, 60, False)]
    times = [start + timedelta(seconds=s) for s in sorted(seconds) if s < 30 * 86_400 + 7200]
    assert "--duplicates sum with --freq" in get_error_message(make_ones(a=times))
    assert "--freq" in get_error_message(make_ones(a=times), duplicates="sum")
    dataset = read_input(make_ones(a=times), freq="daily", duplicates="sum")
    assert dataset.panel.values.tolist() == [60] * 30


def test_equal_transactions_are_summed_with_zeros_and_never_counted_once():
    counts = [3, 5, 0, 4, 6, 2, 0, 0, 5, 4, 1, 3]
    dates = np.repeat(make_days(12), counts).tolist()
    assert "--duplicates sum" in get_error_message(make_ones(a=dates))
    assert "--duplicates sum" in get_error_message(make_ones(a=make_days(12) * 5))
    assert read_input(make_ones(a=dates), duplicates="sum").panel.values.tolist() == counts


def test_only_a_repeated_export_counts_once():
    table = make_frame(a=make_days(30), b=make_days(30))
    for repeated in (table, table.filter(pl.col("y") > 23)):
        assert get_rows(read_input(pl.concat([table, repeated]))) == table.rows()
    assert "--duplicates" in get_error_message(pl.concat([table, table[5]]))


def test_slow_sellers_omit_zeros_or_cause_an_error():
    rng = np.random.default_rng(3)
    table = make_frame(**{f"p{i:02}": make_days(150) for i in range(12)})
    sales = np.concatenate([rng.poisson(1.2 if i < 2 else 40, 150) for i in range(12)])
    sales[::150] += 1
    table = table.with_columns(y=sales.astype(float))
    sold = table.filter(pl.col("y") > 0)
    assert get_rows(read_input(sold)) == table.rows()
    assert "--gaps zero" in get_error_message(sold.with_columns(pl.col("y") * 4.99))


def test_one_long_gap_is_unknown():
    is_outage = (pl.col("unique_id") == "a") & pl.col("y").is_between(40, 70)
    table = make_frame(**dict.fromkeys("abcde", make_days(100))).filter(~is_outage)
    assert np.isnan(read_input(table).panel.values).sum() == 31


def test_absent_row_is_zero_and_empty_cell_is_unknown(write_csv):
    path = write_csv("month,v", "2020-01,5", "2020-02,", "2020-04,7", "2020-05,8")
    np.testing.assert_array_equal(read_input(path, gaps="zero").panel.values, [5, np.nan, 0, 7, 8])
    assert read_input(path, gaps="all-zero").panel.values.tolist() == [5, 0, 0, 7, 8]


@pytest.mark.parametrize("gaps", ["auto", "zero"])
@pytest.mark.parametrize("year", [2012, 2022, 2031])
def test_mistyped_year_is_cited(gaps, year):
    dates = make_days(90)
    message = get_error_message(make_ones(a=dates, b=[*dates[:-1], date(year, 2, 2)]), gaps=gaps)
    assert "row 180" in message and f"{year}-02-02" in message and "--gaps" not in message


@pytest.mark.parametrize("template", ["SO-{}", "{}"])
def test_order_id_is_not_a_key(write_csv, template):
    lines = [
        f"{template.format(7000 + i)},{day},{product},{i % 7 + 1}.5"
        for i, day in enumerate(sorted(make_days(20) * 2))
        for product in ("cup", "jug")
    ]
    path = write_csv("Order No,Date,Product,Amount", *lines)
    assert "--duplicates sum" in get_error_message(path)
    assert get_ids(read_input(path, duplicates="sum")) == ["cup", "jug"]
