"""Read settings from a TOML file."""

import datetime
import difflib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_origin

from pydantic.fields import FieldInfo

from manycast.core.errors import InputError
from manycast.core.locations import make_absolute

# These hold a path or a URL, which may have credentials or `${VARIABLE}` references.
LOCATION_SETTINGS = ("file", "out", "events", "export")


def read_config(path: str, fields: Mapping[str, FieldInfo]) -> dict[str, Any]:
    """Return the settings in the file at `path`, with paths resolved against its directory.

    Raises InputError for a key that is not in `fields`. pydantic validates the values later.
    """
    config_path = Path(path).expanduser().absolute()
    try:
        content = tomllib.loads(config_path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read --config {config_path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{config_path} is not valid TOML: {error}.") from None

    valid_keys = [name for name in fields if name != "config"]
    values = {}
    for key, value in content.items():
        if isinstance(value, dict):
            raise InputError(f"{config_path}: [{key}] is a table. Settings go at the top level.")
        if key not in valid_keys:
            spelling = key.lower().replace("-", "_")
            (nearest,) = difflib.get_close_matches(spelling, valid_keys, n=1, cutoff=0)
            raise InputError(f"{config_path}: {key!r} is not a setting. Did you mean {nearest!r}?")
        if isinstance(value, datetime.date):
            value = value.isoformat()
        if get_origin(fields[key].annotation) is list and not isinstance(value, list):
            value = split_list(value) if key == "models" and isinstance(value, str) else [value]
        values[key] = value
    return resolve_paths(values, config_path.parent)


def resolve_paths(values: Mapping[str, Any], base_directory: Path) -> dict[str, Any]:
    """Return `values` with every relative path made absolute, `team.py:name` models included."""

    def resolve_value(name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [resolve_value(name, item) for item in value]
        if not isinstance(value, str) or not value:
            return value
        if name == "models" and ".py:" in value:
            path, _, attribute = value.rpartition(":")
            return f"{make_absolute(path, base_directory)}:{attribute}"
        return (
            make_absolute(value, base_directory)
            if name in (*LOCATION_SETTINGS, "config")
            else value
        )

    return {name: resolve_value(name, value) for name, value in values.items()}


def split_list(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]
