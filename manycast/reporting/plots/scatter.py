"""Training error against validation error, one point per series."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from manycast.core.arrays import FloatArray
from manycast.reporting.colors import BLUE, DARK_GRAY, LIGHT_GRAY, ORANGE
from manycast.reporting.formatting import format_number, truncate_text
from manycast.reporting.plots.axes import set_log_axis
from manycast.reporting.plots.figure_spec import FigureSpec
from manycast.reporting.plots.forecasts import describe_id_format
from manycast.reporting.report_data import ReportData, sample_ids, to_float_array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from manycast.reporting.plots.style import Canvas

SAMPLE_SIZE = 3000
LABELED_POINT_COUNT = 5
METRIC_UNITS = {"mape": "%", "mase": ""}
# The axis limits are at most AXIS_MARGINS (in powers of ten) beyond AXIS_QUANTILES, so that
# outliers do not compress the other points. The interactive charts use the same values.
AXIS_QUANTILES = (0.02, 0.98)
AXIS_MARGINS = (-0.3, 0.8)


@dataclass(frozen=True)
class ScatterData:
    """One metric's points. The first `len(labels)` have the highest validation error."""

    metric: str
    train: FloatArray
    validation: FloatArray
    labels: list[str]
    title: str


def make_scatter_figures(data: ReportData) -> Iterator[FigureSpec]:
    """Yield one figure per model of a panel, the selected model's first."""
    if data.series_count < 2:
        return
    is_sampled = pl.col("unique_id").is_in(sample_ids(data.series, SAMPLE_SIZE))
    subtitle = (
        "Each point is a series, at its last validation window. "
        f"The {LABELED_POINT_COUNT} highest validation errors are labeled."
        f"{describe_id_format(data)}\n"
        "Log axes with rug plots. A hollow point is clipped to the axis limits."
    )
    if data.series_count > SAMPLE_SIZE:
        subtitle += f" {SAMPLE_SIZE:,} series are sampled."
    for model in data.models:
        pairs = data.read("pairs", pl.col("model") == model)
        scatters = [_make_scatter_data(pairs, metric, is_sampled) for metric in METRIC_UNITS]
        if any(len(scatter.train) for scatter in scatters):
            title = f"{model}: training error against validation error"
            draw = partial(_draw_scatters, scatters)
            yield FigureSpec(f"scatter_{model}", title, subtitle, "scatter", 5.4, draw)


def _make_scatter_data(pairs: pl.DataFrame, metric: str, is_sampled: pl.Expr) -> ScatterData:
    rows = pairs.select("unique_id", x=f"train_{metric}", y=f"validation_{metric}").drop_nulls()
    by = ["y", "unique_id"]
    highest = rows.top_k(LABELED_POINT_COUNT, by=by).sort(by, descending=True)
    labels = highest["unique_id"].to_list()
    points = pl.concat([highest, rows.filter(is_sampled, ~pl.col("unique_id").is_in(labels))])
    percent = format_number(rows.select(100 * (pl.col("y") > pl.col("x")).mean()).item(), 0)
    title = f"{metric.upper()}: above the diagonal in {percent}% of {len(rows):,} series"
    x, y = to_float_array(points["x"]), to_float_array(points["y"])
    return ScatterData(metric, x, y, labels, title)


def _draw_scatters(scatters: list[ScatterData], canvas: Canvas) -> None:
    subplots = canvas.add_subplots(
        width_ratios=(1, 1), left=0.95, right=1.15, bottom=0.65, spacing=(2, 0)
    )
    for ax, scatter in zip(subplots, scatters, strict=True):
        if len(scatter.train):
            _draw_scatter(canvas, ax, scatter)
        else:
            ax.set_axis_off()
            message = f"{scatter.metric.upper()} is undefined for every series"
            ax.text(0.5, 0.5, message, ha="center", color=DARK_GRAY)


def _draw_scatter(canvas: Canvas, ax: Axes, scatter: ScatterData) -> None:
    errors = np.array([scatter.train, scatter.validation])
    logs = np.log10(errors[errors > 0]) if errors.any() else np.zeros(1)
    max_limits = np.quantile(logs, AXIS_QUANTILES) + AXIS_MARGINS
    low, high = np.clip([logs.min(), logs.max()], *max_limits)
    x, y = coordinates = np.log10(np.clip(errors, 10**low, 10**high))
    is_clipped = ~np.isclose(10**coordinates, errors, atol=0).all(axis=0)
    padding = 0.07 * (high - low) + 0.05
    low, high = low - padding, high + padding

    metric, unit = scatter.metric.upper(), METRIC_UNITS[scatter.metric]
    x_label = f"Training {metric}"
    if len(x) > 1 and np.ptp(scatter.train) < 1e-9:
        x = x + np.random.default_rng(0).uniform(-0.5, 0.5, len(x)) * padding
        x_label += f" (all {format_number(scatter.train[0])}{unit}; jittered to show the points)"
    for axis_name in ("x", "y"):
        set_log_axis(ax, low, high, axis_name, max_ticks=6, unit=unit)
    canvas.set_axis_labels(ax, x_label, f"Last-window validation {metric}")
    ax.set_title(scatter.title, size=9.5)

    ax.plot([low, high], [low, high], color=DARK_GRAY, linewidth=0.9, dashes=(4, 3))
    rug_style: dict[str, Any] = {"color": BLUE, "alpha": 0.3, "ms": 11, "mew": 0.6}
    ax.plot(x, np.full_like(x, low), "|", **rug_style)
    ax.plot(np.full_like(y, low), y, "_", **rug_style)
    label_count = len(scatter.labels)
    size, alpha = (4.8, 0.45) if len(x) < 1000 else (3, 0.3)
    is_labeled = np.arange(len(x)) < label_count
    for mask, color, opacity in ((~is_labeled, BLUE, alpha), (is_labeled, ORANGE, 1)):
        solid, hollow = mask & ~is_clipped, mask & is_clipped
        ax.plot(x[solid], y[solid], "o", color=color, alpha=opacity, ms=size, mew=0)
        ax.plot(x[hollow], y[hollow], "o", color=color, mfc="none", ms=size, mew=0.7)

    # The labels form a column outside the subplot, so they overlap neither points nor each other.
    label_ys = high - (high - low) * (0.04 + 0.058 * np.arange(label_count))
    leader_lines = [np.array([[x[i], y[i]], [high, label_ys[i]]]) for i in range(label_count)]
    canvas.draw_lines(ax, leader_lines, color=LIGHT_GRAY, linewidth=0.6, zorder=1)
    for label_y, label in zip(label_ys, scatter.labels, strict=True):
        text = truncate_text(label, 15)
        ax.text(high + padding / 8, label_y, text, color=ORANGE, size=8.5, va="center")
