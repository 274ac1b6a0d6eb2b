"""Seeded panels with key columns, and a pipeline that runs in the test's process."""

from concurrent.futures import Future
from itertools import product

import numpy as np
import polars as pl

from manycast.api import Results
from manycast.core.sink import MemorySink
from manycast.pipeline.stages import run_pipeline
from manycast.readers import read_dataset
from schemas.settings import Settings

BOUNDS = ["lo_95", "lo_80", "median", "hi_80", "hi_95"]


class InProcessExecutor:
    slots = 1

    def submit(self, name, job):
        future = Future()
        future.set_result(job())
        return future


def run_forecast(frame, transform_dataset=lambda dataset: dataset, **options):
    settings, sink = Settings(**options), MemorySink()
    dataset = transform_dataset(read_dataset(frame, settings))
    summary = run_pipeline(dataset, settings, InProcessExecutor(), sink)
    return Results(sink.collect_tables(), summary)


def make_keyed_frame(values, start="2015-01", unit="M"):
    """A long table from `values` (stores, products, periods). NaN leaves a row out."""
    dates = (np.datetime64(start, unit) + np.arange(values.shape[2])).astype("M8[D]")
    keys = pl.DataFrame(
        [
            (f"r{store % 2}", f"s{store:03}", f"p{item:03}")
            for store, item in product(*map(range, values.shape[:2]))
        ],
        ["region", "store", "product"],
        orient="row",
    )
    frame = keys.join(pl.DataFrame({"ds": dates}), how="cross", maintain_order="left_right")
    return frame.with_columns(y=values.astype(float).ravel()).filter(pl.col("y").is_not_nan())


def make_sales(length=54, seed=0):
    """Return (4, 3, length): seasonal values with a common random walk."""
    rng, time = np.random.default_rng(seed), np.arange(length)
    common = np.cumsum(rng.normal(0, 0.03, length)) + 0.3 * np.sin(time * np.pi / 6)
    return np.exp(rng.uniform(2, 5, (4, 3, 1)) + common + rng.normal(0, 0.2, (4, 3, length)))
