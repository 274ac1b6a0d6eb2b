"""Bounds on forecasts and intervals, from settings and from the data."""

import numpy as np
import pytest

import manycast
from manycast.core.errors import InputError
from tests.panels import make_monthly_frame

COLUMNS = ["forecast", "median", "lo_95", "lo_80", "hi_80", "hi_95"]
NOISE = np.random.default_rng(0).normal(0, 1, 48)
RISING = np.linspace(55, 96, 48) + NOISE


def forecast_drift(series, value="y", **options):
    frame = make_monthly_frame(series).rename({"y": value})
    return manycast.forecast(frame, 12, models=["drift"], workers=1, **options)


def get_values(results, series):
    return results.forecasts.filter(unique_id=series).select(COLUMNS).to_numpy()


def test_settings_bound_every_column_of_forecasts_and_backtests():
    results = forecast_drift({"up": RISING, "down": RISING[::-1]}, lower=52, upper=98)
    for table in (results.forecasts, results.predictions):
        values = table.select(COLUMNS).to_numpy()
        assert (values.min(), values.max()) == (52, 98)


def test_lower_above_upper_is_refused():
    with pytest.raises(InputError, match="lower=5 is above upper=2"):
        forecast_drift({"a": RISING}, lower=5, upper=2)


@pytest.mark.parametrize(
    ("name", "is_capped"),
    [("occupancy_pct", True), ("Share (%)", True), ("sales", False), ("pct_of_target", False)],
)
def test_percentage_is_recognized_by_column_name(name, is_capped):
    assert (get_values(forecast_drift({"a": RISING}, name), "a").max() == 100) == is_capped


def test_saturation_and_running_totals_are_recognized_by_values():
    total = np.cumsum(np.r_[np.random.default_rng(1).poisson(20, 36), np.zeros(12)])
    series = {
        "saturated": np.minimum(RISING + 7, 100),
        "counts": np.r_[RISING[:-2].round(), 100, 100],
        "meter": total,
    }
    results = forecast_drift(series)
    assert get_values(results, "saturated").max() == 100
    assert get_values(results, "counts")[-1, 0] > 105
    values = get_values(results, "meter")
    assert values.min() >= total[-1] and (np.diff(values, axis=0) >= 0).all()
