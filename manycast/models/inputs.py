"""What models receive. Nothing here holds a target value from after the cutoff."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from manycast.core.arrays import BoolArray, FloatArray, IntArray
from manycast.panel.forecast_batch import ForecastBatch
from manycast.panel.panel import Panel

type ModelState = Mapping[str, NDArray[Any]]  # what a global model learned from the panel


def is_plain_state(state: ModelState) -> bool:
    """Return whether `state` can be stored without a pickle, which could run code when read."""
    return not any(np.asarray(values).dtype.hasobject for values in state.values())


@dataclass(frozen=True)
class ForecastContext:
    """The settings of a run that a fit depends on. All of them are part of the cache key."""

    season_lengths: tuple[int, ...] = (1,)  # ascending
    periods_per_year: float = 1
    seed: int = 0
    max_horizon: int = 1
    regressor_names: tuple[str, ...] = ()
    transform: str = "none"
    back_transform: str = "mean"


@dataclass(slots=True)
class ModelInput:
    """One fold with n training points, gaps imputed, and h steps to forecast."""

    y: FloatArray  # (n,)
    horizon: int
    context: ForecastContext = ForecastContext()
    regressors: FloatArray | None = None  # (n + h, regressors), if the tag `uses_regressors` is set
    dates: NDArray[np.datetime64] | None = None  # (n + h,), if the tag `uses_dates` is set
    state: ModelState | None = None

    @property
    def season_length(self) -> int:
        """The shortest season length if `y` spans two such seasons, else 1."""
        shortest = self.context.season_lengths[0]
        return shortest if len(self.y) >= 2 * shortest else 1

    @property
    def regressor_names(self) -> tuple[str, ...]:
        return () if self.regressors is None else self.context.regressor_names


@dataclass(frozen=True)
class ModelInputBatch:
    """K folds that share one model state. `batch[k]` is the `ModelInput` of one."""

    y: FloatArray  # ragged
    offsets: IntArray  # (K + 1,) into `y`
    horizons: IntArray  # (K,)
    context: ForecastContext
    timeout: float  # seconds per fit
    regressors: list[FloatArray] | None = None
    dates: list[NDArray[np.datetime64]] | None = None
    state: ModelState | None = None
    # If the tag `uses_panel` is set: one series per fold, which ends at its cutoff.
    panel: Panel | None = None
    is_final: BoolArray | None = None  # (K,) the folds for which effects are published

    def __len__(self) -> int:
        return len(self.horizons)

    def __getitem__(self, fold: int) -> ModelInput:
        return ModelInput(
            self.y[self.offsets[fold] : self.offsets[fold + 1]],
            int(self.horizons[fold]),
            self.context,
            None if self.regressors is None else self.regressors[fold],
            None if self.dates is None else self.dates[fold],
            self.state,
        )

    @cached_property
    def lengths(self) -> IntArray:
        return np.diff(self.offsets)

    def allocate_forecasts(self) -> ForecastBatch:
        """Return an empty result, whose `fitted` is aligned with `y`."""
        return ForecastBatch.allocate(self.offsets, int(self.horizons.max()))


@dataclass(frozen=True)
class GlobalTrainingSet:
    """A sample of the panel up to one refit cutoff."""

    series: list[FloatArray]  # each prepared as `ModelInput.y` is
    context: ForecastContext
    panel: Panel | None = None  # in place of `series`, if the tag `uses_panel` is set
