"""`auto` on simulated daily sales, whose true means are known."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

import manycast
from data.simulate_retail import PROMOTION_UPLIFT, simulate_sales
from manycast.preprocessing.holiday_detection import detect_country
from manycast.readers import read_dataset
from schemas.settings import Settings

CUTOFF, HORIZON = date(2026, 11, 15), 42
KEYS = ["store", "category", "product"]
COLUMNS = {"id": KEYS, "value": "units", "regressor": ["price", "promotion"]}


@pytest.fixture(scope="module")
def sales():
    return simulate_sales(date(2024, 1, 1), CUTOFF, HORIZON, seed=1)


@pytest.fixture(scope="module")
def results(sales):
    """West's cider has no history, and is launched a week into the horizon."""
    is_hidden = (pl.col("store") == "West") & (pl.col("product") == "Cider")
    visible = sales.filter(~is_hidden | (pl.col("date") > CUTOFF + timedelta(7)))
    return manycast.forecast(visible.drop("expected"), HORIZON, models="auto", **COLUMNS)


@pytest.fixture(scope="module")
def forecasts(sales, results):
    new_ids = results.series.filter(status="new")["unique_id"].to_list()
    joined = results.forecasts.join(sales.rename({"date": "ds"}), [*KEYS, "ds"])
    return joined.with_columns(is_new=pl.col("unique_id").is_in(new_ids))


def compute_ratio(frame):
    return frame["forecast"].sum() / frame["expected"].sum()


def test_peaks_and_promotions_are_forecast(forecasts):
    known = forecasts.filter(is_new=False)
    assert compute_ratio(known) == approx(1, abs=0.05)
    assert compute_ratio(known.filter(ds=date(2026, 11, 27))) == approx(1, abs=0.15)  # Black Friday
    assert compute_ratio(known.filter(ds=date(2026, 12, 23))) == approx(1, abs=0.15)
    assert compute_ratio(known.filter(promotion=1)) == approx(1, abs=0.08)


def test_closed_days_are_zero_and_open_days_are_not(forecasts):
    known = forecasts.filter(is_new=False)
    closed = known.filter(expected=0)
    assert len(closed) == 2 * 11 + 6 * 4  # two holidays, and South's Sundays
    assert closed.select(pl.max_horizontal("forecast", "median", "hi_95").max()).item() == 0
    assert known.filter(pl.col("expected") > 0)["forecast"].min() > 1


def test_contributions_sum_to_the_forecast_and_recover_the_uplift(results, forecasts):
    drivers = results.contributions.pivot("driver", index=["unique_id", "ds"], values="value")
    rows = forecasts.select("unique_id", "ds", "forecast", is_promoted="promotion").join(
        drivers, ["unique_id", "ds"]
    )
    assert {"level", "season", "holidays", "price", "promotion"} <= {*drivers.columns}
    totals = rows.select(pl.sum_horizontal(drivers.columns[2:])).to_series()
    assert totals.to_numpy() == approx(rows["forecast"].to_numpy(), abs=1e-6)
    promoted = rows.filter(is_promoted=1)
    share = promoted["promotion"].sum() / promoted["forecast"].sum()
    assert share == approx(1 - 1 / PROMOTION_UPLIFT, abs=0.07)


def test_new_product_is_forecast_from_its_keys_and_labelled(results, forecasts):
    new = forecasts.filter(is_new=True)
    assert new["unique_id"].unique().to_list() == ["West/Drinks/Cider"]
    is_launched = pl.col("ds") > CUTOFF + timedelta(7)
    assert compute_ratio(new.filter(is_launched)) == approx(1, abs=0.3)
    assert new.filter(~is_launched)["hi_95"].to_list() == [0] * 7
    for table in ("observations", "metrics"):
        assert "West/Drinks/Cider" not in results[table]["unique_id"]


def test_backtests_include_the_season_being_forecast(results):
    cutoffs = results.metrics.filter(split="validation")["cutoff"].unique().sort()
    assert len(cutoffs) == 3
    assert cutoffs[0] == CUTOFF - timedelta(364)


def test_events_table_marks_holidays_and_promotions(sales):
    results = manycast.forecast(sales.drop("expected"), 14, models="naive", country="us", **COLUMNS)
    thanksgiving = results.events.filter(name="Thanksgiving Day")
    assert thanksgiving["ds"].to_list() == [
        date(2024, 11, 28),
        date(2025, 11, 27),
        date(2026, 11, 26),
    ]
    assert thanksgiving["unique_id"].is_null().all()
    promoted = sales.filter(pl.col("date") <= CUTOFF + timedelta(14), promotion=1)
    assert len(results.events.filter(kind="regressor", name="promotion")) == len(promoted)


@pytest.mark.parametrize("country", ["US", "DE", "JP", "none"])
def test_calendar_is_detected_only_where_holidays_have_an_effect(country):
    import holidays

    dates = pl.date_range(date(2023, 1, 1), date(2025, 6, 30), eager=True)
    calendar = {} if country == "none" else holidays.country_holidays(country)
    expected = np.array([50 if day in calendar else 100 for day in dates])
    y = np.random.default_rng(0).poisson(expected).astype(float)
    panel = read_dataset(pl.DataFrame({"ds": dates, "y": y}), Settings()).panel
    assert detect_country(panel, int(panel.last_period[0])) == country


def test_december_peak_of_a_single_series_is_forecast():
    dates = pl.date_range(date(2021, 1, 1), date(2023, 11, 25), eager=True)
    y = np.where(dates.dt.month() == 12, 60, 30) + np.random.default_rng(0).normal(
        0, 1.5, len(dates)
    )
    forecasts = manycast.forecast(pl.DataFrame({"ds": dates, "y": y}), 30, models="auto").forecasts
    assert forecasts.filter(pl.col("ds").dt.month() == 12)["forecast"].mean() == approx(60, rel=0.1)


def test_user_events_and_categorical_regressors_have_effects(tmp_path):
    rng = np.random.default_rng(0)
    dates = pl.date_range(date(2025, 1, 1), date(2025, 10, 31), eager=True)
    displays = rng.choice(["aisle", "front", "shelf"], len(dates))
    is_fair = np.arange(len(dates)) % 37 == 2
    expected = 100 * np.where(displays == "front", 1.5, 1) * np.where(is_fair, 2, 1)
    y = np.where(np.arange(len(dates)) < 290, expected * rng.normal(1, 0.03, len(dates)), np.nan)
    pl.DataFrame({"name": "fair", "start": dates.filter(is_fair)}).write_csv(
        tmp_path / "events.csv"
    )
    frame = pl.DataFrame({"ds": dates, "y": y, "display": displays}).fill_nan(None)
    options = {"regressor": "display", "events": tmp_path / "events.csv", "windows": 0}
    results = manycast.forecast(frame, 14, models="demand_trees", **options)
    assert is_fair[290:].any()
    assert results.forecasts["forecast"].to_numpy() == approx(expected[290:], rel=0.08)


def test_later_values_change_no_earlier_forecast(sales):
    """Covers the choice of a calendar, closures, group curves and the regressors' effects."""
    day = CUTOFF - timedelta(14)
    is_ragged = (pl.col("product") == "Cider") & (pl.col("date") > CUTOFF - timedelta(40))
    frame = sales.filter(~is_ragged, pl.col("date") >= date(2025, 3, 1), pl.col("store") != "West")
    noise = pl.Series(np.random.default_rng(1).integers(0, 5, len(frame)))
    changed = frame.with_columns(
        units=pl.col("units") * pl.when(pl.col("date") > day).then(noise).otherwise(1)
    )
    before, after = (
        manycast.forecast(x.drop("expected"), 14, models="auto", test=14, **COLUMNS).predictions
        for x in (frame, changed)
    )
    earlier = [x.filter(pl.col("cutoff") <= day).drop("y") for x in (before, after)]
    assert {"demand_trees", "auto"} <= {*earlier[0].filter(cutoff=day)["model"]}
    assert_frame_equal(*earlier, check_exact=True)
    assert not before.drop("y").equals(after.drop("y"))


def test_mistyped_value_recurs_neither_tomorrow_nor_next_year():
    dates = pl.date_range(date(2024, 1, 1), date(2025, 8, 31), eager=True)
    y = np.random.default_rng(0).normal(100, 5, len(dates))
    y[[-358, -1]] *= 10
    frame = pl.DataFrame({"ds": dates, "y": y})
    forecasts = manycast.forecast(frame, 14, models="demand_trees", windows=0).forecasts
    assert forecasts["median"].to_numpy() == approx(100, rel=0.08)
