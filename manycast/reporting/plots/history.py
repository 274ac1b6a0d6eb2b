"""The time plot of one series, with its splits, events and anomalies."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from manycast.core.arrays import FloatArray
from manycast.reporting.colors import EVENT_COLORS, MAGENTA, SPLIT_COLORS
from manycast.reporting.formatting import format_count
from manycast.reporting.plots.axes import set_date_axis, set_linear_axis
from manycast.reporting.plots.figure_spec import FigureSpec
from manycast.reporting.plots.lines import IMPUTED_LEGEND_ENTRY, MAX_LINE_POINTS, SeriesLine
from manycast.reporting.plots.selected_series import SelectedSeries
from manycast.reporting.report_data import ReportData, to_epoch_days, to_float_array

if TYPE_CHECKING:
    from manycast.reporting.plots.style import Canvas


@dataclass(frozen=True)
class SplitRegion:
    """The date range of one split, in days since 1970."""

    label: str
    color: str
    start: float
    end: float


def make_history_figure(data: ReportData, series: SelectedSeries) -> Iterator[FigureSpec]:
    """Yield the time plot of `series`."""
    history = series.history
    is_series = pl.col("unique_id") == series.unique_id
    event_days = {}
    if data.has_rows("events"):
        events = data.read("events", is_series | pl.col("unique_id").is_null())
        event_days = {
            kind: to_epoch_days(rows["ds"].unique())
            for kind in EVENT_COLORS
            if len(rows := events.filter(kind=kind))
        }
    anomalies = np.empty((2, 0))
    if data.has_rows("anomalies"):
        rows = data.read("anomalies", is_series, pl.col("y").is_not_null())
        anomalies = np.array([to_epoch_days(rows["ds"]), to_float_array(rows["y"])])
    subtitle = f"{format_count(len(history), 'period')} of {data.manifest.calendar.name} data."
    if len(history) > MAX_LINE_POINTS:
        subtitle += " The line is downsampled, with its local extremes preserved."
    line, regions = SeriesLine.from_frame(history), _get_split_regions(data, series)
    yield series.make_figure(
        "history",
        data.format_date_range(history["ds"]),
        subtitle,
        "data",
        4.6,
        partial(_draw_history, line, regions, event_days, anomalies, series.unit),
    )


def _get_split_regions(data: ReportData, series: SelectedSeries) -> list[SplitRegion]:
    history = series.history
    days = to_epoch_days(history["ds"])
    half_period = float(np.median(np.diff(days))) / 2 if len(days) > 1 else 0.5
    held_out = series.predictions.filter(pl.col("split") != "future")
    if len(held_out):
        history = history.filter(pl.col("ds") <= held_out["cutoff"].min())
    regions = []
    for split, color in SPLIT_COLORS.items():
        dates = (history if split == "training" else held_out.filter(split=split))["ds"]
        if len(dates):
            label = f"{split.capitalize()}: {data.format_date_range(dates)}"
            days = to_epoch_days(dates)
            regions.append(
                SplitRegion(label, color, days.min() - half_period, days.max() + half_period)
            )
    return regions


def _draw_history(
    line: SeriesLine,
    regions: list[SplitRegion],
    event_days: dict[str, FloatArray],
    anomalies: FloatArray,
    unit: str,
    canvas: Canvas,
) -> None:
    """`anomalies` has shape (2, n): days since 1970, then values."""
    canvas.add_legend(
        *(("■", region.color, region.label) for region in regions),
        *([IMPUTED_LEGEND_ENTRY] if line.is_imputed.any() else []),
        *(("┃", EVENT_COLORS[kind], kind.capitalize()) for kind in event_days),
        *([("○", MAGENTA, "Anomaly")] if anomalies.size else []),
    )
    (ax,) = canvas.add_subplots()
    set_date_axis(ax, line.x[0], line.x[-1])
    low, high = set_linear_axis(ax, line.y, anomalies[1])
    canvas.set_axis_labels(ax, y=unit)
    for region in regions:
        edges = region.start, region.end
        canvas.draw_rectangles(ax, edges, (low, high), color=region.color, zorder=0)
    ax.yaxis.grid(color="white")
    for row, (kind, days) in enumerate(event_days.items()):
        y = np.full(len(days), low + (0.012 + 0.025 * row) * (high - low))
        ax.plot(days, y, "|", color=EVENT_COLORS[kind], ms=5, label=kind)
    line.draw(ax)
    ax.plot(*anomalies, "o", color=MAGENTA, mfc="none", ms=7, label="anomaly")
