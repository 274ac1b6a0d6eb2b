"""Compute the metrics of `schemas.metrics` for many folds at once."""

from collections.abc import Callable, Mapping

import numpy as np

from manycast.core.arrays import BoolArray, FloatArray, IntArray, divide_or_nan, sum_segments
from manycast.panel.distribution import PredictiveDistribution
from schemas.metrics import DISTRIBUTION_METRICS, METRICS

type Metrics = dict[str, FloatArray]  # each (folds,), NaN where undefined

MASE_OUTLIER_THRESHOLD = 10  # a fold on which every model exceeds this may not dominate a choice


class RaggedErrors:
    """A `ForecastErrors` for the K segments of `offsets`. Points with a NaN are skipped."""

    def __init__(
        self,
        actual: FloatArray,
        forecast: FloatArray,
        offsets: IntArray,
        mase_scale: FloatArray,
        rmsse_scale: FloatArray,
    ) -> None:
        self.actual, self.forecast, self.error = actual, forecast, actual - forecast
        self.mase_scale, self.rmsse_scale = mase_scale, rmsse_scale
        self._offsets, self._missing = offsets, np.flatnonzero(np.isnan(self.error))
        self._counts = np.diff(offsets) - np.diff(np.searchsorted(self._missing, offsets))
        self.mean_error = self.mean(self.error)
        self.mean_absolute_error = self.mean(np.abs(self.error))
        self.mean_squared_error = self.mean(self.error**2)
        self.mean_absolute_actual = self.mean(np.abs(actual))

    def mean(self, terms: FloatArray) -> FloatArray:
        if len(self._missing):
            terms = terms.copy()
            terms[self._missing] = 0
        return divide_or_nan(sum_segments(terms, self._offsets), self._counts)

    def compute_autocorrelation(self) -> FloatArray:
        centred = self.error - np.repeat(self.mean_error, np.diff(self._offsets))
        variance = self.mean(centred * centred)
        centred[self._missing] = 0
        products = centred * np.roll(centred, -1)
        products[self._offsets[1:] - 1] = 0  # these pairs span two segments
        # Errors that differ only by rounding have no autocorrelation.
        rounding = 1e-26 * (self.mean_squared_error + self.mean_absolute_actual**2)
        return divide_or_nan(self.mean(products), np.where(variance > rounding, variance, np.nan))

    def compute_totals(self) -> FloatArray:
        """Return (3, K): the sums of errors, of absolute errors and of absolute actuals."""
        means = [self.mean_error, self.mean_absolute_error, self.mean_absolute_actual]
        totals: FloatArray = np.nan_to_num(np.array(means) * self._counts)
        return totals

    def compute_metrics(self) -> Metrics:
        return _evaluate(METRICS, self)


class DistributionErrors:
    """A `QuantileErrors` for the `folds` (K,) of `distribution`, whose `actuals` are (K, H)."""

    def __init__(
        self,
        actuals: FloatArray,
        distribution: PredictiveDistribution,
        folds: IntArray,
        mase_scale: FloatArray,
    ) -> None:
        self._actuals, self._distribution, self._folds = actuals, distribution, folds
        self.mase_scale, self._is_missing = mase_scale, np.isnan(actuals)
        self._counts = (~self._is_missing).sum(axis=1)

    def get_error(self, probability: float) -> FloatArray:
        error: FloatArray = (
            self._actuals - self._distribution.get_quantile(probability)[self._folds]
        )
        error[self._is_missing] = 0
        return error

    def mean(self, terms: FloatArray | BoolArray) -> FloatArray:
        return divide_or_nan(terms.sum(axis=1), self._counts)

    def compute_metrics(self) -> Metrics:
        return _evaluate(DISTRIBUTION_METRICS, self)


def _evaluate[T](metrics: Mapping[str, Callable[[T], FloatArray]], errors: T) -> Metrics:
    with np.errstate(all="ignore"):
        values = {name: metric(errors) for name, metric in metrics.items()}
    return {name: np.where(np.isfinite(x), x, np.nan) for name, x in values.items()}
