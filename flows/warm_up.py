"""Compile and cache the Numba kernels, by small real forecasts: python -m flows.warm_up"""

import numpy as np
import polars as pl

import manycast


def make_frame(period: str, length: int, season_length: int) -> pl.DataFrame:
    """Return 12 seasonal series, of which the first is intermittent and the second has a gap."""
    season = 1 + 0.3 * np.sin(np.arange(length) * 2 * np.pi / season_length)
    means = np.outer([0.3, *range(100, 1200, 100)], season)
    y = np.random.default_rng(0).poisson(means).astype(float)
    y[1, length // 2] = np.nan
    dates = (np.datetime64("2015-01", period) + np.arange(length)).astype("M8[D]")  # type: ignore[call-overload]
    ids = np.arange(len(y)).astype(str).repeat(length)
    return pl.DataFrame({"unique_id": ids, "ds": np.tile(dates, len(y)), "y": y.ravel()})


def compile_kernels() -> None:
    """Run the default models on a monthly and a daily panel."""
    for frame in (make_frame("M", 96, 12), make_frame("D", 420, 7)):
        manycast.forecast(frame, 3, windows=1)


if __name__ == "__main__":
    compile_kernels()
