"""The object that represents a user's model in a run's plan and jobs.

It is picklable whatever the model is, and loads the user's code only within a fit, where an error,
a crash or a timeout is that fit's failure.
"""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from pydantic.fields import FieldInfo

from manycast.execution.watchdog import watchdog
from manycast.models.base import BatchModel, GlobalModel, ModelTags
from manycast.models.inputs import GlobalTrainingSet, ModelInputBatch, ModelState, is_plain_state
from manycast.models.user.adapters import adapt_object, convert_system_exit
from manycast.models.user.estimator import EstimatorModel
from manycast.models.user.fingerprint import compute_fingerprint
from manycast.models.user.sources import FileSource, ModelSource
from manycast.panel.forecast_batch import ForecastBatch

_LOADED_MODELS: dict[str, BatchModel] = {}  # of this process, by version


class UserModel(BatchModel):
    source: Any  # a `ModelSource`
    fingerprint: str
    model_tags: ModelTags
    parameters: dict[str, str] = {}  # noqa: RUF012 - from `--param`; pydantic copies the default

    @property
    def tags(self) -> ModelTags:  # type: ignore[override]
        return self.model_tags

    def get_version(self) -> str:
        return repr((self.name, self.fingerprint, sorted(self.parameters.items())))

    def load_parameter_fields(self) -> dict[str, FieldInfo]:
        return self._load_model().get_parameter_fields()

    def apply_parameters(self, parameters: Mapping[str, str]) -> Self:
        """Return a configured copy. Raises pydantic's ValidationError for an invalid value."""
        configured = self.model_copy(update={"parameters": dict(parameters)})
        return configured.model_copy(update={"model_tags": configured._load_model().tags})

    def forecast_batch(self, batch: ModelInputBatch) -> ForecastBatch:
        watchdog.start(batch.timeout)  # a local model restarts it for each fold
        with convert_system_exit():
            forecasts = self._get_loaded_model().forecast_batch(batch)
        watchdog.stop()
        return forecasts

    def _load_model(self) -> BatchModel:
        model = adapt_object(self.source.load_object(), self.name)
        return model.model_validate(dict(model) | self.parameters) if self.parameters else model

    def _get_loaded_model(self) -> BatchModel:
        if (version := self.get_version()) not in _LOADED_MODELS:
            _LOADED_MODELS[version] = self._load_model()
        return _LOADED_MODELS[version]


class UserGlobalModel(UserModel, GlobalModel):
    def train(self, training_set: GlobalTrainingSet) -> ModelState:
        with convert_system_exit():
            model = self._get_loaded_model()
            assert isinstance(model, GlobalModel)
            state = {name: np.asarray(value) for name, value in model.train(training_set).items()}
        if not isinstance(model, EstimatorModel) and not is_plain_state(state):
            raise TypeError("train must return arrays of numbers or text by name, not objects")
        return state


def create_user_model(name: str, source: ModelSource) -> UserModel:
    """Load `source` once, to validate and version it. Raises whatever the user's code raises."""
    with convert_system_exit():
        value = source.load_object()
    file_code = source.code if isinstance(source, FileSource) else b""
    fingerprint, model = compute_fingerprint(value, file_code), adapt_object(value, name)
    model_class = UserGlobalModel if isinstance(model, GlobalModel) else UserModel
    return model_class(name=name, source=source, fingerprint=fingerprint, model_tags=model.tags)
