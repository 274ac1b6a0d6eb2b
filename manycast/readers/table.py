"""An input table whose columns have no roles yet."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import polars as pl

from manycast.core.errors import InputError
from manycast.readers.header import normalize_names
from manycast.readers.log import format_list

BATCH_CELLS = 2_000_000
MAX_CELLS = 300_000_000  # in the input, and in the panel including its gaps


@dataclass(frozen=True)
class RawTable:
    """The rows under a header, in batches. Cells are text unless the source has types."""

    first_batch: pl.DataFrame  # column roles are inferred from it
    other_batches: Iterator[pl.DataFrame]
    first_row_number: int = 1  # as the user counts rows
    title: str = ""  # the text above the header
    # A workbook's numeric cells, to which no decimal mark or rounding applies.
    numeric_cells: pl.DataFrame | None = None

    @classmethod
    def from_batches(cls, batches: Iterator[pl.DataFrame]) -> RawTable:
        """Return the table of typed `batches`, which must all have the same columns."""
        first = next(batches, pl.DataFrame())

        def align_columns(batch: pl.DataFrame) -> pl.DataFrame:
            if different := sorted({*batch.columns} ^ {*first.columns}):
                names = format_list(different)
                raise InputError(f"only some of its files have {names}. Give all the same columns.")
            return batch[first.columns]

        # Small batches are concatenated, so that roles are inferred from enough rows.
        while first.height * first.width < BATCH_CELLS // 2:
            if (batch := next(batches, None)) is None:
                break
            first = pl.concat([first, align_columns(batch)], how="vertical_relaxed")
        names = dict(zip(first.columns, normalize_names(first.columns), strict=True))

        def normalize_batch(batch: pl.DataFrame) -> pl.DataFrame:
            if batch.schema != first.schema:
                batch = pl.concat([first.clear(), align_columns(batch)], how="vertical_relaxed")
            return pl.DataFrame([_to_supported_type(c).alias(names[c.name]) for c in batch])

        return cls(normalize_batch(first), map(normalize_batch, batches))

    def iterate_batches(self) -> Iterator[pl.DataFrame]:
        """Yield every batch, prefetching the next one in a background thread."""
        batch: pl.DataFrame | None = self.first_batch
        with ThreadPoolExecutor(1) as executor:
            while batch is not None:
                future = executor.submit(next, self.other_batches, None)
                yield batch
                batch = future.result()

    def resolve_column(self, name: str, parameter: str) -> str:
        """Return the column that the setting `parameter` names, ignoring letter case."""
        columns = self.first_batch.columns
        matches = [column for column in columns if column.casefold() == name.strip().casefold()]
        if name not in columns and len(matches) != 1:
            problem = f"--{parameter.replace('_', '-')} {name!r} is not a column"
            message = f"{problem}. The columns are {format_list(columns, 12)}."
            raise InputError(message, parameter, name)
        return name if name in columns else matches[0]


def get_batch_row_count(column_count: int) -> int:
    """Return the rows per batch for a table of `column_count` columns."""
    return max(BATCH_CELLS // max(column_count, 1), 1000)


def stack_columns(frame: pl.DataFrame, names: list[str], dtype: pl.DataType) -> pl.Series:
    """Return the columns `names`, cast to `dtype` and concatenated."""
    columns = map(frame.get_column, names)
    return pl.concat([c if c.dtype == dtype else c.cast(dtype) for c in columns], rechunk=True)


def _to_supported_type(column: pl.Series) -> pl.Series:
    if column.dtype.is_numeric() or column.dtype in (pl.String, pl.Date, pl.Datetime):
        return column
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Duration):
        return pl.Series([None if c is None else str(c) for c in column.to_list()], dtype=pl.String)
    return column.cast(pl.String)
