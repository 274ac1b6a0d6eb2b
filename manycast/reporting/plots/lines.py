"""Draw a time series: downsampled, and with imputed values distinct from actuals."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from manycast.core.arrays import BoolArray, FloatArray, IntArray
from manycast.reporting.colors import DARK_GRAY, TEXT
from manycast.reporting.report_data import to_epoch_days, to_float_array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_LINE_POINTS = 4000
IMPUTED_LEGEND_ENTRY = ("┅", DARK_GRAY, "Imputed")


@dataclass(frozen=True)
class SeriesLine:
    """Three arrays of shape (n,), with n <= `MAX_LINE_POINTS`. `x` is in days since 1970."""

    x: FloatArray
    y: FloatArray
    is_imputed: BoolArray

    @classmethod
    def from_frame(cls, rows: pl.DataFrame, column: str = "y") -> Self:
        """Downsample `column` of `rows`, which are sorted by `ds` and have `is_filled`."""
        y = to_float_array(rows[column])
        kept = get_downsample_indices(y)
        return cls(to_epoch_days(rows["ds"])[kept], y[kept], rows["is_filled"].to_numpy()[kept])

    def draw(self, ax: Axes, color: str = TEXT, width_factor: float = 1.0) -> None:
        """Draw actuals as a solid line in `color`, and imputed values as a dotted gray line."""
        width = width_factor * get_line_width(len(self.x))
        padded = np.pad(self.is_imputed, 1)
        if self.is_imputed.any():
            imputed = np.where(padded[:-2] | padded[1:-1] | padded[2:], self.y, np.nan)
            ax.plot(self.x, imputed, ":", color=DARK_GRAY, linewidth=width, label="imputed")
        actual = np.where(self.is_imputed, np.nan, self.y)
        ax.plot(self.x, actual, color=color, linewidth=width, label="actual")
        # An actual with no adjacent actual has no line segment, so it requires a marker.
        padded[[0, -1]] = True
        is_isolated = ~self.is_imputed & padded[:-2] & padded[2:]
        if is_isolated.any():
            ax.plot(self.x[is_isolated], actual[is_isolated], "o", color=color, ms=2.5 * width)


def get_downsample_indices(y: FloatArray) -> IntArray:
    """Return at most `MAX_LINE_POINTS` indices into `y`: each bucket's minimum and maximum."""
    if len(y) <= MAX_LINE_POINTS:
        return np.arange(len(y))
    bucket_size = math.ceil(2 * len(y) / MAX_LINE_POINTS)
    buckets = np.pad(y, (0, -len(y) % bucket_size), mode="edge").reshape(-1, bucket_size)
    offsets = bucket_size * np.arange(len(buckets))
    return np.unique([offsets + buckets.argmin(axis=1), offsets + buckets.argmax(axis=1)])


def get_line_width(point_count: int) -> float:
    """Return a line width in points that decreases with `point_count`, to limit overplotting."""
    return 1.3 if point_count < 400 else 0.8 if point_count < 2000 else 0.5
