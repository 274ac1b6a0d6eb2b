"""Score forecasts on the validation and test folds of a partition."""

from dataclasses import dataclass

import numpy as np

from manycast.core.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    compute_offsets,
    concatenate_ranges,
)
from manycast.evaluation.accuracy import DistributionErrors, Metrics, RaggedErrors
from manycast.panel.distribution import PredictiveDistribution
from manycast.panel.folds import TEST, VALIDATION
from manycast.panel.forecast_batch import ForecastBatch
from manycast.panel.partition import Partition


@dataclass(frozen=True)
class ScoredForecasts:
    """One model on a partition of K folds, B of which are backtests."""

    forecasts: ForecastBatch
    distribution: PredictiveDistribution
    is_scored: BoolArray  # (B,)
    in_sample: Metrics
    out_of_sample: Metrics
    in_sample_totals: FloatArray  # (3, B), from `RaggedErrors.compute_totals`
    out_of_sample_totals: FloatArray


class Backtests:
    """The B validation and test folds of a partition."""

    def __init__(self, partition: Partition) -> None:
        self.partition, statistics = partition, partition.statistics
        self.folds: IntArray = np.flatnonzero(np.isin(partition.folds.split, (VALIDATION, TEST)))
        self.split = partition.folds.split[self.folds]
        self.series = partition.folds.series[self.folds]
        self.actuals, self.mase_scale = (
            partition.actuals[self.folds],
            statistics.mase_scale[self.folds],
        )
        self._scales = (self.mase_scale, statistics.rmsse_scale[self.folds])
        lengths = statistics.lengths[self.folds]
        self._points = concatenate_ranges(statistics.offsets[self.folds], lengths)
        self._observed, self._offsets = statistics.observed[self._points], compute_offsets(lengths)

    def score_points(self, points: FloatArray) -> Metrics:
        """Return the out-of-sample metrics of the point forecasts `points` (K, H)."""
        return self._get_errors(points).compute_metrics()

    def score(
        self, forecasts: ForecastBatch, distribution: PredictiveDistribution
    ) -> ScoredForecasts:
        fitted = forecasts.fitted[self._points]
        in_sample = RaggedErrors(self._observed, fitted, self._offsets, *self._scales)
        out_of_sample = self._get_errors(distribution.mean)
        quantiles = DistributionErrors(self.actuals, distribution, self.folds, self.mase_scale)
        return ScoredForecasts(
            forecasts,
            distribution,
            forecasts.is_fitted[self.folds],
            in_sample.compute_metrics(),
            out_of_sample.compute_metrics() | quantiles.compute_metrics(),
            in_sample.compute_totals(),
            out_of_sample.compute_totals(),
        )

    def _get_errors(self, points: FloatArray) -> RaggedErrors:
        offsets = np.arange(len(self.folds) + 1) * self.partition.max_horizon
        forecast = points[self.folds].ravel()
        return RaggedErrors(self.actuals.ravel(), forecast, offsets, *self._scales)
