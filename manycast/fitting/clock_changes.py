"""Fit a seasonal model on local time, around any clock change in a fold."""

from dataclasses import replace

from manycast.calendars import Calendar
from manycast.core.arrays import IntArray, compute_offsets, concatenate_ranges
from manycast.fitting.transforms import forecast_with_transform
from manycast.models.base import BatchModel
from manycast.models.inputs import ModelInputBatch
from manycast.panel.forecast_batch import ForecastBatch
from manycast.preprocessing.local_time import (
    compute_utc_offsets,
    find_clock_changes,
    has_clock_changes,
)


def forecast_in_local_time(
    model: BatchModel, batch: ModelInputBatch, calendar: Calendar, origins: IntArray
) -> ForecastBatch:
    """`origins` (K,) are the periods of the folds' last points.

    A model that receives dates or regressors gets the series unchanged, so that they stay aligned.
    """
    is_dated = any(x is not None for x in (batch.dates, batch.regressors, batch.panel))
    if is_dated or not has_clock_changes(calendar) or not len(batch):
        return forecast_with_transform(model, batch)
    counts, y, changes = batch.lengths + batch.horizons, batch.y.copy(), {}
    periods = concatenate_ranges(origins - batch.lengths + 1, counts)
    utc_offsets, offsets = compute_utc_offsets(calendar, periods), compute_offsets(counts)
    for fold in range(len(batch)):
        history = y[batch.offsets[fold] : batch.offsets[fold + 1]]
        fold_offsets = utc_offsets[offsets[fold] : offsets[fold + 1]]
        if found := find_clock_changes(history, fold_offsets, calendar):
            history[:], changes[fold] = found.align_history(history), found
    aligned = replace(batch, y=y)
    forecasts = forecast_with_transform(model, aligned)
    for fold, found in changes.items():
        found.restore_forecast(forecasts, fold, aligned[fold].y)
    return forecasts
