"""Render the report's template."""

import base64
import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from importlib.resources import files

import jinja2
import polars as pl

from manycast.reporting import colors
from manycast.reporting.formatting import format_count, truncate_text
from manycast.reporting.html.attention import collect_attention
from manycast.reporting.html.change_tables import (
    make_change_tables,
    make_track_record_tables,
    sum_changes_by_series,
)
from manycast.reporting.html.fit_tables import make_fit_tables
from manycast.reporting.html.leaderboard_tables import make_leaderboard_tables
from manycast.reporting.html.payload import build_payload
from manycast.reporting.html.summary import format_headline, make_metric_tiles
from manycast.reporting.html.table import MAX_CELL_LENGTH, HtmlTable
from manycast.reporting.plots.figure_spec import FigureSpec
from manycast.reporting.report_data import ReportData
from schemas.manifest import RunManifest

# The limit on the payload and the figures together. The row limits keep the tables under 2 MB,
# and so the file under 15 MB.
MAX_EMBEDDED_BYTES = 12_500_000
# Concatenated in this order into one module.
SCRIPT_NAMES = (
    *("payload.js", "dom.js", "format.js", "axes.js", "chart.js", "tables.js", "workbook.js"),
    *("forecast_chart.js", "forecast_tables.js", "contributions.js", "download.js"),
    *("series_search.js", "series_view.js", "group_view.js", "accuracy.js", "main.js"),
)


def render_page(data: ReportData, figures: Iterable[tuple[FigureSpec, bytes]]) -> str:
    """Return the HTML of the report.

    `figures` pairs each figure with its PNG. It is consumed after the tables are read, so that
    worker processes can render the figures meanwhile.
    """
    attention, changes = collect_attention(data), sum_changes_by_series(data)
    payload = build_payload(data, attention.flags, changes)
    tables = {
        "leaderboards": list(make_leaderboard_tables(data)),
        "attention": attention.tables,
        "changes": list(make_change_tables(data, changes)),
        "track_record": list(make_track_record_tables(data)),
        "fits": list(make_fit_tables(data)),
    }
    figures = list(figures)
    images = _encode_images(figures, MAX_EMBEDDED_BYTES - sum(map(len, payload.parts.values())))
    script = "\n".join(map(_read_asset, SCRIPT_NAMES))
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_read_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(format_count=format_count, truncate_text=truncate_text)
    environment.globals["series_links"] = _get_series_links(data, tables.values())
    return environment.get_template("report.html").render(
        data=data,
        manifest=data.manifest,
        created=f"{datetime.fromisoformat(data.manifest.created):%d %b %Y, %H:%M %Z}",
        colors=colors,
        headline=format_headline(data),
        tiles=list(make_metric_tiles(data)),
        attention=attention,
        tables=tables,
        metadata=_format_metadata(data.manifest),
        images=images,
        omitted_image_count=len(figures) - sum(map(len, images.values())),
        payload=payload,
        style=_read_asset("report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _read_asset(name: str) -> str:
    return (files("manycast.reporting.html") / "assets" / name).read_text(encoding="utf-8")


def _encode_images(
    figures: list[tuple[FigureSpec, bytes]], max_bytes: int
) -> dict[str, list[tuple[FigureSpec, str]]]:
    """Return the figures that fit in `max_bytes`, with their PNG in Base64, by section."""
    sections: dict[str, list[tuple[FigureSpec, str]]] = defaultdict(list)
    for figure, png in figures:
        image = base64.b64encode(png).decode()
        if len(image) <= max_bytes:
            max_bytes -= len(image)
            sections[figure.section].append((figure, image))
    return sections


def _get_series_links(
    data: ReportData, sections: Iterable[list[HtmlTable]]
) -> dict[str, tuple[int, str]]:
    """Map each id that a table shows to its row index in `data.series` and its label."""
    rows = (row for tables in sections for table in tables for row in table.rows)
    labels = data.get_labels({cell.unique_id for row in rows for cell in row if cell.unique_id})
    indices = data.series.select("unique_id").with_row_index()
    return {
        unique_id: (index, truncate_text(labels[unique_id], 120))
        for index, unique_id in indices.filter(pl.col("unique_id").is_in(list(labels))).rows()
    }


def _format_metadata(manifest: RunManifest) -> dict[str, dict[str, str]]:
    sections = {
        "Run": manifest.model_dump(include={"run_id", "created", "input", "input_hash"}),
        "How the input was read": manifest.understood,
        "Settings": manifest.settings,
        "Versions": manifest.versions,
    }
    return {
        title: {key: _format_value(v) for key, v in section.items() if v not in ("", [], None)}
        for title, section in sections.items()
        if section
    }


def _format_value(value: object) -> str:
    if isinstance(value, list | tuple):
        value = ", ".join(map(str, value))
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return truncate_text(text, MAX_CELL_LENGTH)
