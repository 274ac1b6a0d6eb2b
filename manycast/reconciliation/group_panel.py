"""The panel of the groups that are forecast in their own right."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from manycast.core.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    compute_offsets,
    concatenate_ranges,
    divide_or_nan,
)
from manycast.panel.panel import Panel
from manycast.reconciliation.hierarchy import Grouping
from manycast.reconciliation.history import fill_gaps_forward


@dataclass(frozen=True)
class GroupPanel:
    panel: Panel
    rows: IntArray  # (len(panel),) each series' index among the groups of all groupings


def build_group_panel(
    panel: Panel, groupings: Sequence[Grouping], is_member: BoolArray, horizon: int
) -> GroupPanel:
    """Sum the series that `is_member` (N,) flags, which all end in the same period, by group.

    A member's gap is filled from its earlier values. A period is a gap of the group if it is one
    of most members. A regressor is the members' mean, or their mode if it is categorical.
    """
    members = panel.select(np.flatnonzero(is_member))
    filled, end = fill_gaps_forward(members).values, int(members.last_period[0])
    rows, first_periods, values, regressors, countries = [], [], [], [], []
    for grouping, start in zip(groupings, np.cumsum([0, *map(len, groupings)]), strict=False):
        groups, codes = np.unique(grouping.codes[is_member], return_inverse=True)
        first_period = np.full(len(groups), end)
        np.minimum.at(first_period, codes, members.first_period)
        delays = members.first_period - first_period[codes]
        offsets = compute_offsets(end - first_period + 1)
        cells = concatenate_ranges(offsets[codes] + delays, members.lengths)
        is_gap = 2 * np.bincount(cells, np.isnan(members.values)) > np.bincount(cells)
        is_gap[offsets[:-1]] = is_gap[offsets[1:] - 1] = False  # a series starts and ends observed
        values.append(np.where(is_gap, np.nan, np.bincount(cells, filled)))
        offsets = compute_offsets(end + horizon - first_period + 1)
        regressors.append(
            _aggregate_regressors(members, offsets[codes] + delays, offsets[-1], horizon)
        )
        if members.countries is not None:
            country = pl.when(pl.col("country").n_unique() == 1).then(pl.first("country"))
            frame = pl.DataFrame({"code": codes, "country": members.countries})
            countries.append(frame.group_by("code").agg(country).sort("code")["country"])
        rows.append(start + groups)
        first_periods.append(first_period)
    index, first_period = np.concatenate(rows), np.concatenate(first_periods)
    ids = pl.Series("unique_id", index).cast(pl.String).str.zfill(10)
    lengths = end - first_period + 1
    summed = Panel(
        pl.concat([grouping.keys for grouping in groupings])[index].with_columns(ids),
        panel.calendar,
        first_period,
        compute_offsets(lengths),
        np.concatenate(values),
        panel.regressor_names,
        np.concatenate(regressors),
        compute_offsets(lengths + horizon),
        regressor_categories=panel.regressor_categories,
        countries=pl.concat(countries) if countries else None,
    )
    return GroupPanel(summed, index)


def _aggregate_regressors(
    members: Panel, starts: IntArray, row_count: int, horizon: int
) -> FloatArray:
    """Return (row_count, regressors). A member's first row is aggregated into `starts` (N,)."""
    aggregated = np.full((row_count, len(members.regressor_names)), np.nan)
    lengths = np.minimum(np.diff(members.regressor_offsets), members.lengths + horizon)
    for column, name in enumerate(members.regressor_names):
        values = members.regressors[
            concatenate_ranges(members.regressor_offsets[:-1], lengths), column
        ]
        is_known = ~np.isnan(values)
        cells, values = concatenate_ranges(starts, lengths)[is_known], values[is_known]
        if category_count := len(members.regressor_categories.get(name, ())):
            pairs, counts = np.unique(
                cells * category_count + values.astype(int), return_counts=True
            )
            pairs = pairs[np.lexsort((-counts, pairs // category_count))]
            cells, modes = np.unique(pairs // category_count, return_index=True)
            aggregated[cells, column] = pairs[modes] % category_count
        else:
            sums = np.bincount(cells, values, row_count).astype(float)
            aggregated[:, column] = divide_or_nan(sums, np.bincount(cells, minlength=row_count))
    return aggregated
