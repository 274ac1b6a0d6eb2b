"""The figure that compares the models on held-out data."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from manycast.core.arrays import FloatArray
from manycast.reporting.colors import BLUE, CATEGORICAL, DARK_GRAY, LIGHT_GRAY
from manycast.reporting.formatting import format_number
from manycast.reporting.plots.axes import set_axis, set_linear_axis
from manycast.reporting.plots.figure_spec import FigureSpec
from manycast.reporting.report_data import ReportData, to_float_array

if TYPE_CHECKING:
    from manycast.reporting.plots.style import Canvas

MAX_BARS = 30


def make_accuracy_figure(data: ReportData) -> Iterator[FigureSpec]:
    """Yield the figure of each model's error, overall and by step, if any model is ranked."""
    ranking = data.get_ranking(data.evaluation_split).drop_nulls(["rank", "common_error"])
    if ranking.is_empty():
        return
    metric = (ranking["rank_metric"][0] or ("mase" if ranking["mase"].count() else "mae")).upper()
    step_scores = data.get_step_scores()
    curves = {
        model: (to_float_array(rows["step"]), to_float_array(rows["mase"]))
        for model in data.models[: 3 if data.series_count > 1 else 2]
        if (rows := step_scores.filter(model=model))["mase"].count()
    }
    errors = dict(ranking.head(MAX_BARS).select("model", "common_error").rows())
    subtitle = f"Lower is better. The selected model is {data.selected_model}."
    if data.series_count > 1:
        common_count = ranking["common_series"][0]
        subtitle += f" The bars compare the same {common_count:,} series, with outliers capped."
    if metric == "MASE":
        baseline = "seasonal naive" if data.season_lengths else "naive"
        subtitle += f"\nMASE is the MAE divided by the in-sample MAE of the {baseline} forecast."
    yield FigureSpec(
        "accuracy",
        f"Error of each model on the {data.evaluation_split} data",
        subtitle,
        "overview",
        max(4.2, 2 + 0.23 * len(errors)),
        partial(_draw_accuracy, errors, metric, data.selected_model, curves, data.step_label),
    )


def _draw_accuracy(
    errors: dict[str, float],
    metric: str,
    selected_model: str,
    curves: dict[str, tuple[FloatArray, FloatArray]],
    step_label: str,
    canvas: Canvas,
) -> None:
    subplots = canvas.add_subplots(
        width_ratios=(1, 1) if curves else (1,), left=1.7, right=1.4, bottom=0.65, spacing=(1.2, 0)
    )
    ax = subplots[0]
    rows, values = np.arange(len(errors), dtype=float), np.array(list(errors.values()))
    set_axis(ax, "y", (max(len(rows), 6) - 0.4, -0.6), rows, list(errors))
    _, x_max = set_linear_axis(ax, values, from_zero=True, axis_name="x", max_ticks=5)
    colors = [BLUE if model == selected_model else LIGHT_GRAY for model in errors]
    canvas.draw_rectangles(ax, (0, values), (rows - 0.36, rows + 0.36), facecolor=colors)
    for row, value in zip(rows, values, strict=True):
        label = format_number(value, 3)
        ax.text(value + 0.015 * x_max, row, label, va="center", color=DARK_GRAY, size=9)
    ax.set_title("Over the whole horizon")
    canvas.set_axis_labels(ax, metric if metric.startswith("R") else f"Mean {metric}")
    if not curves:
        return

    ax = subplots[1]
    steps, scores = zip(*curves.values(), strict=True)
    _, x_max = set_linear_axis(ax, *steps, axis_name="x", integer_ticks=True)
    _, y_max = set_linear_axis(ax, *scores, from_zero=True, max_ticks=6)
    ax.xaxis.grid(False)
    ax.set_title("By forecast step")
    canvas.set_axis_labels(ax, step_label, "Mean MASE")
    last_scores = {model: y[np.isfinite(y)][-1] for model, (_, y) in curves.items()}
    label_y = np.inf
    for model in sorted(last_scores, key=lambda name: -last_scores[name]):
        x, y = curves[model]
        color = CATEGORICAL[list(curves).index(model)]
        width = 2.4 if model == selected_model else 1.2
        ax.plot(x, y, "o-" if len(x) <= 24 else "-", color=color, linewidth=width, ms=width + 2)
        label_y = min(last_scores[model], label_y - 0.07 * y_max)
        ax.text(x_max, label_y, f" {model}", color=color, va="center")
