"""The seasonal plot and the subseries plot."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from manycast.core.arrays import FloatArray
from manycast.reporting.colors import BLUE, LIGHT_BLUE, ORANGE, TEXT
from manycast.reporting.formatting import format_period
from manycast.reporting.plots.axes import set_axis, set_linear_axis
from manycast.reporting.plots.figure_spec import FigureSpec
from manycast.reporting.plots.selected_series import SelectedSeries
from manycast.reporting.report_data import ReportData, to_float_array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from manycast.reporting.plots.style import Canvas

MAX_CYCLES = 60
MAX_SUBSERIES = 24
CALENDAR_CYCLES = {"year": "1y", "week": "1w", "day": "1d"}


@dataclass(frozen=True)
class SeasonalCycles:
    """A series reshaped to one row per seasonal cycle."""

    cycle_name: str  # "year", "week", "day" or "season"
    values: FloatArray  # (cycles, season_length), NaN where there is no actual
    column_labels: list[str]
    date_range: str


def make_seasonal_figures(data: ReportData, series: SelectedSeries) -> Iterator[FigureSpec]:
    """Yield a figure for each season length that `series` covers at least twice."""
    for season_length in data.season_lengths:
        if len(series.history) < 2 * season_length:
            continue
        cycles = reshape_by_cycle(series.actuals, season_length, data.periods_per_year)
        yield series.make_figure(
            "seasons" if season_length == data.season_lengths[0] else f"seasons{season_length}",
            f"the pattern within each {cycles.cycle_name}",
            f"Actuals of the last {len(cycles.values)} {cycles.cycle_name}s, {cycles.date_range}.",
            "data",
            7.2,
            partial(_draw_cycles, cycles, series.unit),
        )


def reshape_by_cycle(
    history: pl.DataFrame, season_length: int, periods_per_year: float
) -> SeasonalCycles:
    """Reshape the last `MAX_CYCLES` cycles of `history`, which has `ds` and `y`.

    A cycle is a calendar year, week or day if one spans `season_length` periods, and otherwise
    `season_length` consecutive periods.
    """
    dates = history["ds"]
    cycle_name, cycle = "season", pl.int_range(len(dates), eager=True) // season_length
    for name, interval in CALENDAR_CYCLES.items():
        starts = dates.dt.truncate(interval)
        lengths = starts.rle().struct.field("len")
        if lengths.top_k(max(1, len(lengths) // 2)).min() in (season_length, season_length + 1):
            cycle_name, cycle = name, starts.rle_id()
    rows = history.with_columns(cycle=cycle.cast(pl.Int64))
    # The first cycle may be partial. A period beyond `season_length`, as in week 53, is dropped.
    offset = pl.when(cycle=0).then(season_length - pl.len().cast(pl.Int64)).otherwise(0)
    position = (pl.int_range(pl.len()) + offset.clip(0)).over("cycle")
    if cycle_name in ("week", "day"):
        # Use the weekday and time, since row numbers shift after a skipped holiday.
        slot_format = "%T" if cycle_name == "day" else "%u %T" if season_length > 7 else "%u"
        slots = dates.dt.strftime(slot_format)
        if slots.n_unique() == season_length:
            position = pl.lit(slots.rank("dense") - 1)
    rows = rows.with_columns(position=position).filter(
        pl.col("position") < season_length, pl.col("cycle") > pl.col("cycle").max() - MAX_CYCLES
    )
    row_indices = rows["cycle"].rle_id().to_numpy()
    values = np.full((row_indices[-1] + 1, season_length), np.nan)
    values[row_indices, rows["position"].to_numpy()] = to_float_array(rows["y"])

    is_year = cycle_name == "year"
    if cycle_name == "season" or (is_year and season_length != 12 and season_length < 100):
        prefix = {4: "Q", 52: "Week "}.get(season_length, "") if is_year else ""
        labels = [f"{prefix}{index + 1}" for index in range(season_length)]
    else:
        label_formats = {
            "year": "%b" if season_length == 12 else "%d %b",
            "week": "%a" if season_length <= 7 else "%a %H:%M",
            "day": "%H:%M",
        }
        column_dates = rows.unique("position", keep="last").sort("position")["ds"]
        labels = column_dates.dt.strftime(label_formats[cycle_name]).to_list()
    limits = (format_period(rows["ds"][i], 1 if is_year else periods_per_year) for i in (0, -1))
    return SeasonalCycles(cycle_name, values, labels, " to ".join(limits))


def _set_position_axis(ax: Axes, cycles: SeasonalCycles) -> None:
    labels = cycles.column_labels
    min_step = math.ceil(len(labels) / (12 if len(labels[-1]) < 8 else 9))
    divisors = (step for step in range(min_step, 2 * min_step) if len(labels) % step == 0)
    step = next(divisors, min_step)
    if cycles.cycle_name == "week":  # one tick per weekday
        step = len(labels) // len({label[:3] for label in labels})
    set_axis(ax, "x", (-0.5, len(labels) - 0.5), np.arange(0.0, len(labels), step), labels[::step])


def _draw_cycles(cycles: SeasonalCycles, unit: str, canvas: Canvas) -> None:
    values, cycle_name = cycles.values, cycles.cycle_name
    cycle_count, season_length = values.shape
    x = np.arange(season_length)
    canvas.add_legend(
        ("━", LIGHT_BLUE, f"Earliest {cycle_name}"),
        ("━", BLUE, f"Recent {cycle_name}s"),
        ("━", ORANGE, f"Latest {cycle_name}"),
        ("━", TEXT, "Mean"),
    )
    top_ax, bottom_ax = canvas.add_subplots(2)
    for ax in (top_ax, bottom_ax):
        _set_position_axis(ax, cycles)
        set_linear_axis(ax, values)
        canvas.set_axis_labels(ax, y=unit)

    top_ax.set_title(f"Seasonal plot: one line per {cycle_name}")
    alphas = np.linspace(0.2, 1 if cycle_count < 20 else 0.6, cycle_count - 1)
    canvas.draw_lines(
        top_ax,
        [np.column_stack([x, row]) for row in values[:-1]],
        color=[(BLUE, alpha) for alpha in alphas],
        linewidth=1.1 if season_length < 60 else 0.6,
    )
    line_format = "o-" if season_length <= 24 else "-"
    top_ax.plot(x, values[-1], line_format, color=ORANGE, linewidth=1.8, ms=3.5)

    x = x[np.isfinite(values).any(axis=0)]  # the positions that have an actual
    mean = np.nanmean(values[:, x], axis=0)
    if season_length <= MAX_SUBSERIES:
        bottom_ax.set_title(f"Subseries plot: each period across {cycle_name}s, and its mean")
        offsets = np.linspace(-0.4, 0.4, cycle_count)
        lines = [np.column_stack([position + offsets, values[:, position]]) for position in x]
        canvas.draw_lines(bottom_ax, lines, color=BLUE, linewidth=1.2 if cycle_count < 30 else 0.7)
        bottom_ax.hlines(mean, x - 0.42, x + 0.42, color=TEXT, linewidth=1.4)
    else:
        bottom_ax.set_title(f"Each period's mean and interquartile range across {cycle_name}s")
        lower, upper = np.nanquantile(values[:, x], [0.25, 0.75], axis=0)
        bottom_ax.fill_between(x, lower, upper, color=LIGHT_BLUE, linewidth=0)
        bottom_ax.plot(x, mean, color=TEXT)
