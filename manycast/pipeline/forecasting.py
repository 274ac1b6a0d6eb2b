"""Stream the partitions through the workers: fit, then score, with results in partition order."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from manycast.execution.executor import Executor, Future
from manycast.fitting.cache import Cache
from manycast.fitting.global_training import TrainingResult, train_global_models
from manycast.fitting.scheduling import FitScheduler
from manycast.models.base import GlobalModel
from manycast.panel.forecast_batch import ForecastBatch
from manycast.panel.partition import Partition
from manycast.pipeline.problem import ForecastProblem
from manycast.pipeline.score_job import Calibration, PartitionResult, ScoreJob
from manycast.splitting.partitioning import split_into_partitions

type ProgressCallback = Callable[[int, int], None]  # receives the series fitted, and their total
type TrainedModels = dict[str, dict[str, list[TrainingResult]]]  # by panel, then by model


@dataclass
class PartitionStream:
    problem: ForecastProblem
    executor: Executor
    cache: Cache | None
    on_progress: ProgressCallback | None
    clip_backtests: bool
    trained_models: TrainedModels
    counts: Counter[str] = field(default_factory=Counter)  # of `fits` and `fits_reused`
    _training_results: dict[str, list[TrainingResult]] = field(default_factory=dict)
    _fitted_series_count: int = 0

    def train_global_models(self, panel_name: str = "series") -> None:
        """Train those that `trained_models[panel_name]` lacks, and add them to it."""
        results = self._training_results = self.trained_models.setdefault(panel_name, {})
        problem = self.problem
        models = [m for m in problem.plan.base_models.values() if isinstance(m, GlobalModel)]
        timeout = problem.settings.fit_timeout
        models = [model for model in models if model.name not in results]
        results |= train_global_models(
            models, problem.all_folds, problem.context, timeout, self.executor, self.cache
        )

    def forecast_partitions(self) -> Iterator[PartitionResult]:
        """The first result is that of the calibration sample."""
        # Partitions in each of the two stages at once: enough to keep the workers busy.
        depth = max(1, self.executor.slots // 4)
        fitted = self._fit_partitions(depth)
        sample, forecasts = next(fitted)
        for name, results in self._training_results.items():
            forecasts[name].seconds += sum(result.seconds for result in results)
        result = self._submit_scoring(sample, forecasts, None).result()
        calibration, scoring = result.calibration, deque[Future[PartitionResult]]()
        yield result
        for partition, forecasts in fitted:
            scoring.append(self._submit_scoring(partition, forecasts, calibration))
            if len(scoring) > depth:
                yield scoring.popleft().result()
        while scoring:
            yield scoring.popleft().result()

    def _fit_partitions(self, depth: int) -> Iterator[tuple[Partition, dict[str, ForecastBatch]]]:
        problem, plan, settings = self.problem, self.problem.plan, self.problem.settings
        scheduler = FitScheduler(
            plan.base_models,
            self._training_results,
            problem.context,
            settings.fit_timeout,
            settings.batch_size,
            self.executor,
            self.cache,
        )
        submitted = (
            scheduler.submit(partition, plan.get_required_fits(partition))
            for partition in split_into_partitions(problem.all_folds)
        )
        pending = deque(islice(submitted, depth))
        while pending:
            pending.extend(islice(submitted, 1))
            fits = pending.popleft()
            self.counts.update(fits=fits.fit_count, fits_reused=fits.cache_hit_count)
            yield fits.partition, fits.collect(self._report_progress)

    def _report_progress(self, series_count: int) -> None:
        self._fitted_series_count += series_count
        if self.on_progress:
            self.on_progress(self._fitted_series_count, len(self.problem.panel))

    def _submit_scoring(
        self,
        partition: Partition,
        forecasts: dict[str, ForecastBatch],
        calibration: Calibration | None,
    ) -> Future[PartitionResult]:
        problem = self.problem
        is_plotted = np.isin(partition.source_series, problem.plotted_series)
        job = ScoreJob(
            partition,
            forecasts,
            problem.plan,
            problem.settings,
            calibration,
            is_plotted | problem.settings.residuals,
            self.clip_backtests,
        )
        return self.executor.submit(f"score {len(partition.panel):,} series", job)
