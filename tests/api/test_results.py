import io
import json
import pickle
import shutil
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image
from polars.testing import assert_frame_equal

import manycast
from manycast.api.options import ForecastOptions
from schemas.settings import Settings
from schemas.tables import TABLES
from tests.integration import format_1
from tests.panels import make_monthly_frame, make_panel

FRAME = make_monthly_frame(make_panel(3, 40)).select(
    "ds", "y", store=pl.col("unique_id").replace("s002", "<b>"), product=pl.lit("007")
)
OPTIONS = {"horizon": 3, "id": ["store", "product"], "models": ["naive", "drift"], "workers": 1}


@pytest.fixture(scope="module")
def results():
    return manycast.forecast(FRAME, **OPTIONS)


def test_every_setting_is_a_typed_keyword_argument():
    assert {"horizon", *ForecastOptions.__annotations__} == set(Settings.model_fields)


def test_unknown_option_names_the_nearest():
    with pytest.raises(manycast.InputError, match="Did you mean windows"):
        manycast.forecast(FRAME, window=2)


@pytest.mark.parametrize("table", ["predictions", "metrics"])
def test_key_columns_follow_the_id(results, table):
    keys = results[table][:, :3].unique()
    assert sorted(keys.rows()) == [(f"{s}/007", s, "007") for s in ("<b>", "s000", "s001")]
    assert keys.columns == ["unique_id", "store", "product"]


def test_saved_run_loads_with_equal_tables_and_is_compared_with_the_previous(results, tmp_path):
    first = results.save(tmp_path, report=False)
    loaded = manycast.load(tmp_path)
    for name, table in results.tables.items():
        assert_frame_equal(loaded[name], table)
    assert (loaded.summary.verdict, loaded.summary.horizon) == (results.summary.verdict, 3)
    manycast.forecast(FRAME.with_columns(pl.col("y") + 1), **OPTIONS).save(tmp_path, report=False)
    revised = manycast.load(tmp_path / "latest", pandas=True).changes.query(
        "kind == 'revised_forecast'"
    )
    assert (revised["current"] - revised["previous"]).tolist() == pytest.approx([1] * 9)
    assert_frame_equal(manycast.load(first).forecasts, results.forecasts)
    with pytest.raises(manycast.RunFailedError, match="max_loss=1"):
        manycast.forecast(FRAME.filter(store="s000"), **OPTIONS).save(tmp_path)
    assert len(list((tmp_path / "runs").iterdir())) == 2


def test_save_writes_a_report_that_the_manifest_lists(results, tmp_path):
    directory = Path(results.save(tmp_path))
    files = json.loads((directory / "run.json").read_text())["files"]
    assert {"report.html", *(f"{table}.parquet" for table in TABLES)} <= set(files)


def test_format_1_run_loads_plots_and_reports(tmp_path):
    shutil.unpack_archive(format_1.ARCHIVE, tmp_path)
    directory = next(tmp_path.rglob("runs")).parent
    loaded = manycast.load(directory)
    assert set(loaded.tables) == set(TABLES)
    stored = pl.read_parquet(directory / "latest/predictions.parquet").drop("run_id")
    assert_frame_equal(loaded.predictions.select(stored.columns), stored)
    expected = {(store or None, product) for store, product in format_1.KEYS}
    assert set(loaded.metrics["store", "product"].rows()) == expected
    assert "Zürich" in loaded.plot({"store": "Zürich", "product": "007"}).title
    assert "<!doctype html>" in loaded.report(tmp_path / "a/report.html").read_text().lower()
    assert "Leaderboard" in loaded._repr_html_()


def test_load_names_a_missing_or_damaged_run(results, tmp_path):
    with pytest.raises(manycast.InputError, match="has no run"):
        manycast.load(tmp_path)
    Path(results.save(tmp_path, report=False), "series.parquet").write_text("damaged")
    with pytest.raises(manycast.InputError, match="Cannot read the run"):
        manycast.load(tmp_path)


def test_plot_selects_by_id_or_keys(results):
    plot = results.plot("s001/007")
    assert plot == results.plot({"store": "s001"}) != results.plot("s000/007")
    assert np.asarray(Image.open(io.BytesIO(plot._repr_png_())).convert("L")).std() > 5
    assert "largest series" in results.plot().title
    with pytest.raises(manycast.InputError, match="matches 3"):
        results.plot({"product": "007"})
    with pytest.raises(manycast.InputError, match=r"The kinds: .*backtests"):
        results.plot("s001/007", "missing")


def test_html_summary_escapes_text_and_results_can_be_pickled(results):
    copy = pickle.loads(pickle.dumps(results))
    copy.manifest.notes.append("<script>")
    html = copy._repr_html_()
    assert "&lt;script&gt;" in html and "<script>" not in html and "drift" in html


def test_progress_bar_is_shown_on_request(capsys):
    manycast.forecast(FRAME, **OPTIONS)
    assert capsys.readouterr().err == ""
    manycast.forecast(FRAME, progress=True, **OPTIONS)
    assert "3/3" in capsys.readouterr().err


def make_price_frame():
    """Units are exactly 100 - 10 * price in store 1, and 200 - 10 * price in store 2."""
    price = np.random.default_rng(0).uniform(1, 3, (2, 33))
    units = np.where(np.arange(33) < 30, [[100], [200]] - 10 * price, np.nan)
    frame = make_monthly_frame({"1": units[0], "2": units[1]}, price=price.ravel())
    return frame.select(store=pl.col("unique_id").cast(int), month="ds", units="y", price="price")


@pytest.fixture(scope="module")
def priced():
    options = {"id": "store", "value": "units", "regressor": "price", "workers": 1, "windows": 1}
    return manycast.forecast(make_price_frame(), 3, models="linear_trend", **options)


def test_what_if_returns_the_known_effect(priced):
    future = make_price_frame().filter(pl.col("units").is_null())
    raised = priced.what_if({"price": lambda price: price + 1})
    assert raised["difference"].to_list() == pytest.approx([-10] * 6)
    assert raised["forecast"].to_list() == priced.forecasts["forecast"].to_list()
    assert priced.what_if({"price": 2})["what_if"].to_list() == pytest.approx([80] * 3 + [180] * 3)
    one_row = future[4].with_columns(pl.col("price") + 0.5).to_pandas()
    assert priced.what_if(one_row)["difference"].to_list() == pytest.approx([0, 0, 0, 0, -5, 0])
    assert priced.what_if(make_price_frame())["difference"].to_list() == [0] * 6


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"cost": 1}, "'cost' is not a regressor"),
        ({"price": "low"}, "must be a finite number"),
        ({"price": [1, 2]}, "must be one value"),
        (pl.DataFrame({"shop": [1], "price": [1]}), "'shop' is not a key"),
        (pl.DataFrame({"store": [3], "price": [1]}), "matches store=3"),
        (pl.DataFrame({"store": [1, 1], "price": [1, 2]}), "several rows"),
        (pl.DataFrame({"month": [date(2010, 1, 1)], "price": [9]}), "in its history"),
        (pl.DataFrame({"month": ["1/7/12"], "price": [9]}), "ISO 8601"),
    ],
)
def test_what_if_refuses_changes_that_it_cannot_apply(priced, changes, message):
    with pytest.raises(manycast.InputError, match=message):
        priced.what_if(changes)


def test_what_if_needs_regressors_and_a_model_that_uses_them(results):
    with pytest.raises(manycast.InputError, match="regressor="):
        results.what_if({"price": 1})
    naive = manycast.forecast(make_price_frame(), id="store", regressor="price", models="naive")
    with pytest.raises(manycast.InputError, match="naive, which cannot use regressors"):
        naive.what_if({"price": 1})
