"""A fold's result is the same, to the last bit, alone and in any batch."""

import numpy as np
import pytest

from manycast.models.base import GlobalModel
from manycast.models.inputs import GlobalTrainingSet
from manycast.models.registry import get_model_classes
from tests.models.batches import forecast_series, make_context
from tests.panels import make_seasonal_series

NAMES = ["mean", "naive", "seasonal_naive", "drift", "theta", "ces", "ets", "log_ets", "imapa"]
NAMES += ["mstl", "pooled_smoothing", "pooled_net", "pooled_linear", "pooled_trees"]


@pytest.mark.parametrize("name", NAMES)
def test_when_folds_are_batched_with_degenerate_ones_then_each_result_is_unchanged(name):
    model, rng, state = get_model_classes()[name](), np.random.default_rng(0), None
    regular = [make_seasonal_series(n, seed=n) for n in (13, 24, 31, 60, 61, 97, 120)]
    degenerate = [np.zeros(30), np.full(30, 5.0), np.arange(30.0), rng.poisson(0.2, 40) * 1.0]
    degenerate += [rng.standard_cauchy(50) * 1e90, rng.random(26) * 1e-200, np.r_[1, np.zeros(40)]]
    series = [y for pair in zip(regular, degenerate, strict=True) for y in pair]
    if isinstance(model, GlobalModel):
        state = model.train(GlobalTrainingSet(regular, make_context([12], 7)))
    together = forecast_series(model, series, 7, [12], state)
    assert np.isfinite(together.point[2::2]).all()
    for fold, y in enumerate(series):
        alone = forecast_series(model, [y], 7, [12], state)
        assert (together.forms[fold], together.failures.get(fold)) == (
            alone.forms[0],
            alone.failures.get(0),
        )
        np.testing.assert_array_equal(together.point[fold], alone.point[0])
        np.testing.assert_array_equal(together.standard_error[fold], alone.standard_error[0])
        np.testing.assert_array_equal(together.fitted[together.get_slice(fold)], alone.fitted)
