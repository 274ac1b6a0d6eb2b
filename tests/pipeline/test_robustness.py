"""Anomalies, exclusions, regressors and clock changes, through the whole pipeline."""

from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

import manycast
from manycast.calendars import Calendar
from manycast.core.errors import InputError
from manycast.preprocessing.exclusions import parse_excluded_range
from tests.panels import get_column, make_monthly_frame

SEASON = 500 + 120 * np.cos(2 * np.pi * np.arange(72) / 12)
CLEAN = SEASON[:60] + np.random.default_rng(0).normal(0, 8, 60)
DAYS = np.diff(np.arange("2007-01", "2013-02", dtype="M8[M]").astype("M8[D]")).astype(float)


def forecast(frame, horizon=12, **options):
    return manycast.forecast(frame, horizon, workers=1, **options)


def scale_points(points, factor):
    y = CLEAN.copy()
    y[points] *= factor
    return y


@pytest.fixture(scope="module")
def results():
    series = {
        "clean": CLEAN,
        "typo": scale_points(-1, 10),
        "lockdown": scale_points(slice(49, 54), 0.1),
        "shift": scale_points(slice(57, None), 2),
        "gap": scale_points(slice(38, 47), np.nan),
        "flow": 40 * DAYS[:60] + (CLEAN - SEASON[:60]) / 4,
    }
    return forecast(make_monthly_frame(series, "2007-01"), models=["auto"])


@pytest.mark.parametrize("name", ["clean", "typo", "lockdown", "gap", "shift"])
def test_auto_forecasts_the_season_at_the_current_level(results, name):
    expected = SEASON[60:] * (2 if name == "shift" else 1)
    assert get_column(results.forecasts, "forecast", unique_id=name) == approx(expected, rel=0.06)


def test_february_of_a_leap_year_has_29_days(results):
    forecasts = get_column(results.forecasts, "forecast", unique_id="flow")
    assert forecasts[:3] == approx([40 * 31, 40 * 29, 40 * 31], rel=0.005)


def test_anomalies_are_listed_and_recent_ones_are_issues(results):
    counts = results.anomalies.group_by("unique_id", "kind", "action").len().sort("unique_id")
    assert counts.rows() == [
        ("lockdown", "temporary_shift", "imputed", 5),
        ("shift", "level_shift", "history_adjusted", 1),
        ("typo", "outlier", "imputed", 1),
    ]
    typo = results.anomalies.filter(unique_id="typo").row(0, named=True)
    assert (typo["ds"], typo["y"]) == (date(2011, 12, 1), approx(10 * CLEAN[-1]))
    assert typo["expected"] == approx(SEASON[59], rel=0.05)
    issues = results.issues.filter(pl.col("kind").is_in(["outlier", "level_shift"]))
    assert sorted(issues["unique_id"]) == ["shift", "typo"]


def test_long_gap_is_imputed_seasonally_and_not_scored(results):
    filled = get_column(results.observations, "y", unique_id="gap", is_filled=True)
    assert filled == approx(SEASON[38:47], rel=0.06)
    in_gap = pl.col("ds").is_between(date(2010, 3, 1), date(2010, 11, 1))
    actuals = results.predictions.filter(in_gap, unique_id="gap")["y"]
    assert 0 < len(actuals) == actuals.null_count()


def test_excluded_values_change_nothing_and_the_origin_stays():
    points = [0, 1, 40, 41, 42, 59]
    options = {"models": ["naive", "seasonal_naive", "theta"]}
    ranges = ["2009..2010-02", "2013-05..2013-07", "2014-12-15"]
    by_range = forecast(make_monthly_frame({"a": CLEAN}), exclude=ranges, **options)
    flags = np.isin(np.arange(60), points)
    frame = make_monthly_frame({"a": scale_points(points, 7)}, stock_out=flags)
    by_column = forecast(frame, exclude_column="stock_out", **options)
    for table in ("forecasts", "predictions", "metrics", "observations"):
        assert_frame_equal(by_range[table], by_column[table])
    assert by_range.forecasts["ds"][0] == date(2015, 1, 1)
    excluded = by_range.anomalies.filter(kind="excluded")
    assert excluded["y"].to_list() == CLEAN[points].tolist()
    assert by_range.predictions.join(excluded, "ds", "semi")["y"].is_null().all()


def test_wholly_excluded_series_fails_and_the_rest_are_forecast():
    frame = make_monthly_frame({"a": CLEAN, "b": CLEAN[:12], "c": CLEAN}, {"b": "2014-01"})
    series = forecast(frame, models=["naive"], exclude="2014").series.sort("unique_id")
    assert series["status"].to_list() == ["ok", "failed", "ok"]
    with pytest.raises(InputError, match="leaves no values"):
        forecast(frame, models=["naive"], exclude="2000..2020")


@pytest.mark.parametrize(
    ("calendar", "text", "first", "last"),
    [
        (Calendar("day"), "2020-04..2020-06", "2020-04-01", "2020-06-30"),
        (Calendar("day"), "2020-02-29", "2020-02-29", "2020-02-29"),
        (Calendar("day"), "2020Q2", "2020-04-01", "2020-06-30"),
        (Calendar("day", 7), "2020-04-08", "2020-04-06", "2020-04-06"),
        (Calendar("month", anchor=30), "2020-04..2020-06", "2020-04-30", "2020-06-30"),
        (Calendar("month", anchor=30), "2020-04-01..2020-06-01", "2020-04-30", "2020-06-30"),
        (Calendar("second", 3600), "2020-04-08", "2020-04-08 00:00:00", "2020-04-08 23:00:00"),
        (Calendar("second", 3600), "2020-04-08 03:00", *["2020-04-08 03:00:00"] * 2),
    ],
)
def test_excluded_range_covers_whole_months_and_days(calendar, text, first, last):
    dates = calendar.to_dates(np.array(parse_excluded_range(text, calendar)))
    assert list(map(str, dates)) == [first, last]


@pytest.mark.parametrize("text", ["lockdown", "2020-06..2020-04", "2020-04.."])
def test_invalid_excluded_range_is_refused(text):
    with pytest.raises(InputError, match="--exclude"):
        parse_excluded_range(text, Calendar("day"))


def test_categorical_regressor_has_an_effect_per_label():
    labels = np.random.default_rng(0).choice(["a", "b", "c"], 72, p=[0.6, 0.2, 0.2])
    effects = np.select([labels == "b", labels == "c"], [300, -100], 0)
    y = np.r_[CLEAN + effects[:60], np.full(12, np.nan)]
    frame = make_monthly_frame({"a": y}, campaign=labels)
    models = ["theta", "calendar_linear"]
    results = forecast(frame, value="y", regressor="campaign", models=models, publish="theta")
    for model in models:
        forecasts = get_column(results.predictions, "forecast", model=model, split="future")
        assert forecasts == approx(SEASON[60:] + effects[60:], abs=25)
    contributions = get_column(results.contributions, "value", driver="campaign")
    assert contributions == approx(effects[60:], abs=12)


@pytest.mark.parametrize("end", [datetime(2023, 11, 4, 9), datetime(2023, 11, 6, 9)])
def test_daily_pattern_follows_local_time_across_a_clock_change(end):
    zone, end = ZoneInfo("America/Chicago"), end.replace(tzinfo=UTC)
    times = pl.datetime_range(datetime(2023, 10, 23, tzinfo=UTC), end, "1h", eager=True)
    local = times.dt.convert_time_zone(zone.key)
    noise = np.random.default_rng(0).normal(0, 1, len(times))
    frame = pl.DataFrame(
        {"ds": local, "y": 20 + 60 * local.dt.hour().is_between(9, 16).to_numpy() + noise}
    )
    results = forecast(frame, 48, models=["mstl", "seasonal_naive"], windows=1)
    future = results.predictions.filter(split="future")
    hours = future["ds"].dt.replace_time_zone("UTC").dt.convert_time_zone(zone.key).dt.hour()
    expected = 20 + 60 * hours.is_between(9, 16).to_numpy()
    assert future["forecast"].to_numpy() == approx(expected, abs=4)
    assert results.anomalies.is_empty()


def forecast_peak_in_june(y, horizon):
    return np.where(np.arange(horizon) == 5, 1.5 * y.max(), 3)


def test_new_maximum_of_a_spiky_series_is_a_failure_unless_its_peak_is_seasonal():
    spiky, seasonal = np.random.default_rng(0).gamma(2, 2, (2, 48))
    spiky[[17, 33, 45]], seasonal[5::12] = (700, 300, 1200), (400, 600, 800, 1200)
    frame = make_monthly_frame({"seasonal": seasonal, "spiky": spiky})
    results = forecast(frame, models=[forecast_peak_in_june], windows=0)
    assert results.issues.filter(kind="implausible")["unique_id"].to_list() == ["spiky"]
    assert get_column(results.forecasts, "forecast", unique_id="seasonal").max() > 1700
