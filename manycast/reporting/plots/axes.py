"""Precomputed axis limits and ticks. Matplotlib's locators would rerun several times per draw."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np

from manycast.core.arrays import FloatArray
from manycast.reporting.formatting import format_tick

if TYPE_CHECKING:
    from matplotlib.axes import Axes

AxisName = Literal["x", "y"]
DAYS_PER_UNIT: dict[str, float] = {"h": 1 / 24, "D": 1, "M": 30.44, "Y": 365.25}
DATE_TICK_STEPS = (
    *(("h", step, "%-d %b %H:%M") for step in (1, 3, 6, 12)),
    *(("D", step, "%-d %b") for step in (1, 2, 7, 14)),
    *(("M", step, "%b %Y") for step in (1, 2, 3, 6)),
    *(("Y", step, "%Y") for step in (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 5000)),
)


def set_axis(
    ax: Axes,
    axis_name: AxisName,
    limits: tuple[float, float],
    ticks: Sequence[float] | FloatArray,
    labels: Sequence[str],
    grid: bool = False,
) -> None:
    """Set the limits, ticks and tick labels of one axis of `ax`."""
    axis = ax.xaxis if axis_name == "x" else ax.yaxis
    (ax.set_xlim if axis_name == "x" else ax.set_ylim)(*limits)
    # With fixed label coordinates, matplotlib skips measuring the tick labels.
    axis.set_label_coords(0, 0)
    if grid:
        axis.grid(True)
    axis.set_ticks(ticks, labels)


def set_linear_axis(
    ax: Axes,
    *values: FloatArray | Sequence[float],
    axis_name: AxisName = "y",
    max_ticks: int = 7,
    unit: str = "",
    integer_ticks: bool = False,
    from_zero: bool = False,
) -> tuple[float, float]:
    """Set a linear axis that spans the finite `values`, and return its (low, high) limits."""
    finite = np.concatenate([*map(np.ravel, values), [0.0] if from_zero else []])
    finite = finite[np.isfinite(finite)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
    padding = 0.05 * (high - low)
    if padding <= 1e-11 * abs(high) or padding < 1e-290:
        padding = 0.05 * abs(high) if abs(high) > 1e-280 else 1.0
    low, high = (0.0 if from_zero else low - padding), high + padding
    min_step = max((high - low) / max_ticks, float(integer_ticks))
    power = 10.0 ** math.floor(math.log10(min_step))
    mantissas = (1, 2, 5, 10) if integer_ticks else (1, 2, 2.5, 5, 10)
    step = next(power * mantissa for mantissa in mantissas if power * mantissa >= min_step)
    ticks = [step * i for i in range(math.ceil(low / step), math.floor(high / step) + 1)]
    set_axis(
        ax, axis_name, (low, high), ticks, [format_tick(t, step) + unit for t in ticks], grid=True
    )
    return low, high


def set_log_axis(
    ax: Axes, low: float, high: float, axis_name: AxisName = "y", max_ticks: int = 8, unit: str = ""
) -> None:
    """Set an axis for data plotted as its base-10 logarithm. `low` and `high` are logarithms."""
    decades = np.arange(math.floor(low), math.ceil(high) + 1)
    for mantissas in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)):
        ticks = np.add.outer(decades, np.log10(mantissas)).ravel()
        ticks = ticks[(ticks >= low) & (ticks <= high)]
        if len(ticks) <= max_ticks:
            break
    ticks = ticks[:: max(1, math.ceil(len(ticks) / max_ticks))]
    values = [float(f"{10**t:.3g}") for t in ticks]
    labels = [format_tick(value, value) + unit for value in values]
    set_axis(ax, axis_name, (low, high), ticks, labels, grid=True)


def set_date_axis(
    ax: Axes, start: float, end: float, max_ticks: int = 9, show_labels: bool = True
) -> None:
    """Set the x axis from `start` to `end`, both in days since 1970."""
    padding = 0.015 * (end - start) or 1.0
    low, high = start - padding, end + padding
    if not show_labels:
        ax.set_xlim(low, high)
        ax.xaxis.set_visible(False)
        return
    # Years have the shortest labels, so more of them fit.
    unit, step, date_format = next(
        (unit, step, date_format)
        for unit, step, date_format in DATE_TICK_STEPS
        if (high - low) / (DAYS_PER_UNIT[unit] * step) <= max_ticks * (1.6 if unit == "Y" else 1)
    )
    limits = (np.array([low, high]) * 86400).astype("datetime64[s]").astype(f"datetime64[{unit}]")
    offsets = np.arange(limits[0].astype(int), limits[1].astype(int) + 1)
    # Align year ticks to multiples of `step` from year 0, and week ticks to Mondays.
    offsets = offsets[(offsets + {"Y": 1970, "D": 3}.get(unit, 0)) % step == 0]
    dates = offsets.astype(f"datetime64[{unit}]").astype("datetime64[s]")
    ticks = dates.astype(float) / 86400
    is_visible = (ticks >= low) & (ticks <= high)
    labels = [
        date.strftime(date_format.replace("%-d", str(date.day)))
        for date in dates[is_visible].tolist()
    ]
    set_axis(ax, "x", (low, high), ticks[is_visible], labels)
