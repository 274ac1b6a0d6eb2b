"""No reconciliation weight or interval of a total may depend on data after its cutoff."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from manycast.pipeline.tables.total_scores import TotalScores
from tests.reconciliation.support import make_keyed_frame, make_sales, run_forecast

OPTIONS = {"horizon": 6, "models": ["theta"], "windows": 5, "test": 6, "lead_time": 3}


def record_backtests(values):
    """Return each window's distributions of all levels and spans, by ascending cutoff."""
    records = []

    def record_window(self, grouping, span, split, forecast, base_mean):
        quantiles = forecast.compute_quantiles({"lo_80": 0.1, "hi_80": 0.9}).values()
        records.append(np.ravel([forecast.distribution.mean, base_mean, *quantiles]))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TotalScores, "add_window", record_window)
        run_forecast(make_keyed_frame(values), total=["store", "product"], **OPTIONS)
    return np.concatenate(records).reshape(6, -1)


# The cutoffs are the periods 41, 44, 47, 50 and 53, and 59 for the test window.
@pytest.mark.parametrize(("cutoff", "window_count"), [(47, 3), (59, 6)])
def test_when_later_values_change_then_earlier_totals_do_not(cutoff, window_count):
    values = np.round(make_sales(66))
    values[0, 0, [46, 47, 58, 59]] = np.nan  # interpolation would read past the cutoffs
    changed = values.copy()
    changed[:, :, cutoff + 1 :] *= np.random.default_rng(1).uniform(-3, 9, (4, 3, 65 - cutoff))
    before, after = record_backtests(values), record_backtests(changed)
    assert_array_equal(before[:window_count], after[:window_count])
    assert (before[window_count:] != after[window_count:]).any(axis=1).all()
