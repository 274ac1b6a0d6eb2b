"""The validated settings of one run. Options and flow parameters both come from here."""

from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from flows.config_file import read_config
from manycast.core.errors import InputError
from manycast.core.locations import expand_variables, is_url
from schemas.flow_settings import FlowSettings
from schemas.read_settings import ReadSettings
from schemas.settings import Settings

if TYPE_CHECKING:
    from manycast.panel.panel import Dataset
    from manycast.storage.default_directory import InputIdentity
    from manycast.studies import Study

# A study fixes how its data is read and split. The user can override only these settings.
_STUDY_SETTINGS = (
    *("models", "param", "publish", "plot", "residuals", "seed", "max_failed", "fit_timeout"),
    *("workers", "batch_size", "cache_mb", "dask"),
)
_LEADING_PARAMETERS = ("file", "horizon", "out", "models")


@dataclass(frozen=True)
class RunRequest:
    study: Study | None
    settings: Settings
    flow_settings: FlowSettings  # `${VARIABLE}` references are not expanded

    @property
    def input_location(self) -> str:
        return expand_variables(self.flow_settings.file)

    @property
    def export_targets(self) -> list[str]:
        return [expand_variables(target) for target in self.flow_settings.export]

    def list_locations(self) -> list[str]:
        """Return every path or URL that may hold credentials, with its variables expanded."""
        settings = self.flow_settings
        locations = (settings.file, settings.out, self.settings.events, *settings.export)
        return [expand_variables(location, keep_unset=True) for location in locations]

    def validate_outputs(self) -> None:
        """Raise InputError for an `out` or an `export` that no run could write to."""
        from manycast.storage.export import is_export_target, validate_target

        out = expand_variables(self.flow_settings.out)
        if is_export_target(out) and not Path(out).is_dir():
            raise InputError(f"--out must be a directory; got {out}. Give that as --export.", "out")
        for target in self.export_targets:
            validate_target(target, [self.input_location, expand_variables(self.settings.events)])

    def identify_input(self) -> InputIdentity:
        from manycast.storage.default_directory import InputIdentity

        is_bundled = self.study and self.input_location == str(self.study.file)
        return InputIdentity(
            "" if is_bundled else self.input_location,
            self.settings.query,
            self.study.name if self.study else "",
        )

    def resolve_output_location(self) -> str:
        """Return `out`. If that is empty, claim this input's directory under `results/`."""
        from manycast.storage.default_directory import claim_default_directory

        out = expand_variables(self.flow_settings.out)
        return out or str(claim_default_directory(self.identify_input()))

    def read_dataset(self) -> Dataset:
        from manycast.readers import read_dataset

        location = self.input_location
        if not is_url(location) and not (path := Path(location).expanduser()).exists():
            searched = "" if path.is_absolute() else f" in {Path.cwd()}"
            raise InputError(
                f"{location}: no such file{searched}. Check the path.", "file", location
            )
        events = expand_variables(self.settings.events)
        return read_dataset(location, self.settings.model_copy(update={"events": events}))

    def get_values(self, names: Iterable[str]) -> dict[str, Any]:
        """Return the settings `names` as typed flow parameters."""
        values = self.settings.model_dump() | self.flow_settings.model_dump()
        return {name: values[name] for name in names}


def _get_study(command: str) -> Study | None:
    if command == "run":
        return None
    from manycast.studies import STUDIES

    return STUDIES[command]


def get_parameters(command: str) -> dict[str, FieldInfo]:
    """Return the settings of `run`, `tourism` or `beer` with their defaults, most used first."""
    fields = {**Settings.model_fields, **FlowSettings.model_fields}
    fields["file"] = copy(fields["file"])
    fields["file"].default = ""  # a config file or a study can supply it
    if study := _get_study(command):
        fields = {
            name: copy(fields[name]) for name in (*_STUDY_SETTINGS, *FlowSettings.model_fields)
        }
        defaults = study.settings()
        for name in _STUDY_SETTINGS:
            fields[name].default = getattr(defaults, name)
        fields["file"].description = "Path or URL of the data. Empty takes the bundled file."
    # The read settings are inferred by default, so they come last.
    other_names = (name for name in fields if name not in ReadSettings.model_fields)
    return {
        name: fields[name]
        for name in (*_LEADING_PARAMETERS, *other_names, *fields)
        if name in fields
    }


def build_request(command: str, values: Mapping[str, Any]) -> RunRequest:
    """Validate `values`, which override those of their `config` file. Raises InputError."""
    fields, study = get_parameters(command), _get_study(command)
    explicit: dict[str, Any] = {
        name: str(value) if isinstance(value, PurePath) else value
        for name, value in values.items()
        if value is not None
    }
    configured = read_config(explicit["config"], fields) if explicit.get("config") else {}
    if not study and not (configured | explicit).get("file"):
        raise InputError("No input FILE is given, directly or in --config.", "file", "")
    # A study derives its default `param` from `models`, so defaults are not passed on.
    overrides: dict[str, Any] = {
        name: value
        for name, value in (configured | explicit).items()
        if value != fields[name].default
    }
    flow_values = {
        name: overrides.pop(name) for name in FlowSettings.model_fields.keys() & overrides
    }
    try:
        if study:
            flow_values.setdefault("file", str(study.file))
        settings = study.settings(**overrides) if study else Settings(**overrides)
        request = RunRequest(study, settings, FlowSettings(**flow_values))
    except ValidationError as error:
        sources = dict.fromkeys(configured.keys() - explicit, explicit.get("config", ""))
        raise InputError(_format_validation_error(error, sources)) from None
    return request


def format_option(name: str) -> str:
    return "--" + name.replace("_", "-")


def _format_validation_error(error: ValidationError, config_paths: Mapping[str, str]) -> str:
    """Return one line per invalid value. `config_paths` has the settings from a config file."""
    lines = []
    for detail in error.errors():
        reason = detail["msg"].removeprefix("Value error, ").replace("Input", "it", 1)
        if not detail["loc"]:
            lines.append(reason)
            continue
        name = str(detail["loc"][0])
        label = f"{config_paths[name]}: {name}" if name in config_paths else format_option(name)
        lines.append(f"{label} cannot be {detail['input']!r}: {reason.removesuffix('.')}.")
    return "\n".join(lines)
