"""Multiple seasonal-trend decomposition by loess (Bandara, Hyndman and Bergmeir, 2021)."""

from dataclasses import replace

import numpy as np

from manycast.core.arrays import FloatArray
from manycast.models.base import BatchModel, ModelTags
from manycast.models.ets import forecast_ets
from manycast.models.formulas import compute_seasonal_inflation
from manycast.models.inputs import ForecastContext, ModelInputBatch
from manycast.models.registry import register_model
from manycast.models.stl import extract_seasonal
from manycast.panel.forecast_batch import Failure, ForecastBatch


@register_model
class Mstl(BatchModel):
    """STL for each season and ETS for the rest, for long or multiple seasons."""

    name: str = "mstl"
    tags = ModelTags(
        uses_adjusted_history=True,
        min_length=8,
        min_season_count=2,
        max_history_length=3000,
        cost_ms=0.5,
    )

    def forecast_batch(self, batch: ModelInputBatch) -> ForecastBatch:
        steps = np.arange(batch.horizons.max())
        past, future = np.zeros(len(batch.y)), np.zeros((len(batch), len(steps)))
        season_lengths = [
            [m for m in batch.context.season_lengths if 1 < m <= length // 2]
            for length in batch.lengths.tolist()
        ]
        for fold, lengths in enumerate(season_lengths):
            points = slice(batch.offsets[fold], batch.offsets[fold + 1])
            for m, seasonal in extract_seasonals(batch.y[points], lengths).items():
                past[points] += seasonal
                future[fold] += seasonal[-m:][steps % m]
        forecasts = forecast_ets(replace(batch, y=batch.y - past, context=ForecastContext()))
        forecasts.point += future
        forecasts.fitted += past
        longest = [max(lengths, default=1) for lengths in season_lengths]
        forecasts.standard_error *= compute_seasonal_inflation(batch.lengths / longest)
        for fold, lengths in enumerate(season_lengths):
            if not lengths:
                forecasts.set_failure(fold, Failure("unsuitable", "requires seasonal data"))
            elif forecasts.is_fitted[fold]:
                forecasts.forms[fold] = f"MSTL{lengths} + {forecasts.forms[fold]}"
        return forecasts


def extract_seasonals(y: FloatArray, season_lengths: list[int]) -> dict[int, FloatArray]:
    """Return the (n,) component of each of the ascending `season_lengths`, by backfitting."""
    seasonals, adjusted = {m: np.zeros(len(y)) for m in season_lengths}, y.copy()
    for _ in range(min(len(season_lengths), 2)):
        for index, m in enumerate(season_lengths):
            adjusted += seasonals[m]
            seasonals[m] = extract_seasonal(adjusted, m, 11 + 4 * index)
            adjusted -= seasonals[m]
    return seasonals
