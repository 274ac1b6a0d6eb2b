"""Seeded panels, and helpers for reading results."""

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

BASELINES = ["mean", "naive", "seasonal_naive", "drift"]


def make_monthly_frame(series, start="2010-01", **columns):
    """A long table from {id: values}. NaN leaves a row out. `start` may be {id: month}."""
    frames = []
    for name, values in series.items():
        first = np.datetime64(start if isinstance(start, str) else start.get(name, "2010-01"))
        dates = np.arange(first, first + np.timedelta64(len(values), "M")).astype("M8[D]")
        frames.append(pl.DataFrame({"unique_id": name, "ds": dates, "y": np.array(values, float)}))
    frame = pl.concat(frames).with_columns(**{k: pl.Series(v) for k, v in columns.items()})
    return frame.fill_nan(None) if columns else frame.filter(pl.col("y").is_not_nan())


def make_seasonal_series(length, seed=0, season=12, noise=0.03):
    rng, time = np.random.default_rng(seed), np.arange(length)
    level = np.cumsum(rng.normal(0.003, noise / 3, length)) + rng.uniform(3, 8)
    cycle = 0.2 * np.sin(2 * np.pi * (time / season + rng.random()))
    return np.exp(level + cycle + rng.normal(0, noise, length))


def make_panel(count, length, seed=0):
    return {f"s{i:03}": make_seasonal_series(length, seed * 1000 + i) for i in range(count)}


def get_first_row(frame, **where):
    return frame.filter(**where).row(0, named=True)


def get_column(frame, name, **where):
    return frame.filter(**where)[name].to_numpy()


def assert_same_tables(left, right):
    assert left.tables.keys() == right.tables.keys()
    for name in left.tables:
        actual, reference = (
            results[name].drop("seconds", strict=False) for results in (left, right)
        )
        assert_frame_equal(actual, reference, check_exact=True)
