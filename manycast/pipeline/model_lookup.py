"""Construct the models that `--models` and `--param` name: built-in, pretrained or the user's."""

import re
import traceback
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from importlib.metadata import entry_points

from pydantic import Field, ValidationError

from manycast.core.errors import InputError
from manycast.models.base import Model
from manycast.models.pretrained import PRETRAINED_MODELS, PretrainedModel
from manycast.models.registry import get_model_classes
from manycast.models.user.proxy import UserModel, create_user_model
from manycast.models.user.sources import FileSource, ImportSource, ModelSource, PickleSource
from schemas.settings import Settings

ENTRY_POINT_GROUP = "manycast.models"
_MODEL_NAME = re.compile(r"\w[\w-]{0,59}")  # it becomes part of file names and of `--param`


class SettingsWithModels(Settings):
    """Settings from Python, whose `models` may also name the models in `user_models`."""

    user_models: dict[str, UserModel] = Field(default={}, exclude=True)


def get_builtin_models() -> dict[str, type[Model]]:
    """Return every built-in model's class by name, ensembles first."""
    return get_model_classes("manycast.ensembles") | get_model_classes()


def get_named_models() -> dict[str, type[Model]]:
    """Return the built-in models, then the pretrained ones, which need an extra."""
    return {**get_builtin_models(), **PRETRAINED_MODELS}


def wrap_model_object(value: object, name: str | None = None) -> UserModel:
    """Return the model for a Python object, by default under its own name. Raises InputError."""
    if name is None:
        attributes = ("__name__",) if isinstance(value, type) else ("alias", "name", "__name__")
        names = (getattr(value, attribute, None) for attribute in attributes)
        name = next((name for name in names if isinstance(name, str)), type(value).__name__)
    return _load_user_model(name, name, lambda: PickleSource.serialize_object(value))


def select_only_model(settings: Settings, model: Model) -> Settings:
    """Return `settings` with `model` as the only one, and without `param` or `publish`."""
    user_models = {model.name: model} if isinstance(model, UserModel) else {}
    changes = {"models": [model.name], "publish": "", "param": [], "user_models": user_models}
    return SettingsWithModels.model_validate(dict(settings) | changes)


class ModelCatalog:
    """The models that one run can name, each configured by `settings.param`."""

    def __init__(self, settings: Settings) -> None:
        self._classes = get_named_models()
        self._user_models: dict[str, UserModel] = dict(getattr(settings, "user_models", {}))
        self._references: dict[str, str] = {}  # the name of each `module:name` that is loaded
        self.resolve_names([*settings.models])
        self.configured: dict[str, Model] = {}
        values: dict[str, dict[str, str]] = {}
        for assignment in settings.param:
            self._apply_assignment(assignment, values)

    def get_model(self, name: str) -> Model:
        """`name` is a result of `resolve_names`."""
        model = self.configured.get(name) or self._user_models.get(name)
        model = model or self._classes[name].model_validate({})
        return model.resolve_checkpoint() if isinstance(model, PretrainedModel) else model

    def resolve_names(self, texts: Iterable[str], parameter: str = "models") -> list[str]:
        """Return the names in the result tables of the models that `texts` list, loading users'.

        Raises InputError, which blames `parameter`, for a model that is unknown or cannot load.
        """
        # A path may contain a comma, so a single reference to a file is not split.
        lists = ([t] if re.fullmatch(r"/[^:]*\.py:[\w.]+", t) else t.split(",") for t in texts)
        return [self._resolve_name(part.strip(), parameter) for parts in lists for part in parts]

    def _resolve_name(self, text: str, parameter: str) -> str:
        if ":" in text:
            return self._load_reference(text, text.rpartition(":")[2].rpartition(".")[2])
        known = [*self._classes, *self._user_models]
        if text in known:
            return text
        if matches := [name for name in known if name.lower() == text.lower()]:
            return matches[0]
        installed = entry_points(group=ENTRY_POINT_GROUP)
        for entry_point in installed:
            if entry_point.name.lower() == text.lower():
                return self._load_reference(entry_point.value, entry_point.name)
        known += installed.names
        hint = "".join(f" Did you mean {m}?" for m in get_close_matches(text.lower(), known, 1))
        if text.endswith(".py"):
            hint = f" Name the model in the file, as {text}:NAME."
        message = f"There is no model {text!r}.{hint} The models: {', '.join(known)}."
        raise InputError(message, parameter, text)

    def _load_reference(self, reference: str, name: str) -> str:
        def create_source() -> ModelSource:
            path, _, attribute = reference.rpartition(":")
            is_file = path.endswith(".py")
            return FileSource.read_file(path, attribute) if is_file else ImportSource(reference)

        if self._references.get(reference) != name:
            if name in self._user_models:
                raise InputError(f"Two models are named {name!r}. Rename one.", "models", reference)
            self._user_models[name] = _load_user_model(name, reference, create_source)
            self._references[reference] = name
        return name

    def _apply_assignment(self, assignment: str, values: dict[str, dict[str, str]]) -> None:
        """Apply MODEL.NAME=VALUE. `values` accumulates each model's assignments."""
        target, equals, value = assignment.partition("=")
        model_name, dot, name = target.strip().partition(".")
        if not (equals and dot):
            message = f"--param {assignment} should be MODEL.NAME=VALUE, such as ets.form=MAM."
            raise InputError(message, "param", assignment)
        model_name = self._resolve_name(model_name, "param")
        user_model = self._user_models.get(model_name)
        fields: Mapping[str, object] = (
            user_model.load_parameter_fields()
            if user_model
            else self._classes[model_name].get_parameter_fields()
        )
        if (name := name if name in fields else name.lower()) not in fields:
            message = (
                f"{model_name} has no parameter {name!r}. It has: {', '.join(fields) or 'none'}."
            )
            raise InputError(message, "param", assignment)
        values.setdefault(model_name, {})[name] = value.strip()
        try:
            self.configured[model_name] = (
                user_model.apply_parameters(values[model_name])
                if user_model
                else self._classes[model_name].model_validate(values[model_name])
            )
        except ValidationError as error:
            reason = error.errors()[0]["msg"].removeprefix("Value error, ")
            message = f"--param {assignment}: {reason.replace('Input', 'the value', 1)}."
            raise InputError(message, "param", assignment) from None


def _load_user_model(name: str, label: str, create_source: Callable[[], ModelSource]) -> UserModel:
    """`label` identifies the model in error messages."""
    if name in get_named_models() or not _MODEL_NAME.fullmatch(name):
        raise InputError(
            f"A model cannot be named {name!r}: a name has up to 60 letters, digits, _ or -, and "
            "is not that of a built-in model. Rename it, or in Python give models={'name': model}.",
            "models",
            label,
        )
    try:
        return create_user_model(name, create_source())
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f" (line {f.lineno} of {f.filename})" for f in frames if f.name == "<module>"]
        cause = re.sub(r"module 'manycast_file_\w+'", "the file", str(error)).removesuffix(".")
        message = f"Cannot use the model {label}: {type(error).__name__}: {cause}"
        raise InputError(f"{message}{''.join(lines[:1])}.", "models", label) from error
