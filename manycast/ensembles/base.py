"""The interface of a model that combines the forecasts of base models."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from manycast.core.arrays import BoolArray
from manycast.models.base import Model
from manycast.models.inputs import ModelState
from manycast.panel.forecast_batch import ForecastBatch
from manycast.panel.panel import Panel
from manycast.panel.partition import Partition

type Forecasts = Mapping[str, ForecastBatch]  # by model name, for the folds of one partition


@dataclass(frozen=True)
class EnsembleContext:
    """The run that an ensemble takes part in."""

    panel: Panel | None  # None while the settings are validated, before the data is read
    base_models: tuple[str, ...]  # requested, or members of the ensembles that were bound before
    partial_models: tuple[str, ...]  # the base models that are fitted to some folds only
    has_auto: bool


class Ensemble(Model):
    @abstractmethod
    def bind(self, context: EnsembleContext) -> Self:
        """Return a copy whose members are resolved for this run."""

    @abstractmethod
    def get_members(self) -> tuple[str, ...]: ...

    @abstractmethod
    def get_required_folds(self, partition: Partition) -> dict[str, BoolArray]:
        """Return, for each member, (K,) flags of the folds that it must be fitted to."""

    def train(self, sample: Partition, forecasts: Forecasts) -> ModelState:
        """Learn from the members' backtests on the calibration sample."""
        return {}

    @abstractmethod
    def combine(
        self, partition: Partition, forecasts: Forecasts, state: ModelState
    ) -> ForecastBatch:
        """A fold's result may depend only on actuals up to its cutoff."""
