"""Turn the keyword arguments of `forecast` into validated settings."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError

from manycast.core.errors import InputError
from manycast.models.user.proxy import UserModel
from manycast.pipeline.model_lookup import SettingsWithModels, wrap_model_object
from schemas.settings import Settings


def build_settings(options: Mapping[str, Any]) -> Settings:
    """None stands for the default, and a single value for a list of one. Raises InputError."""
    values: dict[str, Any] = {}
    for name, value in options.items():
        if not (field := Settings.model_fields.get(name)):
            matches = get_close_matches(name, Settings.model_fields, 1)
            hint = "".join(f" Did you mean {match}?" for match in matches)
            raise InputError(f"{name}: there is no such option.{hint}", name, value)
        if value is None:
            continue
        if name == "models":
            values |= _convert_models(value)
        elif isinstance(field.default, list) and isinstance(value, str | int | float):
            values[name] = [value]
        else:
            values[name] = str(value) if isinstance(field.default, str) else value
    try:
        return SettingsWithModels(**values)
    except ValidationError as error:
        problems = [": ".join([*map(str, e["loc"][:1]), e["msg"]]) for e in error.errors()]
        raise InputError("; ".join(problems)) from None


def _convert_models(models: object) -> dict[str, Any]:
    """Return the fields `models` and `user_models`."""
    names: list[str] = []
    user_models: dict[str, UserModel] = {}
    for name, value in _iterate_models(models):
        if isinstance(value, str) and name is None:
            names.append(value)
            continue
        model = wrap_model_object(value, name)
        if model.name in user_models:
            message = f"Two models are named {model.name!r}. Give models={{'name': model, ...}}."
            raise InputError(message, "models", model.name)
        user_models[model.name] = model
        names.append(model.name)
    return {"models": names, "user_models": user_models}


def _iterate_models(models: object) -> Iterator[tuple[str | None, object]]:
    """Yield each model with its name, or with None if the user gives none."""
    if isinstance(models, Mapping):
        yield from ((str(name), value) for name, value in models.items())
    elif hasattr(models, "__iter__") and not isinstance(models, str) and not _is_model(models):
        for item in models:
            yield from _iterate_models(item)
    else:
        yield None, models


def _is_model(value: object) -> bool:
    """A pydantic model, an ensemble of scikit-learn and their classes have `__iter__` too."""
    return any(hasattr(value, method) for method in ("fit", "forecast_batch"))
