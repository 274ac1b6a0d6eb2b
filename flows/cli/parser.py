"""An argument parser whose options are generated from pydantic fields."""

import argparse
from collections.abc import Mapping
from typing import Any, Literal, NoReturn, get_args, get_origin

from pydantic.fields import FieldInfo

from flows.config_file import split_list
from flows.request import format_option
from manycast.core.errors import InputError

_METAVARS = {
    **dict.fromkeys(["id", "time", "value", "regressor"], "COL"),
    **{"lower": "N", "upper": "N", "exclude": "START..END"},
    **dict.fromkeys(["max_failed", "max_loss"], "SHARE"),
    **{"out": "DIR", "models": "A,B", "param": "MODEL.NAME=VALUE", "publish": "MODEL"},
    **{"plot": "SERIES", "dask": "ADDRESS", "fit_timeout": "SECONDS"},
    **{"config": "FILE.toml", "export": "TARGET", "query": "SQL"},
}


class CommandParser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str) -> None:
        super().__init__(f"manycast {command}", description=description, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[:1].upper()}{message[1:]}. See `{self.prog} --help`.")

    def add_fields(self, fields: Mapping[str, FieldInfo], title: str = "settings") -> None:
        """Add an option per field. Values are strings, and absent unless they are given."""
        group = self.add_argument_group(title)
        for name, field in fields.items():
            options: dict[str, Any] = {"default": argparse.SUPPRESS, "help": _format_help(field)}
            if name == "file":
                self.add_argument(name, metavar="FILE", nargs="?", **options)
                continue
            if field.annotation is bool:
                options["action"] = "store_true"
            elif get_origin(field.annotation) is Literal:
                options["choices"] = get_args(field.annotation)
            else:
                options["metavar"] = _METAVARS.get(name, "N" if field.annotation is int else None)
            if name == "models":
                options |= {"action": "extend", "type": split_list}
            elif get_origin(field.annotation) is list:
                options["action"] = "append"
            group.add_argument(format_option(name), **options)

    def parse_values(self, arguments: list[str]) -> dict[str, Any]:
        return vars(self.parse_args(arguments))


def _format_help(field: FieldInfo) -> str:
    text = field.description or ""
    if not field.is_required() and field.default:
        default = ", ".join(field.default) if isinstance(field.default, list) else field.default
        text += f" Default: {default}."
    return text.replace("%", "%%")
