"""Fit a partition: load what the cache has, and submit the rest to the executor in batches."""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from manycast.core.arrays import BoolArray
from manycast.execution.executor import Executor
from manycast.fitting.cache import Cache
from manycast.fitting.fit_job import FitJob, FitTask
from manycast.fitting.fold_cache import FoldKeys, deserialize_folds, serialize_folds
from manycast.fitting.global_training import TrainingResult
from manycast.models.base import BatchModel
from manycast.models.inputs import ForecastContext
from manycast.panel.forecast_batch import ForecastBatch
from manycast.panel.partition import Partition

# Target batch duration in ms: the minimum amortizes task overhead, and the maximum bounds the work
# that is repeated after a worker failure.
_BATCH_DURATION_MS = (100, 5000)


@dataclass(frozen=True)
class FitScheduler:
    """Everything about fitting that is the same for all partitions of a run."""

    models: Mapping[str, BatchModel]
    training_results: Mapping[str, list[TrainingResult]]
    context: ForecastContext
    timeout: float
    batch_size: int  # series per job; 0 to size jobs by their expected duration
    executor: Executor
    cache: Cache | None

    def submit(self, partition: Partition, required: Mapping[str, BoolArray]) -> PendingFits:
        """Start fitting each model to the folds that `required` flags for it."""
        return PendingFits(self, partition, required)


class PendingFits:
    def __init__(
        self, scheduler: FitScheduler, partition: Partition, required: Mapping[str, BoolArray]
    ) -> None:
        self.partition, self._scheduler = partition, scheduler
        offsets, max_horizon = partition.statistics.offsets, partition.max_horizon
        self._forecasts = {name: ForecastBatch.allocate(offsets, max_horizon) for name in required}
        self._missing = {name: folds.copy() for name, folds in required.items()}
        self._keys: dict[str, dict[int, bytes]] = {}
        self.cache_hit_count = self._load_cached(scheduler.cache) if scheduler.cache else 0
        self.fit_count = sum(int(folds.sum()) for folds in self._missing.values())
        self._jobs = deque(
            (start, job, scheduler.executor.submit(_get_job_name(job), job) if job.tasks else None)
            for start, end in pairwise(self._find_batch_boundaries())
            for job in [self._make_job(start, end)]
        )

    def collect(self, on_batch: Callable[[int], None]) -> dict[str, ForecastBatch]:
        """Wait for the jobs, calling `on_batch` with the series count of each."""
        while self._jobs:
            start, job, future = self._jobs.popleft()
            results, entries = future.result() if future else {}, dict[bytes, bytes]()
            for task in job.tasks:
                name = task.model.name
                self._forecasts[name].merge_batch(task.folds + start, results[name], task.folds)
                if keys := self._keys.get(name):
                    serialized = serialize_folds(results[name], task.folds)
                    entries |= {keys[start + fold]: entry for fold, entry in serialized.items()}
            if entries and self._scheduler.cache:
                self._scheduler.cache.put(entries)  # per batch, so an interrupted run can resume
            on_batch(len(job.partition.panel))
        return self._forecasts

    def _load_cached(self, cache: Cache) -> int:
        scheduler, hit_count = self._scheduler, 0
        fold_keys = FoldKeys(self.partition, scheduler.context)
        for name, is_missing in self._missing.items():
            if not scheduler.models[name].tags.is_cacheable:
                continue
            folds = np.flatnonzero(is_missing)
            state_keys = [result.key for result in scheduler.training_results.get(name, ())]
            keys = fold_keys.compute_keys(scheduler.models[name], folds, state_keys)
            self._keys[name] = dict(zip(folds.tolist(), keys, strict=True))
            entries = cache.get(keys)
            hits = {fold: entries[key] for fold, key in self._keys[name].items() if key in entries}
            deserialize_folds(hits, self._forecasts[name])
            is_missing[list(hits)] = False
            hit_count += len(hits)
        return hit_count

    def _find_batch_boundaries(self) -> list[int]:
        """Return the folds at which batches start, then the fold count. Series are not split."""
        partition, scheduler = self.partition, self._scheduler
        starts = np.r_[0, np.flatnonzero(np.diff(partition.folds.series)) + 1]
        if scheduler.batch_size:
            return [*starts[:: scheduler.batch_size].tolist(), len(partition)]
        cost = np.zeros(len(partition))
        for name, is_missing in self._missing.items():
            tags = scheduler.models[name].tags
            lengths = np.minimum(partition.lengths, tags.max_history_length or np.inf)
            cost += is_missing * tags.cost_ms * np.maximum(lengths, 50) / 100
        duration = np.clip(cost.sum() / (4 * scheduler.executor.slots), *_BATCH_DURATION_MS)
        batch_index = (np.cumsum(cost) - cost)[starts] // duration
        return [*starts[np.r_[True, np.diff(batch_index) > 0]].tolist(), len(partition)]

    def _make_job(self, start: int, end: int) -> FitJob:
        scheduler, partition, tasks = self._scheduler, self.partition.select(slice(start, end)), []
        for name, is_missing in self._missing.items():
            if len(folds := np.flatnonzero(is_missing[start:end])):
                results = scheduler.training_results.get(name, [])
                indices = np.unique(partition.refit_index[folds]).tolist() if results else []
                states = {index: results[index].state for index in indices}
                tasks.append(FitTask(scheduler.models[name], folds, states))
        return FitJob(partition, tasks, scheduler.context, scheduler.timeout)


def _get_job_name(job: FitJob) -> str:
    ids = job.partition.panel.keys["unique_id"]
    return str(ids[0]) if len(ids) == 1 else f"{ids[0]} to {ids[-1]}"
