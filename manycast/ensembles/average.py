"""The equally weighted mean: the baseline for any learned combination."""

from typing import Self

import numpy as np
from pydantic import Field, InstanceOf

from manycast.core.arrays import BoolArray
from manycast.ensembles.auto import Auto
from manycast.ensembles.base import EnsembleContext, Forecasts
from manycast.ensembles.combination import compute_weighted_mean
from manycast.ensembles.listed import ListedEnsemble, MemberNames
from manycast.ensembles.weighted import EnsembleSpec
from manycast.models.inputs import ModelState
from manycast.models.registry import register_model
from manycast.panel.folds import INNER
from manycast.panel.forecast_batch import ForecastBatch
from manycast.panel.partition import Partition


@register_model
class Average(ListedEnsemble):
    """The unweighted mean of its members."""

    name: str = "average"
    members: MemberNames = Field(
        default=(), description="Models to average; by default auto's members, or the run's models"
    )
    auto_spec: InstanceOf[EnsembleSpec] | None = None  # set if the members are those of `auto`

    def bind(self, context: EnsembleContext) -> Self:
        if self.members or not context.has_auto:
            return super().bind(context)
        spec = Auto().make_spec(context.panel)
        return self.model_copy(update={"auto_spec": spec, "members": spec.members})

    def get_required_folds(self, partition: Partition) -> dict[str, BoolArray]:
        if self.auto_spec:
            return self.auto_spec.get_required_folds(partition)
        return dict.fromkeys(self.members, partition.folds.split != INNER)

    def combine(
        self, partition: Partition, forecasts: Forecasts, state: ModelState
    ) -> ForecastBatch:
        if spec := self.auto_spec:
            groups = spec.classify(partition)
            return spec.combine(forecasts, groups, np.sign(spec.prior_weights)[groups])
        members = [forecasts[name] for name in self.members]
        return compute_weighted_mean(members, np.ones((len(partition), len(members))), len(members))
