"""A dataset as text and as a long table, for the `check` command."""

from typing import Any

import numpy as np
import polars as pl

from manycast.calendars.calendar import ALL_WEEKDAYS
from manycast.calendars.epoch import MONTH_END, WEEKDAY_NAMES
from manycast.core.arrays import concatenate_ranges
from manycast.panel.panel import Dataset, Panel
from manycast.readers.log import format_count, format_list, format_value

_MAX_REJECTIONS_SHOWN = 5
_ROLE_LABELS = {"time": "dates in", "id": "keys", "regressors": "regressors", "static": "static"}
_ROLE_LABELS |= {"country_column": "countries in", "exclude_column": "exclusions in"}


def describe_dataset(dataset: Dataset) -> str:
    """Return a few lines on how the input was interpreted, repaired and filtered."""
    panel, metadata, notes = dataset.panel, dict[str, Any](dataset.input_metadata), dataset.repairs
    ends = np.array([panel.first_period.argmin(), panel.last_period.argmax()])
    dates = panel.to_dates(ends, np.array([panel.first_period.min(), panel.last_period.max()]))
    lengths = " to ".join(f"{n:,}" for n in sorted({panel.lengths.min(), panel.lengths.max()}))
    points = format_count(metadata["points"], "point")
    lines = [
        ("File", f"{metadata['source']} ({_describe_format(metadata)})"),
        ("Layout", _describe_layout(metadata)),
        ("Series", f"{len(panel):,} series, {points}; length {lengths}"),
        ("Dates", f"{dates[0]} to {dates[1]}"),
        ("Calendar", _describe_calendar(panel)),
        *(("Note", text) for text in notes.filter(pl.col("unique_id").is_null())["message"]),
    ]
    if ids := format_list(notes.filter(kind="gaps")["unique_id"].to_list(), 3):
        gaps = format_count(metadata["gaps"], "gap")
        lines.append(("Gaps", f"{gaps} in {ids}, to be filled for fitting and never scored"))
    if ids := format_list(notes.filter(kind="zeros")["unique_id"].to_list(), 3):
        lines.append(("Gaps", f"Periods without a row are read as 0 in {ids}"))
    if dataset.new_series is not None:
        lines.append(("New", format_list(dataset.new_series.keys["unique_id"].to_list())))
    if dataset.events is not None:
        lines.append(("Events", format_list(dataset.events["name"].unique().sort().to_list())))
    rejected = dataset.rejected_series["unique_id", "reason"]
    for name, reason in rejected.head(_MAX_REJECTIONS_SHOWN).rows():
        lines.append(("Unusable", f"{format_value(name)}: {reason}"))
    if rejected.height > _MAX_REJECTIONS_SHOWN:
        lines.append(("Unusable", f"and {rejected.height - _MAX_REJECTIONS_SHOWN:,} more series"))
    return "\n".join(f"{label:<9}{text}" for label, text in lines)


def to_long_table(dataset: Dataset) -> pl.DataFrame:
    """Return `unique_id, ds, y` as read, with no rows for gaps."""
    panel = dataset.panel
    is_known = ~np.isnan(panel.values)
    series = np.repeat(np.arange(len(panel)), panel.lengths)[is_known]
    dates = panel.to_dates(series, concatenate_ranges(panel.first_period, panel.lengths)[is_known])
    ids = panel.keys["unique_id"].gather(series)
    return pl.DataFrame({"unique_id": ids, "ds": dates, "y": panel.values[is_known]})


def _describe_format(metadata: dict[str, Any]) -> str:
    parts = [str(metadata.get("encoding") or metadata.get("format"))]
    parts += [f"{key} {metadata[key]!r}" for key in ("sheet", "separator") if key in metadata]
    parts += ["decimal comma"] if metadata["decimal"] == "comma" else []
    parts += [f"date order {metadata['date_order']}"] if "date_order" in metadata else []
    return ", ".join(parts)


def _describe_layout(metadata: dict[str, Any]) -> str:
    layout, value = metadata["layout"], metadata["value"]
    parts = [layout, f"values in {format_value(value) if layout == 'long' else value}"]
    parts += [
        f"{label} {format_list(metadata[key], 8)}"
        for key, label in _ROLE_LABELS.items()
        if metadata.get(key)
    ]
    if "start" in metadata:
        parts.append(f"dates counted from {metadata['start']}")
    elif layout == "across":
        parts.append("dates across the header")
    return "; ".join(parts)


def _describe_calendar(panel: Panel) -> str:
    calendar, parts = panel.calendar, [panel.calendar.name]
    if panel.anchors is not None:
        parts.append("each series on its own day or time")
    elif calendar.scheme:
        parts.append(f"dated at period {'end' if calendar.scheme.is_dated_at_end else 'start'}")
    elif calendar.unit == "day" and calendar.step % 7 == 0:
        parts[0] += f" on {WEEKDAY_NAMES[calendar.anchor % 7]}s"
    elif calendar.unit == "month" and calendar.anchor % 31 == MONTH_END:
        parts[0] += " at month end"
    if calendar.weekdays != ALL_WEEKDAYS:
        parts.append(" ".join(WEEKDAY_NAMES[day][:3] for day in calendar.weekdays))
    if times := calendar.times:
        opens, closes = (f"{t // 3600:02}:{t % 3600 // 60:02}" for t in (times[0], times[-1]))
        parts.append(f"{opens} to {closes}, {len(times)} a day")
    seasons = " and ".join(map(str, calendar.season_lengths))
    return ", ".join(parts) + ("; no season" if seasons == "1" else f"; season {seasons}")
