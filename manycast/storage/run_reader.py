"""Read one stored run, of any released format version."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from manycast.storage.manifest import read_manifest
from schemas.layout import build_polars_schema, get_table_columns
from schemas.manifest import FORMAT_1_TABLES, MANIFEST_NAME, RunManifest
from schemas.tables import TABLES

# Raised on reading a run that is damaged, or that is pruned concurrently.
UNREADABLE_RUN_ERRORS = (OSError, ValueError, KeyError, pl.exceptions.PolarsError)


@dataclass(frozen=True)
class RunReader:
    manifest: RunManifest
    get_path: Callable[[str], Path]  # from a file's name within the run to a local path

    @classmethod
    def open(cls, get_path: Callable[[str], Path]) -> Self:
        """Read the manifest. Raises NewerFormatError if a later release stored the run."""
        return cls(read_manifest(get_path(MANIFEST_NAME)), get_path)

    def scan(self, table: str) -> pl.LazyFrame:
        """Scan `table`. A table newer than the run has no rows, and a newer column is null."""
        name = f"{table}.parquet"
        try:
            frame = pl.scan_parquet(self.get_path(name), glob=False)
            stored_columns = frame.collect_schema().names()
        except FileNotFoundError:
            if table in FORMAT_1_TABLES or name in self.manifest.files:
                raise
            return pl.LazyFrame(schema=self._get_current_schema(table))
        if all(column.name in stored_columns for column in TABLES[table].columns):
            return frame
        return frame.with_columns(
            pl.lit(None, dtype).alias(column)
            for column, dtype in self._get_current_schema(table).items()
            if column not in stored_columns
        )

    def _get_current_schema(self, table: str) -> dict[str, pl.DataType]:
        series = pl.scan_parquet(self.get_path("series.parquet"), glob=False).collect_schema()
        return {
            "run_id": pl.String(),
            **build_polars_schema(get_table_columns(table), series["last_ds"]),
        }
