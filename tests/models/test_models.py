from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx

import manycast
from manycast.pipeline.model_lookup import get_builtin_models
from tests.panels import (
    BASELINES,
    get_column,
    get_first_row,
    make_monthly_frame,
    make_panel,
    make_seasonal_series,
)

FAST_PARAMETERS = ["nnar.repeats=2", "calendar_net.size=1", "calendar_net.decay=0"]


def test_when_every_model_runs_then_each_has_valid_forecasts_and_nested_intervals():
    series = {name: y[:48] for name, y in make_panel(24, 48).items()}
    slow = {"arima", "arima_full", "nnar", "calendar_net"}
    quick = manycast.forecast(
        make_monthly_frame(series),
        6,
        models=[m for m in get_builtin_models() if m not in slow],
        windows=1,
    )
    rest = manycast.forecast(
        make_monthly_frame({"s": make_seasonal_series(72)}),
        6,
        models=list(slow),
        param=FAST_PARAMETERS,
        windows=1,
    )
    predictions = pl.concat([quick.predictions, rest.predictions])
    assert set(predictions["model"]) == set(get_builtin_models())
    bounds = predictions.select("lo_95", "lo_80", "forecast", "hi_80", "hi_95").to_numpy()
    assert (np.diff(bounds) >= 0).all()
    assert (bounds[:, 3] > bounds[:, 1]).all()
    board = pl.concat([quick.leaderboard, rest.leaderboard]).filter(split="validation")
    assert board["mape"].max() < 25
    for model in (
        "ets",
        "log_ets",
        "theta",
        "ces",
        "mstl",
        "airline",
        "arima",
        "pooled_net",
        "pooled_trees",
        "auto",
    ):
        assert get_first_row(board, model=model)["mape"] < 7, model


@pytest.mark.parametrize("name", ["mean", "naive", "seasonal_naive", "drift"])
def test_when_intervals_are_the_models_then_baselines_follow_the_textbook(name):
    y, h = make_seasonal_series(40) + 1000, np.arange(1, 15)
    changes = np.diff(y)
    se = {
        "mean": np.full(14, y.std(ddof=1) * np.sqrt(1 + 1 / 40)),
        "naive": np.sqrt(np.mean(changes**2) * h),
        "seasonal_naive": np.sqrt(np.mean((y[12:] - y[:-12]) ** 2) * ((h - 1) // 12 + 1)),
        "drift": changes.std(ddof=1) * np.sqrt(h * (1 + h / 39)),
    }[name]
    result = manycast.forecast(
        make_monthly_frame({"a": y}), 14, models=name, intervals="model"
    ).forecasts
    assert (result["hi_95"] - result["forecast"]).to_numpy() == approx(1.959964 * se)


def test_when_trees_are_stored_as_arrays_then_they_predict_as_scikit_learn_does():
    from sklearn.ensemble import HistGradientBoostingRegressor

    from manycast.models.tree_arrays import export_trees, predict_trees

    x = np.random.default_rng(0).normal(size=(800, 5)).astype(np.float32)
    model = HistGradientBoostingRegressor(max_depth=5, max_iter=20).fit(x, 3 + x[:, 0] * x[:, 1])
    assert predict_trees(export_trees(model), x) == approx(model.predict(x))


def test_when_parameters_are_set_then_the_models_use_them():
    y = make_seasonal_series(60)
    param = [
        "growth_naive.rate=0.2",
        "ets.form=(A,Ad,N)",
        "arima.order=1,1,0",
        "average.members=naive,mean",
    ]
    models = ["growth_naive", "ets", "arima", "average"]
    results = manycast.forecast(
        make_monthly_frame({"a": y}), 12, models=models, param=param, windows=0
    )
    assert get_first_row(results.predictions, model="growth_naive", step=12)["forecast"] == approx(
        y[-1] * 1.2
    )
    assert get_first_row(results.predictions, model="average")["forecast"] == approx(
        (y[-1] + y.mean()) / 2
    )
    assert get_first_row(results.fits, model="ets")["form"] == "ETS(A,Ad,N)"
    assert get_first_row(results.fits, model="arima")["form"] == "ARIMA(1,1,0)"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": "thetta"}, "Did you mean theta"),
        ({"param": "ets.shape=1"}, "It has: form"),
        ({"models": "ets", "param": "ets.form=XYZ"}, "such as MAM"),
        ({"models": "naive", "param": "ets.form=MAM"}, "not among `models`"),
        ({"models": "average", "param": "average.members=best,naive"}, "listed members"),
        ({"horizon": 9000}, "200 years"),
        ({"horizon": -1}, "horizon"),
        ({"test": 40}, "leaves no series"),
        ({"test": "soon"}, "number of points or a date"),
        ({"plot": "b"}, "no series with values has that id"),
    ],
)
def test_when_a_setting_is_wrong_then_the_message_names_it(options, message):
    with pytest.raises(manycast.InputError, match=message):
        manycast.forecast(make_monthly_frame({"a": make_seasonal_series(30)}), **options)


def test_when_logs_are_taken_then_the_mean_is_bias_adjusted_and_the_median_is_not():
    y = make_seasonal_series(50, noise=0.3)
    variance = np.mean(np.diff(np.log(y)) ** 2) * np.arange(1, 4)
    options = {"horizon": 3, "models": "naive", "transform": "log", "intervals": "model"}
    mean = manycast.forecast(make_monthly_frame({"a": y}), **options)
    median = manycast.forecast(
        make_monthly_frame({"a": y}), back_transform="median", **options
    ).forecasts
    assert mean.forecasts["forecast"].to_numpy() == approx(y[-1] * (1 + variance / 2))
    assert median["forecast"].to_numpy() == approx(y[-1])
    assert median["lo_95"].to_numpy() == approx(y[-1] * np.exp(-1.959964 * np.sqrt(variance)))
    assert mean.fits["form"][0] == "naive on logs, mean"


def test_when_spread_grows_with_the_root_of_the_level_then_box_cox_finds_a_half():
    time = np.arange(240)
    y = (10 + time / 4 + 2 * np.sin(time * np.pi / 6)) ** 2
    series = {"a": y, "signed": y - 500}
    results = manycast.forecast(
        make_monthly_frame(series), models="drift", transform="boxcox", windows=0
    )
    assert get_column(results.coefficients, "value", term="lambda") == approx([0.5], abs=0.03)
    assert results.issues.filter(kind="transform")["unique_id"].to_list() == ["signed"]


def make_price_frame(future):
    rng = np.random.default_rng(0)
    price = rng.uniform(5, 15, 60 + future)
    y = 500 - 20 * price + rng.normal(0, 1, len(price))
    return make_monthly_frame({"a": np.r_[y[:60], np.full(future, np.nan)]}, price=price), y[60:]


def test_when_a_regressor_drives_the_series_then_models_that_can_use_it_do():
    frame, future = make_price_frame(6)
    regression_models = [
        "linear_trend",
        "calendar_linear",
        "arima",
        "nnar",
        "calendar_tree",
        "auto",
    ]
    results = manycast.forecast(
        frame, models=[*regression_models, "ets"], regressor="price", param=FAST_PARAMETERS[:1]
    )
    for model in regression_models:
        forecast = get_column(results.predictions, "forecast", model=model, split="future")
        assert np.abs(forecast - future).mean() < 15, model
    for model in ("linear_trend", "arima"):
        assert get_first_row(results.coefficients, model=model, term="price")["value"] == approx(
            -20, abs=0.3
        )
    assert (
        "cannot use regressors"
        in get_first_row(results.issues, model="ets", kind="regressors")["message"]
    )


def test_when_a_future_regressor_is_missing_then_the_error_names_column_and_date():
    with pytest.raises(manycast.InputError, match=r"'price' has no value on 2015-05-01.*horizon=4"):
        manycast.forecast(make_price_frame(4)[0], 6, models=BASELINES, regressor="price")


def test_when_a_model_is_given_to_statsforecast_then_it_forecasts_as_in_a_run():
    from statsforecast import StatsForecast

    from manycast.models.adapter import AsStatsForecast

    frame = make_monthly_frame(make_panel(2, 30))
    models = [AsStatsForecast("growth_naive", 12, rate=0.1), AsStatsForecast("linear_trend", 12)]
    engine = StatsForecast(models, "1mo")
    actual = manycast.forecast(frame, 3, models="linear_trend", intervals="model").forecasts
    for reference in (
        engine.forecast(3, frame, level=[80]),
        engine.fit(frame).predict(3, level=[80]),
    ):
        assert reference["linear_trend-hi-80"].to_numpy() == approx(actual["hi_80"].to_numpy())
        assert reference["growth_naive"][0] == approx(frame["y"][29] * 1.1 ** (1 / 12))


def test_when_a_constant_is_added_then_arimas_interval_keeps_its_width():
    y = 100 + np.random.default_rng(0).normal(0, 3, 60)
    options = {"models": "arima", "param": "arima.order=0,1,1,0,1,1", "intervals": "model"}
    result = manycast.forecast(
        make_monthly_frame({"low": y, "high": y + 1e5}), 1, windows=0, **options
    ).forecasts
    assert (result["hi_95"] - result["forecast"]).to_numpy() == approx(1.96 * 3, rel=0.3)


def test_when_a_discontinued_series_has_no_future_regressor_then_the_others_are_forecast():
    frame = make_price_frame(6)[0].rename({"price": "slope"})
    frame = pl.concat([frame, frame.head(30).with_columns(unique_id=pl.lit("old"))])
    results = manycast.forecast(frame, models="linear_trend", regressor="slope")
    assert results.series.select("status", "model").rows() == [
        ("ok", "linear_trend"),
        ("stale", "seasonal_naive"),
    ]
    assert set(results.coefficients["term"]) == {"intercept", "slope", "slope (regressor)"}


def test_when_only_an_ensemble_is_named_then_it_is_the_selected_model():
    assert set(
        manycast.forecast(make_monthly_frame(make_panel(2, 40)), models="baker").forecasts["model"]
    ) == {"baker"}


def test_when_a_model_is_registered_then_the_manual_describes_it():
    manual = (Path(__file__).parents[2] / "docs/models.md").read_text(encoding="utf-8")
    assert [name for name in get_builtin_models() if f"`{name}`" not in manual] == []
