"""Backtested forecasts for many time series."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from manycast.core.errors import InputError, RunFailedError

if TYPE_CHECKING:
    from manycast.api import Results, check_model, forecast, load
    from manycast.models.base import GlobalModel, LocalModel, ModelTags
    from manycast.models.inputs import ModelInput
    from manycast.panel.forecast_batch import Forecast

__all__ = [
    "Forecast",
    "GlobalModel",
    "InputError",
    "LocalModel",
    "ModelInput",
    "ModelTags",
    "Results",
    "RunFailedError",
    "check_model",
    "forecast",
    "load",
]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `manycast check` and the workers start without the pipeline.
    for module_name in ("models.base", "api") if name in __all__ else ():
        if hasattr(module := import_module(f"manycast.{module_name}"), name):
            return getattr(module, name)
    raise AttributeError(f"module 'manycast' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
