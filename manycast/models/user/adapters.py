"""The `BatchModel` interface around a plain function or a StatsForecast model."""

import inspect
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np

from manycast.core.arrays import FloatArray
from manycast.models.base import BatchModel, LocalModel, ModelNotApplicableError, ModelTags
from manycast.models.inputs import ModelInput
from manycast.models.user.estimator import EstimatorModel
from manycast.panel.forecast_batch import Forecast

# A function receives each of these that it names among its parameters after `y` and `horizon`.
OPTIONAL_ARGUMENTS: dict[str, Callable[[ModelInput], object]] = {
    "season_length": lambda data: data.context.season_lengths[0],
    "dates": lambda data: data.dates,
    "regressors": lambda data: data.regressors,
    "regressor_names": lambda data: data.regressor_names,
    "seed": lambda data: data.context.seed,
}
_COST_MS = 10  # unknown, so that of a typical statistical model


def adapt_object(value: Any, name: str) -> BatchModel:
    """Return `value` as a model called `name`. Raises TypeError if it is of no supported kind."""
    if isinstance(value, type) and issubclass(value, BatchModel):
        return value(name=name)
    if isinstance(value, BatchModel):
        return value.model_copy(update={"name": name})
    if all(hasattr(value, method) for method in ("new", "fit", "predict", "forecast")):
        model = StatsForecastModel(name=name, template=value)
        model.create_model(1)  # raises for a class with other required arguments
        return model
    if all(hasattr(value, method) for method in ("fit", "predict", "get_params")):
        return EstimatorModel.from_estimator(value, name)
    if callable(value) and not isinstance(value, type):
        function = FunctionModel(name=name, function=value)
        function.validate_signature()
        return function
    raise TypeError(
        "a model must be a function (y, horizon), a StatsForecast model, a scikit-learn regressor "
        f"or a manycast.LocalModel; got {getattr(value, '__name__', type(value).__name__)}"
    )


class FunctionModel(LocalModel):
    """A function `(y, horizon) -> array`."""

    function: Callable[..., Any]

    @cached_property
    def argument_names(self) -> list[str]:
        names = list(inspect.signature(self.function).parameters)[2:]
        bound = getattr(self.function, "keywords", {})  # by `functools.partial`
        return [name for name in names if name in OPTIONAL_ARGUMENTS and name not in bound]

    @property
    def tags(self) -> ModelTags:  # type: ignore[override]
        return ModelTags(
            requires_variation=False,
            uses_regressors="regressors" in self.argument_names,
            uses_dates="dates" in self.argument_names,
            cost_ms=_COST_MS,
        )

    def validate_signature(self) -> None:
        signature = inspect.signature(self.function)
        try:
            signature.bind(None, None, **dict.fromkeys(self.argument_names))
        except TypeError:
            raise TypeError(
                f"a function must take (y, horizon), then any of {', '.join(OPTIONAL_ARGUMENTS)} "
                f"or parameters with defaults; got ({', '.join(signature.parameters)})"
            ) from None

    def forecast(self, data: ModelInput) -> Forecast:
        # Seeded per fold, so that the result does not depend on the batch or the worker.
        random.seed(data.context.seed)
        np.random.seed(data.context.seed)  # noqa: NPY002
        arguments = {name: OPTIONAL_ARGUMENTS[name](data) for name in self.argument_names}
        with convert_system_exit():
            result = self.function(data.y.copy(), data.horizon, **arguments)
        if isinstance(result, Forecast):
            _convert_points(result.point, data.horizon)
            return result
        return _make_point_forecast(result, data)


class StatsForecastModel(LocalModel):
    """A StatsForecast model, or its class, which is constructed with the data's season length."""

    template: Any

    @property
    def tags(self) -> ModelTags:  # type: ignore[override]
        uses_regressors = bool(getattr(self.template, "uses_exog", False))
        return ModelTags(
            requires_variation=False, uses_regressors=uses_regressors, cost_ms=_COST_MS
        )

    def create_model(self, season_length: int) -> Any:
        if not isinstance(self.template, type):
            return self.template.new()
        is_seasonal = "season_length" in inspect.signature(self.template).parameters
        return self.template(**{"season_length": season_length} if is_seasonal else {})

    def forecast(self, data: ModelInput) -> Forecast:
        past, future = (
            (None, None) if data.regressors is None else np.split(data.regressors, [len(data.y)])
        )
        model = self.create_model(data.context.season_lengths[0]).fit(data.y.copy(), X=past)
        forecast = _make_point_forecast(model.predict(data.horizon, X=future)["mean"], data)
        # A model without intervals or fitted values raises a plain Exception for them.
        with suppress(Exception):
            bounds = model.predict(data.horizon, X=future, level=[80])
            width = np.asarray(bounds["hi-80"]) - np.asarray(bounds["lo-80"])
            forecast.standard_error[:] = width / (2 * NormalDist().inv_cdf(0.9))
        with suppress(Exception):
            forecast.fitted[:] = model.predict_in_sample()["fitted"]
        return forecast


@contextmanager
def convert_system_exit() -> Iterator[None]:
    """Turn `sys.exit` in a user's code, which would end the worker, into an ordinary error."""
    try:
        yield
    except SystemExit as error:
        raise RuntimeError(f"the model called sys.exit({error.code!r})") from None


def _make_point_forecast(result: object, data: ModelInput) -> Forecast:
    point = _convert_points(result, data.horizon)
    return Forecast(point, np.full(len(data.y), np.nan), np.full(data.horizon, np.nan))


def _convert_points(result: object, horizon: int) -> FloatArray:
    point = np.asarray(result, float)
    if point.shape != (horizon,):
        received = f"shape {point.shape}" if point.ndim else repr(result)
        raise ModelNotApplicableError("error", f"must return {horizon} values; got {received}")
    if not np.isfinite(point).all():
        raise ModelNotApplicableError("error", "returned NaN or infinity")
    return point
