"""The correlogram, for a series and for residuals."""

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from manycast.core.arrays import FloatArray
from manycast.reporting.colors import BLUE, ORANGE, PALE_BLUE
from manycast.reporting.plots.axes import set_axis, set_linear_axis
from manycast.reporting.plots.figure_spec import FigureSpec
from manycast.reporting.plots.selected_series import SelectedSeries
from manycast.reporting.report_data import ReportData, to_float_array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from manycast.reporting.plots.style import Canvas

MAX_LAG = 400
MIN_ACTUALS = 8


def make_acf_figure(data: ReportData, series: SelectedSeries) -> Iterator[FigureSpec]:
    """Yield the ACF of the actuals and of their first differences, unless they are constant."""
    actuals = series.actuals["y"]
    if actuals.count() < MIN_ACTUALS or actuals.min() == actuals.max():
        return
    max_lag = choose_max_lag(len(actuals), data.season_lengths, default=60)
    season_length = next(iter(data.season_lengths), 0)
    subtitle = "Bars outside the shaded bounds differ from zero at the 5% significance level."
    if season_length:
        subtitle += f" Orange bars are multiples of the season length, {season_length}."
    yield series.make_figure(
        "acf",
        f"autocorrelation to lag {max_lag}",
        subtitle,
        "data",
        5.8,
        partial(_draw_series_acf, to_float_array(actuals), max_lag, season_length),
    )


def choose_max_lag(length: int, season_lengths: list[int], default: int) -> int:
    """Return twice the longest season within `MAX_LAG`, at least `default`, at most length / 2."""
    max_lag = max([default, *(2 * season for season in season_lengths if 2 * season <= MAX_LAG)])
    return max(1, min(max_lag, length // 2))


def compute_acf(y: FloatArray, max_lag: int) -> FloatArray:
    """Return the ACF of `y` at lags 1 to `max_lag`, ignoring NaN; zeros if `y` is constant."""
    from statsmodels.tsa.stattools import acf  # deferred: only worker processes load statsmodels

    observed = y[np.isfinite(y)]
    if not len(observed) or np.ptp(observed) == 0:
        return np.zeros(max_lag)
    # Scaling prevents overflow in the squares.
    return np.asarray(acf(y / np.ptp(observed), nlags=max_lag, missing="conservative"))[1:]


def draw_acf(
    canvas: Canvas, ax: Axes, y: FloatArray, max_lag: int, season_length: int, max_ticks: int
) -> None:
    """Draw the ACF of `y`, of shape (n,), with the 95% bounds of white noise."""
    values = compute_acf(y, max_lag)
    bound = 1.96 / math.sqrt(max(1, int(np.isfinite(y).sum())))
    lags = np.arange(1.0, max_lag + 1)
    tick_unit = season_length if 1 < season_length <= max_lag else 5 if max_lag > 10 else 1
    ticks = lags[lags % (tick_unit * math.ceil(max_lag / tick_unit / max_ticks)) == 0]
    set_axis(ax, "x", (0, max_lag + 1), ticks, [f"{lag:.0f}" for lag in ticks])
    set_linear_axis(ax, values, [-1.3 * bound, 1.3 * bound], max_ticks=5)
    canvas.draw_rectangles(ax, (0, max_lag + 1), (-bound, bound), color=PALE_BLUE, zorder=0)
    colors = [ORANGE if season_length and lag % season_length == 0 else BLUE for lag in lags]
    half_width = 0.3 if max_lag < 100 else 0.5
    edges = lags - half_width, lags + half_width
    canvas.draw_rectangles(ax, edges, (0, values), facecolor=colors)


def _draw_series_acf(y: FloatArray, max_lag: int, season_length: int, canvas: Canvas) -> None:
    subplots = canvas.add_subplots(2, bottom=0.65)
    inputs = {"The series": y, "First differences": np.diff(y)}
    for ax, (title, values) in zip(subplots, inputs.items(), strict=True):
        draw_acf(canvas, ax, values, max_lag, season_length, max_ticks=10)
        ax.set_title(title)
        canvas.set_axis_labels(ax, y="Autocorrelation")
    canvas.set_axis_labels(subplots[-1], "Lag, in periods")
