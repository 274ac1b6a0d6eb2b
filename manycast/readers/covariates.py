"""Categorical regressors, the exclusion flag, and columns that are constant within a series."""

from dataclasses import replace

import numpy as np
import polars as pl

from manycast.calendars.inference import CodeArray
from manycast.core.errors import InputError
from manycast.readers.cells import Cells
from manycast.readers.keys import BLANK
from manycast.readers.log import format_value
from manycast.readers.numbers import UNCALCULATED, match_missing, parse_numbers
from manycast.readers.roles import ColumnRoles

_BOOLEANS = dict.fromkeys(("true", "yes", "t", "y"), 1.0) | dict.fromkeys(
    ("false", "no", "f", "n"), 0.0
)
_CATEGORY_MARKERS = ["none", "nil", "-"]  # missing-value markers that are ordinary categories
_MAX_NUMERIC_CATEGORIES = 5  # with more numbers than this, and than texts, a text is an error


def encode_covariates(cells: Cells, roles: ColumnRoles) -> tuple[Cells, dict[str, tuple[str, ...]]]:
    """Write booleans as 0 or 1 and categories as indices. Also return each column's categories."""
    categories, text_cells = {}, cells.text_cells
    for index, name in enumerate(roles.covariates):
        is_own, column = pl.col("column") == len(roles.value) + index, cells.covariates[:, index]
        own = text_cells.filter(is_own).with_columns(lower=pl.col("text").str.to_lowercase())
        invalid = own.filter(kind="invalid")
        flags = invalid["lower"].replace_strict(_BOOLEANS, default=None, return_dtype=pl.Float64)
        if not flags.has_nulls():
            column[invalid["row"].to_numpy()] = flags.to_numpy()
        else:
            numbers = np.unique(column[~np.isnan(column)])
            limit = max(_MAX_NUMERIC_CATEGORIES, invalid["text"].n_unique())
            is_error = invalid["text"].str.contains(f"^#[A-Z/0]+[!?]$|{UNCALCULATED}").any()
            if (
                name not in roles.regressor
                or len(numbers) > limit
                or (numbers % 1).any()
                or is_error
            ):
                text_cells = text_cells.filter(
                    ~(is_own & pl.col("text").str.to_lowercase().is_in([*_BOOLEANS]))
                )
                continue  # `validate_text_cells` raises for the remaining cells
            texts = pl.Series(column).fill_nan(None).cast(pl.Int64, strict=False).cast(pl.String)
            is_category = (own["kind"] == "invalid") | own["lower"].is_in(_CATEGORY_MARKERS)
            texts = texts.fill_null(BLANK).scatter(own["row"], own["text"].set(~is_category, None))
            categories[name] = tuple(texts.drop_nulls().unique().sort())
            column[:] = texts.cast(pl.Enum(categories[name])).to_physical().to_numpy()
            text_cells = text_cells.filter(~(is_own & pl.col("text").is_in(categories[name])))
        text_cells = text_cells.filter(~(is_own & (pl.col("kind") == "invalid")))
    return replace(cells, text_cells=text_cells), categories


def collect_attribute(cells: Cells, name: str, series: CodeArray, parameter: str) -> pl.Series:
    """Return the text of column `name` for each code in `series` (rows,); null if it has none."""
    column = cells.labels[name]
    rows = np.flatnonzero(~column.is_blank)
    examples = np.full(series.max() + 1, -1)
    examples[series[rows]] = rows
    if len(conflicts := rows[column.codes[rows] != column.codes[examples[series[rows]]]]):
        first, second = (
            f"{format_value(column.get_text(row))} in row {cells.row_numbers[row]}"
            for row in (conflicts[0], examples[series[conflicts[0]]])
        )
        message = (
            f"--{parameter.replace('_', '-')} {name!r} varies within a series: {first} and "
            f"{second}. Correct it, or give the column as --id or --regressor."
        )
        raise InputError(message, parameter, name)
    return (
        column.texts.gather(column.codes[examples]).set(pl.Series(examples < 0), None).alias(name)
    )


def convert_static(texts: pl.Series, decimal: str) -> pl.Series:
    """Return `texts` as Float64 if every value is a number and none has a leading zero."""
    is_missing = pl.select(match_missing(pl.lit(texts), [])).to_series().fill_null(True)
    for mark in (decimal, "point"):  # typed columns are always written with a point
        numbers = parse_numbers(texts, mark)
        if (numbers.is_not_null() | is_missing).all() and not is_missing.all():
            return texts if texts.str.contains(r"^0\d").any() else numbers.alias(texts.name)
    return texts
