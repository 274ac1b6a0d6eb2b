"""The pandera schema of each result table."""

import pandera.polars as pa
import polars as pl

from schemas.columns import ColumnSpec
from schemas.layout import build_polars_schema


def validate_frame(
    frame: pl.DataFrame, columns: list[ColumnSpec], date_type: pl.DataType
) -> pl.DataFrame:
    """Put the columns in order and check them. An eager frame, or pandera would skip values."""
    types = build_polars_schema(columns, date_type)
    schema = pa.DataFrameSchema(
        {c.name: pa.Column(types[c.name], nullable=c.nullable) for c in columns},
        checks=pa.Check(
            lambda data: data.lazyframe.select(_is_allowed(columns)),
            error="numbers are finite and codes are known",
        ),
        strict=True,
    )
    return schema.validate(frame.select(pl.selectors.by_name(types.names())))


def _is_allowed(columns: list[ColumnSpec]) -> pl.Expr:
    # One check for the whole frame, since pandera runs a separate query for each.
    finite = [pl.col(c.name).is_finite().all() for c in columns if c.kind == "number"]
    known = [pl.col(c.name).is_in(c.values).all() for c in columns if c.values]
    return pl.all_horizontal(pl.lit(True), *finite, *known)
