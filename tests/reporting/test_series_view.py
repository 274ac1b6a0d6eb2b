"""Search, navigation and the view of one series, in a real browser with real key presses."""

import datetime

import polars as pl
import pytest
from playwright.sync_api import expect

from tests.reporting.runs import (
    SPECIAL_IDS,
    get_table_rows,
    make_panel,
    make_rows,
    make_seasonal_series,
    parse_number,
    run_forecast,
    type_query,
)

MILK_ID = "North/Store 1/Milk"
MILK_FRAGMENT = "#series=North/Store+1/Milk"
MILK_LABEL = "region: North, store: Store 1, product: Milk"


def get_point_position(page, run, unique_id):
    index = run.read_table("series")["unique_id"].index_of(unique_id)
    point = page.locator(f"#scatter-mape [data-series='{index}']")
    point.scroll_into_view_if_needed()
    page.evaluate("new Promise(requestAnimationFrame)")  # a scroll event hides the tooltip
    box = point.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def get_result_labels(page):
    return page.locator("#search-results a > span:first-child").all_inner_texts()


def test_typed_search_opens_a_series_with_its_selected_forecast(shop_run, open_report):
    page = open_report(shop_run)
    type_query(page, "1 SHOP")
    assert get_result_labels(page) == ["shop 1", "shop 11", "shop 10"]
    assert page.inner_text("#search-measure") == "Mean absolute value"
    page.keyboard.press("Enter")
    expect(page.locator("#series-name")).to_have_text("shop 1")
    expect(page.locator("#series-name")).to_be_focused()
    for element, count in {"history": 1, "backtest": 2, "forecast": 1, "interval": 2}.items():
        assert page.locator(f"#series-chart svg .{element}").count() == count
    table = page.locator("#series-tables details").first
    cells = table.locator("tbody tr").first.locator("td").all_inner_texts()
    row = dict(zip(table.locator("th").all_inner_texts(), cells, strict=True))
    expected = shop_run.read_table("forecasts").filter(unique_id="shop 1", step=1)
    assert row["Period"] == "Jan 2023"
    for header, column in {"Forecast": "forecast", "80% low": "lo_80", "95% high": "hi_95"}.items():
        assert parse_number(row[header]) == pytest.approx(expected[column].item(), rel=1e-3)
    type_query(page, "(.*")
    assert page.inner_text("#search-status") == "No match"


def test_search_ranks_whole_words_first_and_ignores_accents_and_escapes(retail_run, open_report):
    page = open_report(retail_run)
    for query, expected in {
        "Store 1 Milk": MILK_LABEL,
        MILK_ID: MILK_LABEL,
        "Zurich milk": "region: South, store: Zürich, product: Milk",
        "a/b 007": "region: South, store: 007, product: a/b",
    }.items():
        type_query(page, query)
        page.keyboard.press("Enter")
        expect(page.locator("#series-name")).to_have_text(expected)


def test_search_tells_apart_keys_with_swapped_values(tmp_path, open_report):
    frame = pl.concat(
        make_panel({"": make_seasonal_series(30, level=10 * store)}).select(
            "ds", "y", product=pl.lit(str(product)), store=pl.lit(str(store))
        )
        for store in (3, 7)
        for product in (3, 7)
    )
    run = run_forecast(frame, tmp_path, id=["product", "store"], windows=1)
    run.write_report()
    page = open_report(run)
    type_query(page, "store 3 product 7")
    assert get_result_labels(page)[0] == "product: 7, store: 3"


def test_keyboard_reaches_results_sorting_and_actuals(shop_run, open_report):
    page = open_report(shop_run)
    type_query(page, "shop")
    for key in ("Tab", "Tab", "Tab", "Tab"):  # the filter, the order, the results, the next control
        page.keyboard.press(key)
    expect(page.locator("#series-model")).to_be_focused()
    page.focus("#search")
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#series-name")).to_have_text("shop 10")

    page.evaluate("new Promise(requestAnimationFrame)")
    for key in ("Tab", "Tab", "Tab", "Home"):  # the model, the range, the chart
        page.keyboard.press(key)
    period, actual = page.inner_text("#tooltip").split("\n")
    date = datetime.datetime.strptime(period, "%b %Y").date()
    expected = shop_run.read_table("observations").filter(unique_id="shop 10", ds=date)["y"].item()
    assert parse_number(actual.removeprefix("Actual ")) == pytest.approx(expected, rel=1e-3)

    table = page.locator("#attention table", has_text="Mean absolute value")
    table.get_by_role("button", name="Mean absolute value").press("Enter")
    sizes = [parse_number(text) for text in table.locator("td:nth-child(4)").all_inner_texts()]
    assert sizes == sorted(sizes)
    assert table.locator("a[tabindex='0']").count() == 1


def test_back_returns_to_the_previous_series_and_urls_reopen_it(shop_run, open_report):
    page = open_report(shop_run)
    default_name = page.inner_text("#series-name")
    for query in (SPECIAL_IDS[-1], "shop 2"):
        type_query(page, query)
        page.keyboard.press("Enter")
        expect(page.locator("#series-name")).to_have_text(query)
    page.go_back()
    expect(page.locator("#series-name")).to_have_text(SPECIAL_IDS[-1])
    reopened = open_report(shop_run, page.evaluate("location.hash"))
    assert reopened.inner_text("#series-name") == SPECIAL_IDS[-1]
    page.go_back()
    expect(page.locator("#series-name")).to_have_text(default_name)


def test_unknown_id_in_the_url_shows_no_series(shop_run, open_report):
    page = open_report(shop_run, "#series=shop+99")
    assert page.inner_text("#series-reason") == "This run has no series with the id shop 99."
    assert page.locator("#series-view svg, #series-view table").count() == 0


def test_scatter_point_opens_its_series_with_scores_attributed_to_their_models(
    shop_run, open_report
):
    page = open_report(shop_run)
    page.select_option("#scatter-model", "drift")
    position = get_point_position(page, shop_run, "shop 3")
    page.mouse.move(*position)
    assert page.inner_text("#tooltip strong") == "shop 3"
    page.mouse.click(*position)
    expect(page.locator("#series-name")).to_have_text("shop 3")
    expect(page.locator("#series-name")).to_be_in_viewport()
    assert page.input_value("#series-model") == "drift"
    mean_mase = shop_run.read_table("series").filter(unique_id="shop 3")["validation_mase"].item()
    pair = shop_run.read_table("pairs").filter(unique_id="shop 3", model="drift").row(0, named=True)
    description = page.inner_text("#series-description")
    assert f"selected model seasonal_naive, mean validation MASE {mean_mase:.4g}" in description
    assert f"drift on the last window: MAPE {pair['validation_mape']:.4g}%" in description


def test_warning_lists_exactly_the_series_that_it_counts(shop_copy, open_report):
    series = shop_copy.read_table("series")
    extra = pl.concat([series.head(1)] * 17).with_columns(
        unique_id=pl.format("erratic {}", pl.int_range(pl.len())), validation_mase=500.0
    )
    shop_copy.write_table("series", pl.concat([series.with_columns(validation_mase=1.0), extra]))
    shop_copy.write_report()
    page = open_report(shop_copy)
    table = page.locator("#attention table", has_text="Mean validation MASE")
    assert table.locator("tbody tr").count() == 17
    page.get_by_text("17 series had over 4 times the median").click()
    expect(page.locator("#search-status")).to_have_text("17 series")
    assert set(get_result_labels(page)) == set(extra["unique_id"])
    page.get_by_text("1 series ended well before the rest").click()
    reason = series.filter(unique_id="closed")["reason"].item()
    expect(page.locator("#series-reason")).to_have_text(reason)


def test_ids_with_markup_stay_text(shop_run, open_report):
    page = open_report(shop_run)
    script_count = 6  # five payload parts and the module
    page.click("#pairs summary")
    page.wait_for_selector("#pairs table")
    assert set(SPECIAL_IDS) <= set(page.locator("#pairs a").all_inner_texts())
    for unique_id in SPECIAL_IDS:
        page.locator("#group-children").get_by_text(unique_id).click()
        expect(page.locator("#series-name")).to_have_text(unique_id)
        page.mouse.move(*get_point_position(page, shop_run, unique_id))
    assert page.inner_text("h1") == SPECIAL_IDS[0]
    assert page.evaluate("window.injected") is None
    assert page.locator("script").count() == script_count
    assert page.locator("img").count() == 0


def test_long_id_is_truncated_everywhere_and_still_opens(shop_copy, open_report):
    long_id = "begin " + "x" * 5000 + " end"
    for table in ("series", "observations", "forecasts", "predictions", "pairs"):
        rows = shop_copy.read_table(table)
        shop_copy.write_table(
            table, rows.with_columns(pl.col("unique_id").replace("shop 3", long_id))
        )
    shop_copy.write_report()
    page = open_report(shop_copy)
    type_query(page, "begin")
    page.keyboard.press("Enter")
    expect(page.locator("#series-name")).to_have_text(f"{long_id[:29]}…{long_id[-29:]}")
    assert "x" * 100 not in page.inner_text("main")


def test_imputed_values_are_not_drawn_or_listed_as_actuals(retail_run, open_report):
    page = open_report(retail_run, MILK_FRAGMENT)
    page.select_option("#series-range", "all")
    path = page.get_attribute("#series-chart .history", "d")
    assert (path.count("M"), path.count("M") + path.count("L")) == (2, 45)
    assert page.locator("#series-chart .imputed").count() == 1
    rows = {row[0]: row for row in get_table_rows(page, "#series-tables details:last-child")}
    assert rows["Jun 2021"][1] == rows["Apr 2021"][2] == "–"  # Actual, then Imputed
    assert rows["Jun 2021"][2] != "–"


def test_every_interval_level_is_drawn(retail_run, open_report):
    page = open_report(retail_run, MILK_FRAGMENT)
    assert page.locator("#series-chart .interval").count() == 3
    assert "50% interval" in page.inner_text("#series-chart .legend")
    assert "50% low" in page.inner_text("#series-tables")


def test_series_view_shows_the_forecasts_of_earlier_runs(shop_copy, open_report):
    december, january = datetime.date(2022, 12, 1), datetime.date(2023, 1, 1)
    scored = ("earlier", "shop 1", "drift", december, 1, 200.0, 191.0, 9.0, True, True)
    shop_copy.write_table("track_record", make_rows("track_record", scored))
    revised = ("earlier", "shop 1", "revised_forecast", january, 187.0, 210.0)
    shop_copy.write_table("changes", make_rows("changes", revised))
    shop_copy.write_report()
    page = open_report(shop_copy, "#series=shop+1")
    assert page.get_attribute("#series-chart .earlier-forecast", "d").count("L") == 1
    assert get_table_rows(page, "#series-tables details:first-child")[0][-1] == "187"
    assert get_table_rows(page, "#series-tables details:last-child")[0][-1] == "191"
    page.select_option("#search-order", "revision")
    assert page.inner_text("#search-results li:first-child").split() == ["shop", "1", "+12.3%"]


def test_contributions_events_and_anomalies_are_shown(retail_copy, open_report):
    dates = [datetime.date(2022, month, 1) for month in (1, 2)]
    values = {
        "level": [100.0, 100.0],
        "season": [20.0, -30.0],
        "holidays": [0.0, 0],
        "promo": [5.0, 0],
    }
    contributions = pl.concat(
        pl.DataFrame(
            {"unique_id": MILK_ID, "ds": dates, "driver": driver, "value": value}, strict=False
        )
        for driver, value in values.items()
    )
    events = {
        "unique_id": [None, MILK_ID, MILK_ID, "South/007/Milk"],
        "ds": [datetime.date(2021, 12, 1), datetime.date(2021, 2, 1), dates[0], dates[1]],
        "kind": ["holiday", "regressor", "regressor", "event"],
        "name": ["Christmas", "promo", "promo", "Opening"],
    }
    anomaly = {"unique_id": MILK_ID, "ds": datetime.date(2021, 3, 1), "y": 990.0, "expected": 120.0}
    retail_copy.write_table("contributions", contributions)
    retail_copy.write_table("events", pl.DataFrame(events))
    retail_copy.write_table(
        "anomalies", pl.DataFrame(anomaly | {"kind": "outlier", "action": "masked"})
    )
    retail_copy.write_report()

    page = open_report(retail_copy, MILK_FRAGMENT)
    assert page.locator("#series-contributions .contribution").count() == 2  # season and promo
    assert get_table_rows(page, "#series-contributions") == [
        ["Jan 2022", "100", "20", "0", "5", "125"],
        ["Feb 2022", "100", "−30", "0", "0", "70"],
    ]
    assert page.get_attribute("#series-chart .event-regressor", "d").count("M") == 2
    for selector, count in {".event-holiday": 1, ".event-event": 0, ".anomaly": 1}.items():
        assert page.locator(f"#series-chart {selector}").count() == count
    assert "1 series had anomalies, 1 in all." in page.inner_text("#warnings")
    expected = [MILK_LABEL, "Mar 2021", "990", "120", "Outlier", "Masked"]
    assert expected in get_table_rows(page, "#attention")
    other = open_report(retail_copy, "#series=North/Store+10/Milk")
    assert other.locator("#series-contributions *, #series-chart .anomaly").count() == 0


def test_new_series_has_a_forecast_without_history(shop_copy, open_report):
    is_new = pl.col("unique_id") == "shop 5"
    shop_copy.write_table(
        "series",
        shop_copy.read_table("series").with_columns(
            pl.when(~is_new).then(pl.col("first_ds", "last_ds", "size", "validation_mase")),
            length=pl.when(is_new).then(0).otherwise("length"),
            status=pl.when(is_new).then(pl.lit("new")).otherwise("status"),
        ),
    )
    for table in ("observations", "predictions", "pairs"):
        shop_copy.write_table(table, shop_copy.read_table(table).filter(~is_new))
    shop_copy.manifest.focus = ["shop 5"]
    (forecast_figure,) = (f for name, f in shop_copy.get_figures().items() if "shop-5" in name)
    assert forecast_figure.render().startswith(b"\x89PNG")
    shop_copy.write_report()
    page = open_report(shop_copy, "#filter=new")
    assert page.inner_text("#series-description").startswith("no history")
    assert page.get_attribute("#series-chart .forecast", "d").count("L") == 5
    assert page.locator("#series-chart .history").count() == 0


def test_unchecking_a_model_removes_its_curve(shop_run, open_report):
    page = open_report(shop_run)
    assert page.locator("#horizon .curve").count() == 2
    page.locator("#horizon-models").get_by_label("drift").press("Space")
    assert page.locator("#horizon .curve").count() == 1


def test_phone_shows_the_warnings_on_the_first_screen_without_horizontal_scroll(
    shop_run, open_report
):
    page = open_report(shop_run)
    page.set_viewport_size({"width": 390, "height": 720})
    page.evaluate("new Promise(requestAnimationFrame)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.locator("#warnings .warning").count() >= 2
    expect(page.locator("#warnings")).to_be_in_viewport(ratio=1)
