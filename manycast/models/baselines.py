"""The four baseline methods (Hyndman and Athanasopoulos, 2021, section 5.2).

Each is computed for a whole batch at once, with the textbook's standard errors.
"""

from dataclasses import replace

import numpy as np

from manycast.core.arrays import FloatArray, concatenate_ranges, sum_segments
from manycast.models.base import BatchModel, ModelTags
from manycast.models.formulas import estimate_fold_sds, get_steps
from manycast.models.inputs import ModelInputBatch
from manycast.models.registry import register_model
from manycast.panel.forecast_batch import ForecastBatch

CLOSED_FORM_TAGS = ModelTags(
    requires_variation=False, has_timeout=False, is_cacheable=False, cost_ms=0.005
)


def _shift_values(batch: ModelInputBatch, lag: int) -> FloatArray:
    """Return the ragged values `lag` periods earlier, with NaN at the start of each fold."""
    shifted = np.roll(batch.y, lag)
    shifted[concatenate_ranges(batch.offsets[:-1], np.minimum(batch.lengths, lag))] = np.nan
    return shifted


def _make_forecasts(
    batch: ModelInputBatch, point: FloatArray, fitted: FloatArray, growth: FloatArray, lost_df: int
) -> ForecastBatch:
    """`point` and `growth`, the standard error over the residuals', broadcast to (K, H)."""
    forecasts = batch.allocate_forecasts()
    sds = estimate_fold_sds(batch.y - fitted, batch.offsets, batch.lengths - lost_df)
    forecasts.point[:], forecasts.standard_error[:] = point, sds * growth
    forecasts.fitted, forecasts.is_fitted[:] = fitted, True
    return forecasts


def _repeat_last_cycle(batch: ModelInputBatch, cycle_length: int) -> ForecastBatch:
    cycles, phases = np.divmod(np.arange(batch.horizons.max()), cycle_length)
    indices = batch.offsets[1:, None] - cycle_length + phases
    point = np.where(
        indices >= batch.offsets[:-1, None], batch.y.take(indices, mode="clip"), np.nan
    )
    fitted = _shift_values(batch, cycle_length)
    return _make_forecasts(batch, point, fitted, np.sqrt(cycles + 1), cycle_length)


@register_model
class HistoricMean(BatchModel):
    """The mean of the history."""

    name: str = "mean"
    tags = CLOSED_FORM_TAGS

    def forecast_batch(self, batch: ModelInputBatch) -> ForecastBatch:
        means = sum_segments(batch.y, batch.offsets) / batch.lengths
        growth = np.sqrt(1 + 1 / batch.lengths[:, None])
        return _make_forecasts(batch, means[:, None], means.repeat(batch.lengths), growth, 1)


@register_model
class Naive(BatchModel):
    """The last value."""

    name: str = "naive"
    tags = CLOSED_FORM_TAGS

    def forecast_batch(self, batch: ModelInputBatch) -> ForecastBatch:
        return _repeat_last_cycle(batch, 1)


@register_model
class SeasonalNaive(BatchModel):
    """The value one season earlier."""

    name: str = "seasonal_naive"
    tags = replace(CLOSED_FORM_TAGS, min_season_count=1)

    def forecast_batch(self, batch: ModelInputBatch) -> ForecastBatch:
        return _repeat_last_cycle(batch, batch.context.season_lengths[0])


@register_model
class Drift(BatchModel):
    """The last value plus the average change."""

    name: str = "drift"
    tags = replace(CLOSED_FORM_TAGS, min_length=2)

    def forecast_batch(self, batch: ModelInputBatch) -> ForecastBatch:
        first, last = batch.y[batch.offsets[:-1]], batch.y[batch.offsets[1:] - 1]
        slopes, steps = (last - first) / (batch.lengths - 1), get_steps(int(batch.horizons.max()))
        fitted = _shift_values(batch, 1) + slopes.repeat(batch.lengths)
        growth = np.sqrt(steps * (1 + steps / (batch.lengths[:, None] - 1)))
        return _make_forecasts(batch, last[:, None] + slopes[:, None] * steps, fitted, growth, 2)
