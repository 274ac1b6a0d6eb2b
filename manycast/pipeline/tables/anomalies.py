"""The `anomalies` table, and the `issues` rows for adjustments that move a final forecast."""

import numpy as np
import polars as pl

from manycast.core.arrays import BoolArray, IntArray, compute_offsets, concatenate_ranges
from manycast.panel.folds import FUTURE
from manycast.panel.panel import Panel
from manycast.panel.partition import Partition
from manycast.pipeline.tables.columns import concatenate_frames
from manycast.preprocessing.anomalies import LEVEL_SHIFT
from manycast.preprocessing.imputation import impute_gaps
from manycast.preprocessing.preparation import adjust_folds

# Indexed by the kinds in `preprocessing.anomalies`.
_KINDS = ["", "outlier", "temporary_shift", "level_shift", "level_shift"]
_ACTIONS = ["", "imputed", "imputed", "history_adjusted", "kept"]
_RECENT_POINT_COUNT = 3


def add_adjustment_rows(
    tables: dict[str, pl.DataFrame], partition: Partition, is_adjusted: bool
) -> None:
    """Add `anomalies` to `tables`, and extend its `issues`.

    `is_adjusted` says whether any model of the run has the tag `uses_adjusted_history`.
    """
    final = np.flatnonzero(partition.folds.split == FUTURE)
    issues = [tables["issues"], _describe_inferred_bounds(partition, final)]
    if is_adjusted:
        anomalies = _find_anomalies(partition, final[~partition.panel.get_new_flags()])
        issues.append(_describe_recent_anomalies(anomalies, partition))
        tables["anomalies"] = anomalies.drop("age")
    tables["issues"] = concatenate_frames(issues)


def _find_anomalies(partition: Partition, folds: IntArray) -> pl.DataFrame:
    """`age` counts the periods from an anomaly to the last observed value."""
    panel, series = partition.panel, partition.folds.series[folds]
    adjusted = adjust_folds(panel, series, partition.lengths[folds], partition.max_horizon)
    points = np.flatnonzero(adjusted.kinds)
    rows, kinds = np.searchsorted(adjusted.offsets, points, "right") - 1, adjusted.kinds[points]
    ages = adjusted.cutoff_ends[rows] - 1 - points
    y = panel.values[(partition.starts + partition.lengths - 1)[folds[rows]] - ages]
    expected = adjusted.y[points] * adjusted.factor[points] + adjusted.shift[points]
    for index in np.flatnonzero(kinds >= LEVEL_SHIFT).tolist():
        before, after = adjusted.level_shifts[points[index]]
        expected[index] = y[index] + before - after
    return pl.DataFrame(
        {
            "unique_id": panel.keys["unique_id"].gather(series[rows]),
            "ds": panel.to_dates(series[rows], partition.folds.cutoff[folds[rows]] - ages),
            "y": y,
            "expected": np.maximum(expected, partition.statistics.lower_bound[folds[rows], 0]),
            "kind": pl.Series(_KINDS).gather(kinds),
            "action": pl.Series(_ACTIONS).gather(kinds),
            "age": ages - partition.statistics.trailing_gap_lengths[folds[rows]],
        }
    )


def _describe_recent_anomalies(anomalies: pl.DataFrame, partition: Partition) -> pl.DataFrame:
    is_shift = pl.col("kind") == "level_shift"
    shift_age = max(partition.panel.calendar.periods_per_year / 4, _RECENT_POINT_COUNT)
    is_recent = pl.col("age") < pl.when(is_shift).then(shift_age).otherwise(_RECENT_POINT_COUNT)
    consequence = (
        pl.when(is_shift)
        .then(pl.lit("the forecast starts from the new level"))
        .otherwise(pl.lit("the forecast does not follow it"))
    )
    y, expected = (pl.col(name).round_sig_figs(4) for name in ("y", "expected"))
    date = pl.col("ds").cast(pl.String).str.strip_suffix(".000000")
    message = pl.format("{} on {}, where about {} was expected; {}", y, date, expected, consequence)
    recent = anomalies.filter(is_recent).unique("unique_id", keep="last", maintain_order=True)
    return recent.select("unique_id", "kind", message=message)


def _describe_inferred_bounds(partition: Partition, final: IntArray) -> pl.DataFrame:
    bounds, ids = partition.bounds, partition.panel.keys["unique_id"]
    upper = bounds.upper[final, 0] if partition.bound_settings.upper is None else np.inf
    flags = {
        "it is a percentage, so forecasts are at most 100; --upper overrides that": upper == 100,
        "it is a proportion, so forecasts are at most 1; --upper overrides that": upper == 1,
        "it never fell, so its forecasts do not fall": bounds.is_running_total[final],
    }
    return concatenate_frames(
        ids.gather(np.flatnonzero(is_flagged))
        .to_frame()
        .with_columns(kind=pl.lit("bound"), message=pl.lit(message))
        for message, is_flagged in flags.items()
    )


def build_excluded_rows(panel: Panel, is_excluded: BoolArray) -> pl.DataFrame:
    """Return the rows of `anomalies` for the points of `panel` that `is_excluded` flags."""
    points = np.flatnonzero(is_excluded)
    series = np.searchsorted(panel.offsets, points, "right") - 1
    affected = np.unique(series)
    source = concatenate_ranges(panel.offsets[affected], panel.lengths[affected])
    masked = np.where(is_excluded[source], np.nan, panel.values[source])
    offsets = compute_offsets(panel.lengths[affected])
    imputed = impute_gaps(masked, offsets, panel.calendar.season_lengths)
    periods = panel.first_period[series] + points - panel.offsets[series]
    return pl.DataFrame(
        {
            "unique_id": panel.keys["unique_id"].gather(series),
            "ds": panel.to_dates(series, periods),
            "y": panel.values[points],
            "expected": imputed[is_excluded[source]],
        }
    ).with_columns(kind=pl.lit("excluded"), action=pl.lit("imputed"))
