"""Fan charts: a history with forecasts and their prediction intervals."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from manycast.core.arrays import FloatArray
from manycast.reporting.colors import BLUE, ORANGE, TEXT, get_interval_color
from manycast.reporting.formatting import format_number, truncate_text
from manycast.reporting.plots.axes import set_date_axis, set_linear_axis
from manycast.reporting.plots.figure_spec import FigureSpec
from manycast.reporting.plots.lines import IMPUTED_LEGEND_ENTRY, SeriesLine, get_line_width
from manycast.reporting.plots.selected_series import SelectedSeries
from manycast.reporting.report_data import ReportData, get_top_ids, to_epoch_days, to_float_array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from manycast.reporting.plots.style import Canvas

GRID_COLUMNS = 3
LARGEST_SERIES_COUNT = 6
MAX_SUBPLOT_TITLE_LENGTH = 30


@dataclass(frozen=True)
class FanChart:
    """The data of one subplot. Dates are in days since 1970."""

    title: str
    history: SeriesLine
    forecast_days: FloatArray  # (horizon,)
    forecast: FloatArray  # (horizon,)
    levels: list[str]  # ascending
    bounds: FloatArray  # (len(levels), 2, horizon): the lower, then the upper bound
    backtests: list[FloatArray]  # each (steps, 2): the date, then the forecast


def _make_fan_chart(
    data: ReportData,
    title: str,
    history: pl.DataFrame,
    forecasts: pl.DataFrame,
    backtests: list[FloatArray] | None = None,
) -> FanChart:
    line, forecasts = SeriesLine.from_frame(history), forecasts.sort("ds")
    return FanChart(
        title,
        line,
        to_epoch_days(forecasts["ds"]),
        to_float_array(forecasts["forecast"]),
        data.levels,
        forecasts.select(data.bound_columns).to_numpy().T.reshape(len(data.levels), 2, -1),
        [backtest[backtest[:, 0] >= line.x[0]] for backtest in backtests or []],
    )


def make_largest_series_figure(data: ReportData) -> Iterator[FigureSpec]:
    """Yield the forecasts of the series with the largest mean absolute value, for a panel."""
    ids = get_top_ids(data.series.drop_nulls("model"), "size", LARGEST_SERIES_COUNT)
    if len(ids) < 2:
        return
    is_largest = pl.col("unique_id").is_in(ids)
    history, forecasts = data.read("observations", is_largest), data.read("forecasts", is_largest)
    history_length = max(30, 5 * data.manifest.horizon)
    labels = data.get_labels(ids)
    key_order = ""
    if data.key_names and max(map(len, labels.values())) > MAX_SUBPLOT_TITLE_LENGTH:
        labels, key_order = {name: name for name in ids}, describe_id_format(data)
    charts = [
        _make_fan_chart(
            data,
            truncate_text(label, MAX_SUBPLOT_TITLE_LENGTH),
            history.filter(unique_id=unique_id).sort("ds").tail(history_length),
            forecasts.filter(unique_id=unique_id),
        )
        for unique_id, label in labels.items()
    ]
    yield FigureSpec(
        "largest_series",
        f"Forecasts of the {len(charts)} largest series",
        f"Largest by mean absolute value, each on its own scale.{key_order}",
        "overview",
        _get_grid_height(charts),
        partial(_draw_grid, charts, False),
    )


def describe_id_format(data: ReportData) -> str:
    """Return a sentence that names the keys in an id, for figures too dense for full labels."""
    return f" Id format: {truncate_text('/'.join(data.key_names), 60)}." if data.key_names else ""


def make_forecast_figure(data: ReportData, series: SelectedSeries) -> Iterator[FigureSpec]:
    """Yield the forecast of `series`, with the backtests of the same model."""
    history, forecasts = series.history, series.forecasts
    if forecasts.is_empty():
        return
    held_out = series.predictions.filter(pl.col("split") != "future", model=series.model)
    backtests = [
        np.column_stack([to_epoch_days(fold["ds"]), to_float_array(fold["forecast"])])
        for fold in held_out.sort("ds").partition_by("cutoff")
    ]
    recent = history.tail(max(12, 3 * len(forecasts)))
    views = {"The whole history": history, f"The last {len(recent):,} periods": recent}
    if history.is_empty():
        views = {"A new series, without history": history}
    charts = [
        _make_fan_chart(data, title, rows, forecasts, backtests) for title, rows in views.items()
    ]
    yield series.make_figure(
        "forecast",
        f"forecast for {data.format_date_range(forecasts['ds'])}",
        f"By {series.model}."
        + (" Backtests are its forecasts from earlier cutoffs." if backtests else ""),
        "overview",
        1.4 + 2.8 * len(charts),
        partial(_draw_column, charts, series.unit),
    )


def make_backtest_figure(data: ReportData, series: SelectedSeries) -> Iterator[FigureSpec]:
    """Yield each model's forecast of the last held-out fold of `series`."""
    split = data.evaluation_split
    held_out = series.predictions.filter(pl.col("split").eq_missing(split))
    held_out = held_out.filter(pl.col("cutoff") == pl.col("cutoff").max())
    folds = {
        model: rows
        for model in data.get_ranking(split)["model"]
        if model in data.models and len(rows := held_out.filter(model=model))
    }
    if not folds:
        return
    history = series.history.filter(pl.col("ds") <= held_out["ds"].max())
    history = history.tail(max(10, round(1.8 * held_out["ds"].n_unique())))
    charts = [
        _make_fan_chart(data, model + _format_fold_error(rows), history, rows)
        for model, rows in folds.items()
    ]
    yield series.make_figure(
        "backtests",
        f"each model on {split} data, {data.format_date_range(held_out['ds'])}",
        "Each model was fitted to the preceding periods. "
        f"The subplots share one scale, which may clip wide intervals. {series.unit_note}",
        "models",
        _get_grid_height(charts),
        partial(_draw_grid, charts, True),
    )


def _format_fold_error(rows: pl.DataFrame) -> str:
    rows = rows.drop_nulls("y")
    if rows.is_empty():
        return ""
    actual = to_float_array(rows["y"])
    errors = np.abs(actual - to_float_array(rows["forecast"]))
    if actual.all():
        return f": MAPE {format_number(100 * np.mean(errors / np.abs(actual)), 2)}%"
    return f": MAE {format_number(errors.mean())}"


def _get_grid_height(charts: list[FanChart]) -> float:
    return 1.6 + 2.1 * math.ceil(len(charts) / GRID_COLUMNS)


def _add_legend(canvas: Canvas, charts: list[FanChart], is_backtest: bool) -> None:
    has_imputed = any(chart.history.is_imputed.any() for chart in charts)
    canvas.add_legend(
        ("━", TEXT, "Actual"),
        *([IMPUTED_LEGEND_ENTRY] if has_imputed else []),
        *([("━", ORANGE, "Backtest")] if is_backtest or charts[0].backtests else []),
        *([] if is_backtest else [("━", BLUE, "Forecast")]),
        *(("■", get_interval_color(float(n)), f"{n}% interval") for n in charts[0].levels),
    )


def _draw_column(charts: list[FanChart], unit: str, canvas: Canvas) -> None:
    _add_legend(canvas, charts, is_backtest=False)
    for ax, chart in zip(canvas.add_subplots(len(charts)), charts, strict=True):
        backtests = (backtest[:, 1] for backtest in chart.backtests)
        set_linear_axis(ax, chart.history.y, chart.forecast, chart.bounds, *backtests)
        _draw_fan_chart(canvas, ax, chart, max_date_ticks=8, color=BLUE)
        canvas.set_axis_labels(ax, y=unit)


def _draw_grid(charts: list[FanChart], is_backtest: bool, canvas: Canvas) -> None:
    _add_legend(canvas, charts, is_backtest)
    subplots = canvas.add_subplots(
        math.ceil(len(charts) / GRID_COLUMNS),
        (1,) * min(GRID_COLUMNS, len(charts)),
        count=len(charts),
        left=0.85,
        spacing=(0.75, 0.65),
    )
    # The shared scale spans the median interval, so one very wide interval cannot flatten all.
    shared_values = [chart.forecast for chart in charts]
    shared_values.append(np.median([[c.bounds.min(), c.bounds.max()] for c in charts], axis=0))
    for ax, chart in zip(subplots, charts, strict=True):
        values = shared_values if is_backtest else [chart.forecast, chart.bounds]
        set_linear_axis(ax, chart.history.y, *values, max_ticks=6)
        _draw_fan_chart(canvas, ax, chart, max_date_ticks=4, color=ORANGE if is_backtest else BLUE)


def _draw_fan_chart(
    canvas: Canvas, ax: Axes, chart: FanChart, max_date_ticks: int, color: str
) -> None:
    history, days, forecast, bounds = (
        chart.history,
        chart.forecast_days,
        chart.forecast,
        chart.bounds,
    )
    all_days = np.concatenate([history.x, days])
    set_date_axis(ax, all_days.min(), all_days.max(), max_date_ticks)
    ax.set_title(chart.title)
    if len(history.x):  # connect the forecast to the last value before its cutoff
        origin = max(0, int(np.searchsorted(history.x, days[0])) - 1)
        days = np.insert(days, 0, history.x[origin])
        forecast = np.insert(forecast, 0, history.y[origin])
        bounds = np.insert(bounds, 0, history.y[origin], axis=2)
    for level, (lower, upper) in zip(chart.levels[::-1], bounds[::-1], strict=True):
        ax.fill_between(days, lower, upper, color=get_interval_color(float(level)), linewidth=0)
    history.draw(ax)
    canvas.draw_lines(ax, chart.backtests, color=ORANGE, linewidth=1.2)
    width = 0.3 + get_line_width(len(history.x))
    ax.plot(days, forecast, "o" if len(days) == 1 else "-", color=color, linewidth=width)
