"""A forecast as a distribution, of which the point forecasts and intervals are summaries."""

from dataclasses import dataclass

import numpy as np

from manycast.core.arrays import BoolArray, FloatArray, IntArray

DECILES = np.arange(1, 10) / 10


@dataclass(frozen=True)
class PredictiveDistribution:
    """For K folds of H steps."""

    mean: FloatArray  # (K, H)
    probabilities: FloatArray  # (Q,) ascending, and including `DECILES`
    quantiles: FloatArray  # (Q, K, H), non-decreasing along the first axis

    @property
    def median(self) -> FloatArray:
        """(K, H)"""
        return self.get_quantile(0.5)

    def get_quantile(self, probability: float) -> FloatArray:
        """Return (K, H). `probability` must be one of `probabilities`."""
        (index,) = np.flatnonzero(np.isclose(self.probabilities, probability, 0, 1e-9))
        quantile: FloatArray = self.quantiles[index]
        return quantile

    def get_interval(self, level: float) -> tuple[FloatArray, FloatArray]:
        """Return the bounds, each (K, H), of the central interval of `level` percent."""
        return self.get_quantile(0.5 - level / 200), self.get_quantile(0.5 + level / 200)

    def select(self, folds: IntArray | BoolArray, step_count: int) -> PredictiveDistribution:
        """Return the first `step_count` steps of `folds`."""
        return PredictiveDistribution(
            self.mean[folds, :step_count], self.probabilities, self.quantiles[:, folds, :step_count]
        )
