from datetime import date

import numpy as np
import polars as pl
import pytest

from manycast.readers import describe_dataset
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

BODY = [f"{day},{i}.5,{i + 10}" for i, day in enumerate(make_months(6))]
WIDE = [("a", day, i + 0.5) for i, day in enumerate(make_months(6))]
WIDE += [("b", day, i + 10) for i, day in enumerate(make_months(6))]


@pytest.mark.parametrize(
    "lines",
    [
        ["Sales report", "", "date,a,b", *BODY],
        ["Exported:,2024-11-03,", "Rows:,6,", "date,a,b", *BODY, "", "Source: the ledger"],
        [",Shops,", "date,a,b", *BODY],
        ["date,a,b", ",EUR,kg", *BODY],
        ["date,a,b", "(month),(EUR),(kg)", *BODY],
        ["date,a,b", *BODY[:2], ",,", "", *BODY[2:], "Total,18,75"],
        ["date,a,b,Total", *(f"{line},99" for line in BODY)],
        ["date,a,b,Remarks", *(f"{line},fine" for line in BODY)],
        [",date,a,b", *(f"{i},{line}" for i, line in enumerate(BODY))],
        [",a,b", *BODY],
        ["date,a,b", *(f"{line}," for line in BODY)],
    ],
)
def test_when_a_table_has_titles_units_or_totals_then_the_data_are_the_same(write_csv, lines):
    assert get_rows(read_input(write_csv(*lines))) == WIDE


def test_when_there_is_no_header_then_the_first_row_is_kept(write_csv):
    assert [row[1:] for row in get_rows(read_input(write_csv(*BODY)))] == [row[1:] for row in WIDE]


def test_when_series_are_named_like_years_then_they_are_still_series(write_csv):
    assert get_ids(read_input(write_csv("date,2001,2002", *BODY))) == ["2001", "2002"]


def test_when_names_repeat_then_groups_distinguish_them_or_it_is_rejected(write_csv):
    assert get_ids(read_input(write_csv(",North,South", "date,tea,tea", *BODY))) == [
        "North tea",
        "South tea",
    ]
    assert "repeats 'a'" in get_error_message(write_csv("date,a,a", *BODY))


@pytest.mark.parametrize("header", ["2019,2020,2021", "2019-01-01,2020-01-01,2021-01-01"])
def test_when_dates_run_across_the_header_then_each_row_is_a_series(write_csv, header):
    path = write_csv(
        "Title", f"Country,{header},Total", "NA,1,2,3,6", "007,,5,6,11", "Total,1,7,9,17"
    )
    years = make_months(3, 2019, 12)
    assert get_rows(read_input(path)) == [
        *(("007", year, y) for year, y in zip(years[1:], (5, 6), strict=True)),
        *(("NA", year, y) for year, y in zip(years, (1, 2, 3), strict=True)),
    ]


def test_when_years_are_rows_and_months_are_columns_then_it_is_one_series(write_csv):
    header = "Year," + ",".join(f"{day:%b}" for day in make_months(12))
    lines = [f"{2020 + y}," + ",".join(str(12 * y + m) for m in range(12)) for y in range(3)]
    assert get_rows(read_input(write_csv(header, *lines))) == [
        ("y", d, i) for i, d in enumerate(make_months(36))
    ]


def make_long_lines(*keys):
    return [f"{key},{day},{i}" for key in keys for i, day in enumerate(make_months(6))]


def test_when_there_are_several_keys_then_they_are_kept_and_ids_do_not_collide(write_csv):
    dataset = read_input(
        write_csv("Model,Shop,date,v", *make_long_lines("a/b,c", "a,b/c", "NA,007", "NA,7"))
    )
    assert dataset.panel.keys.columns == ["unique_id", "Model_key", "Shop"]
    assert len({*get_ids(dataset)}) == 4
    assert ("NA/007", "NA", "007") in dataset.panel.keys.rows()


@pytest.mark.parametrize("name", ["Store", "filiale"])
def test_when_keys_are_numbers_then_they_are_not_values(write_csv, name):
    assert get_ids(read_input(write_csv(f"{name},date,v", *make_long_lines(1, 2, 10)))) == [
        "1",
        "10",
        "2",
    ]


def test_when_series_do_not_overlap_then_they_stay_separate(write_csv):
    lines = [f"{'old' if i < 6 else 'new'},{day},1" for i, day in enumerate(make_months(12))]
    assert get_ids(read_input(write_csv("product,date,v", *lines))) == ["new", "old"]


def test_when_a_column_has_no_role_then_it_is_ignored_with_a_note(write_csv):
    lines = [f"{line},{'xyz'[i % 3]}" for i, line in enumerate(make_long_lines("p", "q"))]
    dataset = read_input(write_csv("thing,date,v,weather", *lines))
    assert get_ids(dataset) == ["p", "q"]
    assert "'weather'" in get_notes(dataset) and "'weather'" in describe_dataset(dataset)


def test_when_a_key_is_written_once_per_group_then_it_is_filled_down(write_csv):
    lines = [line if "-01-" in line else line[1:] for line in make_long_lines("p", "q")]
    assert read_input(write_csv("shop,date,v", *lines)).panel.lengths.tolist() == [6, 6]


def test_when_keys_differ_by_case_then_only_a_typo_is_merged(write_csv):
    lines = make_long_lines("North", "a", "A")
    lines[2] = lines[2].lower()
    assert get_ids(read_input(write_csv("shop,date,v", *lines))) == ["A", "North", "a"]


def test_when_several_columns_could_be_the_value_then_the_option_is_named(write_csv):
    path = write_csv(
        "shop,date,units,price", *(f"{line},2.5" for line in make_long_lines("p", "q"))
    )
    assert all(part in get_error_message(path) for part in ("'units'", "'price'", "--value"))
    assert get_ids(read_input(path, value="UNITS")) == ["p", "q"]
    assert get_ids(read_input(path, layout="wide")) == ["p/price", "p/units", "q/price", "q/units"]
    assert "'units'" in get_error_message(path, value="sales")


def test_when_future_rows_have_no_target_then_they_carry_regressors(write_csv):
    lines = ["2020-01,1,2.5,TRUE", "2020-02,2,NA,FALSE", "2020-03,3,3,no", "2020-04,,4,yes"]
    panel = read_input(
        write_csv("d,v,price,sale", *lines), value="v", regressor=["price", "sale"]
    ).panel
    assert panel.values.tolist() == [1, 2, 3]
    np.testing.assert_array_equal(panel.regressors, [[2.5, 1], [np.nan, 0], [3, 0], [4, 1]])
    assert panel.regressor_offsets.tolist() == [0, 4]


def test_when_a_series_is_empty_or_infinite_then_it_alone_is_unusable(write_csv):
    path = write_csv(
        "date,a,b,c,d", *(f"{line},,{'inf' if i else 1}" for i, line in enumerate(BODY))
    )
    dataset = read_input(path)
    assert get_rows(dataset) == WIDE
    assert dataset.rejected_series["unique_id"].to_list() == ["c", "d"]


def test_when_a_date_has_two_values_then_the_rows_are_cited_and_a_rule_resolves_it(write_csv):
    path = write_csv("date,v", "2020-01,1", "2020-02,2", "2020-03,5", "2020-02,4")
    assert all(
        part in get_error_message(path) for part in ("row 3", "row 5", "2020-02-01", "--duplicates")
    )
    for rule, expected in {"sum": 6, "mean": 3, "first": 2, "last": 4}.items():
        assert read_input(path, duplicates=rule).panel.values.tolist() == [1, expected, 5]


def test_when_an_order_number_distinguishes_duplicates_then_they_are_still_duplicates(write_csv):
    lines = [f"{day},x{i},{i}" for i, day in enumerate(make_days(20) * 2)]
    assert "--duplicates" in get_error_message(write_csv("date,order,v", *lines))


def test_when_a_few_dates_are_absent_then_they_are_gaps():
    dataset = read_input(make_frame(a=make_months(30), b=make_months(30)).filter(pl.col("y") != 7))
    assert np.flatnonzero(np.isnan(dataset.panel.values)).tolist() == [6, 36]
    assert len(get_rows(dataset)) == 58
    assert dataset.repairs["unique_id"].to_list() == ["a", "b"]


def test_when_many_dates_are_absent_then_they_may_be_zeros():
    rng = np.random.default_rng(1)
    sold = {f"p{i}": [day for day in make_days(120) if rng.random() < 0.3] for i in range(8)}
    assert "--gaps zero" in get_error_message(make_frame(**sold))
    zeros = get_rows(read_input(make_frame(**sold), gaps="zero"))
    assert [row for row in zeros if row[2]] == make_frame(**sold).rows()
    end = max(map(max, sold.values()))
    assert len(zeros) == sum((end - dates[0]).days + 1 for dates in sold.values())
    assert get_rows(read_input(make_frame(**sold), gaps="interpolate")) == make_frame(**sold).rows()


def test_when_periods_are_numbered_then_start_dates_the_first():
    table = pl.DataFrame({"unique_id": [*"aaabb"], "ds": [1, 2, 3, 2, 3], "y": range(5)})
    assert get_rows(read_input(table, start="2020-01"))[3] == ("b", date(2020, 2, 1), 3)


def test_when_an_id_numbers_the_rows_then_it_is_not_a_key(write_csv):
    lines = [f"{i},{line}" for i, line in enumerate(make_long_lines("1,1", "1,2", "2,1"))]
    assert get_ids(read_input(write_csv("id,item,store,date,sales", *lines))) == [
        "1/1",
        "1/2",
        "2/1",
    ]


@pytest.mark.parametrize("names", ["Jan,June,May,April", "Day,Night,Store,Online"])
def test_when_series_have_misleading_names_then_they_are_still_series(write_csv, names):
    lines = [f"{day},{100 + 7 * i},2,{i % 2},4" for i, day in enumerate(make_months(24))]
    assert get_ids(read_input(write_csv(f"date,{names}", *lines))) == sorted(names.split(","))


def test_when_a_name_looks_like_a_pattern_then_it_is_only_a_name(write_csv):
    assert get_ids(read_input(write_csv("date,*,^a.*$", *BODY))) == ["*_", "^a.*$_"]
