"""Groupings of a panel's series by their key columns, nested or crossed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from manycast.core.arrays import BoolArray, FloatArray, IntArray
from manycast.core.errors import InputError

GRAND_TOTAL = "total"


@dataclass(frozen=True)
class Grouping:
    """A partition of N series into G groups."""

    name: str
    keys: pl.DataFrame  # G rows: a null `unique_id`, then every key column, null if summed over
    codes: IntArray  # (N,) each series' group
    rejected_counts: IntArray  # (G,) series of the input that are not in the panel
    is_reconciled: bool  # whether the groups are also forecast in their own right

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def summing_matrix(self) -> csr_array:
        """(G, N), with one nonzero per column."""
        count = len(self.codes)
        return csr_array((np.ones(count), (self.codes, np.arange(count))), (len(self), count))

    def sum_members(self, values: FloatArray | IntArray | BoolArray) -> FloatArray:
        """Sum `values` (N,) or (N, k) by group, to (G,) or (G, k)."""
        sums: FloatArray = self.summing_matrix @ values
        return sums


def make_groupings(
    keys: pl.DataFrame, rejected_keys: pl.DataFrame, requested: Sequence[str]
) -> list[Grouping]:
    """Return the grand total, the `requested` groupings, and one for each other key column.

    `keys` are the panel's, and `rejected_keys` those of the series left out of it. A key column
    with one series per group is skipped unless it is requested. One series has no groupings.
    """
    specifications = {frozenset[str](): (GRAND_TOTAL, bool(requested))}
    for text in requested:
        name, columns = _parse_grouping(text, keys.columns[1:])
        specifications.setdefault(frozenset(columns), (name, True))
    for key in keys.columns[1:]:
        if keys[key].n_unique() < len(keys):
            specifications.setdefault(frozenset([key]), (_format_name([key]), False))
    if len(keys) + len(rejected_keys) == 1:
        return []
    return [
        _make_grouping(name, keys, rejected_keys, columns, is_reconciled)
        for columns, (name, is_reconciled) in specifications.items()
    ]


def _parse_grouping(text: str, key_names: list[str]) -> tuple[str, list[str]]:
    """Return the name of the grouping that a `total` setting describes, and its key columns."""
    # The reader appends `_key` to an input column that has the name of a result column.
    known = {name.casefold().removesuffix("_key"): name for name in key_names}
    known |= {name.casefold(): name for name in key_names}
    parts = [text] if text.strip().casefold() in known else text.split(",")
    parts = [part.strip() for part in parts]
    if [part.casefold() for part in parts] == [GRAND_TOTAL] and GRAND_TOTAL not in known:
        return GRAND_TOTAL, []
    if unknown := [part for part in parts if part.casefold() not in known]:
        choices = ", ".join(map(repr, key_names)) or "none"
        raise InputError(
            f"--total {text!r}: {unknown[0]!r} is not a key column. The key columns are: "
            f"{choices}. Name further ones with --id, or give 'total' for the grand total alone.",
            "total",
            text,
        )
    columns = [known[part.casefold()] for part in parts]
    names = [name[: len(part)] for name, part in zip(columns, parts, strict=True)]
    return _format_name(names), columns


def _format_name(key_names: list[str]) -> str:
    return f"{GRAND_TOTAL}_key" if key_names == [GRAND_TOTAL] else ",".join(key_names)


def _make_grouping(
    name: str,
    keys: pl.DataFrame,
    rejected_keys: pl.DataFrame,
    columns: frozenset[str],
    is_reconciled: bool,
) -> Grouping:
    codes = np.zeros(len(keys) + len(rejected_keys), np.int64)
    for column in (column for column in keys.columns if column in columns):
        labels = pl.concat([keys[column], rejected_keys[column].cast(pl.String)])
        ranks = labels.rank("dense").fill_null(0).to_numpy().astype(np.int64)
        codes = np.unique(codes * (ranks.max() + 1) + ranks, return_inverse=True)[1]
    present, examples, panel_codes = np.unique(
        codes[: len(keys)], return_index=True, return_inverse=True
    )
    group_keys = pl.DataFrame(
        [x.gather(examples) if x.name in columns else x.clear(len(present)) for x in keys]
    )
    rejected_counts = np.bincount(codes[len(keys) :], minlength=codes.max() + 1)[present]
    return Grouping(name, group_keys, panel_codes, rejected_counts, is_reconciled)
