"""The values that R's fable and forecast packages give for the studies and two textbook tables."""

import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx

import manycast
from manycast.studies import DATA_DIRECTORY, STUDIES
from tests.panels import BASELINES, get_column, get_first_row

TEXTBOOK_METRICS = ("me", "rmse", "mae", "mpe", "mape", "mase", "rmsse", "acf1")
STOCHASTIC_MODELS = ["nnar", "calendar_net"]


def get_reference_file(name):
    """Files that are not actual to distribute. docs/studies.md says what they are."""
    path = Path(os.environ.get("REFERENCE_DATA", ""), name)
    if not path.is_file():
        pytest.skip(f"needs {name} in the directory REFERENCE_DATA")
    return path


@pytest.fixture(scope="module")
def tourism():
    return STUDIES["tourism"].forecast()


@pytest.fixture(scope="module")
def beer():
    return STUDIES["beer"].forecast()


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("naive", (15.87398, 20.86763, 1, 3.37021)),
        ("drift", (18.77235, 20.42724, 0.87174, 2.90272)),
        ("mean", (105.64912, 46.16405, 2.72495, 7.87546)),
        ("linear_trend", (46.00581, 29.98067, 1.07703, 3.73756)),
        ("growth_naive", (14.98496, 20.84386, 0.91489, 2.88190)),
    ],
)
def test_when_tourism_runs_then_means_equal_fables(tourism, model, expected):
    pairs = tourism.pairs.filter(model=model).drop("unique_id", "model")
    board = [
        get_first_row(tourism.leaderboard, model=model, split=s) for s in ("train", "validation")
    ]
    assert len(pairs) == 518
    assert pairs.mean().row(0) == approx(expected, abs=5e-6)
    assert [row[m] for m in ("mape", "mase") for row in board] == approx(expected, abs=5e-6)


@pytest.mark.parametrize(
    ("model", "fitted", "fable"), [("holt", 503, 3.347), ("damped", 494, 3.289)]
)
def test_when_a_tourism_series_is_too_short_then_it_has_an_issue_and_no_score(
    tourism, model, fitted, fable
):
    row = get_first_row(tourism.leaderboard, model=model, split="validation")
    short = set(tourism.issues.filter(model=model, kind="too_short")["unique_id"])
    assert (row["series"], len(short)) == (fitted, 518 - fitted)
    assert not short & set(tourism.metrics.filter(model=model)["unique_id"])
    assert row["mase"] <= fable
    assert len(tourism.forecasts) == 518 * 4
    assert tourism.forecasts["lo_95"].min() >= 0


def test_when_tourism_runs_then_each_trend_equals_scipys(tourism):
    from scipy.stats import linregress

    wide = pl.read_csv(DATA_DIRECTORY / "tourism_yearly.csv", infer_schema=False).cast(pl.Float64)
    assert len(tourism.trends) == 518
    for row in tourism.trends.gather_every(20).iter_rows(named=True):
        y = wide[row["unique_id"]].drop_nulls()[:-4].to_numpy()
        line = linregress(np.arange(len(y)), y)
        result = (row["slope"], row["r_squared"], row["p_value"])
        assert result == approx((line.slope, line.rvalue**2, line.pvalue))


def test_when_kaggles_file_is_studied_then_each_series_equals_fable():
    from manycast.api import run_in_memory

    study = STUDIES["tourism"]
    fable = pl.read_csv(get_reference_file("kaggle_tourism_fable_Y1_Y10.csv"))
    settings = study.settings(models=fable["model"].unique().to_list())
    actual = run_in_memory(
        get_reference_file("kaggle_tourism_data.csv"), settings, run=study.run_pipeline
    ).metrics
    for row in fable.iter_rows(named=True):
        result = get_first_row(
            actual, unique_id=row["unique_id"], model=row["model"], split=row["split"]
        )
        assert [result[m] for m in TEXTBOOK_METRICS] == approx(
            [row[m] for m in TEXTBOOK_METRICS], rel=1e-8, abs=1e-6
        )


def get_test_mape(results, model):
    return get_first_row(results.leaderboard, model=model, split="test")["mape"]


def test_when_beer_runs_then_closed_forms_match_to_the_digit(beer):
    exact = dict(zip(BASELINES, (23.4889, 18.1317, 3.8898, 20.9196), strict=True))
    for model, expected in {**exact, "calendar_linear": 5.8057}.items():
        assert get_test_mape(beer, model) == approx(expected, abs=5e-5)
    january = get_first_row(beer.monthly_errors, model="calendar_linear")["forecast"]
    validation = get_first_row(beer.metrics, model="calendar_linear", split="validation")["rmse"]
    assert (january, validation) == approx((12048.17, 1550.66), abs=5e-3)
    tree = get_first_row(beer.metrics, model="calendar_tree", split="test")
    assert (tree["mape"], tree["rmse"]) == approx((5.16, 965.60), abs=5e-3)
    chosen = get_first_row(
        beer.tuning, model="calendar_tree", cutoff=tree["cutoff"], is_chosen=True
    )
    assert chosen["setting"] == "cp=0.001"


def test_when_beer_runs_then_searches_do_as_well_as_r(beer):
    fit = get_first_row(
        beer.fits, model="ets", cutoff=get_first_row(beer.metrics, split="test")["cutoff"]
    )
    assert fit["form"] == "ETS(M,A,M)"
    assert 2539 < fit["aicc"] <= 2541.433
    for model, limit in (("ets", 3.9), ("arima", 3.75), ("arima_full", 4.45)):
        assert get_test_mape(beer, model) <= limit


def test_when_arima_has_rs_order_then_january_is_close_to_rs():
    results = STUDIES["beer"].forecast(models=["arima"], param=["arima.order=1,1,2,2,1,1"])
    january = get_first_row(results.predictions, split="test", step=1)
    result = (january["forecast"], january["lo_95"], january["hi_95"])
    assert result == approx((12958.70, 11893.62, 14023.77), rel=2e-3)
    assert get_test_mape(results, "arima") == approx(3.69, abs=0.05)


def test_when_beer_runs_with_ten_seeds_then_the_medians_hold(beer):
    fixed = beer.predictions.filter(
        ~pl.col("model").is_in([*STOCHASTIC_MODELS, "mean", "naive", "drift", "average"]),
        split="test",
    )
    others = fixed["forecast"].to_numpy().reshape(6, 10)
    scores = []
    for seed in range(10):
        results = STUDIES["beer"].forecast(
            models=STOCHASTIC_MODELS, seed=seed, validation="", windows=0
        )
        tested = results.predictions.filter(split="test")
        average = np.vstack([others, tested["forecast"].to_numpy().reshape(2, 10)]).mean(axis=0)
        if seed == 0:
            assert average == approx(
                get_column(beer.predictions, "forecast", model="average", split="test")
            )
        error = 100 * np.mean(np.abs(1 - average / tested["y"].to_numpy()[:10]))
        scores.append(
            (get_test_mape(results, "nnar"), get_test_mape(results, "calendar_net"), error)
        )
    nnar, calendar_net, average = np.median(scores, axis=0)
    assert calendar_net <= 5.81  # R's calendar_linear, which its published 4.91 improves on
    assert nnar <= 6.1
    assert average <= 2.8


def assert_textbook(results, expected):
    for model, values in expected.items():
        row = get_first_row(results.metrics, model=model, split="test")
        # Half a unit of the third decimal, and half of the fourth: 14.57749 is printed as 14.578.
        assert [row[metric] for metric in TEXTBOOK_METRICS] == approx(values, abs=5.5e-4)


def test_when_australian_beer_is_tested_then_the_textbook_table_follows():
    expected = {
        "drift": (-54.019, 64.901, 58.876, -13.582, 14.578, 4.117, 3.867, -0.074),
        "mean": (-13.775, 38.447, 34.825, -3.970, 8.283, 2.435, 2.291, -0.069),
        "naive": (-51.400, 62.693, 57.400, -12.955, 14.184, 4.014, 3.736, -0.069),
        "seasonal_naive": (5.200, 14.311, 13.400, 1.148, 3.169, 0.937, 0.853, 0.132),
    }
    results = manycast.forecast(
        DATA_DIRECTORY / "aus_beer_production.csv", models=BASELINES, test=10
    )
    assert_textbook(results, expected)


def test_when_googles_close_is_tested_then_the_textbook_table_follows():
    expected = {
        "drift": (-49.824, 53.070, 49.824, -6.992, 6.992, 6.990, 4.743, 0.604),
        "mean": (116.945, 118.032, 116.945, 16.235, 16.235, 16.407, 10.548, 0.496),
        "naive": (-40.384, 43.432, 40.384, -5.673, 5.673, 5.666, 3.881, 0.496),
    }
    results = manycast.forecast(
        get_reference_file("goog_close.csv"), models=BASELINES, test=19, season=1
    )
    assert_textbook(results, expected)
