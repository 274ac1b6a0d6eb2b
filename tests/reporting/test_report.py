"""The report's text and tables, its size limits, and the studies' additions."""

import datetime
import operator
import re

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from manycast.execution.process_pool import ProcessPool
from manycast.reporting.build import build_report
from manycast.reporting.extension import ReportExtension
from manycast.reporting.html import payload
from manycast.reporting.plots.figure_spec import FigureSpec
from manycast.reporting.text_summary import format_leaderboards
from tests.reporting.runs import (
    MONTHLY,
    YEARLY,
    get_section_text,
    get_table_rows,
    make_rows,
    parse_number,
    run_study,
    type_query,
)

MAY = datetime.date(2023, 5, 1)
DEVIATION_WARNING = "had a recent actual that differs from its forecast"


def get_figure_names(html):
    return set(re.findall(r'id="figure-(\w+)"', html))


def test_summary_gives_the_horizon_and_the_selected_models_scores(shop_copy):
    leaderboard = shop_copy.read_table("leaderboard").drop("wape", strict=False)
    shop_copy.write_table("leaderboard", leaderboard)
    summary = get_section_text(shop_copy.write_report(), "summary")
    scores = leaderboard.filter("is_published", split="validation").row(0, named=True)
    assert re.search("20 series are forecast 6 months ahead, .*Jan 2023 to Jun 2023", summary)
    assert f"MAPE {scores['mape']:.1f}%" in summary
    assert f"80% coverage {scores['coverage_80']:.0f}%" in summary


def test_optional_leaderboard_metrics_are_shown_when_present(shop_copy):
    metrics = {"wape": 12.34, "bias": 5.67, "sql": 0.777, "median_mase": 0.888}
    leaderboard = shop_copy.read_table("leaderboard")
    leaderboard = leaderboard.with_columns(**metrics, below_80=11.0, above_80=22.0)
    shop_copy.write_table("leaderboard", leaderboard)
    html = shop_copy.write_report()
    assert re.search(
        r"12.3% 5.7% \S+ 0.888 0.777 .*? 11% 22%", get_section_text(html, "leaderboard")
    )
    assert "Bias +5.7% forecasts were too high" in get_section_text(html, "summary")
    (table,) = format_leaderboards(leaderboard)
    row = dict(zip(table.header, table.rows[0], strict=True))
    assert (row["WAPE"], row["Bias"]) == ("12.3", "+5.7%")


def test_step_scores_are_cumulative_when_each_step_has_few_actuals(shop_copy):
    scores = [(1, 1.0, 100.0, 100.0, 3), (2, 5.0, 0.0, 100.0, 1)]
    shop_copy.write_table(
        "steps", make_rows("steps", *(("drift", "validation", *s) for s in scores))
    )
    shop_copy.write_report()
    curve = shop_copy.decode_payload("run")["stepScores"]["drift"]
    assert (curve["mase"], curve["coverage_80"]) == ([1, 2], [100, 75])


def test_summary_warns_of_low_coverage(shop_copy):
    leaderboard = shop_copy.read_table("leaderboard")
    shop_copy.write_table(
        "leaderboard", leaderboard.with_columns(coverage_80=50.0, coverage_95=94.0)
    )
    summary = get_section_text(shop_copy.write_report(), "summary")
    assert "The 80% prediction intervals covered only 50%" in summary
    assert "The 95% prediction intervals" not in summary


def test_actual_far_from_its_last_forecast_is_flagged(retail_copy):
    assert DEVIATION_WARNING not in retail_copy.html
    track_record = make_rows(
        "track_record",
        ("run 2", "South/007/Milk", "drift", MAY, 1, 500.0, 50.0, 450.0, False, False),
        ("run 2", "North/Store 1/Milk", "drift", MAY, 1, 130.0, 100.0, 30.0, False, False),
        ("run 2", "South/Zürich/Milk", "drift", MAY, 1, 0.0, 0.4, -0.4, True, True),
        ("run 1", "North/Store 10/Milk", "drift", MAY, 2, 900.0, 9.0, 891.0, False, False),
    )
    retail_copy.write_table("track_record", track_record)
    is_last = (pl.col("unique_id") == "South/007/=1+1") & (
        pl.col("ds") == datetime.date(2021, 12, 1)
    )
    predictions = retail_copy.read_table("predictions")
    retail_copy.write_table(
        "predictions", predictions.with_columns(y=pl.when(is_last).then(250.0).otherwise("y"))
    )
    html = retail_copy.write_report()
    assert f"2 series {DEVIATION_WARNING}" in html
    attention = get_section_text(html, "attention")
    assert "store: 007, product: Milk May 2023 500 50 Run run 2" in attention
    assert re.search(r"product: =1\+1 Dec 2021 250 \S+ Backtest", attention)


def test_failed_series_is_counted_and_shows_its_reason(shop_copy, open_report):
    failed = pl.DataFrame({"unique_id": "empty", "status": "failed", "reason": "No values."})
    shop_copy.write_table(
        "series", pl.concat([shop_copy.read_table("series"), failed], how="diagonal")
    )
    shop_copy.manifest.focus = ["empty"]
    assert not [name for name in shop_copy.get_figures() if "empty" in name]
    assert "1 series got no forecast" in get_section_text(shop_copy.write_report(), "summary")
    assert open_report(shop_copy, "#series=empty").inner_text("#series-reason") == "No values."


def test_changes_and_track_record_list_every_series(shop_copy):
    changes = make_rows(
        "changes",
        *(("before", f"shop {i}", "revised_forecast", MAY, 200.0, 250.0) for i in range(12)),
        ("before", "shop 2", "restated_history", MAY, 0.0, 3.0),
        ("before", "gone", "vanished_series", None, None, None),
    )
    track_record = make_rows(
        "track_record",
        ("before", "shop 1", "drift", MAY, 1, 100.0, 90.0, 10.0, True, True),
        ("before", "shop 2", "drift", MAY, 1, 300.0, 330.0, -30.0, False, True),
    )
    shop_copy.write_table("changes", changes)
    shop_copy.write_table("track_record", track_record)
    html = shop_copy.write_report()
    section = get_section_text(html, "changes")
    assert "1 series had past values restated" in get_section_text(html, "summary")
    assert "Revised forecast 12 12 25.0%" in section
    assert section.count("May 2023 1 200 250 25.0%") == 12
    assert "shop 2 May 2023 1 0 3" in section
    assert "Vanished series Series gone" in section
    assert "before 2 20 10.0% 5.0% 50% 100%" in section


def test_large_run_stays_small_and_every_series_can_be_found(shop_copy, open_report):
    copies = pl.DataFrame({"copy": np.arange(300)})
    unique_id = pl.format("{} copy {} " + "long " * 60, "unique_id", "copy")
    for table in ("series", "observations", "predictions", "forecasts", "pairs"):
        rows = shop_copy.read_table(table).join(copies, how="cross").with_columns(unique_id)
        if table == "series":
            copy = pl.col("copy")
            rows = rows.with_columns(pl.col("size") * copy, pl.col("validation_mase") / (1 + copy))
        shop_copy.write_table(table, rows.drop("copy"))
    shop_copy.manifest.focus = []
    assert len(shop_copy.write_report().encode()) < 15e6

    series = shop_copy.read_table("series").with_row_index()
    detailed = {details["index"] for details in shop_copy.decode_payload("details")}
    assert f"history and backtests of {len(detailed):,}" in shop_copy.html
    for column in ("size", "validation_mase"):
        assert set(series.top_k(100, by=column)["index"]) <= detailed
    others = series.filter(~pl.col("index").is_in(detailed), status="ok")
    other_id = others["unique_id"][0]
    page = open_report(shop_copy)
    assert "Sum of 6,000 series" in page.inner_text("#group-description")
    page.locator("#group-children").get_by_role("button", name="Forecast sum").press("Enter")
    sums = shop_copy.read_table("forecasts").group_by("unique_id").agg(pl.sum("forecast"))
    largest_shown = page.inner_text("#group-children tr:last-child td:nth-child(2)")
    assert parse_number(largest_shown) < sums["forecast"].median()  # all pages were sorted
    type_query(page, other_id.partition(" long")[0])
    page.keyboard.press("Enter")
    expect(page.locator("#series-description")).to_contain_text("history not embedded")
    expected = shop_copy.read_table("forecasts").filter(unique_id=other_id)["forecast"].to_list()
    values = [parse_number(row[1]) for row in get_table_rows(page, "#series-tables")]
    assert values == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("spare_bytes", "expected"),
    [(1500, "the download has point forecasts only"), (0, "forecasts.parquet has them all")],
)
def test_forecasts_beyond_the_size_limit_are_omitted_with_a_note(
    shop_copy, open_report, monkeypatch, spare_bytes, expected
):
    parts = re.findall(r'id="payload-(?!forecasts)[^>]*>(.*?)</script>', shop_copy.html)
    monkeypatch.setattr(payload, "MAX_PAYLOAD_BYTES", sum(map(len, parts)) + spare_bytes)
    shop_copy.write_report()
    page = open_report(shop_copy)
    assert expected in page.inner_text("#scores")
    assert page.locator("#download").count() == bool(spare_bytes)


def test_figures_beyond_the_size_limit_are_omitted_with_a_note(shop_copy):
    figures = [(figure, bytes(1_000_000)) for figure in shop_copy.get_figures().values()]
    html = shop_copy.write_report(figures)
    assert len(html.encode()) < 15e6
    assert f"omits {len(figures) - html.count('<figure')} figures" in html


def test_failed_figure_adds_a_note_and_the_report_is_still_written(shop_copy):
    broken = FigureSpec("broken", "Broken", "", "data", 4, operator.neg)  # raises TypeError
    extension = ReportExtension(make_figures=lambda data: [broken])
    shop_copy.manifest.focus = []
    with ProcessPool(1) as pool:
        scatter_paths = build_report(shop_copy.directory, shop_copy.manifest, pool, extension)
    expected = ["scatter_seasonal_naive", "scatter_drift"]
    assert [path.stem for path in scatter_paths.values()] == expected
    saved = {path.stem for path in (shop_copy.directory / "plots").iterdir()}
    assert saved == get_figure_names(shop_copy.html) == {"accuracy", "largest_series", *expected}
    assert "The plot broken could not be drawn: TypeError" in shop_copy.html


def test_tourism_report_has_the_studys_figures_and_table(tmp_path, open_report):
    run = run_study("tourism", tmp_path, YEARLY)
    models = "naive growth_naive drift mean linear_trend weighted_trend holt damped baker auto"
    expected = {"all_series", "boxplots_by_year", "series_by_year", "by_starting_year"}
    expected |= {f"scatter_{model}" for model in models.split()}
    assert expected <= get_figure_names(run.write_report(run.render_figures()))
    page = open_report(run)
    assert page.locator("#models table", has_text="Slope per year").locator("a").count() == 518
    assert page.locator("#group-view").count() == 0  # the series have different units
    page.select_option("#scatter-model", "naive")
    assert page.locator("#scatter-mase circle").count() == 518
    assert "all 1; jittered" in page.text_content("#scatter-mase")


def test_beer_report_has_the_studys_figures_tables_and_unit(tmp_path):
    run = run_study("beer", tmp_path, MONTHLY, models=["seasonal_naive", "ets", "calendar_tree"])
    html = run.write_report(run.render_figures())
    expected = {"history", "seasons", "acf", "ets_components", "residuals", "forecast", "backtests"}
    assert expected | {"decomposition_stl"} <= get_figure_names(html)
    assert "spirits sales, in millions of dollars" in get_section_text(html, "summary")
    models = get_section_text(html, "models")
    assert all(text in models for text in ("Errors by month", "cp=0.001", "ETS(M,A,M)"))
    assert re.search(r"seasonal_naive \S+ 3\.89%", get_section_text(html, "leaderboard"))
