"""Run a model on arrays, without the pipeline."""

import numpy as np

from manycast.models.base import GlobalModel
from manycast.models.inputs import ForecastContext, GlobalTrainingSet, ModelInputBatch


def make_context(season_lengths, horizon):
    return ForecastContext(tuple(season_lengths), season_lengths[-1], 0, horizon)


def forecast_series(model, series, horizon, season_lengths=(1,), state=None):
    """Forecast `series` as one batch. A global model without a `state` is trained on them."""
    context = make_context(season_lengths, horizon)
    if state is None and isinstance(model, GlobalModel):
        state = model.train(GlobalTrainingSet(list(series), context))
    offsets, horizons = np.cumsum([0, *map(len, series)]), np.full(len(series), horizon)
    batch = ModelInputBatch(np.concatenate(series), offsets, horizons, context, 60, state=state)
    with np.errstate(all="ignore"):
        return model.forecast_batch(batch)
