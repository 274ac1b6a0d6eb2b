"""Residual diagnostics: a time plot, a correlogram and a histogram per model."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import batched
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from manycast.core.arrays import FloatArray
from manycast.reporting.colors import BLUE, DARK_GRAY, LIGHT_BLUE, TEXT
from manycast.reporting.formatting import format_p_value
from manycast.reporting.plots.autocorrelation import choose_max_lag, draw_acf
from manycast.reporting.plots.axes import set_date_axis, set_linear_axis
from manycast.reporting.plots.figure_spec import FigureSpec
from manycast.reporting.plots.lines import SeriesLine
from manycast.reporting.plots.selected_series import SelectedSeries
from manycast.reporting.report_data import ReportData, to_float_array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from manycast.reporting.plots.style import Canvas

MIN_RESIDUALS = 6
MODELS_PER_FIGURE = 4


@dataclass(frozen=True)
class ModelResiduals:
    """One model's row of subplots."""

    titles: tuple[str, str, str]
    line: SeriesLine
    values: FloatArray  # (periods,), NaN where the period has no actual


def make_residual_figures(data: ReportData, series: SelectedSeries) -> Iterator[FigureSpec]:
    """Yield the diagnostics of each model with at least `MIN_RESIDUALS` residuals."""
    models = dict.fromkeys(filter(None, [series.model, *data.models]))
    residuals = filter(None, (_get_residuals(data, series, model) for model in models))
    pages = list(batched(residuals, MODELS_PER_FIGURE, strict=False))
    for page_number, page in enumerate(pages, 1):
        yield series.make_figure(
            "residuals" if page_number == 1 else f"residuals{page_number}",
            "residual diagnostics" + (f", {page_number} of {len(pages)}" if len(pages) > 1 else ""),
            f"A residual is the actual minus the one-step fitted value. {series.unit_note}\n"
            "A p-value under 0.05 is evidence against uncorrelated, or normally distributed, "
            "residuals.",
            "models",
            1.3 + 2 * len(page),
            partial(_draw_diagnostics, page, data.season_lengths[:1]),
        )


def _get_residuals(data: ReportData, series: SelectedSeries, model: str) -> ModelResiduals | None:
    is_fit = series.is_diagnostic_fit(model)
    residuals = series.residuals.filter(is_fit).select("ds", "residual")
    # The left join restores the periods without a residual, so that lags stay aligned.
    rows = (
        series.history.join(residuals, on="ds", how="left", maintain_order="left")
        .with_columns(residual=pl.when(~pl.col("is_filled")).then("residual"))
        .filter(
            pl.col("residual").forward_fill().is_not_null(),
            pl.col("residual").backward_fill().is_not_null(),
        )
    )
    if rows["residual"].count() < MIN_RESIDUALS:
        return None
    tests = series.diagnostics.filter(is_fit)
    titles = (
        f"{model}, to {data.format_date_range(rows['ds'].tail(1))}",
        "Autocorrelation" + _format_test("Ljung-Box", tests["ljung_box_p"]),
        "Histogram" + _format_test("normality", tests["normality_p"]),
    )
    line = SeriesLine.from_frame(rows, "residual")
    return ModelResiduals(titles, line, to_float_array(rows["residual"]))


def _format_test(test_name: str, p_values: pl.Series) -> str:
    if not p_values.count():
        return ""
    text = format_p_value(p_values[0])
    return f", {test_name} p {text if text.startswith('<') else f'= {text}'}"


def _draw_diagnostics(
    page: tuple[ModelResiduals, ...], season_lengths: list[int], canvas: Canvas
) -> None:
    subplots = canvas.add_subplots(
        len(page), (1.35, 1.1, 0.95), left=0.8, bottom=0.65, spacing=(0.68, 0.65)
    )
    for residuals, row in zip(page, batched(subplots, 3, strict=True), strict=True):
        time_ax, acf_ax, histogram_ax = row
        for ax, title in zip(row, residuals.titles, strict=True):
            ax.set_title(title, size=9.5, weight="bold" if ax is time_ax else "normal")
        line, values = residuals.line, residuals.values
        set_date_axis(time_ax, line.x[0], line.x[-1], max_ticks=4)
        set_linear_axis(time_ax, values, [0], max_ticks=4)
        time_ax.plot(line.x[[0, -1]], [0, 0], color=DARK_GRAY, linewidth=0.7)
        line.draw(time_ax, BLUE, width_factor=0.8)
        max_lag = choose_max_lag(len(values), season_lengths, default=24)
        draw_acf(canvas, acf_ax, values, max_lag, next(iter(season_lengths), 0), max_ticks=4)
        _draw_histogram(canvas, histogram_ax, values[np.isfinite(values)])
    canvas.set_axis_labels(acf_ax, "Lag, in periods")
    canvas.set_axis_labels(histogram_ax, "Residual, with a normal density")


def _draw_histogram(canvas: Canvas, ax: Axes, values: FloatArray) -> None:
    low, high = set_linear_axis(ax, values, axis_name="x", max_ticks=4)
    bin_count = min(40, 2 + round(1.5 * math.sqrt(len(values))))
    counts, edges = np.histogram(values, np.linspace(low, high, bin_count + 1))
    set_linear_axis(ax, counts.astype(float), from_zero=True, max_ticks=4, integer_ticks=True)
    ax.xaxis.grid(False)
    canvas.draw_rectangles(ax, (edges[:-1], edges[1:]), (0, counts), color=LIGHT_BLUE)
    if std := (values / (high - low)).std() * (high - low):  # scaled to prevent overflow
        x = np.linspace(low, high, 100)
        density = np.exp(-0.5 * ((x - values.mean()) / std) ** 2) / math.sqrt(math.tau) / std
        ax.plot(x, density * len(values) * (edges[1] - edges[0]), color=TEXT, linewidth=1)
