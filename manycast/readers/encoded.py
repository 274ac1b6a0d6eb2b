"""Dictionary-encoded text columns."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from manycast.calendars.inference import CodeArray
from manycast.core.arrays import BoolArray, IntArray


@dataclass(frozen=True)
class EncodedColumn:
    """A column of n rows, stored as indices into its distinct texts."""

    codes: CodeArray  # (n,)
    texts: pl.Series  # an empty cell is ""

    @classmethod
    def from_series(cls, cells: pl.Series) -> EncodedColumn:
        """Encode categories, numbers or dates. Texts that differ only invisibly are merged."""
        if isinstance(cells.dtype, pl.Categorical):
            texts = cells.dtype.categories.to_series()
            codes = cells.to_physical().fill_null(len(texts))
        else:
            cells = cells.fill_nan(None) if cells.dtype.is_float() else cells
            distinct = cells.drop_nulls().unique().sort()
            codes = distinct.search_sorted(cells).set(cells.is_null(), len(distinct))
            texts = distinct.cast(pl.String).str.replace(r"\.0+$", "")
        texts = texts.extend_constant("", 1).fill_null("")
        column = cls(codes.to_numpy().view(np.int32), texts)
        if not texts.str.contains(r'^[ "=]| $|[^ -~]').any() and (texts == "").sum() == 1:
            return column
        texts = texts.str.normalize("NFC").str.replace_all(r"\x1b\[[0-9;]*m|[\x00\u200b\ufeff]", "")
        return column.replace_texts(texts.str.strip_chars().str.replace(r'^=?"([^"]*)"$', "$1"))

    @property
    def is_blank(self) -> BoolArray:
        """(n,)"""
        return self.broadcast(self.texts == "")

    def select(self, rows: BoolArray | IntArray) -> EncodedColumn:
        """Return the rows that a mask or an index array selects."""
        return EncodedColumn(self.codes[rows], self.texts)

    def broadcast(self, flags: pl.Series) -> BoolArray:
        """Return (n,): for each row, the element of `flags` for its text."""
        return flags.to_numpy()[self.codes] if flags.any() else np.zeros(len(self.codes), bool)

    def get_text(self, row: int | np.integer) -> str:
        """Return the text of one row."""
        return str(self.texts[int(self.codes[row])])

    def replace_texts(self, texts: pl.Series) -> EncodedColumn:
        """Return the column with `texts` instead of its own, merging those that are equal."""
        distinct = texts.unique(maintain_order=True)
        if len(distinct) == len(texts):
            return EncodedColumn(self.codes, texts)
        codes = texts.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).to_numpy()
        return EncodedColumn(codes[self.codes], distinct)

    def hash_rows(self, seed: int) -> NDArray[np.uint64]:
        """Return (n,) hashes. A sum over columns with distinct seeds hashes their combination."""
        return np.asarray(
            pl.int_range(len(self.texts), eager=True).hash(seed).to_numpy()[self.codes]
        )


def count_combinations(columns: list[EncodedColumn]) -> int:
    """Return the number of distinct rows in `columns`, which must not be empty."""
    hashes = sum(column.hash_rows(seed) for seed, column in enumerate(columns))
    return pl.Series(np.asarray(hashes)).n_unique()


def combine_columns(
    columns: list[EncodedColumn], row_count: int
) -> tuple[CodeArray, list[pl.Series]]:
    """Return a code for each row's combination, and each column's text in each combination."""
    codes, size = np.zeros(row_count, dtype=np.int32), 1
    for column in columns:
        width = len(column.texts)
        pairs: NDArray[np.signedinteger] = column.codes
        if size > 1:
            pairs = codes * (np.int32 if size * width < 2**31 else np.int64)(width) + pairs
        if size * width > 4 * row_count + 1000:
            used, inverse = np.unique(pairs, return_inverse=True)
            codes = inverse.astype(np.int32)
        else:
            is_used = np.zeros(size * width, dtype=bool)
            is_used[pairs] = True
            used = np.flatnonzero(is_used)
            is_dense = is_used[: len(used)].all()
            codes = np.asarray(
                pairs if is_dense else (is_used.cumsum(dtype=np.int32) - 1)[pairs], np.int32
            )
        size = len(used)
    if len(columns) == 1:
        return codes, [columns[0].texts.gather(used)]
    examples = np.zeros(size, dtype=np.int32)
    if columns:
        examples[codes] = np.arange(row_count, dtype=np.int32)
    return codes, [column.texts.gather(column.codes[examples]) for column in columns]


def find_previous_rows(mask: BoolArray) -> IntArray:
    """Return, for each row, the index of the last row in `mask` at or above it, or 0."""
    return np.maximum.accumulate(np.arange(len(mask)) * mask)
