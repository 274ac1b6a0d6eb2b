"""Multiple temporal aggregation for intermittent demand (Petropoulos and Kourentzes, 2015)."""

import numpy as np

from manycast.core.arrays import FloatArray
from manycast.core.kernels import compile_kernel
from manycast.models.base import BatchModel, ModelTags
from manycast.models.formulas import compute_ses_error_growth, estimate_fold_sds
from manycast.models.inputs import ModelInputBatch
from manycast.models.registry import register_model
from manycast.panel.forecast_batch import Failure, ForecastBatch

_ALPHAS = np.linspace(0.1, 0.3, 32)  # the candidates for each simple exponential smoother


@register_model
class Imapa(BatchModel):
    """IMAPA, for intermittent demand."""

    name: str = "imapa"
    tags = ModelTags(min_length=2, max_history_length=500, cost_ms=0.1)

    def forecast_batch(self, batch: ModelInputBatch) -> ForecastBatch:
        forecasts = batch.allocate_forecasts()
        for fold in range(len(batch)):
            points = forecasts.get_slice(fold)
            values = _forecast_prefixes(batch.y[points], _ALPHAS)
            forecasts.fitted[points], forecasts.point[fold] = values[:-1], values[-1]
        sds = estimate_fold_sds(batch.y - forecasts.fitted, batch.offsets, batch.lengths - 1)
        forecasts.standard_error = sds * compute_ses_error_growth(
            _ALPHAS[:1], forecasts.point.shape[1]
        )
        forecasts.is_fitted[:] = True
        for fold in np.flatnonzero(np.minimum.reduceat(batch.y, batch.offsets[:-1]) < 0).tolist():
            forecasts.set_failure(fold, Failure("unsuitable", "requires non-negative values"))
        return forecasts


@compile_kernel
def _forecast_prefixes(y: FloatArray, alphas: FloatArray) -> FloatArray:
    """Return (n + 1,): the forecast from `y[:length]` for each length; NaN for length 0.

    It is the mean over bucket sizes from 1 to the mean interval between demands. Prefixes whose
    lengths are congruent modulo a size have the same buckets, so one recursion serves them all.
    """
    n, demand_count = len(y), 0
    forecasts, size_counts = np.zeros(n + 1), np.zeros(n + 1)
    levels, squares = np.zeros(len(alphas)), np.zeros(len(alphas))
    for t in range(n):
        demand_count += 1 if y[t] else 0
        size_counts[t + 1] = np.rint((t + 1) / demand_count) if y[t] else size_counts[t]
    last_length = n  # of the prefixes that use this size
    for size in range(1, n + 1):
        while last_length and size_counts[last_length] < size:
            last_length -= 1
        for first in range(min(size, last_length)):
            for end in range(first + size, last_length + 1, size):
                total = 0.0
                for value in y[end - size : end]:
                    total += value
                is_first = end == first + size
                for index in range(len(alphas)):
                    error = 0.0 if is_first else total - levels[index]
                    squares[index] = 0.0 if is_first else squares[index] + error * error
                    levels[index] = total if is_first else levels[index] + alphas[index] * error
                if size_counts[end] >= size:
                    best = 0
                    for index in range(len(alphas)):
                        best = index if squares[index] <= squares[best] else best
                    forecasts[end] += levels[best] / size / size_counts[end]
    forecasts[0] = np.nan
    return forecasts
