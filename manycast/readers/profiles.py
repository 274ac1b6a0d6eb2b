"""Classify columns by a sample of their cells and by their names."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import polars as pl

from manycast.readers.numbers import match_missing, match_numbers
from manycast.readers.table import stack_columns

_SAMPLE_CELLS = 300_000
_KEY_WORDS = (
    "id|ids|key|code|sku|upc|ean|nbr|no|series|store|shop|item|product|article|dept|department|"
    "region|state|country|city|site|location|branch|warehouse|customer|account|category|brand|"
    "channel|segment|market|ticker|symbol|sensor|meter|station|zip|postcode"
)
_TOTAL_WORDS = r"(grand |sub ?-?)?totals?|sum|summe|gesamt(ergebnis)?|ergebnis|totale?|totaal"
TOTAL_PATTERN = rf"(?i)^\W*({_TOTAL_WORDS})\W*$"
SUBTOTAL_AFFIX = rf"(?i)^({_TOTAL_WORDS})( for)?\W+|\W+({_TOTAL_WORDS})\W*$"
SUMMARY_PATTERN = rf"(?i)\b({_TOTAL_WORDS}|average|avg|mean|ytd)\b"


@dataclass(frozen=True, eq=False)
class ColumnProfile:
    """A column's first batch, and counts over a sample of it."""

    name: str
    cells: pl.Series
    value_count: int = 0  # cells that are neither empty nor a missing-value marker
    number_count: int = 0
    integer_count: int = 0
    padded_count: int = 0  # integers with a leading zero, which only codes have

    @property
    def is_numeric(self) -> bool:
        """Whether at least half of the values are numbers, and none is a code."""
        return 0 < self.value_count <= 2 * self.number_count and not self.padded_count

    @property
    def is_integer(self) -> bool:
        """Whether most values are non-negative integers."""
        return 0 < 0.8 * self.value_count <= self.integer_count

    @cached_property
    def distinct(self) -> list[str]:
        """Up to 400 distinct cells, evenly spaced in sorted order."""
        cells = self.cells.drop_nulls().unique().sort()
        cells = cells.gather_every(len(cells) // 400 + 1).cast(pl.String)
        return [text for cell in cells if (text := cell.strip())]

    def is_mostly(self, predicate: Callable[[str], object], fraction: float = 0.6) -> bool:
        """Return whether `fraction` of the distinct cells, totals apart, satisfy `predicate`."""
        cells = [cell for cell in self.distinct if not re.search(SUMMARY_PATTERN, cell)]
        return bool(cells) and sum(bool(predicate(cell)) for cell in cells) >= fraction * len(cells)


@lru_cache(maxsize=2**16)
def split_words(name: str) -> tuple[str, ...]:
    """Return the lower-case words of `name`: `StoreID` and `store_id` give `store`, `id`."""
    return tuple(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def is_key_name(name: str) -> bool:
    """Return whether `name` is typical of a key column."""
    words = split_words(name)
    if len(words) > 1 and words[-1] in ("name", "number", "num"):
        words = words[:-1]
    return bool(words) and re.fullmatch(_KEY_WORDS, words[-1]) is not None


def is_remark_name(name: str) -> bool:
    """Return whether `name` is typical of a free-text column."""
    return any(re.fullmatch("(note|remark|comment)s?", word) for word in split_words(name))


def is_unnamed(name: str) -> bool:
    """Return whether `name` was generated for an empty header cell."""
    return re.fullmatch(r"column \d+|Unnamed: \d+|__index_level_\d+__", name) is not None


def profile_columns(frame: pl.DataFrame, missing: list[str]) -> dict[str, ColumnProfile]:
    """Profile every column in one query, since a query per column is slow for a wide table."""
    row_count = max(min(_SAMPLE_CELLS // frame.width, 5000), 12)
    counts = _count_cells(frame, frame.columns, -(-frame.height // row_count), missing)
    # A column that is empty in the sample may be a short series.
    if frame.height > row_count and (empty := [n for n in frame.columns if n not in counts]):
        counts |= _count_cells(frame, empty, 1, missing)
    return {c.name: ColumnProfile(c.name, c, *counts.get(c.name, ())) for c in frame}


def _count_cells(
    frame: pl.DataFrame, names: list[str], stride: int, missing: list[str]
) -> dict[str, list[int]]:
    cells = stack_columns(frame, names, pl.String()).to_frame("cell").with_row_index()
    index, cell = pl.col("index"), pl.col("cell")
    counts = (
        cells.filter(index % frame.height % stride == 0, cell.is_not_null())
        .filter(~match_missing(cell, missing))
        .group_by(index // frame.height)
        .agg(
            values=pl.len(),
            numbers=(match_numbers(cell) | cell.str.contains(r"(?i)^-?inf(inity)?$")).sum(),
            integers=cell.str.contains(r"^\s*\d+(\.0+)?\s*$").sum(),
            padded=cell.str.contains(r"^\s*0\d+\s*$").sum(),
        )
    )
    return {names[index]: column_counts for index, *column_counts in counts.iter_rows()}
