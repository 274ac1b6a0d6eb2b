"""The artifacts that a run shows in the Prefect UI."""

import base64
import time
from contextlib import suppress
from typing import Any

import httpx
from prefect.artifacts import (
    create_markdown_artifact,
    create_progress_artifact,
    update_progress_artifact,
)

from manycast.reporting.text_summary import TextTable
from tasks.text import escape_markdown

MIN_UPDATE_INTERVAL = 2  # seconds


class ProgressBar:
    def __init__(self) -> None:
        self._id: Any = create_progress_artifact(0, key="progress", description="Series fitted")
        self._last_update_time = time.monotonic()

    def update(self, fitted_count: int, series_count: int) -> None:
        if (
            fitted_count == series_count
            or time.monotonic() - self._last_update_time > MIN_UPDATE_INTERVAL
        ):
            description = f"{fitted_count:,} of {series_count:,} series fitted"
            # A temporary server outage must not fail the run.
            with suppress(httpx.HTTPError):
                update_progress_artifact(
                    self._id, 100 * fitted_count / max(series_count, 1), description
                )
            self._last_update_time = time.monotonic()


def create_text_artifact(key: str, description: str, *parts: str | TextTable) -> None:
    blocks = (
        escape_markdown(part) if isinstance(part, str) else _format_table(part) for part in parts
    )
    create_markdown_artifact("\n\n".join(blocks), key=key, description=description)


def create_image_artifact(key: str, description: str, images: dict[str, bytes]) -> None:
    # Embedded, because the UI cannot read a file on the host that ran the flow.
    elements = (
        f"![{escape_markdown(title)}](data:image/png;base64,{base64.b64encode(png).decode()})"
        for title, png in images.items()
    )
    create_markdown_artifact("\n\n".join(elements), key=key, description=description)


def _format_table(table: TextTable) -> str:
    def format_row(cells: list[str]) -> str:
        return f"| {' | '.join(map(escape_markdown, cells))} |"

    rule = format_row(["--:" if name in table.numeric else ":--" for name in table.header])
    lines = [format_row(table.header), rule, *map(format_row, table.rows)]
    return "\n\n".join([f"### {table.title}", "\n".join(lines), escape_markdown(table.caption)])
