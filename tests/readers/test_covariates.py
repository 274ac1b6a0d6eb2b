from datetime import date

import numpy as np
import polars as pl
import pytest

from manycast.core.errors import InputError
from tests.readers.helpers import get_error_message, get_ids, make_days, make_frame, read_input

LINES = (
    "shop,date,v,holiday,area,kind,nation,stockout",
    "y,2024-01-01,4,0,80,mall,US,",
    "y,2024-01-02,5,0,80,mall,US,",
    "y,2024-01-03,6,none,80,mall,US,",
    "x,2024-01-01,1,0,12.5,street,DE-BY,0",
    "x,2024-01-02,2,b,,street,DE-BY,TRUE",
    "x,2024-01-03,3,NA,12.5,street,DE-BY,no",
    "x,2024-01-04,,a,12.5,street,DE-BY,",
    "new,2024-01-04,,b,3,mall,,",
    "old,2024-01-02,,0,3,mall,,",
)
SETTINGS = {
    "regressor": ["holiday"],
    "static": ["area", "kind"],
    "country_column": "nation",
    "exclude_column": "stockout",
}


def test_described_columns_fill_the_panel_and_are_not_keys(write_csv):
    panel = read_input(write_csv(*LINES), **SETTINGS).panel
    assert panel.keys.rows() == [("x", "x"), ("y", "y")]
    assert panel.regressor_categories == {"holiday": ("0", "a", "b", "none")}
    np.testing.assert_array_equal(panel.regressors[:, 0], [0, 2, np.nan, 1, 0, 0, 3])
    assert panel.static.rows() == [(12.5, "street"), (80.0, "mall")]
    assert panel.countries.to_list() == ["DE-BY", "US"]
    assert np.flatnonzero(panel.is_excluded).tolist() == [1]
    keyed = read_input(write_csv(*LINES), id=["kind", "shop"], **SETTINGS)
    assert get_ids(keyed) == ["mall/y", "street/x"]


def test_series_with_only_future_rows_is_new(write_csv):
    dataset = read_input(write_csv(*LINES), **SETTINGS)
    new = dataset.new_series
    assert (new.keys["unique_id"].to_list(), new.lengths.tolist()) == (["new"], [0])
    assert new.first_period[0] == dataset.panel.last_period[0] + 1
    assert (new.regressors.tolist(), new.static.rows()) == ([[2]], [(3.0, "mall")])
    assert dataset.rejected_series["unique_id"].to_list() == ["old"]


def test_hash_covers_every_described_column_but_not_the_row_order(write_csv):
    def compute_hash(lines):
        return read_input(write_csv(*lines), **SETTINGS).input_hash

    edits = [("80", "81"), ("US", "CA"), ("TRUE", "no"), ("none", "other"), ("new", "newer")]
    hashes = {compute_hash([line.replace(*edit) for line in LINES]) for edit in edits}
    assert len(hashes | {compute_hash(LINES)}) == 6
    assert compute_hash([LINES[0], *LINES[:0:-1]]) == compute_hash(LINES)


def test_hash_of_a_format_1_input_is_unchanged():
    table = make_frame(a=make_days(9), b=make_days(8)).with_columns(price=2.5)
    assert read_input(table, regressor=["price"]).input_hash.startswith("f754d09edec0bdc0")


def test_static_column_that_varies_is_rejected(write_csv):
    with pytest.raises(InputError, match=r"'0' in row \d and 'none' in row 4") as error:
        read_input(write_csv(*LINES), id=["shop"], value="v", static=["holiday"])
    assert (error.value.parameter, error.value.value) == ("static", "holiday")


def test_typo_in_a_numeric_regressor_is_not_a_category(write_csv):
    lines = [f"{day},1,{'2.5o' if i == 3 else i + 0.5}" for i, day in enumerate(make_days(9))]
    assert "'2.5o'" in get_error_message(write_csv("date,v,price", *lines), regressor=["price"])


def test_events_are_read_in_any_format(write_csv):
    table = make_frame(North=make_days(9)).rename({"unique_id": "shop"})
    lines = ["Our events", "", "Event;Start date;End date;SHOP", "Fair;25.01.2024;;north"]
    path = write_csv(*lines, ";;;", "Works;2024-02;2024-03;", name="events.csv", encoding="utf-16")
    dataset = read_input(table, events=str(path))
    assert dataset.events.to_dicts() == [
        {"name": "Fair", "start": date(2024, 1, 25), "end": date(2024, 1, 25), "shop": "North"},
        {"name": "Works", "start": date(2024, 2, 1), "end": date(2024, 3, 31), "shop": None},
    ]
    assert dataset.events["start"].dtype == pl.Date
    assert dataset.input_hash != read_input(table).input_hash
    path = write_csv("name,start,end", "Fair,2024-01-05,2024-01-02", name="reversed.csv")
    assert "reversed.csv: row 2" in get_error_message(table, events=str(path))
