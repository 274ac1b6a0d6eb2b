"""Column names and frames that several tables share."""

from collections.abc import Iterable

import polars as pl

from manycast.core.arrays import FloatArray
from manycast.panel.distribution import PredictiveDistribution


def get_distribution_columns(
    distribution: PredictiveDistribution, levels: tuple[float, ...]
) -> dict[str, FloatArray]:
    """Return `forecast`, `median`, `lo_80`, `hi_80` and so on, each (K, H)."""
    columns = {"forecast": distribution.mean, "median": distribution.median}
    for level in levels:
        columns[f"lo_{level:g}"], columns[f"hi_{level:g}"] = distribution.get_interval(level)
    return columns


def concatenate_frames(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Concatenate frames whose columns may differ."""
    non_empty = [frame for frame in frames if len(frame)]
    return pl.concat(non_empty, how="diagonal_relaxed") if non_empty else pl.DataFrame()
