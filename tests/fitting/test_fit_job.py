"""A fit that crashes its process fails alone."""

import os
import signal

import numpy as np

from manycast.execution.process_pool import ProcessPool
from manycast.fitting.fit_job import FitJob, FitTask
from manycast.models.base import LocalModel
from manycast.panel.forecast_batch import Forecast
from manycast.pipeline.problem import define_problem
from manycast.readers import read_dataset
from schemas.settings import Settings
from tests.panels import make_monthly_frame


class CrashingModel(LocalModel):
    name: str = "crashing"

    def forecast(self, data):
        if data.y[-1] == 13:
            os.kill(os.getpid(), signal.SIGSEGV)
        return Forecast(data.y[-1:], data.y, np.ones(1))


def test_when_a_fit_crashes_its_process_then_only_that_fold_fails():
    settings = Settings(horizon=1, windows=0)
    frame = make_monthly_frame({"a": [1, 2, 3], "b": [11, 12, 13], "c": [4, 5, 6]})
    problem = define_problem(read_dataset(frame, settings), settings)
    job = FitJob(
        problem.all_folds, [FitTask(CrashingModel(), np.arange(3), {})], problem.context, 60
    )
    with ProcessPool(1) as pool:
        forecasts = pool.call(job)["crashing"]
    assert forecasts.failures == {1: ("crash", "crashed its process")}
    np.testing.assert_array_equal(forecasts.point, [[3], [np.nan], [6]])
