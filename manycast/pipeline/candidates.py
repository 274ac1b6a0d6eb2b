"""Every model's final forecasts for a partition, kept until the leaderboard selects one."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from manycast.core.arrays import BoolArray, FloatArray, IntArray, divide_or_nan, reduce_slices
from manycast.evaluation.backtests import Backtests, ScoredForecasts
from manycast.panel.distribution import PredictiveDistribution
from manycast.panel.folds import FUTURE, INNER, VALIDATION, Folds
from manycast.pipeline.plan import ModelPlan
from manycast.pipeline.tables.columns import get_distribution_columns
from manycast.reconciliation.moments import compute_standard_deviation
from schemas.settings import Settings


@dataclass(frozen=True)
class CandidateForecasts:
    """One model's final forecasts for the N series of a partition."""

    is_fitted: BoolArray  # (N,)
    columns: dict[str, FloatArray]  # the numeric columns of `forecasts`, each (N, horizon)
    deviation: FloatArray  # (N, horizon) the standard deviation
    # `forecast`, `deviation` and any bounds in `PartitionCandidates.past_folds`, each (B, horizon)
    # and NaN without a forecast. Empty for a model that cannot be selected.
    backtest_columns: dict[str, FloatArray]
    effects: dict[str, FloatArray]  # by driver, each (N, horizon)
    validation_mase: FloatArray  # (N,)
    failure_messages: dict[int, str]  # by series


@dataclass(frozen=True)
class PartitionCandidates:
    source_series: IntArray  # (N,) indices in the run's panel
    imputed_counts: IntArray  # (N,)
    mean_magnitudes: FloatArray  # (N,)
    past_folds: Folds  # the B folds before the final ones
    past_bounds: FloatArray  # (B, 3) `lower`, `upper` and `is_running_total` of `FoldBounds`
    final_bounds: FloatArray  # (N, 3)
    models: dict[str, CandidateForecasts]


def collect_candidates(
    backtests: Backtests, scored: Mapping[str, ScoredForecasts], plan: ModelPlan, settings: Settings
) -> PartitionCandidates:
    partition, folds = backtests.partition, backtests.partition.folds
    final = np.flatnonzero(folds.split == FUTURE)
    past = np.flatnonzero(folds.split != FUTURE)
    selectable = (plan.selected_model,) if plan.selected_model else plan.requested_models
    models = {}
    for name, model in scored.items():
        mase = model.out_of_sample["mase"]
        is_known = (backtests.split == VALIDATION) & np.isfinite(mase)
        sums, counts = (
            np.bincount(backtests.series[is_known], weights, len(final))
            for weights in (mase[is_known], None)
        )
        horizon = int(folds.horizon[final[0]])
        distribution, backtest_columns = model.distribution.select(final, horizon), {}
        if name in selectable:
            # A base model has inner folds only if an ensemble needs them: do not depend on that.
            is_used = model.forecasts.is_fitted & (
                (folds.split != INNER) | (name in plan.ensembles)
            )
            is_used = (is_used[:, None] & partition.in_horizon)[past, :horizon]
            columns = _summarize_backtests(model.distribution.select(past, horizon), settings)
            backtest_columns = {key: np.where(is_used, x, np.nan) for key, x in columns.items()}
        models[name] = CandidateForecasts(
            model.forecasts.is_fitted[final],
            get_distribution_columns(distribution, settings.levels),
            compute_standard_deviation(distribution),
            backtest_columns,
            {name: x[final, :horizon] for name, x in model.forecasts.get_effects().items()},
            divide_or_nan(sums.astype(float), counts),
            {
                int(folds.series[fold]): failure.message
                for fold, failure in model.forecasts.failures.items()
                if folds.split[fold] == FUTURE
            },
        )
    values, starts = partition.panel.values, partition.starts[final]
    lengths = (partition.lengths - partition.statistics.trailing_gap_lengths)[final]
    imputed_counts = reduce_slices(np.add, np.isnan(values), starts, lengths).astype(np.int64)
    totals = reduce_slices(np.add, np.abs(np.nan_to_num(values)), starts, lengths)
    bounds = partition.bounds
    bound_columns = np.column_stack([bounds.lower, bounds.upper, bounds.is_running_total])
    return PartitionCandidates(
        partition.source_series,
        imputed_counts,
        totals / (lengths - imputed_counts),
        folds[past],
        bound_columns[past],
        bound_columns[final],
        models,
    )


def _summarize_backtests(
    distribution: PredictiveDistribution, settings: Settings
) -> dict[str, FloatArray]:
    columns = {"forecast": distribution.mean, "deviation": compute_standard_deviation(distribution)}
    if settings.scores_series_totals:
        columns["lo_80"], columns["hi_80"] = distribution.get_interval(80)
    return columns
