import io
import sqlite3
from contextlib import closing

import cloudpickle
import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import Ridge

import manycast
from manycast.models.user.estimator import EstimatorModel
from tests.panels import make_monthly_frame

LENGTH, HORIZON, SERIES_COUNT = 60, 3, 8


def make_promotion_frame():
    """A promotion adds 40% to a level of 100 times the series' number. The future has none."""
    rng, is_past = np.random.default_rng(0), np.arange(LENGTH + HORIZON) < LENGTH
    promotion = (rng.random((SERIES_COUNT, LENGTH + HORIZON)) < 0.2) * is_past * 1.0
    y = (1 + 0.4 * promotion) * rng.normal(1, 0.01, promotion.shape)
    series = {str(i): np.where(is_past, 100 * i * row, np.nan) for i, row in enumerate(y, 1)}
    return make_monthly_frame(series, promotion=promotion.ravel())


def test_regressor_is_trained_once_and_never_cached(tmp_path):
    log = tmp_path / "fits.log"

    class LoggingRidge(Ridge):
        def fit(self, x, y):
            with log.open("a") as file:
                file.write("fit\n")
            return super().fit(x, y)

    options = {"regressor": "promotion", "windows": 0, "workers": 1, "cache": tmp_path}
    results = manycast.forecast(make_promotion_frame(), models=LoggingRidge(), **options)
    assert set(results.forecasts["model"]) == {"LoggingRidge"}
    changed = results.what_if({"promotion": 1}).with_columns(level=pl.col("unique_id").cast(int))
    assert (changed["forecast"] / changed["level"]).to_numpy() == pytest.approx(100, abs=6)
    assert (changed["difference"] / changed["level"]).to_numpy() == pytest.approx(40, abs=8)
    assert log.read_text() == "fit\n"
    with closing(sqlite3.connect(tmp_path / "fits.sqlite")) as connection:
        entries = connection.execute("SELECT value FROM fits").fetchall()
    assert not any(b"Ridge" in value for (value,) in entries)


def test_pickle_in_a_cache_entry_is_not_loaded():
    buffer, x = io.BytesIO(), np.eye(2)
    np.savez(buffer, estimator=np.array([cloudpickle.dumps(Ridge().fit(x, [0, 1]))]))
    state = dict(np.load(io.BytesIO(buffer.getvalue())))
    with pytest.raises(TypeError, match="never loaded"):
        EstimatorModel.from_estimator(Ridge, "ridge").predict(state, x)


def test_what_if_of_auto_changes_only_the_changed_series():
    options = {"regressor": "promotion", "models": "auto", "windows": 1, "workers": 1}
    results = manycast.forecast(make_promotion_frame(), **options)
    changed = results.what_if(pl.DataFrame({"unique_id": ["2"], "promotion": [1]}))
    is_changed = changed["unique_id"] == "2"
    assert changed.filter(~is_changed)["difference"].abs().max() < 1e-9
    assert changed.filter(is_changed)["difference"].min() > 10
