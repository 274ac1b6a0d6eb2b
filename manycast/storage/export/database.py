"""Replace the result tables in a database, in one transaction.

The table `manycast_tables` records which tables are Manycast's, with their run and columns. A
table that is not recorded there, or that no longer matches its record, is never modified.
"""

import json
from collections import Counter
from dataclasses import dataclass
from typing import Any

import adbc_driver_manager
import polars as pl
import pyarrow as pa

from manycast.core.errors import RunFailedError
from manycast.storage.export.drivers import connect_database, get_dialect
from manycast.storage.run_reader import RunReader
from schemas.tables import TABLES

REGISTRY_TABLE = "manycast_tables"
LOCK_TIMEOUT_MS = 60_000
BATCH_ROWS = 100_000
_REGISTRY_COLUMNS = ["table_name", "run_id", "column_names", "arrow_schema"]
_SET_UP_STATEMENTS = {
    "sqlite": [f"PRAGMA busy_timeout = {LOCK_TIMEOUT_MS}"],
    "duckdb": [],
    # The advisory lock serializes concurrent exports. Its key is arbitrary.
    "postgresql": [
        "SELECT pg_advisory_xact_lock(7305804385369681513)::text",
        f"SET LOCAL lock_timeout = {LOCK_TIMEOUT_MS}",
    ],
}


@dataclass(frozen=True)
class _TableRecord:
    run_id: str
    column_names: str  # JSON, as the database reports them
    arrow_schema: str


def write_database(run: RunReader, url: str) -> None:
    """Write every result table of `run`. Raises RunFailedError, after a rollback."""
    try:
        with connect_database(url) as connection, connection.cursor() as cursor:
            _DatabaseExport(cursor, get_dialect(url)).replace_tables(run)
            connection.commit()
    except adbc_driver_manager.Error as error:
        raise RunFailedError(" ".join(str(error).split())) from error


class _DatabaseExport:
    """SQL text holds only the names in `TABLES`. The driver quotes the user's column names."""

    def __init__(self, cursor: Any, dialect: str) -> None:
        self._cursor, self._dialect = cursor, dialect
        for statement in _SET_UP_STATEMENTS[dialect]:
            cursor.execute(statement)
            if cursor.description:
                cursor.fetchall()

    def replace_tables(self, run: RunReader) -> None:
        existing_names = self._list_table_names()
        records = self._read_registry() if REGISTRY_TABLE in existing_names else {}
        records = {name: record for name, record in records.items() if name in existing_names}
        frames = {name: self._adapt_columns(run.scan(name)) for name in TABLES}
        for name in sorted(existing_names.intersection(TABLES)):
            if not self._matches_record(name, records.get(name)):
                if frames.pop(name).head(1).collect().height:
                    raise _make_ownership_error(name)
                records.pop(name, None)  # an empty table is omitted, and the user's is kept
        for name, frame in frames.items():
            records[name] = self._replace_table(name, frame, records.get(name), run.manifest.run_id)

        rows = [(name, *vars(record).values()) for name, record in records.items()]
        registry = pl.LazyFrame(rows, schema=_REGISTRY_COLUMNS, orient="row")
        if REGISTRY_TABLE in existing_names:
            self._cursor.execute(f"DELETE FROM {REGISTRY_TABLE}")
        self._insert_rows(REGISTRY_TABLE, registry, create=REGISTRY_TABLE not in existing_names)

    def _replace_table(
        self, name: str, frame: pl.LazyFrame, record: _TableRecord | None, run_id: str
    ) -> _TableRecord:
        arrow_schema = _to_arrow(frame.head(0).collect()).schema.to_string()
        is_schema_unchanged = record is not None and record.arrow_schema == arrow_schema
        if record:
            # DELETE keeps the table's views, grants and indexes, and does not block its readers.
            self._cursor.execute(
                f'{"DELETE FROM" if is_schema_unchanged else "DROP TABLE"} "{name}"'
            )
        self._insert_rows(name, frame, create=not is_schema_unchanged)
        return _TableRecord(run_id, json.dumps(self._list_column_names(name)), arrow_schema)

    def _insert_rows(self, name: str, frame: pl.LazyFrame, create: bool) -> None:
        empty_table = _to_arrow(frame.head(0).collect())
        if create:
            self._cursor.adbc_ingest(name, empty_table, mode="create")
        for batch in frame.collect_batches(chunk_size=BATCH_ROWS):
            self._cursor.adbc_ingest(name, _to_arrow(batch), mode="append")

    def _adapt_columns(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        """Rename a key that differs from another column only in case. SQLite gets ISO dates."""
        names = frame.collect_schema().names()
        counts = Counter(name.lower() for name in names)
        frame = frame.rename(
            {
                name: f"{name}_key"
                for name in names
                if counts[name.lower()] > 1 and not name.islower()
            }
        )
        if self._dialect == "sqlite":
            return frame.with_columns(pl.selectors.temporal().dt.to_string("iso"))
        return frame

    def _matches_record(self, name: str, record: _TableRecord | None) -> bool:
        if record is None or self._list_column_names(name) != json.loads(record.column_names):
            return False
        run_ids = self._fetch_rows(f'SELECT DISTINCT run_id FROM "{name}" LIMIT 2')
        return run_ids in ([], [(record.run_id,)])

    def _read_registry(self) -> dict[str, _TableRecord]:
        if self._list_column_names(REGISTRY_TABLE) != _REGISTRY_COLUMNS:
            raise _make_ownership_error(REGISTRY_TABLE)
        rows = self._fetch_rows(f"SELECT * FROM {REGISTRY_TABLE}")
        return {name: _TableRecord(*fields) for name, *fields in rows}

    def _list_table_names(self) -> set[str]:
        query = {
            "sqlite": "SELECT lower(name) FROM sqlite_master",
            "duckdb": "SELECT lower(table_name) FROM information_schema.tables "
            "WHERE table_schema = current_schema()",
            "postgresql": "SELECT relname::text FROM pg_class JOIN pg_namespace "
            "ON pg_namespace.oid = relnamespace WHERE nspname = current_schema()",
        }
        return {name for (name,) in self._fetch_rows(query[self._dialect])}

    def _list_column_names(self, name: str) -> list[str]:
        self._cursor.execute(f'SELECT * FROM "{name}" LIMIT 0')
        return list(self._cursor.fetch_arrow_table().column_names)

    def _fetch_rows(self, query: str) -> list[tuple[Any, ...]]:
        self._cursor.execute(query)
        return list(self._cursor.fetchall())


def _to_arrow(frame: pl.DataFrame) -> pa.Table:
    return frame.to_arrow(compat_level=pl.CompatLevel.oldest())  # drivers lack string views


def _make_ownership_error(name: str) -> RunFailedError:
    return RunFailedError(
        f"the table {name} was not written by Manycast, or has been modified since. Rename it, "
        "or export to another database or schema."
    )
