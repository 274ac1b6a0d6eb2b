"""The job that takes a partition from base forecasts to table rows, in a worker."""

import time
from dataclasses import dataclass

import numpy as np
import polars as pl

from manycast.core.arrays import BoolArray
from manycast.evaluation.backtests import Backtests
from manycast.evaluation.leaderboard import Leaderboard
from manycast.intervals.estimator import DistributionEstimator
from manycast.intervals.fold_profiles import SMOOTH, FoldProfiles
from manycast.models.inputs import ModelState
from manycast.panel.bounds import FoldBounds, compute_bounds
from manycast.panel.folds import FUTURE
from manycast.panel.forecast_batch import ForecastBatch
from manycast.panel.partition import Partition
from manycast.pipeline.candidates import PartitionCandidates, collect_candidates
from manycast.pipeline.plan import BASELINES, ModelPlan
from manycast.pipeline.tables.anomalies import add_adjustment_rows
from manycast.pipeline.tables.partition_tables import PartitionTables
from schemas.settings import Settings


@dataclass(frozen=True)
class Calibration:
    """What is learned from the calibration sample, by model."""

    ensemble_states: dict[str, ModelState]
    estimators: dict[str, DistributionEstimator]


@dataclass(frozen=True)
class PartitionResult:
    tables: dict[str, pl.DataFrame]
    leaderboard: Leaderboard
    candidates: PartitionCandidates
    calibration: Calibration


@dataclass(frozen=True)
class ScoreJob:
    partition: Partition
    base_forecasts: dict[str, ForecastBatch]
    plan: ModelPlan
    settings: Settings
    calibration: Calibration | None  # None for the calibration sample, from which it is learned
    has_residuals: BoolArray  # (N,)
    clip_backtests: bool

    @np.errstate(all="ignore")  # undefined numbers become nulls or failures
    def __call__(self) -> PartitionResult:
        partition, plan, forecasts = self.partition, self.plan, dict(self.base_forecasts)
        bounds = self._get_bounds()
        for batch in forecasts.values():
            batch.set_zeros(partition.precedes_launch & batch.is_fitted[:, None])
            batch.point = bounds.clip_values(batch.point, batch)
        if self.calibration:
            states = self.calibration.ensemble_states
        else:
            states = {
                n: ensemble.train(partition, forecasts) for n, ensemble in plan.ensembles.items()
            }
        for name in plan.ensembles:
            forecasts[name] = self._combine(name, forecasts, states[name])
        profiles = FoldProfiles.from_partition(partition)
        is_mean = {name: self._get_mean_flags(name) for name in forecasts}
        calibration = self.calibration or Calibration(
            states,
            {
                n: DistributionEstimator(
                    self.settings, plan.get_model(n), partition, profiles, f, is_mean[n]
                )
                for n, f in forecasts.items()
            },
        )
        backtests = Backtests(partition)
        scored = {}
        for name, batch in forecasts.items():
            estimator = calibration.estimators[name]
            distribution = estimator.estimate(partition, profiles, batch, is_mean[name])
            scored[name] = backtests.score(batch, bounds.clip_distribution(distribution, batch))
        reported = {name: scored[name] for name in plan.reported_models}
        seasonal, naive = (forecasts[name] for name in BASELINES)
        baseline = np.where(seasonal.is_fitted[:, None], seasonal.point, naive.point)
        tables = PartitionTables(backtests, reported).build(
            self.settings.levels, self.has_residuals
        )
        is_adjusted = any(model.tags.uses_adjusted_history for model in plan.base_models.values())
        add_adjustment_rows(tables, partition, is_adjusted)
        is_skewed = profiles.noise_class[backtests.folds] != SMOOTH
        return PartitionResult(
            tables,
            Leaderboard.from_partition(
                backtests, reported, backtests.score_points(baseline), is_skewed
            ),
            collect_candidates(backtests, scored, plan, self.settings),
            calibration,
        )

    def _get_mean_flags(self, name: str) -> BoolArray:
        """Return (K,): whether every model behind a fold's point forecast estimates the mean."""
        plan, all_folds = self.plan, np.ones(len(self.partition), bool)
        ensemble = plan.ensembles.get(name)
        members = ensemble.get_members() if ensemble else (name,)
        medians = [m for m in members if plan.get_model(m).tags.point_statistic != "mean"]
        required = ensemble.get_required_folds(self.partition) if ensemble and medians else {}
        is_mean = all_folds.copy()
        for member in medians:
            is_mean &= ~required.get(member, all_folds)
        return is_mean

    def _get_bounds(self) -> FoldBounds:
        partition = self.partition
        if self.clip_backtests:
            return partition.bounds
        return compute_bounds(
            partition.statistics,
            partition.bound_settings,
            partition.panel.calendar.periods_per_year,
            is_inferred=partition.folds.split == FUTURE,
        )

    def _combine(
        self, name: str, forecasts: dict[str, ForecastBatch], state: ModelState
    ) -> ForecastBatch:
        ensemble, started = self.plan.ensembles[name], time.perf_counter()
        combined = ensemble.combine(self.partition, forecasts, state)
        member_seconds = sum(forecasts[member].seconds for member in ensemble.get_members())
        combined.seconds = member_seconds + time.perf_counter() - started
        return combined
