import datetime
import io
import os
import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from PIL import Image

from manycast.reporting.formatting import format_number, format_tick
from manycast.reporting.plots.autocorrelation import compute_acf
from manycast.reporting.plots.lines import get_downsample_indices
from manycast.reporting.plots.seasonality import reshape_by_cycle
from manycast.reporting.plots.selected_series import make_file_stem
from manycast.reporting.plots.style import Canvas
from tests.reporting.runs import (
    HOURLY,
    SPECIAL_IDS,
    YEARLY,
    make_panel,
    make_seasonal_series,
    run_forecast,
)

MILK_STEM = make_file_stem("North/Store 1/Milk")


def draw_figure(spec):
    canvas = Canvas(spec.title, spec.subtitle, spec.height)
    spec.draw(canvas)
    return canvas.figure


def get_finite_points(ax, label):
    points = np.concatenate([line.get_xydata() for line in ax.lines if line.get_label() == label])
    return points[np.isfinite(points[:, 1])]


def to_epoch_days(*dates):
    return {(date - datetime.date(1970, 1, 1)).days for date in dates}


def test_panel_with_a_plotted_series_gets_every_figure_and_no_png_is_blank(retail_run):
    pngs = {figure.name: png for figure, png in retail_run.render_figures()}
    kinds = ("history", "seasons", "acf", "decomposition_stl", "forecast", "backtests", "residuals")
    expected = {"scatter_drift", "scatter_seasonal_naive", "accuracy", "largest_series"}
    assert set(pngs) == expected | {f"{kind}_{MILK_STEM}" for kind in kinds}
    for png in pngs.values():
        assert (np.asarray(Image.open(io.BytesIO(png)))[150:] < 240).mean() > 0.005


@pytest.mark.parametrize(
    "kind", ["history", "forecast", "backtests", "decomposition_stl", "residuals"]
)
def test_imputed_values_are_not_drawn_as_actuals(retail_run, kind):
    imputed_days = to_epoch_days(*(datetime.date(2021, month, 1) for month in (5, 6, 7)))
    ax = draw_figure(retail_run.get_figures()[f"{kind}_{MILK_STEM}"]).axes[0]
    actual_days = set(get_finite_points(ax, "actual")[:, 0])
    assert to_epoch_days(datetime.date(2021, 8, 1)) <= actual_days
    assert not imputed_days & actual_days
    if kind != "residuals":
        assert imputed_days <= set(get_finite_points(ax, "imputed")[:, 0])


def test_seasonal_plot_omits_imputed_values(retail_run):
    ax = draw_figure(retail_run.get_figures()[f"seasons_{MILK_STEM}"]).axes[0]
    assert np.flatnonzero(np.isnan(ax.lines[0].get_ydata())).tolist() == [4, 5, 6]


def test_forecast_figure_draws_every_interval_level(retail_run):
    ax = draw_figure(retail_run.get_figures()[f"forecast_{MILK_STEM}"]).axes[0]
    forecasts = retail_run.read_table("forecasts").filter(unique_id="North/Store 1/Milk")
    upper_bounds = [area.get_paths()[0].vertices[:, 1].max() for area in ax.collections[:3]]
    assert upper_bounds == list(forecasts.select("hi_95", "hi_80", "hi_50").max().row(0))


def test_history_figure_marks_events_and_anomalies(retail_copy):
    date = datetime.date(2020, 12, 1)
    events = pl.DataFrame({"unique_id": None, "ds": date, "kind": "holiday", "name": "Christmas"})
    retail_copy.write_table("events", events.cast({"unique_id": pl.String}))
    anomalies = pl.DataFrame({"unique_id": "North/Store 1/Milk", "ds": date, "y": 990.0})
    retail_copy.write_table("anomalies", anomalies)
    ax = draw_figure(retail_copy.get_figures()[f"history_{MILK_STEM}"]).axes[0]
    (day,) = to_epoch_days(date)
    assert get_finite_points(ax, "holiday")[:, 0].tolist() == [day]
    assert get_finite_points(ax, "anomaly").tolist() == [[day, 990]]


def test_file_stems_are_safe_distinct_and_readable():
    ids = [*SPECIAL_IDS, "a/b", "a b", "A b", "CON", ".", "x" * 500, "x" * 501, "𠀀" * 5000]
    stems = [make_file_stem(unique_id) for unique_id in ids]
    assert len({stem.lower() for stem in stems}) == len(ids)
    assert all(re.fullmatch(r"[\w-]+", stem) and len(stem.encode()) < 200 for stem in stems)
    assert make_file_stem("東京/Zürich हिंदी").startswith("東京-Zürich-हिंदी_")


def test_id_with_mathtext_syntax_is_drawn_literally(shop_run):
    figure = shop_run.get_figures()[f"history_{make_file_stem(SPECIAL_IDS[4])}"]
    assert draw_figure(figure).texts[0].get_text().startswith(SPECIAL_IDS[4])
    assert figure.render().startswith(b"\x89PNG")


def write_square_font(path, character):
    """Write a font that draws `character` as a filled square of one em."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    for point in ((0, 1000), (1000, 1000), (1000, 0)):
        pen.lineTo(point)
    pen.closePath()
    builder = FontBuilder(1000)
    builder.setupGlyphOrder([".notdef", "square"])
    builder.setupCharacterMap({ord(character): "square"})
    builder.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "square": pen.glyph()})
    builder.setupHorizontalMetrics({".notdef": (1000, 0), "square": (1000, 0)})
    builder.setupHorizontalHeader(ascent=1000, descent=0)
    builder.setupNameTable({"familyName": "A Sans Fixture", "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)


@pytest.mark.skipif(sys.platform != "linux", reason="installs a font through XDG_DATA_HOME")
def test_any_installed_font_that_covers_a_character_is_used(tmp_path):
    (tmp_path / "fonts").mkdir()
    write_square_font(tmp_path / "fonts" / "square.ttf", "東")
    script = """
import sys
from manycast.reporting.plots.style import Canvas
assert "polars" not in sys.modules, "the fork server must not import polars"
canvas = Canvas("", "", 2)
canvas.add_subplots()[0].set_title("東", size=36, weight="bold")
canvas.save(sys.stdout.buffer)
"""
    environment = os.environ | {"XDG_DATA_HOME": str(tmp_path)}
    process = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert (process.returncode, process.stderr) == (0, b"")
    dark_pixel_count = (np.asarray(Image.open(io.BytesIO(process.stdout)).convert("L")) < 60).sum()
    assert dark_pixel_count == pytest.approx(55**2, rel=0.1)  # 36 points at 110 dpi


def test_scatter_plots_the_pairs_and_labels_the_highest_errors(shop_run):
    pairs = shop_run.read_table("pairs").filter(model="drift").drop_nulls()
    pairs = pairs.sort("validation_mape", descending=True)
    ax = draw_figure(shop_run.get_figures()["scatter_drift"]).axes[0]
    points = np.concatenate([line.get_xydata() for line in ax.lines if line.get_marker() == "o"])
    points = 10 ** points[np.argsort(-points[:, 1])]
    np.testing.assert_allclose(points, pairs.select("train_mape", "validation_mape").to_numpy())
    assert ax.texts[0].get_text() == pairs["unique_id"][0] == "shop 3"
    assert ax.get_xlim() == ax.get_ylim()


def test_main_process_imports_no_plotting_or_statistics_library(shop_run):
    script = """
import pathlib, sys
from manycast.reporting.build import ReportData, RunManifest, RunReader, make_figures, render_page
manifest = RunManifest.model_validate_json(sys.argv[2])
data = ReportData(RunReader(manifest, pathlib.Path(sys.argv[1]).joinpath))
render_page(data, [(figure, b"") for figure in make_figures(data)])
assert not {"matplotlib", "scipy", "statsmodels", "pandas"} & set(sys.modules)
"""
    arguments = [shop_run.directory, shop_run.manifest.model_dump_json()]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True)


SEASONAL = make_seasonal_series(40)
EDGE_CASES = {
    "no validation": (make_panel({"a": SEASONAL, "b": SEASONAL}), {"windows": 0}),
    "all zero": (make_panel({"a": np.zeros(40), "b": np.zeros(40)}), {}),
    "constant": (make_panel({"a": np.full(40, 7.0)}), {"models": ["naive"]}),
    "negative": (make_panel({"a": SEASONAL - 100, "b": -SEASONAL}), {"horizon": 1, "test": "3"}),
    "length 3": (make_panel({"a": [1, 2, 4]}, "1y"), {"models": ["naive"], "calendar": YEARLY}),
    "hourly": (
        make_panel({"a": make_seasonal_series(5000, 24)}, "1h", datetime.datetime(2024, 1, 1)),
        {"horizon": 48, "calendar": HOURLY},
    ),
}


@pytest.mark.parametrize("name", EDGE_CASES)
@pytest.mark.filterwarnings("error::RuntimeWarning:manycast.reporting.plots", "error::UserWarning")
def test_edge_case_renders_its_figures_and_page(name, tmp_path, open_report):
    frame, options = EDGE_CASES[name]
    run = run_forecast(frame, tmp_path, **options)
    run.write_report(run.render_figures())
    page = open_report(run)
    assert page.locator("#series-chart .forecast").count() == 1
    invalid_text = r"\b(NaN|nan|None|null|undefined|Infinity|inf)\b"
    assert not re.search(invalid_text, page.inner_text("main"))


def test_acf_ignores_missing_values_and_keeps_lags_aligned():
    y = 1e200 * np.tile([1.0, -1.0], 50)
    y[[10, 41]] = np.nan
    # Of the 99 and 98 pairs at lags 1 and 2, four each include a missing value.
    np.testing.assert_allclose(compute_acf(y, 2), [-95 / 98, 94 / 98])


def test_downsampling_preserves_spikes():
    y = np.zeros(100_001)
    y[[12_345, 100_000]] = 9, -4
    indices = get_downsample_indices(y)
    assert len(indices) <= 4000
    assert indices[y[indices] != 0].tolist() == [12_345, 100_000]


@pytest.mark.parametrize(
    ("interval", "start", "season_length", "cycle_name", "label", "column"),
    [
        ("1mo", datetime.date(2020, 5, 1), 12, "year", "May", 4),
        ("3mo", datetime.date(2020, 7, 1), 4, "year", "Q3", 2),
        ("1d", datetime.date(2024, 1, 4), 7, "week", "Thu", 3),
        ("1h", datetime.datetime(2024, 1, 4, 9), 24, "day", "09:00", 9),
        ("1d", datetime.date(2024, 1, 4), 10, "season", "1", 0),
    ],
)
def test_seasonal_plot_follows_the_calendar_when_a_series_begins_mid_season(
    interval, start, season_length, cycle_name, label, column
):
    history = make_panel({"a": np.arange(3 * season_length)}, interval, start)
    cycles = reshape_by_cycle(history, season_length, periods_per_year=12)
    assert (cycles.cycle_name, cycles.column_labels[column]) == (cycle_name, label)
    assert cycles.values[:3, column].tolist() == [0, season_length, 2 * season_length]


def test_skipped_holiday_does_not_shift_the_other_weekdays():
    history = make_panel({"a": np.arange(28)}, "1d", datetime.date(2024, 1, 1))
    history = history.filter(pl.col("y") % 7 < 5, pl.col("y") != 14)
    cycles = reshape_by_cycle(history, 5, periods_per_year=261)
    assert cycles.column_labels == ["Mon", "Tue", "Wed", "Thu", "Fri"]
    np.testing.assert_array_equal(cycles.values[2], [np.nan, 15, 16, 17, 18])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (format_number(52_002_944.2), "52,002,944"),
        (format_number(-0.05812), "−0.05812"),
        (format_number(-0.001, 1), "0.0"),
        (format_tick(2_500_000, 500_000), "2.5M"),
        (format_tick(1_000_002, 2), "1,000,002"),
        (format_tick(0.1 + 0.2, 0.1), "0.3"),
    ],
)
def test_number_formats(text, expected):
    assert text == expected
