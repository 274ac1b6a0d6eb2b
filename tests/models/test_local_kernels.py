"""The compiled local models, against StatsForecast and statsmodels."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from statsforecast import models as reference
from statsforecast.ces import cesmodel, forecast_ces
from statsforecast.mstl import mstl
from statsforecast.theta import forecast_theta, thetamodel
from statsmodels.tsa.exponential_smoothing.ets import ETSModel
from statsmodels.tsa.seasonal import STL, seasonal_decompose

from manycast.models.ets import compute_ets_components
from manycast.models.ets_estimation import EtsFits, EtsForm
from manycast.models.mstl import extract_seasonals
from manycast.models.registry import get_model_classes
from manycast.models.stl import extract_seasonal
from manycast.preprocessing.seasonality import compute_seasonal_indices, is_seasonal
from tests.models.batches import forecast_series
from tests.panels import make_seasonal_series


def forecast_one(name, y, horizon, season_length=1):
    return forecast_series(get_model_classes()[name](), [y], horizon, [season_length])


def make_random_walk(length, seed):
    return 100 + np.cumsum(np.random.default_rng(seed).normal(0.5, 3, length))


@pytest.mark.parametrize(
    ("name", "estimator"),
    [
        ("mean", reference.HistoricAverage()),
        ("naive", reference.Naive()),
        ("seasonal_naive", reference.SeasonalNaive(12)),
        ("drift", reference.RandomWalkWithDrift()),
    ],
)
def test_when_baselines_are_batched_then_they_agree_with_statsforecast(name, estimator):
    series = [make_seasonal_series(length, seed=length) for length in (12, 40, 29)]
    actual = forecast_series(get_model_classes()[name](), series, 15, [12])
    for fold, y in enumerate(series):
        expected = estimator.forecast(y, 15, fitted=True)
        assert actual.point[fold] == approx(expected["mean"])
        assert actual.fitted[actual.get_slice(fold)] == approx(expected["fitted"], nan_ok=True)


@pytest.mark.parametrize("form", ["A N N", "A Ad A", "M A A", "M N A", "M Ad N"])
def test_when_ets_is_fitted_then_it_agrees_with_statsmodels_at_its_parameters(form):
    y, form = make_seasonal_series(96, seed=3), EtsForm(*form.split())
    fits = EtsFits(y, np.array([0, 96]), 12, form)
    actual, kinds = fits.forecast(14), {"A": "add", "M": "mul", "N": None}
    coefficients = {name: values[0] for name, values in actual.coefficients.items()}
    known = {"initial_level": coefficients["level"], "initial_trend": coefficients.get("slope")}
    if form.season != "N":
        seasonal = fits.parameters[0, -11:] * fits.scales[0]
        known["initial_seasonal"] = np.r_[-seasonal.sum(), seasonal]
    components = kinds[form.error], kinds[form.trend[0]], form.trend == "Ad", kinds[form.season]
    model = ETSModel(pd.Series(y), *components, 12, initialization_method="known", **known)
    expected = model.smooth([coefficients[name] for name in form.smoothing_names])
    assert actual.fitted == approx(expected.fittedvalues.to_numpy())
    assert actual.point[0] == approx(expected.forecast(14).to_numpy())
    deviance = actual.statistics["aic"][0] - 2 * (form.count_parameters(12) + 1)
    assert deviance == approx(-2 * expected.llf - 96 * np.log(2 * np.pi * np.e / 96))
    paths = expected.simulate(14, anchor="end", repetitions=4000, rng=np.random.default_rng(0))
    correction = np.sqrt(96 / (96 - form.count_parameters(12)))
    # The formula is of first order in relative errors, which are large if the season is ignored.
    tolerance = 0.1 if form == EtsForm("M", "Ad", "N") else 0.06
    assert actual.standard_error[0] == approx(paths.std(axis=1).to_numpy() * correction, tolerance)
    assert compute_ets_components(y, 12, str(form))["level"] == approx(expected.level.to_numpy())


def test_when_the_season_is_multiplicative_then_ets_selects_and_continues_it():
    time = np.arange(84)
    y = (100 + 5 * time) * (1 + 0.4 * np.sin(time * np.pi / 6))
    noise = np.random.default_rng(0).normal(1, 0.01, 72)
    actual = forecast_one("ets", y[:72] * noise, 12, 12)
    assert actual.forms[0].endswith(",M)")
    assert actual.point[0] == approx(y[72:], rel=0.03)


def test_when_a_simpler_ets_form_is_selected_then_it_has_only_its_own_coefficients():
    series = [make_seasonal_series(72), np.random.default_rng(1).normal(100, 1, 72)]
    actual = forecast_series(get_model_classes()["ets"](), series, 3, [12])
    assert np.isfinite(actual.coefficients["gamma"]).tolist() == [True, False]


def test_when_ces_is_fitted_then_it_agrees_with_statsforecast_at_its_parameters():
    rng, time, kinds = np.random.default_rng(0), np.arange(50), set()
    series = [make_random_walk(50, seed) for seed in range(6)]
    series += [y + rng.uniform(0, 60) * np.sin(time * np.pi / 2) for y in series]
    series += [rng.uniform(50, 150, 4)[time % 4] * y / 100 for y in series]
    series += [100 + np.cumsum(rng.normal(0, 5, (13, 4)), axis=0).ravel() for _ in range(4)]
    actual = forecast_series(get_model_classes()["ces"](), series, 9, [4])
    excess = []
    for fold, y in enumerate(series):
        kind = actual.forms[fold][4]
        kinds.add(kind)
        parameters = {name: values[fold] for name, values in actual.coefficients.items()}
        fixed = reference.AutoCES(4, kind).fit(y)
        excess.append(actual.statistics["aicc"][fold] - fixed.model_["aicc"])
        model = cesmodel(y.copy(), 4, kind, **parameters, nmse=1)
        assert actual.point[fold] == approx(forecast_ces(model, 9)["mean"])
        assert actual.fitted[actual.get_slice(fold)] == approx(model["fitted"])
        assert actual.statistics["aicc"][fold] == approx(model["aicc"])
    assert kinds == set("NSPF")
    assert np.mean(excess) < 0.5


@pytest.mark.parametrize("seed", range(4))
def test_when_theta_is_fitted_then_it_agrees_with_statsforecast(seed):
    y = make_random_walk(60, seed) + np.random.default_rng(seed + 9).normal(0, 4, 60)
    actual = forecast_one("theta", y, 8)
    alpha, theta = (actual.coefficients[name][0] for name in ("alpha", "theta"))
    # The second fitted value determines the initial level.
    level = (actual.fitted[1] - alpha * y[0]) / (1 - alpha) - (1 - 1 / theta) * y[0]
    fixed = thetamodel(y, 1, "DOTM", level, alpha, theta, 1)
    assert actual.fitted[1:] == approx((y - fixed["residuals"])[1:])
    assert actual.point[0] == approx(forecast_theta(fixed, 8)["mean"])
    optimized = reference.DynamicOptimizedTheta().fit(y).model_["residuals"]
    assert np.sum((y - actual.fitted)[3:] ** 2) < 1.01 * np.sum(optimized[3:] ** 2)


def test_when_theta_has_an_additive_season_then_its_fitted_values_follow_it():
    y = 10 * np.sin(np.arange(72) * np.pi / 6) + np.random.default_rng(0).normal(0, 0.5, 72)
    actual = forecast_one("theta", y, 12, 12)
    assert np.nanmean(np.abs(y - actual.fitted)) < 1
    assert actual.point[0] == approx(10 * np.sin(np.arange(12) * np.pi / 6), abs=1)


@pytest.mark.parametrize("rate", [0.05, 0.3, 2])
def test_when_demand_is_intermittent_then_imapa_agrees_with_statsforecast(rate):
    y = np.random.default_rng(0).poisson(rate, 150) * 3.0
    actual, expected = forecast_one("imapa", y, 2), reference.IMAPA().forecast(y, 2, fitted=True)
    assert actual.point[0] == approx(expected["mean"], rel=0.02)
    assert np.nanmedian(np.abs(actual.fitted - expected["fitted"])) < 0.002 * y.mean()


@pytest.mark.parametrize(("length", "m"), [(8, 4), (61, 7), (104, 52), (300, 24), (2500, 7)])
def test_when_stl_is_compiled_then_it_agrees_with_statsmodels(length, m):
    y, jump = (
        make_random_walk(length, m) + 9 * np.sin(np.arange(length) * 2 * np.pi / m),
        -(-m // 10),
    )
    expected = STL(y, m, 11, seasonal_deg=0, trend_jump=jump, low_pass_jump=jump).fit().seasonal
    assert extract_seasonal(y, m, 11) == approx(expected, abs=0.01)


def test_when_there_are_two_seasons_then_mstl_agrees_with_statsforecast():
    y = make_random_walk(200, 0) + 9 * np.sin(np.arange(200) * np.pi / 2)
    expected = mstl(y, [4, 10])
    for m, seasonal in extract_seasonals(y, [4, 10]).items():
        assert seasonal == approx(expected[f"seasonal{m}"].to_numpy(), abs=1e-6)


@pytest.mark.parametrize("m", [7, 12])
@pytest.mark.parametrize("kind", ["additive", "multiplicative"])
def test_when_seasonal_indices_are_compiled_then_they_agree_with_statsmodels(m, kind):
    y = make_seasonal_series(50)
    expected = seasonal_decompose(y, kind, period=m).seasonal[:m]
    assert compute_seasonal_indices(y, m, kind == "multiplicative") == approx(expected)


def test_when_a_series_has_two_clear_seasons_then_it_is_seasonal_and_noise_is_not():
    assert is_seasonal(np.arange(24) / 4 + np.sin(np.arange(24) * np.pi / 6), 12)
    noise = np.random.default_rng(0).normal(size=(200, 120))
    assert 0.02 < np.mean([is_seasonal(y, 12) for y in noise]) < 0.15
