"""One pass over a table that encodes its label columns and parses its numeric columns."""

import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from manycast.core.arrays import BoolArray, FloatArray, IntArray
from manycast.core.errors import InputError
from manycast.readers.encoded import EncodedColumn
from manycast.readers.log import ReadLog, format_count, format_examples, format_list, format_value
from manycast.readers.numbers import (
    STATUS_FLAG,
    UNCALCULATED,
    infer_decimal,
    match_missing,
    parse_numbers,
)
from manycast.readers.roles import ColumnRoles
from manycast.readers.table import MAX_CELLS, RawTable, stack_columns
from schemas.read_settings import ReadSettings

_MAX_TEXT_CELLS = 1_000_000  # beyond this, the value columns keep only examples of invalid cells
_TEXT_SCHEMA = {"row": pl.Int64, "column": pl.Int64, "text": pl.String, "kind": pl.String}


@dataclass(frozen=True)
class Cells:
    """The n parsed rows of a table."""

    labels: dict[str, EncodedColumn]
    values: FloatArray  # (n, value columns); NaN where there is no number
    covariates: FloatArray  # (n, covariates)
    # The cells of `values`, then `covariates`, that are not plain numbers: `row` and `column` are
    # indices, and `kind` is "missing", "annotated" (parsed, but flagged) or "invalid".
    text_cells: pl.DataFrame
    row_numbers: IntArray | range  # (n,) as the user counts rows

    def __len__(self) -> int:
        return len(self.values)

    @property
    def has_value(self) -> BoolArray:
        """(n,)"""
        is_number = ~np.isnan(self.values)
        return is_number[:, 0] if is_number.shape[1] == 1 else np.asarray(is_number.any(axis=1))

    def select(self, mask: BoolArray) -> Cells:
        """Return the rows in `mask` (n,)."""
        if mask.all():
            return self
        rows = self.text_cells["row"].to_numpy()
        text_cells = self.text_cells.with_columns(row=(mask.cumsum() - 1)[rows]).filter(mask[rows])
        labels = {name: column.select(mask) for name, column in self.labels.items()}
        numbers = self.row_numbers
        kept = np.flatnonzero(mask) + numbers.start if isinstance(numbers, range) else numbers[mask]
        return Cells(labels, self.values[mask], self.covariates[mask], text_cells, kept)

    def drop_rows(self, mask: BoolArray, kind: str, description: str, log: ReadLog) -> Cells:
        """Return the rows outside `mask` (n,), and add a note that lists the others."""
        if len(rows := np.flatnonzero(mask)):
            numbers = format_list([self.row_numbers[row] for row in rows[:10_000]])
            log.add_note(kind, f"Skipped {description}: row {numbers}.")
        return self.select(~mask)

    def with_labels(self, labels: dict[str, EncodedColumn]) -> Cells:
        """Return the cells with `labels` added or replaced."""
        return replace(self, labels=self.labels | labels)


def read_cells(table: RawTable, roles: ColumnRoles, settings: ReadSettings, log: ReadLog) -> Cells:
    """Parse every batch of `table`, keeping only the columns that have a role."""
    numeric, schema = [*roles.value, *roles.covariates], table.first_batch.schema
    decimal: str = "point" if settings.decimal == "auto" else settings.decimal
    if settings.decimal == "auto" and (texts := [n for n in numeric if schema[n] == pl.String]):
        sample = _stack_texts(table.first_batch, table.numeric_cells, texts)
        decimal = infer_decimal(sample, log.metadata.get("separator"))
    log.metadata["decimal"] = decimal
    # Each column gets its own categories, so that its codes are dense.
    dtypes = {
        name: pl.Categorical(pl.Categories.random()) if schema[name] == pl.String else schema[name]
        for name in (
            *roles.time,
            *roles.labels,
            *roles.counter,
            *roles.static,
            *roles.country_column,
        )
    }
    text_batches: list[pl.DataFrame] = []
    label_batches, matrix = [], np.empty((0, len(numeric)))
    for batch in table.iterate_batches():
        start = len(matrix)
        if (start + batch.height) * len(numeric) > MAX_CELLS:
            raise InputError(f"has more than {MAX_CELLS:,} values, the limit. Split it.")
        label_batches.append(pl.select(pl.lit(batch[n]).cast(dtype) for n, dtype in dtypes.items()))
        # Resized in place, so that the values are never in memory twice.
        matrix.resize((start + batch.height, len(numeric)), refcheck=False)
        matrix[start:], text_cells = _parse_batch(
            batch, table.numeric_cells, numeric, decimal, settings
        )
        if sum(map(len, text_batches)) > _MAX_TEXT_CELLS:
            is_invalid = pl.col("kind") == "invalid"
            is_example = is_invalid & (is_invalid.cum_sum() <= 5)
            text_cells = text_cells.filter(is_example | (pl.col("column") >= len(roles.value)))
        text_batches.append(text_cells.with_columns(pl.col("row") + start))
    frame = pl.concat(label_batches)
    label_batches.clear()
    labels = {name: EncodedColumn.from_series(frame.drop_in_place(name)) for name in dtypes}
    values, covariates = np.hsplit(matrix, [len(roles.value)])
    row_numbers = range(table.first_row_number, table.first_row_number + len(matrix))
    return Cells(labels, values, covariates, pl.concat(text_batches), row_numbers)


def _stack_texts(batch: pl.DataFrame, exact: pl.DataFrame | None, names: list[str]) -> pl.Series:
    cells = stack_columns(batch, names, pl.String())
    if exact is None:
        return cells
    return cells.set(stack_columns(exact, names, pl.Float64()).is_not_null(), None)


def _parse_batch(
    batch: pl.DataFrame,
    exact: pl.DataFrame | None,
    names: list[str],
    decimal: str,
    settings: ReadSettings,
) -> tuple[FloatArray, pl.DataFrame]:
    """Return the numbers, (rows, len(names)), and the `Cells.text_cells` of one batch."""
    height, schema = batch.height, batch.schema
    matrix, text_cells = np.empty((len(names), height)), pl.DataFrame(schema=_TEXT_SCHEMA)
    is_typed = np.array([schema[name].is_numeric() for name in names])
    if typed := [names[index] for index in np.flatnonzero(is_typed)]:
        stacked = stack_columns(batch, typed, pl.Float64())
        matrix[is_typed] = stacked.to_numpy().reshape(len(typed), height)
    if height and (texts := [names[index] for index in np.flatnonzero(~is_typed)]):
        cells = _stack_texts(batch, exact, texts)
        plain = cells if decimal == "point" else cells.str.replace_many([".", ","], ["x", "."])
        numbers = plain.cast(pl.Float64, strict=False)
        has_text = numbers.null_count() > cells.null_count()
        indices = (numbers.is_null() & cells.is_not_null()).arg_true() if has_text else pl.Series()
        if exact is not None:
            numbers = numbers.fill_null(stack_columns(exact, texts, pl.Float64()))
        block = numbers.to_numpy().reshape(len(texts), height)
        if typed or has_text or settings.missing:
            matrix[~is_typed] = block
        else:  # saves a copy of a clean batch
            matrix = block
        if has_text:
            columns, rows = np.divmod(indices.to_numpy().astype(np.int64), height)
            columns, text = np.flatnonzero(~is_typed)[columns], pl.col("text")
            text_cells = pl.DataFrame(
                {"row": rows, "column": columns, "text": cells.gather(indices).str.strip_chars()}
            )
            distinct = text_cells.select(text.unique())
            distinct = distinct.with_columns(number=parse_numbers(distinct["text"], decimal))
            is_null = pl.col("number").is_null()
            kind = pl.coalesce(
                pl.when(match_missing(text, settings.missing)).then(pl.lit("missing")),
                pl.when(is_null).then(pl.lit("invalid")),
                pl.when(text.str.contains(f"^<|{STATUS_FLAG}$")).then(pl.lit("annotated")),
            )
            distinct = distinct.with_columns(
                kind=kind, is_percent=text.str.ends_with("%") & ~is_null
            )
            text_cells = text_cells.join(distinct, on="text", maintain_order="left")
            parsed = text_cells["number"].set(text_cells["kind"].eq_missing("missing"), None)
            matrix[columns, rows] = parsed.to_numpy()
            is_percent = text_cells["is_percent"].to_numpy()
            _rescale_percentages(matrix, columns[is_percent], rows[is_percent])
            text_cells = text_cells.filter(pl.col("kind").is_not_null(), text != "")[
                [*_TEXT_SCHEMA]
            ]
    for marker in settings.missing:
        if re.fullmatch(r"-?[0-9]+(\.[0-9]*)?", marker.strip()):
            matrix[matrix == float(marker)] = np.nan
    return matrix.T, text_cells


def _rescale_percentages(matrix: FloatArray, columns: IntArray, rows: IntArray) -> None:
    """Divide cells such as `17%` by 100, in place, where their column has fractions like 0.166."""
    for column in np.unique(columns):
        percent_rows = rows[
            np.searchsorted(columns, column) : np.searchsorted(columns, column, "right")
        ]
        others = np.abs(np.delete(matrix[column], percent_rows))
        if len(others := others[others > 0]):
            ratio = np.median(np.abs(matrix[column, percent_rows])) / np.median(others)
            matrix[column, percent_rows] /= 100 if ratio > 10 and np.median(others) < 2 else 1


def validate_text_cells(cells: Cells, roles: ColumnRoles, log: ReadLog) -> None:
    """Raise for cells that are not numbers, and add notes on missing and annotated values."""
    names, text_cells = [*roles.value, *roles.covariates], cells.text_cells.sort("row", "column")
    for (kind,), group in sorted(text_cells.partition_by("kind", as_dict=True).items()):
        count, texts = format_count(group.height, "cell"), group["text"].unique().sort().to_list()
        examples = [
            f"row {cells.row_numbers[row]}, column {format_value(names[column])} holds "
            f"{format_value(text)}"
            for row, column, text, _ in group.head(4).iter_rows()
        ]
        if kind == "missing":
            message = f"Read {count} holding {format_list(texts)} as having no value"
            log.add_note(
                "missing_value", f"{message}, first in {examples[0].rpartition(' holds ')[0]}."
            )
        elif kind == "annotated":
            message = f"Read {count} with a status flag as the number, or with < as half the bound"
            log.add_note("annotated_value", f"{message}: {examples[0]}.")
        else:
            row, _, text, _ = group.row(0)
            advice = "Correct it, or give --missing TEXT if it means no value."
            if text == UNCALCULATED:
                advice = "It is a formula without a result. Open and save it in a spreadsheet."
            elif re.fullmatch(r"[\d\s-]+[.,][\d.,]+", text):
                advice = f"The decimal mark is read as a {log.metadata['decimal']}; see --decimal."
            elif group.filter(pl.col("row") == row)["text"].n_unique() > 2:
                advice = "That row seems to be a second header. Save each table in its own file."
            raise InputError(
                format_examples(f"{count} without a readable number", examples, advice)
            )
