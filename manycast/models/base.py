"""The model interfaces. A local model fits each fold alone; a global one first trains on the panel.

A model is an immutable pydantic object, whose described fields are its `--param` parameters.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict
from pydantic.fields import FieldInfo

from manycast.execution.watchdog import FitAbortedError, watchdog
from manycast.models.inputs import GlobalTrainingSet, ModelInput, ModelInputBatch, ModelState
from manycast.panel.forecast_batch import Failure, Forecast, ForecastBatch


@dataclass(frozen=True)
class ModelTags:
    """What a model requires and supports."""

    point_statistic: Literal["mean", "median"] = "mean"  # what `Forecast.point` estimates
    min_length: int = 1
    min_season_count: int = 0
    # Fit to this many of the latest points, or 6 of the longest season if that is more; 0 for all.
    # A model with a limit also drops structural leading zeros.
    max_history_length: int = 0
    requires_variation: bool = True  # fails on a constant series
    uses_regressors: bool = False
    uses_dates: bool = False
    uses_panel: bool = False  # receives `panel`, and NaN in gaps
    # Fitted to a history without anomalies, calendar effects and the effects of regressors, which
    # are added back to its forecast. See `preprocessing.preparation`.
    uses_adjusted_history: bool = False
    supports_transform: bool = True
    has_timeout: bool = True  # False for a closed form, which can then always be a fallback
    is_cacheable: bool = True  # False if a fit is faster than a cache lookup
    cost_ms: float = 1  # approximate milliseconds per 100 points, for sizing batches

    def get_min_length(self, season_length: int) -> int:
        return max(self.min_length, self.min_season_count * season_length)


INSUFFICIENT_TRAINING_DATA = Failure("too_short", "has too few training windows at this cutoff")


class ModelNotApplicableError(Exception):
    """The model cannot be fitted to this fold. The arguments are those of a `Failure`."""


class Model(BaseModel, ABC):
    """The first line of a subclass's docstring is its description in `manycast models`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    tags: ClassVar[ModelTags] = ModelTags()

    @classmethod
    def get_description(cls) -> str:
        return (cls.__doc__ or "").partition("\n")[0].removesuffix(".")

    @classmethod
    def get_parameter_fields(cls) -> dict[str, FieldInfo]:
        return {name: field for name, field in cls.model_fields.items() if field.description}

    def get_version(self) -> str:
        """Identify the model for the cache. The key also covers all of Manycast's source."""
        return repr(self)


class BatchModel(Model):
    """A model that is fitted to data, as opposed to an ensemble of other models."""

    @abstractmethod
    def forecast_batch(self, batch: ModelInputBatch) -> ForecastBatch:
        """Forecast every fold of `batch`. A fold's result may not depend on the other folds."""


class LocalModel(BatchModel):
    """Implement `forecast` for one fold. To vectorize, subclass `BatchModel` instead."""

    @abstractmethod
    def forecast(self, data: ModelInput) -> Forecast:
        """May raise ModelNotApplicableError. Any exception fails only this fold."""

    def forecast_batch(self, batch: ModelInputBatch) -> ForecastBatch:
        return forecast_each_fold(self.forecast, batch, self.tags.has_timeout)


class GlobalModel(BatchModel):
    """Trained once per refit cutoff. `forecast_batch` finds the result in `batch.state`."""

    @abstractmethod
    def train(self, training_set: GlobalTrainingSet) -> ModelState:
        """Return plain arrays, which can be cached and sent to workers without a pickle."""


def forecast_each_fold(
    forecast: Callable[[ModelInput], Forecast], batch: ModelInputBatch, has_timeout: bool = True
) -> ForecastBatch:
    """Call `forecast` on each fold of `batch`, with a timeout. Exceptions become failures."""
    forecasts, timeout = batch.allocate_forecasts(), batch.timeout
    for fold in range(len(batch)):
        try:
            if has_timeout:
                watchdog.start(timeout)
            forecasts.set_forecast(fold, forecast(batch[fold]))
        except Exception as error:
            forecasts.set_failure(fold, convert_to_failure(error, timeout))
    watchdog.stop()
    return forecasts


def convert_to_failure(error: Exception, timeout: float) -> Failure:
    if isinstance(error, ModelNotApplicableError):
        return Failure(*error.args)
    if not isinstance(error, FitAbortedError):
        return Failure("error", f"raised {type(error).__name__}: {error}")
    if error.args[0] == "timeout":
        return Failure("timeout", f"exceeded --fit-timeout of {timeout:g} seconds")
    return Failure("crash", "crashed its process")


def _split_commas(value: Any) -> Any:
    parts = [part.strip() for part in value.split(",")] if isinstance(value, str) else value
    return tuple(dict.fromkeys(filter(lambda part: part != "", parts)))


COMMA_SEPARATED = BeforeValidator(_split_commas)  # for a tuple parameter, given as a,b,c
