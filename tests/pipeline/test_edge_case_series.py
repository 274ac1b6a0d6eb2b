"""Every series is accounted for, and none affects another."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx
from statsforecast.models import ARIMA

import manycast
from manycast.preprocessing.leading_zeros import count_leading_zeros
from tests.panels import (
    BASELINES,
    get_column,
    get_first_row,
    make_monthly_frame,
    make_panel,
    make_seasonal_series,
)

REGULAR_SERIES = make_panel(12, 72)
EDGE_CASES = {
    "one point": [4],
    "five points": [3, 5, 4, 6, 5],
    "constant": np.full(72, 7),
    "zeros": np.zeros(72),
    "one sale": np.eye(72)[40],
    "sparse": np.random.default_rng(0).poisson(0.3, 72),
    "falling": np.linspace(200, 1, 72) + np.arange(72) % 2,
    "signed": make_seasonal_series(72) - 400,
    "near zero": np.random.default_rng(0).lognormal(-8, 4, 72),
    "stale": make_seasonal_series(30),
    "huge": np.linspace(1, 9, 72) * 1e200,
}
STARTS = {"one point": "2015-12", "five points": "2015-08"}


@pytest.fixture(scope="module")
def mixed():
    return manycast.forecast(
        make_monthly_frame(REGULAR_SERIES | EDGE_CASES, STARTS), 12, models=["auto", "best", "ets"]
    )


def test_when_series_are_edge_cases_then_each_has_a_full_forecast_or_a_reason(mixed):
    statuses = dict(mixed.series.select("unique_id", "status").rows())
    assert statuses.keys() == (REGULAR_SERIES | EDGE_CASES).keys()
    flagged = {name: status for name, status in statuses.items() if status != "ok"}
    assert flagged == dict.fromkeys(["one point", "constant", "zeros"], "fallback") | {
        "stale": "stale",
        "huge": "failed",
    }
    assert mixed.series.filter(pl.col("status") != "ok")["reason"].null_count() == 0
    counts = dict(mixed.forecasts["unique_id"].value_counts().rows())
    assert counts == dict.fromkeys(statuses.keys() - {"huge", "stale"}, 12)


def test_when_a_model_is_not_applicable_then_a_fallback_is_used_under_its_own_name(mixed):
    for name, value in (("one point", 4), ("constant", 7), ("zeros", 0)):
        forecasts = mixed.forecasts.filter(unique_id=name)
        assert forecasts["forecast"].to_numpy() == approx(value)
        assert forecasts["model"][0] in ("naive", "seasonal_naive")
        assert forecasts["model"][0] == get_first_row(mixed.series, unique_id=name)["model"]
        assert not len(mixed.predictions.filter(unique_id=name, model="ets"))
        assert len(mixed.issues.filter(unique_id=name, model="ets"))


def test_when_a_series_was_never_negative_then_no_forecast_or_bound_is(mixed):
    assert mixed.predictions.filter(pl.col("unique_id") != "signed")["lo_95"].min() == 0
    assert mixed.forecasts.filter(unique_id="signed")["lo_95"].min() < 0


def test_when_demand_is_intermittent_then_it_has_its_own_ensemble_and_a_forecast_between_its_rates(
    mixed,
):
    assert get_first_row(mixed.fits, unique_id="sparse", model="auto")["form"].endswith(
        "intermittent"
    )
    forecast = get_column(mixed.forecasts, "forecast", unique_id="sparse").mean()
    assert EDGE_CASES["sparse"].mean() < forecast < EDGE_CASES["sparse"][-6:].mean()
    assert get_column(mixed.forecasts, "forecast", unique_id="near zero").max() < max(
        EDGE_CASES["near zero"]
    )


def test_when_a_series_ended_long_ago_then_it_is_forecast_from_its_own_end(mixed):
    row = get_first_row(mixed.predictions, unique_id="stale", model="auto", split="future")
    assert row["ds"] == date(2012, 7, 1)
    assert mixed.forecasts["ds"].min() == date(2016, 1, 1)


def test_when_stale_series_are_kept_then_forecasts_has_them_from_their_own_end():
    frame = make_monthly_frame({"current": np.arange(72), "stale": np.arange(30)})
    results = manycast.forecast(frame, 2, models="naive", stale="keep")
    assert results.forecasts.filter(step=1)["ds"].to_list() == [date(2016, 1, 1), date(2012, 7, 1)]


@pytest.mark.parametrize("model", ["drift", "linear_trend", "auto"])
def test_when_a_series_ends_two_months_early_then_all_series_cover_the_same_dates(model):
    line = 100 + 5.0 * np.arange(66)
    results = manycast.forecast(
        make_monthly_frame({"a": line[:60], "late": line[:58]}), 6, models=model
    )
    totals = results.forecasts.group_by("ds").agg(pl.sum("forecast"), pl.len()).sort("ds")
    assert totals["len"].to_list() == [2] * 6
    assert totals["forecast"].to_numpy() == approx(2 * line[60:], rel=0.01)
    assert results.series["status"].to_list() == ["ok", "ok"]
    assert results.observations.filter(unique_id="late")["ds"].max() == date(2014, 10, 1)


def test_when_edge_case_series_join_then_others_local_forecasts_stay_the_same(mixed):
    local = ["ets", "ces", "log_ets"]
    alone = manycast.forecast(make_monthly_frame(REGULAR_SERIES), 12, models=local).predictions
    columns = ["unique_id", "model", "cutoff", "ds", "median"]  # a mean's skew is pooled
    together = mixed.predictions.filter(
        pl.col("unique_id").is_in(REGULAR_SERIES), pl.col("model").is_in(local)
    )
    assert_frame_equal(together[columns], alone[columns], check_exact=True, check_row_order=False)


def test_when_a_forecast_diverges_then_the_model_counts_as_failed():
    frame = make_monthly_frame({"a": np.exp(np.arange(30.0))})
    results = manycast.forecast(frame, 12, models="drift", transform="log", windows=0)
    assert get_first_row(results.issues, model="drift")["kind"] == "implausible"
    assert results.forecasts["model"][0] == "seasonal_naive"


def test_when_a_model_raises_then_the_issue_names_series_and_cause():
    frame = make_monthly_frame({"a": make_seasonal_series(9), "b": make_seasonal_series(60)})
    results = manycast.forecast(
        frame, 2, models="arima", param="arima.order=0,1,1,0,1,1", windows=0
    )
    issue = get_first_row(results.issues, model="arima")
    assert (issue["unique_id"], issue["kind"]) == ("a", "error")
    with pytest.raises(Exception) as cause:
        ARIMA((0, 1, 1), 12, (0, 1, 1)).fit(make_seasonal_series(9))
    assert issue["message"] == f"arima raised {cause.type.__name__}: {cause.value}"
    assert results.series["model"].to_list() == ["naive", "arima"]


def test_when_a_fit_times_out_then_only_that_fit_fails():
    options = {"models": ["nnar", "naive"], "param": "nnar.repeats=200", "publish": "nnar"}
    results = manycast.forecast(
        make_monthly_frame(make_panel(2, 200)), windows=0, fit_timeout=0.3, **options
    )
    assert results.issues.filter(model="nnar")["kind"].to_list() == ["timeout"] * 2
    assert set(results.forecasts["model"]) == {"naive"}


def test_when_too_many_series_fail_then_the_run_does():
    frame = make_monthly_frame({"a": make_seasonal_series(30), "huge": EDGE_CASES["huge"]})
    with pytest.raises(manycast.RunFailedError, match=r"1 of 2 series.*'huge'"):
        manycast.forecast(frame, models=BASELINES, max_failed=0.4)


def test_when_weekly_data_lacks_a_season_then_no_seasonal_model_is_fitted():
    days = [date(2024, 1, 5) + timedelta(weeks=week) for week in range(39)]
    results = manycast.forecast(
        pl.DataFrame({"ds": days, "y": make_seasonal_series(39, season=52)}), 4
    )
    assert not {"seasonal_naive", "mstl"} & set(results.predictions["model"])
    assert results.forecasts["ds"][0] == days[-1] + timedelta(weeks=1)
    assert results.leaderboard["rank"][0] == 1


def test_when_a_shop_is_closed_at_night_then_its_hours_are_seasonal_not_intermittent():
    hours = np.arange(24 * 7 * 6)
    expected = np.where((hours % 24 > 8) & (hours % 24 < 20), 50 + 30 * (hours // 24 % 7 > 4), 0)
    times = [datetime(2024, 1, 1) + timedelta(hours=int(hour)) for hour in hours]
    frame = pl.DataFrame({"ds": times, "y": np.random.default_rng(0).poisson(expected)})
    forecasts = manycast.forecast(frame, 168, windows=1).forecasts
    assert np.abs(forecasts["forecast"].to_numpy() - expected[:168]).mean() < 3


def test_when_the_data_is_pandas_then_so_are_the_tables():
    results = manycast.forecast(
        make_monthly_frame(make_panel(2, 30)).to_pandas(), horizon=3, models="naive"
    )
    assert type(results.forecasts).__module__.startswith("pandas")
    assert results.forecasts["forecast"].iloc[0] == approx(make_panel(2, 30)["s000"][-1])


def test_when_a_panel_is_intermittent_then_forecasts_add_up_to_its_demand():
    demand = np.random.default_rng(0).poisson(0.3, (40, 60))
    results = manycast.forecast(
        make_monthly_frame({f"s{i}": y for i, y in enumerate(demand)}), 12, windows=1
    )
    assert results.forecasts["forecast"].mean() == approx(0.3, rel=0.2)


def test_when_one_series_compounds_then_so_does_its_forecast():
    y = 100 * 1.07 ** np.arange(60) * np.random.default_rng(0).lognormal(0, 0.005, 60)
    results = manycast.forecast(pl.DataFrame({"year": np.arange(1960, 2014), "y": y[:54]}), 6)
    assert results.forecasts["forecast"].to_numpy() == approx(y[54:], rel=0.1)


@pytest.mark.parametrize("intervals", ["calibrated", "model", "bootstrap"])
def test_when_the_unit_changes_then_a_transformed_forecast_only_changes_unit(intervals):
    y = np.sqrt(1 + np.arange(60) + np.random.default_rng(0).random(60))
    frame = make_monthly_frame(
        {"a": y, "small": y * 1e-9, "vanishing": y * 1e-200, "jump": [1, 100]}
    )
    result = manycast.forecast(
        frame, 6, models="drift", transform="boxcox", intervals=intervals
    ).forecasts
    for name in ("forecast", "hi_95"):
        assert get_column(result, name, unique_id="small") * 1e9 == approx(
            get_column(result, name, unique_id="a")
        )
    assert result["hi_95"].max() < 1e5


def test_when_a_nearly_constant_series_moves_then_it_does_not_decide_the_verdict():
    outliers = {"rounding": [0.3] * 20 + [0.1 + 0.2] + [0.3] * 45 + [0.5] * 6}
    outliers["step"] = [5] * 20 + [5.01] + [5] * 45 + [9] * 6
    results = manycast.forecast(
        make_monthly_frame(REGULAR_SERIES | outliers), 6, models=["mean", "theta"], windows=1
    )
    assert get_first_row(results.metrics, unique_id="rounding", split="validation")["mase"] is None
    assert results.summary.published == "theta"
    assert results.leaderboard["skill"][0] > 10


def test_when_backtests_lack_two_seasons_then_the_verdict_says_so():
    results = manycast.forecast(make_monthly_frame(make_panel(3, 30)), 12)
    assert "say little about it" in results.summary.verdict


@pytest.fixture(scope="module")
def structural_breaks():
    """The last year of series with a break in them: its actuals, and its forecasts."""
    time = np.arange(132)
    noise = np.random.default_rng(0).lognormal(0, 0.02, 132)
    steady = 1000 * (1 + 0.4 * np.sin(time * np.pi / 6)) * noise
    series = {
        "launched": steady * (time >= 80),
        "young": steady * (time >= 101),
        "ended": steady * (time < 100),
        "shrunken": steady * np.where(time < 102, 10, 1),
        "mistyped": steady * np.where(time == 116, 10, 1),
        "nearly level": 1e9 + steady,
    }
    history = make_panel(20, 120) | {name: y[:120] for name, y in series.items()}
    forecasts = manycast.forecast(make_monthly_frame(history), 12, windows=1).forecasts
    return {
        name: (y[120:], get_column(forecasts, "forecast", unique_id=name))
        for name, y in series.items()
    }


@pytest.mark.parametrize("name", ["launched", "young", "shrunken", "mistyped", "nearly level"])
def test_when_a_series_has_a_structural_break_then_its_forecast_follows_what_came_after(
    structural_breaks, name
):
    actual, forecast = structural_breaks[name]
    assert np.abs(forecast - actual).mean() < 100


def test_when_a_product_has_sold_nothing_for_a_year_then_its_old_season_does_not_return(
    structural_breaks,
):
    assert structural_breaks["ended"][1].tolist() == [0] * 12


def test_when_a_plant_closes_for_a_week_then_it_has_not_ended():
    days = [date(2024, 1, 1) + timedelta(day) for day in range(200)]
    y = make_seasonal_series(200, season=7) * (np.arange(200) < 192)
    results = manycast.forecast(pl.DataFrame({"ds": days, "y": y}), 7, windows=0)
    assert get_first_row(results.fits, model="auto")["form"].endswith("regular")


@pytest.mark.parametrize("rate", [0.02, 0.1, 0.5])
def test_when_demand_is_rare_but_steady_then_its_zeros_are_seldom_taken_for_a_launch(rate):
    demand = np.random.default_rng(0).poisson(rate, (2000, 100)).astype(float)
    assert np.mean([count_leading_zeros(y) > 0 for y in demand]) < 0.005
