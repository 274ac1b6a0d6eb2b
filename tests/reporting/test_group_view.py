"""The grand total and the drill-down by key."""

import datetime

import polars as pl
import pytest
from playwright.sync_api import expect

from manycast.reporting.html.payload import groups
from tests.reporting.runs import get_table_rows, parse_number

JANUARY = datetime.date(2022, 1, 1)
NULL_KEYS = {"region": None, "store": None, "product": None}
KEY_TYPES = dict.fromkeys(NULL_KEYS, pl.String)


def get_forecast_rows(page):
    return get_table_rows(page, "#group-tables details:first-child")


def make_forecast(value):
    offsets = {"forecast": 0, "median": -1, "lo_80": -8, "hi_80": 8, "lo_95": -9, "hi_95": 9}
    return {column: float(value + offset) for column, offset in offsets.items()}


def test_report_opens_on_the_total_and_drills_down_to_a_series(retail_run, open_report):
    forecasts = retail_run.read_table("forecasts")
    page = open_report(retail_run)
    assert "Forecast of units by region, store and product" in page.inner_text(".headline")
    assert page.inner_text("#group-name") == "Total"
    assert page.locator("#group-chart .interval").count() == 0
    rows = get_table_rows(page, "#group-children")
    assert [row[:2] for row in rows] == [["North", "6"], ["South", "6"]]
    north_sum = forecasts.filter(region="North")["forecast"].sum()
    assert parse_number(rows[0][2]) == pytest.approx(north_sum, abs=1)

    page.locator("#group-children").get_by_text("South").press("Enter")
    expect(page.locator("#group-name")).to_be_focused()
    page.locator("#group-children").get_by_text("Zürich").press("Enter")
    expect(page.locator("#group-name")).to_have_text("region: South, store: Zürich")
    expected = forecasts.filter(store="Zürich", step=1)["forecast"].sum()
    assert parse_number(get_forecast_rows(page)[0][1]) == pytest.approx(expected, rel=1e-3)
    assert page.locator("#group-chart .history").count() == 1
    page.locator("#group-children").get_by_text("a/b").press("Enter")
    expected_label = "region: South, store: Zürich, product: a/b"
    expect(page.locator("#series-name")).to_have_text(expected_label)
    page.go_back()
    page.go_back()
    expect(page.locator("#group-name")).to_have_text("region: South")


def test_group_history_sums_actuals_and_keeps_imputed_values_apart(
    retail_run, retail_input, open_report
):
    page = open_report(retail_run, "#key=product&value=Milk&key=region&value=North")
    rows = get_table_rows(page, "#group-tables details:last-child")[::-1]
    members = retail_input.filter(product="Milk", region="North")
    expected = members.group_by("ds").agg(pl.sum("y")).sort("ds")["y"].to_list()
    assert [parse_number(row[1]) for row in rows] == pytest.approx(expected, rel=1e-3)
    assert [index for index, row in enumerate(rows) if row[2] != "–"] == [40, 41, 42]
    assert parse_number(rows[41][2]) > expected[41] + 50


def test_total_excludes_the_past_forecasts_of_a_stale_series(shop_run, open_report):
    rows = get_forecast_rows(open_report(shop_run))
    assert [rows[0][0], rows[-1][0], len(rows)] == ["Jan 2023", "Jun 2023", 6]


def test_total_keeps_the_current_dates_when_most_series_are_stale(shop_copy, open_report):
    is_discontinued = ~pl.col("unique_id").is_in(["shop 1", "shop 2"])
    status = pl.when(is_discontinued).then(pl.lit("stale")).otherwise("status")
    shop_copy.write_table("series", shop_copy.read_table("series").with_columns(status=status))
    dates = pl.when(is_discontinued).then(pl.col("ds").dt.offset_by("-2y")).otherwise("ds")
    shop_copy.write_table("forecasts", shop_copy.read_table("forecasts").with_columns(ds=dates))
    shop_copy.write_report()
    description = open_report(shop_copy).inner_text("#group-description")
    assert "for Jan 2023 to Jun 2023 · some periods sum only 2 forecasts" in description


def test_stored_totals_and_period_totals_appear_beside_their_group(retail_copy, open_report):
    keys = [
        {"grouping": "total", **NULL_KEYS},
        {"grouping": "store", **NULL_KEYS, "store": "007"},
        {"grouping": "product,region", **NULL_KEYS, "region": "North", "product": "Milk"},
    ]
    totals = [
        {**key, "ds": JANUARY, "step": 1, **make_forecast(100 * (i + 1))}
        for i, key in enumerate(keys)
    ]
    series_key = {"unique_id": "South/007/Milk", "grouping": None, **NULL_KEYS, "store": "007"}
    span = {"span": "year", "start": JANUARY, "end": datetime.date(2022, 12, 1), "actual": 0.0}
    period_totals = [
        {"unique_id": None, **key, **span, **make_forecast(500 + i), "last_year": 450.0}
        for i, key in enumerate([*keys, series_key])
    ]
    retail_copy.write_table("totals", pl.DataFrame(totals, schema_overrides=KEY_TYPES))
    retail_copy.write_table("period_totals", pl.DataFrame(period_totals))
    retail_copy.write_report()

    page = open_report(retail_copy)
    assert get_forecast_rows(page) == [["Jan 2022", "100", "99", "92", "108", "91", "109"]]
    assert page.locator("#group-chart .interval").count() == 2
    assert get_table_rows(page, "#group-period-totals") == [
        ["Year", "Jan 2022 to Dec 2022", "500", "0", "450", "499", "492", "508", "491", "509"]
    ]
    for index, fragment in enumerate(
        [
            "#key=region&value=South&key=store&value=007",
            "#key=region&value=North&key=product&value=Milk",
        ],
        1,
    ):
        page = open_report(retail_copy, fragment)
        assert get_forecast_rows(page)[0][1] == str(100 * (index + 1))
        assert [row[2] for row in get_table_rows(page, "#group-period-totals")] == [
            str(500 + index)
        ]
    page = open_report(retail_copy, "#series=South/007/Milk")
    assert [row[2] for row in get_table_rows(page, "#series-period-totals")] == ["503"]


def test_empty_optional_tables_change_nothing(retail_run, retail_copy):
    for table in ("totals", "period_totals", "contributions", "events", "anomalies"):
        retail_copy.write_table(table, pl.DataFrame(schema={"unique_id": pl.String}))
    retail_copy.write_report()
    assert retail_copy.html == retail_run.html


def test_group_beyond_the_size_limit_still_sums_its_forecasts(
    retail_copy, open_report, monkeypatch
):
    monkeypatch.setattr(groups, "MAX_VALUES", 1)
    retail_copy.write_report()
    page = open_report(retail_copy, "#key=product&value=Milk")
    assert "history not embedded" in page.inner_text("#group-description")
    expected = retail_copy.read_table("forecasts").filter(product="Milk", step=1)["forecast"].sum()
    assert parse_number(get_forecast_rows(page)[0][1]) == pytest.approx(expected, rel=1e-3)


def test_unknown_group_in_the_url_shows_no_chart(retail_run, open_report):
    page = open_report(retail_run, "#key=store&value=Geneva")
    assert page.inner_text("#group-name") == "Group not found"
    assert page.locator("#group-chart svg").count() == 0
