"""The columns and polars types of a result table. Unlike `validation`, it is fast to import."""

import polars as pl

from schemas.columns import ColumnSpec
from schemas.tables import TABLES

_TYPES: dict[str, pl.DataType] = {
    "text": pl.String(),
    "integer": pl.Int64(),
    "number": pl.Float64(),
    "flag": pl.Boolean(),
}


def get_table_columns(
    name: str, keys: tuple[str, ...] = (), levels: tuple[float, ...] = ()
) -> list[ColumnSpec]:
    """Return the table's columns, with the user's key columns and further interval levels."""
    table = TABLES[name]
    columns = list(table.columns)
    if table.has_keys:
        columns[table.key_index : table.key_index] = [
            ColumnSpec(key, "text", "Key column", nullable=True)
            for key in table.get_key_names(keys)
        ]
    if table.has_levels:
        known = {column.name for column in columns}
        bounds = [f"{side}_{level:g}" for level in levels for side in ("lo", "hi")]
        columns += [ColumnSpec(bound, "number", "Bound") for bound in bounds if bound not in known]
    return columns


def build_polars_schema(columns: list[ColumnSpec], date_type: pl.DataType) -> pl.Schema:
    return pl.Schema({column.name: _TYPES.get(column.kind, date_type) for column in columns})
