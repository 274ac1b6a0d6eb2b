"""Cache entries restore a batch of forecasts exactly."""

from dataclasses import asdict

import numpy as np

from manycast.fitting.fold_cache import deserialize_folds, serialize_folds
from manycast.panel.forecast_batch import Failure, Forecast, ForecastBatch, TuningTrial


def test_when_folds_are_serialized_then_all_but_transient_failures_are_restored():
    rng, offsets = np.random.default_rng(0), np.cumsum([0, 3, 0, 5, 2, 4, 1])
    expected, actual = ForecastBatch.allocate(offsets, 2), ForecastBatch.allocate(offsets, 2)
    for fold, form in ((0, "a\nb"), (1, "c"), (2, "a\nb"), (4, "c")):
        arrays = rng.random(2), rng.random(offsets[fold + 1] - offsets[fold]), rng.random(2)
        trials = [TuningTrial("size=1", 1.5, 2.5, True)] * (fold == 4)
        named = {"aic": rng.random()}, {"alpha": rng.random(), f"only {fold}": 1.0}
        expected.set_forecast(fold, Forecast(*arrays, form, *named, trials))
        for name in ("median", "effect of price"):
            expected.get_output(name)[fold] = rng.random(2)
    expected.failures = {3: Failure("too_short", "requires 6"), 5: Failure("timeout", "exceeded")}
    deserialize_folds(serialize_folds(expected, np.arange(6)), actual)
    del expected.failures[5]
    np.testing.assert_equal(asdict(actual), asdict(expected))
