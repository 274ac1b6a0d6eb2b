"""A small run from Python starts no process, and its results are those of the workers."""

from polars.testing import assert_frame_equal

import manycast
from manycast.api import executors
from tests.panels import make_monthly_frame, make_panel


def test_when_a_small_run_is_inline_then_its_tables_equal_those_of_workers(monkeypatch):
    frame = make_monthly_frame(make_panel(5, 60))
    expected = manycast.forecast(frame, workers=1)
    monkeypatch.delattr(executors, "ProcessPool")
    actual = manycast.forecast(frame)
    for table in ("forecasts", "predictions", "metrics", "fits", "weights", "decomposition"):
        left, right = (
            results[table].drop("run_id", strict=False) for results in (actual, expected)
        )
        assert_frame_equal(left, right, check_exact=True)
