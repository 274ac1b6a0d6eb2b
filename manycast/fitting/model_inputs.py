"""Prepare a model's input from the folds of a partition."""

import numpy as np
from numpy.typing import NDArray

from manycast.core.arrays import (
    FloatArray,
    IntArray,
    compute_offsets,
    concatenate_ranges,
    interpolate_gaps,
)
from manycast.fitting.fold_panels import build_panel_batch
from manycast.models.base import BatchModel, GlobalModel
from manycast.models.inputs import ForecastContext, ModelInputBatch
from manycast.panel.partition import Partition
from manycast.preprocessing.imputation import impute_gaps
from manycast.preprocessing.leading_zeros import trim_leading_zeros
from manycast.preprocessing.preparation import AdjustedFolds
from manycast.preprocessing.regressors import encode_regressors, impute_regressors

_MIN_HISTORY_SEASONS = 6


def count_skipped_steps(model: BatchModel, partition: Partition, folds: IntArray) -> IntArray:
    """Return (len(folds),): the missing periods before each cutoff that the model forecasts over.

    A global model is trained for a fixed horizon, so it receives them imputed instead.
    """
    if isinstance(model, GlobalModel):
        return np.zeros(len(folds), np.int64)
    return partition.statistics.trailing_gap_lengths[folds]


def compute_history_lengths(
    model: BatchModel, partition: Partition, folds: IntArray, context: ForecastContext
) -> IntArray:
    """Return (len(folds),): the most points of each fold that the model receives."""
    lengths = partition.lengths[folds] - count_skipped_steps(model, partition, folds)
    if not model.tags.max_history_length:
        return lengths
    limit = max(model.tags.max_history_length, _MIN_HISTORY_SEASONS * context.season_lengths[-1])
    limited: IntArray = np.minimum(lengths, limit)
    return limited


def build_input_batch(
    model: BatchModel,
    partition: Partition,
    folds: IntArray,
    context: ForecastContext,
    timeout: float,
    adjusted: AdjustedFolds | None = None,
) -> ModelInputBatch:
    """`adjusted` covers all folds of `partition`, for a model that `uses_adjusted_history`."""
    if model.tags.uses_panel:
        return build_panel_batch(partition, folds, context, timeout)
    tags, skipped = model.tags, count_skipped_steps(model, partition, folds)
    uses_regressors = tags.uses_regressors and bool(context.regressor_names)
    ends, horizons = partition.lengths[folds] - skipped, partition.folds.horizon[folds] + skipped
    lengths = compute_history_lengths(model, partition, folds, context)
    if adjusted is None:
        y = _get_imputed_histories(partition, folds, ends, lengths)
    else:
        lengths = np.minimum(lengths, adjusted.lengths[folds] - skipped)
        y = adjusted.y[concatenate_ranges(adjusted.cutoff_ends[folds] - skipped - lengths, lengths)]
    if tags.max_history_length and not uses_regressors:  # a regressor may explain the zeros
        y, lengths = _trim_histories(
            y, compute_offsets(lengths), tags.get_min_length(context.season_lengths[0])
        )
    starts, regressors, dates = ends - lengths, None, None
    if uses_regressors:
        regressors = [
            impute_regressors(encode_regressors(partition.panel, partition.get_regressors(fold)))[
                start:
            ]
            for fold, start in zip(folds.tolist(), starts.tolist(), strict=True)
        ]
    if tags.uses_dates:
        dates = _get_dates(partition, folds, starts, lengths + horizons)
    return ModelInputBatch(
        y, compute_offsets(lengths), horizons, context, timeout, regressors, dates
    )


def _get_imputed_histories(
    partition: Partition, folds: IntArray, ends: IntArray, lengths: IntArray
) -> FloatArray:
    """Return the ragged `lengths` points before the index `ends` of each fold's history."""
    points = concatenate_ranges(partition.starts[folds] + ends - lengths, lengths)
    y, offsets = partition.panel.values[points], compute_offsets(lengths)
    season_lengths = partition.panel.calendar.season_lengths
    y = impute_gaps(y, offsets, season_lengths)
    # A global model's window can lie wholly in a gap.
    for index in np.flatnonzero(np.isnan(y[offsets[:-1]])).tolist():
        history = interpolate_gaps(partition.get_history(folds[index])[: ends[index]])
        y[offsets[index] : offsets[index + 1]] = history[-lengths[index] :]
    return y


def _trim_histories(
    y: FloatArray, offsets: IntArray, min_length: int
) -> tuple[FloatArray, IntArray]:
    """Drop structural leading zeros. Returns the ragged values and their lengths."""
    lengths = np.diff(offsets)
    for index in np.flatnonzero(y[offsets[:-1]] == 0).tolist():
        lengths[index] = len(trim_leading_zeros(y[offsets[index] : offsets[index + 1]], min_length))
    if lengths.sum() == len(y):
        return y, lengths
    return y[concatenate_ranges(offsets[1:] - lengths, lengths)], lengths


def _get_dates(
    partition: Partition, folds: IntArray, starts: IntArray, counts: IntArray
) -> list[NDArray[np.datetime64]]:
    series = partition.folds.series[folds]
    periods = concatenate_ranges(partition.panel.first_period[series] + starts, counts)
    dates = partition.panel.to_dates(np.repeat(series, counts), periods).to_numpy()
    return np.split(dates, compute_offsets(counts)[1:-1])
