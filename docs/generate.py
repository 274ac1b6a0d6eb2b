"""Rewrite the reference parts of the docs from the schemas: `python docs/generate.py`."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from flows.request import format_option, get_parameters
from manycast.core.errors import respell_settings
from schemas.columns import ColumnSpec
from schemas.flow_settings import FlowSettings
from schemas.read_settings import ReadSettings
from schemas.settings import Settings
from schemas.tables import TABLES

MARKER = "<!-- The rest is written by docs/generate.py. -->"


def _format_table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _format_code_list(values: Iterable[object]) -> str:
    return ", ".join(f"`{value}`" for value in values)


def _describe_column(column: ColumnSpec) -> list[str]:
    kind = _format_code_list(column.values) or column.kind
    return [f"`{column.name}`", kind + " or null" * column.nullable, column.description]


def render_tables() -> str:
    parts = []
    for table in TABLES.values():
        rows = [_describe_column(column) for column in table.columns]
        if table.has_keys:
            rows.insert(
                table.key_index, ["your key columns", "text or null", "As named in the input"]
            )
        if table.has_levels:
            rows.append(["`lo_N`, `hi_N`", "number", "Bounds for each further `--level N`"])
        markdown = _format_table(["Column", "Type", "Meaning"], rows)
        parts.append(f"### {table.name}\n\nOne row per {table.row}.\n\n{markdown}")
    return "\n\n".join(parts)


def _describe_setting(name: str, field: FieldInfo) -> list[str]:
    description = field.description or ""
    if get_origin(field.annotation) is Literal:
        description += f" One of {_format_code_list(get_args(field.annotation))}."
    values = field.default if isinstance(field.default, list) else [field.default]
    is_shown = (
        not field.is_required() and field.default not in ("", None) and field.default is not False
    )
    option = "FILE" if name == "file" else format_option(name)
    return [f"`{option}`", _format_code_list(values) if is_shown else "", description]


def render_settings() -> str:
    fields, study_fields = get_parameters("run"), get_parameters("tourism")
    groups = {
        "Input and output: `run`, `tourism` and `beer`": list(FlowSettings.model_fields),
        "Models and resources: `run`, `tourism` and `beer`": [
            name for name in study_fields if name not in FlowSettings.model_fields
        ],
        "Backtests and intervals: `run`": [
            name for name in fields if name not in {*study_fields, *ReadSettings.model_fields}
        ],
        "Reading a file: `run` and `check`": list(ReadSettings.model_fields),
    }
    return "\n\n".join(
        f"## {title}\n\n"
        + _format_table(
            ["Option", "Default", "Meaning"],
            (_describe_setting(name, fields[name]) for name in names),
        )
        for title, names in groups.items()
    )


def _format_annotation(annotation: object) -> str:
    """Return the type of a keyword argument, which is looser than that of its setting."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _format_annotation(arguments[0])
    if origin is list:
        return "{0} | Sequence[{0}]".format(_format_annotation(arguments[0]))
    if origin is Literal:
        return f"Literal[{', '.join(map(repr, arguments))}]"
    return annotation.__name__ if isinstance(annotation, type) else str(annotation)


def render_options() -> str:
    """Return the `TypedDict` of the keyword arguments of `manycast.forecast`."""
    lines = ["class ForecastOptions(TypedDict, total=False):"]
    for name, field in Settings.model_fields.items():
        annotation = _format_annotation(field.annotation)
        if any(getattr(item, "coerce_numbers_to_str", False) for item in field.metadata):
            annotation += " | int | date"
        overrides = {"models": "object", "events": "str | PathLike[str]"}
        description = respell_settings(field.description or "").replace(" Repeatable.", "")
        if name != "horizon":  # a positional parameter
            lines += [f"    {name}: {overrides.get(name, annotation)}", f"    {description!r}"]
    return "\n".join(lines)


PAGES: dict[Path, Callable[[], str]] = {
    Path(__file__).with_name("results.md"): render_tables,
    Path(__file__).with_name("settings.md"): render_settings,
    Path(__file__).parents[1] / "manycast/api/options.py": render_options,
}


def render_page(page: Path) -> str:
    preamble = page.read_text(encoding="utf-8").partition(MARKER)[0]
    return f"{preamble}{MARKER}\n\n{PAGES[page]()}\n"


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(render_page(path), encoding="utf-8")
