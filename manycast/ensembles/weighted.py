"""Ensembles that classify each fold into a group, and learn one set of weights per group."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import InstanceOf

from manycast.core.arrays import BoolArray, FloatArray, IntArray
from manycast.ensembles.base import Ensemble, EnsembleContext, Forecasts
from manycast.ensembles.combination import clip_to_anchor, compute_weighted_mean
from manycast.ensembles.weights import learn_weights
from manycast.models.inputs import ModelState
from manycast.panel.forecast_batch import ForecastBatch
from manycast.panel.panel import Panel
from manycast.panel.partition import Partition


@dataclass(frozen=True)
class EnsembleSpec:
    groups: Mapping[str, Mapping[str, float]]  # each group's members and relative prior weights
    classify: Callable[[Partition], IntArray]  # (K,) group indices, from training data alone
    prior_sample_size: float = 20  # the number of backtests that the prior weights count for
    anchor: str = ""  # a member near whose forecasts those of the others are held

    @cached_property
    def members(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for group in self.groups.values() for name in group))

    @cached_property
    def prior_weights(self) -> FloatArray:
        """(groups, members); each row sums to 1."""
        rows = [[group.get(name, 0) for name in self.members] for group in self.groups.values()]
        weights: FloatArray = np.array(rows) / np.sum(rows, axis=1, keepdims=True)
        return weights

    def get_required_folds(self, partition: Partition) -> dict[str, BoolArray]:
        is_used = self.prior_weights[self.classify(partition)] > 0
        return dict(zip(self.members, is_used.T, strict=True))

    def constrain_members(self, partition: Partition, forecasts: Forecasts) -> Forecasts:
        """Return the forecasts as they enter the mean."""
        if not self.anchor:
            return forecasts
        anchor, radius = forecasts[self.anchor], partition.statistics.mase_scale[:, None]
        return {
            name: clip_to_anchor(forecasts[name], anchor, radius) if name != self.anchor else anchor
            for name in self.members
        }

    def combine(self, forecasts: Forecasts, groups: IntArray, weights: FloatArray) -> ForecastBatch:
        """`groups` is (K,) and `weights` is (K, members)."""
        # With one member left, the ensemble would be that model under another name.
        combined = compute_weighted_mean([forecasts[name] for name in self.members], weights, 2)
        combined.forms = np.array([f"ensemble for group: {g}" for g in self.groups], object)[groups]
        return combined


class WeightedEnsemble(Ensemble):
    spec: InstanceOf[EnsembleSpec] | None = None

    @abstractmethod
    def make_spec(self, panel: Panel | None) -> EnsembleSpec: ...

    def get_spec(self) -> EnsembleSpec:
        assert self.spec is not None, "bind must be called first"
        return self.spec

    def bind(self, context: EnsembleContext) -> Self:
        return self.model_copy(update={"spec": self.make_spec(context.panel)})

    def get_members(self) -> tuple[str, ...]:
        return self.get_spec().members

    def get_required_folds(self, partition: Partition) -> dict[str, BoolArray]:
        return self.get_spec().get_required_folds(partition)

    def train(self, sample: Partition, forecasts: Forecasts) -> ModelState:
        spec = self.get_spec()
        forecasts = spec.constrain_members(sample, forecasts)
        points = np.stack([forecasts[name].point for name in spec.members], axis=2)
        weights, fold_counts = learn_weights(
            sample, points, spec.classify(sample), spec.prior_weights, spec.prior_sample_size
        )
        return {"weights": weights, "fold_counts": fold_counts}

    def combine(
        self, partition: Partition, forecasts: Forecasts, state: ModelState
    ) -> ForecastBatch:
        groups = self.get_spec().classify(partition)
        weights = state["weights"][partition.refit_index, groups]
        forecasts = self.get_spec().constrain_members(partition, forecasts)
        return self.get_spec().combine(forecasts, groups, weights)
