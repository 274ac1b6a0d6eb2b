"""Figures of a series and its components: the decompositions, and the states of an ETS model."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from manycast.decomposition import METHOD_NAMES
from manycast.reporting.colors import BLUE, DARK_GRAY, LIGHT_GRAY
from manycast.reporting.plots.axes import set_date_axis, set_linear_axis
from manycast.reporting.plots.figure_spec import FigureSpec
from manycast.reporting.plots.lines import IMPUTED_LEGEND_ENTRY, SeriesLine
from manycast.reporting.plots.selected_series import SelectedSeries
from manycast.reporting.report_data import ReportData, to_float_array

if TYPE_CHECKING:
    from manycast.reporting.plots.style import Canvas

# A series of over twice this length gets a second figure of its last ZOOM_LENGTH periods.
ZOOM_LENGTH = 700
# The ETS model is refitted to obtain its states, which is slow for a long series.
MAX_ETS_LENGTH = 5000


@dataclass(frozen=True)
class ComponentSubplot:
    """The column to draw, and the value at which the component has no effect."""

    column: str
    title: str
    unit: str
    neutral_value: float | None = None


def make_decomposition_figures(data: ReportData, series: SelectedSeries) -> Iterator[FigureSpec]:
    """Yield a figure for each method that decomposed `series`."""
    for method in METHOD_NAMES:
        rows = series.decomposition.filter(method=method).join(series.history, on="ds").sort("ds")
        name = f"decomposition_{method}"
        if len(rows):
            yield _make_decomposition_figure(data, series, rows, name)
        if len(rows) > 2 * ZOOM_LENGTH:
            yield _make_decomposition_figure(data, series, rows[-ZOOM_LENGTH:], f"{name}_end")


def _make_decomposition_figure(
    data: ReportData, series: SelectedSeries, rows: pl.DataFrame, name: str
) -> FigureSpec:
    method, is_multiplicative = rows["method"][0], rows["is_multiplicative"][0]
    operator, unit = ("×", "Factor") if is_multiplicative else ("+", series.unit)
    seasonal_title = "Seasonal" if method == "stl" else "Seasonal, with any calendar effects"
    components = [
        ComponentSubplot("trend", "The series and its trend", series.unit),
        ComponentSubplot("seasonal", seasonal_title, unit, float(is_multiplicative)),
        ComponentSubplot("irregular", "Irregular", unit, float(is_multiplicative)),
    ]
    return series.make_figure(
        name,
        f"{METHOD_NAMES[method]} decomposition, {data.format_date_range(rows['ds'])}",
        f"Series = trend {operator} seasonal {operator} irregular.",
        "data",
        7,
        partial(_draw_components, *_make_lines(rows, components)),
    )


def make_ets_figure(data: ReportData, series: SelectedSeries) -> Iterator[FigureSpec]:
    """Yield the states of `ets`, if it was fitted to `series` without a transform."""
    fit = series.fits.filter(series.is_diagnostic_fit("ets"))
    # A suffix on the form names a transform; the states would then not be on the data's scale.
    if fit.is_empty() or not re.fullmatch(r"ETS\([\w,]+\)", form := fit["form"][0]):
        return
    history = series.history.filter(pl.col("ds") <= fit["cutoff"][0])
    if len(history) > MAX_ETS_LENGTH:
        return
    yield series.make_figure(
        "ets_components",
        f"components of {form}",
        f"Fitted to {data.format_date_range(history['ds'])}. The letters give the error, trend "
        "and season: A is additive, M multiplicative, N none and d damped.",
        "models",
        8,
        partial(_draw_ets, history, next(iter(data.season_lengths), 1), form, series.unit),
    )


def _draw_ets(
    history: pl.DataFrame, season_length: int, form: str, unit: str, canvas: Canvas
) -> None:
    # A deferred import: only worker processes load the statistics libraries.
    from manycast.models.ets import compute_ets_components

    states = compute_ets_components(to_float_array(history["y"]), season_length, form)
    error_type, _, seasonal_type = form[4:-1].split(",")
    is_multiplicative = seasonal_type == "M"
    seasonal_unit = "Factor" if is_multiplicative else unit
    components = [
        ComponentSubplot("level", "The series and its level", unit),
        ComponentSubplot("slope", "Slope", "Per period"),
        ComponentSubplot("season", "Season", seasonal_unit, float(is_multiplicative)),
        ComponentSubplot("remainder", "Remainder", "Relative" if error_type == "M" else unit, 0),
    ]
    components = [component for component in components if component.column in states]
    _draw_components(*_make_lines(history.with_columns(**states), components), canvas)


def _make_lines(
    rows: pl.DataFrame, components: list[ComponentSubplot]
) -> tuple[SeriesLine, dict[ComponentSubplot, SeriesLine]]:
    lines = {component: SeriesLine.from_frame(rows, component.column) for component in components}
    return SeriesLine.from_frame(rows), lines


def _draw_components(
    history: SeriesLine, lines: dict[ComponentSubplot, SeriesLine], canvas: Canvas
) -> None:
    """Draw one subplot per component. The first also shows `history`."""
    if history.is_imputed.any():
        canvas.add_legend(IMPUTED_LEGEND_ENTRY)
    subplots = canvas.add_subplots(len(lines), spacing=(0, 0.45))
    history.draw(subplots[0], LIGHT_GRAY)
    for ax, (component, line) in zip(subplots, lines.items(), strict=True):
        is_first = ax is subplots[0]
        set_date_axis(ax, history.x[0], history.x[-1], show_labels=ax is subplots[-1])
        set_linear_axis(ax, line.y, history.y if is_first else np.empty(0), max_ticks=5)
        ax.set_title(component.title)
        canvas.set_axis_labels(ax, y=component.unit)
        if component.neutral_value is not None:
            ax.plot(line.x[[0, -1]], [component.neutral_value] * 2, color=DARK_GRAY, linewidth=0.7)
        line.draw(ax, BLUE, width_factor=1.4 if is_first else 1)
