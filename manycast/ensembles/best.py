"""Model selection per series."""

from typing import Self

import numpy as np
from pydantic import Field

from manycast.core.arrays import BoolArray, IntArray
from manycast.ensembles.base import EnsembleContext, Forecasts
from manycast.ensembles.listed import ListedEnsemble, MemberNames
from manycast.models.inputs import ModelState
from manycast.models.registry import register_model
from manycast.panel.folds import VALIDATION
from manycast.panel.forecast_batch import Failure, ForecastBatch
from manycast.panel.partition import Partition


@register_model
class Best(ListedEnsemble):
    """For each series, the model with the least absolute error in its earlier backtests."""

    name: str = "best"
    members: MemberNames = Field(
        default=(), description="Candidates; by default the run's other models"
    )
    partial_members: tuple[str, ...] = ()  # these compete only on the folds that they have anyway

    def bind(self, context: EnsembleContext) -> Self:
        partial = () if self.members else context.partial_models
        return super().bind(context).model_copy(update={"partial_members": partial})

    def get_required_folds(self, partition: Partition) -> dict[str, BoolArray]:
        names = (name for name in self.members if name not in self.partial_members)
        return dict.fromkeys(names, np.ones(len(partition), bool))

    def combine(
        self, partition: Partition, forecasts: Forecasts, state: ModelState
    ) -> ForecastBatch:
        candidates = [forecasts[name] for name in self.members]
        selected = select_best_models(partition, candidates)
        best = ForecastBatch.allocate(partition.statistics.offsets, partition.max_horizon)
        for index, (name, candidate) in enumerate(zip(self.members, candidates, strict=True)):
            folds = np.flatnonzero((selected == index) & candidate.is_fitted)
            best.copy_forecasts(folds, candidate, folds)
            best.forms[folds] = name
        best.outputs.pop("median", None)
        failure = Failure("members", "has no fitted candidate")
        best.failures = dict.fromkeys(np.flatnonzero(~best.is_fitted).tolist(), failure)
        return best


def select_best_models(partition: Partition, candidates: list[ForecastBatch]) -> IntArray:
    """Return (K,): the candidate with the least absolute error on the series up to each cutoff.

    Without a backtest, or on a tie, the first fitted candidate is selected.
    """
    folds = partition.folds
    errors = np.stack([np.abs(partition.actuals - candidate.point) for candidate in candidates])
    is_fitted = np.array([candidate.is_fitted for candidate in candidates])
    totals, has_backtest = np.zeros(is_fitted.shape), np.zeros(len(folds), bool)
    for lag in range(1, np.bincount(folds.series).max()):
        current = np.arange(lag, len(folds))
        is_same_series = folds.series[current] == folds.series[current - lag]
        current = current[is_same_series & (folds.split[current - lag] <= VALIDATION)]
        earlier = current - lag
        is_known = partition.periods[earlier] <= folds.cutoff[current, None]
        is_known &= ~np.isnan(partition.actuals[earlier])
        window_errors = np.where(is_known, errors[:, earlier], 0).sum(axis=2)
        # The latest window eliminates the candidates that it lacks. An earlier window counts only
        # if it has all that remain.
        is_remaining = is_fitted[:, current] & np.isfinite(totals[:, current])
        is_scored = is_remaining & ~np.isnan(window_errors)
        is_counted = is_known.any(axis=1) & np.where(
            has_backtest[current], (is_scored == is_remaining).all(0), is_scored.any(0)
        )
        totals[:, current[is_counted]] += np.where(is_scored, window_errors, np.inf)[:, is_counted]
        has_backtest[current[is_counted]] = True
    selected: IntArray = np.where(is_fitted, totals, np.inf).argmin(axis=0)
    return selected
