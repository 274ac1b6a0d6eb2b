"""The built-in models by name."""

import pkgutil
from functools import cache
from importlib import import_module

from manycast.models.base import Model

_REGISTRY: dict[str, type[Model]] = {}


def register_model[M: Model](model_class: type[M]) -> type[M]:
    """Class decorator: make the model available under the default of its `name` field."""
    _REGISTRY[model_class.model_fields["name"].default] = model_class
    return model_class


@cache
def get_model_classes(package_name: str = "manycast.models") -> dict[str, type[Model]]:
    """Import every module of a package, and return the models that they register."""
    for module in pkgutil.iter_modules(import_module(package_name).__path__):
        # Adapters of private library names import that library, and hold no model.
        if not module.name.startswith("_"):
            import_module(f"{package_name}.{module.name}")
    found = (item for item in _REGISTRY.items() if item[1].__module__.startswith(package_name))
    return dict(sorted(found, key=lambda item: item[1].__module__))
