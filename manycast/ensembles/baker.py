"""After Lee Baker's winning entry in the Kaggle tourism competition."""

import numpy as np

from manycast.core.arrays import IntArray, concatenate_ranges, divide_or_nan, sum_segments
from manycast.ensembles.weighted import EnsembleSpec, WeightedEnsemble
from manycast.models.registry import register_model
from manycast.panel.panel import Panel
from manycast.panel.partition import Partition


@register_model
class Baker(WeightedEnsemble):
    """An ensemble of constant growth and two linear trends, weighted by backtests and by R²."""

    name: str = "baker"

    def make_spec(self, panel: Panel | None) -> EnsembleSpec:
        # Baker's weights are not public. These priors only favour the line as its R² rises.
        groups: dict[str, dict[str, float]] = {
            "R² below 0.5": {"baker_growth": 4, "weighted_trend": 1, "linear_trend": 0.25},
            "R² 0.5 to 0.9": {"baker_growth": 4, "weighted_trend": 1, "linear_trend": 0.5},
            "R² above 0.9": {"baker_growth": 4, "weighted_trend": 1, "linear_trend": 1},
        }
        return EnsembleSpec(groups, _classify_by_r_squared)


def _classify_by_r_squared(partition: Partition) -> IntArray:
    statistics = partition.statistics
    n, offsets, values = statistics.lengths, statistics.offsets, statistics.interpolated
    time = concatenate_ranges(np.zeros_like(n), n) - np.repeat((n - 1) / 2, n)
    y = values - np.repeat(sum_segments(values, offsets) / n, n)
    ty, tt, yy = (sum_segments(terms, offsets) for terms in (time * y, time**2, y**2))
    return np.digitize(np.nan_to_num(divide_or_nan(ty, tt) * divide_or_nan(ty, yy)), [0.5, 0.9])
