"""The only exit from the pipeline: every frame is cast and validated here."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import polars as pl

from manycast.core.sink import TableSink
from manycast.panel.panel import Panel
from schemas.layout import build_polars_schema, get_table_columns
from schemas.tables import TABLES
from schemas.validation import validate_frame

CROSS_RUN_TABLES = ("changes", "track_record")  # the store writes these


class ValidatingWriter:
    def __init__(self, sink: TableSink, panel: Panel, levels: tuple[float, ...]) -> None:
        self._sink, self._date_type = sink, panel.calendar.date_type
        keys = tuple(panel.keys.columns[1:])
        self._columns = {name: get_table_columns(name, keys, levels) for name in TABLES}
        self.row_counts: Counter[str] = Counter()

    def get_schema(self, table: str) -> pl.Schema:
        return build_polars_schema(self._columns[table], self._date_type)

    def write(self, table: str, frame: pl.DataFrame) -> pl.DataFrame:
        """Write and return `frame` in the table's schema. Absent columns and NaN become null."""
        schema = self.get_schema(table)
        if frame.is_empty():
            return schema.to_frame()
        nullable = {c.name for c in self._columns[table] if c.nullable and c.kind == "number"}

        def cast_column(name: str) -> pl.Expr:
            column = (pl.col(name) if name in frame else pl.lit(None)).cast(schema[name])
            column = pl.when(column.is_finite()).then(column) if name in nullable else column
            return column.alias(name)

        frame = frame.with_columns(map(cast_column, schema))
        frame = validate_frame(frame, self._columns[table], self._date_type)
        self.row_counts[table] += len(frame)
        self._sink.write(table, frame)
        return frame

    def write_rows(self, table: str, rows: Sequence[dict[str, Any]]) -> pl.DataFrame:
        return self.write(table, pl.DataFrame(rows, schema=self.get_schema(table)))

    def write_empty_tables(self) -> None:
        """Write each table that has no rows, so that every run has the same files."""
        for table in TABLES:
            if table not in self.row_counts and table not in CROSS_RUN_TABLES:
                self._sink.write(table, self.get_schema(table).to_frame())
