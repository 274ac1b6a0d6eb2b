"""Terminal output: progress on standard error, results on standard output."""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Self

from rich import box, progress
from rich.console import Console
from rich.table import Column, Table

from tasks.text import escape_controls

if TYPE_CHECKING:
    from flows.body import RunOutcome
    from manycast.models.base import Model
    from manycast.reporting.text_summary import TextTable

_LOG_WIDTH = 110


def _create_console(stderr: bool = False) -> Console:
    # Without markup or emoji, so that a series named [red] or :smile: is printed literally.
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _LOG_WIDTH
    return console


class ProgressLine:
    """Shown only on a terminal: cron mails whatever a command writes to standard error."""

    def __init__(self) -> None:
        console = _create_console(stderr=True)
        self._display = progress.Progress(
            progress.TextColumn("{task.description}"),
            progress.BarColumn(bar_width=30),
            progress.TimeElapsedColumn(),
            console=console,
            transient=True,
            refresh_per_second=4,
            disable=not console.is_terminal,
        )
        self._task = self._display.add_task("Starting", total=None)

    def set_stage(self, label: str) -> None:
        self._display.update(self._task, description=label)

    def set_progress(self, fitted_count: int, series_count: int) -> None:
        label = f"Fitting: {fitted_count:,} of {series_count:,} series"
        # With `total=series_count`, rich would stop the timer when fitting ends.
        self._display.update(
            self._task, description=label, completed=fitted_count, total=series_count + 1
        )

    def __enter__(self) -> Self:
        self._display.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._display.stop()


def print_outcome(outcome: RunOutcome) -> None:
    console, manifest = _create_console(), outcome.manifest
    console.print(escape_controls(manifest.title), style="bold")
    for table in (*outcome.leaderboards, outcome.issues):
        if table.rows:
            _print_table(console, table)
    console.print()
    for line in (manifest.verdict, *manifest.notes):
        console.print(escape_controls(line))
    if outcome.pruned_run_ids:
        console.print(f"Old runs deleted: {len(outcome.pruned_run_ids)}.")
    console.print(escape_controls(f"Results: {outcome.location}"), soft_wrap=True)
    if "report" in manifest.timings:
        console.print(escape_controls(f"Report:  {outcome.location}/report.html"), soft_wrap=True)
    for target in outcome.exported_targets:
        console.print(escape_controls(f"Export:  {target}"), soft_wrap=True)
    for warning in outcome.warnings:
        print(f"manycast: {escape_controls(warning)}", file=sys.stderr)


def _print_table(console: Console, text: TextTable) -> None:
    columns = [
        Column(name, justify="right" if name in text.numeric else "left", overflow="fold")
        for name in text.header
    ]
    table = Table(
        *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )
    for row in text.rows:
        table.add_row(*map(escape_controls, row))
    console.print(f"\n{text.title}", style="bold")
    console.print(table)
    console.print(text.caption, style="dim")


def print_models(models: Mapping[str, type[Model]]) -> None:
    table = Table.grid(Column(style="bold", no_wrap=True), Column(), padding=(0, 2))
    for model_name, model in models.items():
        lines = [model.get_description()]
        for name, field in model.get_parameter_fields().items():
            values = field.default if isinstance(field.default, tuple) else [field.default]
            default = ",".join(str(value) for value in values if value is not None)
            suffix = f". Default: {default}" if default else ""
            lines.append(f"  --param {model_name}.{name}=…  {field.description}{suffix}")
        table.add_row(model_name, "\n".join(lines))
    _create_console().print(table)
