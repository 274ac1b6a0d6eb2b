"""The job that fits base models to a partition in a worker. Failures become values."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from manycast.core.arrays import FloatArray, IntArray
from manycast.execution.watchdog import watchdog
from manycast.fitting.clock_changes import forecast_in_local_time
from manycast.fitting.model_inputs import (
    build_input_batch,
    compute_history_lengths,
    count_skipped_steps,
)
from manycast.models.base import BatchModel, convert_to_failure
from manycast.models.inputs import ForecastContext, ModelInputBatch, ModelState
from manycast.panel.forecast_batch import MAX_MAGNITUDE, Failure, Forecast, ForecastBatch
from manycast.panel.partition import Partition
from manycast.preprocessing.preparation import AdjustedFolds, adjust_folds

_MAX_BATCH_POINTS = 1_000_000  # of histories that are copied for one call of a model


@dataclass(frozen=True)
class FitTask:
    model: BatchModel
    folds: IntArray  # indices in the job's partition
    states: Mapping[int, ModelState | Failure]  # of a global model, by `Partition.refit_index`


@dataclass(frozen=True)
class FitJob:
    partition: Partition
    tasks: list[FitTask]
    context: ForecastContext
    timeout: float

    def __call__(self) -> dict[str, ForecastBatch]:
        """Return each model's forecasts for all folds of the partition, fitted or not."""
        return {task.model.name: self._run_task(task) for task in self.tasks}

    @cached_property
    def _adjusted_folds(self) -> AdjustedFolds:
        partition = self.partition
        return adjust_folds(
            partition.panel, partition.folds.series, partition.lengths, partition.max_horizon
        )

    def _run_task(self, task: FitTask) -> ForecastBatch:
        started, partition = time.perf_counter(), self.partition
        forecasts = ForecastBatch.allocate(partition.statistics.offsets, partition.max_horizon)
        folds = self._select_applicable_folds(task, forecasts)
        refit_index = partition.refit_index[folds] if task.states else np.zeros_like(folds)
        for index in np.unique(refit_index).tolist():
            group, state = folds[refit_index == index], task.states.get(index)
            if isinstance(state, Failure):
                forecasts.failures |= dict.fromkeys(group.tolist(), state)
                continue
            lengths = compute_history_lengths(task.model, partition, group, self.context)
            boundaries = np.flatnonzero(np.diff(np.cumsum(lengths) // _MAX_BATCH_POINTS)) + 1
            for block in np.split(group, boundaries):
                self._forecast_folds(task.model, block, state, forecasts)
        self._reject_implausible(task.model, forecasts)
        forecasts.seconds = time.perf_counter() - started
        return forecasts

    def _select_applicable_folds(self, task: FitTask, forecasts: ForecastBatch) -> IntArray:
        """Return the folds that meet the model's tags, and record a failure for the others."""
        partition, statistics, tags = self.partition, self.partition.statistics, task.model.tags
        skipped = count_skipped_steps(task.model, partition, np.arange(len(partition)))
        lengths, folds = partition.lengths - skipped, task.folds
        min_length = tags.get_min_length(self.context.season_lengths[0])
        is_constant = statistics.train_min == statistics.train_max
        lacks_regressors = np.zeros(len(partition), bool)
        if tags.uses_regressors and self.context.regressor_names:
            lacks_regressors = partition.lacks_future_regressors
        is_too_large = statistics.train_magnitude > MAX_MAGNITUDE
        for is_rejected, kind, message in (
            (is_too_large, "unsuitable", f"requires values within ±{MAX_MAGNITUDE:g}"),
            (lengths < min_length, "too_short", f"requires {min_length} points; got {{}}"),
            (is_constant & tags.requires_variation, "constant", "requires a non-constant series"),
            (lacks_regressors, "regressors", "lacks future values of a regressor"),
        ):
            for fold in folds[is_rejected[folds]].tolist():
                forecasts.failures[fold] = Failure(kind, message.format(lengths[fold]))
            folds = folds[~is_rejected[folds]]
        return folds

    def _forecast_folds(
        self, model: BatchModel, folds: IntArray, state: ModelState | None, forecasts: ForecastBatch
    ) -> None:
        partition, skipped = self.partition, count_skipped_steps(model, self.partition, folds)
        adjusted = self._adjusted_folds if model.tags.uses_adjusted_history else None
        batch = build_input_batch(model, partition, folds, self.context, self.timeout, adjusted)
        try:
            origins = partition.folds.cutoff[folds] - skipped
            batch = replace(batch, state=state)
            result = forecast_in_local_time(model, batch, partition.panel.calendar, origins)
        except Exception as error:
            watchdog.stop()
            failure = convert_to_failure(error, self.timeout)
            forecasts.failures |= dict.fromkeys(folds.tolist(), failure)
            return
        if adjusted:
            if model.tags.requires_variation:
                _forecast_constant_folds(batch, result)
            adjusted.restore_forecasts(result, folds, skipped, partition.panel.regressor_names)
        for index in np.flatnonzero(skipped).tolist():
            for values in (result.point, result.standard_error, *result.outputs.values()):
                _shift_left(values[index], skipped[index])
        forecasts.merge_batch(folds, result, np.arange(len(folds)))
        for index in np.flatnonzero(skipped).tolist():
            _shift_left(forecasts.fitted[forecasts.get_slice(folds[index])], skipped[index])

    def _reject_implausible(self, model: BatchModel, forecasts: ForecastBatch) -> None:
        partition = self.partition
        largest = np.where(partition.in_horizon, np.abs(forecasts.point), 0).max(axis=1)
        limit, magnitude = partition.plausible_magnitude, partition.statistics.train_magnitude
        is_rejected = ~(largest <= limit)
        if not (self.context.regressor_names or model.tags.uses_panel):  # drivers explain peaks
            last = partition.panel.values[partition.starts + partition.lengths - 1]
            is_suspect = (largest > magnitude) & (np.abs(last) < magnitude / 10)
            for fold in np.flatnonzero(is_suspect).tolist():
                step = int(np.nanargmax(np.abs(forecasts.point[fold])))
                is_rejected[fold] |= _is_spurious_peak(
                    partition.get_history(fold), step, self.context
                )
        for fold in np.flatnonzero(forecasts.is_fitted & is_rejected).tolist():
            message = f"forecast {largest[fold]:.3g} for a series within ±{magnitude[fold]:.3g}"
            forecasts.set_failure(fold, Failure("implausible", message))
        forecasts.point[~partition.in_horizon] = np.nan
        is_plausible = partition.in_horizon & (forecasts.standard_error < 1e3 * limit[:, None])
        forecasts.standard_error[~is_plausible] = np.nan
        forecasts.fitted[~(np.abs(forecasts.fitted) < MAX_MAGNITUDE)] = np.nan


def _forecast_constant_folds(batch: ModelInputBatch, forecasts: ForecastBatch) -> None:
    """Replace the results of folds in which the adjustments explained all of the variation."""
    low, high = (f.reduceat(batch.y, batch.offsets[:-1]) for f in (np.minimum, np.maximum))
    for fold in np.flatnonzero(high - low <= 1e-9 * np.abs(high)).tolist():
        y, horizon = batch[fold].y, batch.horizons[fold]
        forecasts.failures.pop(fold, None)
        constant = Forecast(np.full(horizon, y[-1]), y, np.full(horizon, np.nan), "constant")
        forecasts.set_forecast(fold, constant)


def _is_spurious_peak(history: FloatArray, step: int, context: ForecastContext) -> bool:
    """Return whether `history` has isolated spikes, but none a season before the forecast `step`.

    A new maximum there comes from a multiplicative season that has fitted the spikes.
    """
    sizes = np.nan_to_num(np.abs(history))
    for m in context.season_lengths:
        index = len(sizes) - m + step % m
        if sizes[max(index - 1, 0) : max(index + 2, 0)].max(initial=0) > sizes.max() / 10:
            return False
    return bool(np.median(sizes) < sizes.max() / 20)


def _shift_left(values: FloatArray, count: int) -> None:
    values[:-count] = values[count:]
    values[-count:] = np.nan
