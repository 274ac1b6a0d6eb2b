"""The selected model's forecasts for a whole panel, from one cutoff."""

from dataclasses import dataclass

import numpy as np

from manycast.core.arrays import BoolArray, FloatArray, IntArray


@dataclass(frozen=True)
class Window:
    """For N series and H steps. Forecasts are (N, H), with NaN where there is no forecast."""

    cutoff: int
    split: int
    mean: FloatArray
    deviation: FloatArray  # the standard deviation
    quantiles: dict[str, FloatArray]  # by column name, such as `lo_80`
    lower: FloatArray  # (N, 1) the bounds on a forecast
    upper: FloatArray  # (N, 1)
    is_running_total: BoolArray  # (N,)

    @property
    def periods(self) -> IntArray:
        """(H,)"""
        return self.cutoff + np.arange(1, self.mean.shape[1] + 1)

    def get_bounds(self) -> tuple[FloatArray, FloatArray]:
        """Return the lower and upper bounds, each (N, H). A closed period's 0 is within them."""
        return np.fmin(self.lower, self.mean), np.fmax(self.upper, self.mean)
