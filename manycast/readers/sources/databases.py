"""The result of `--query` in a SQLite, DuckDB or PostgreSQL database, which is opened read-only."""

import importlib
import sqlite3
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import polars as pl

from manycast.core.errors import InputError
from manycast.core.locations import DATABASE_SCHEME, redact_message, split_local_path
from manycast.readers.header import normalize_names
from manycast.readers.log import ReadLog
from manycast.readers.sources import TableSource
from manycast.readers.table import RawTable
from schemas.read_settings import ReadSettings

_BATCH_ROWS = 100_000


class DatabaseSource(TableSource):
    """A database URL in SQLAlchemy's syntax, such as `sqlite:///shop.db`."""

    accepts_query = True

    @classmethod
    def accepts(cls, location: object) -> bool:
        return isinstance(location, str) and DATABASE_SCHEME.match(location) is not None

    def open_table(self, settings: ReadSettings, log: ReadLog, resources: ExitStack) -> RawTable:
        if not settings.query.strip():
            raise InputError(
                "is a database. Give --query, such as 'SELECT * FROM sales'.", "query", ""
            )
        batches = resources.enter_context(closing(self._run_query(settings.query, log)))
        return RawTable.from_batches(batches)

    def _run_query(self, query: str, log: ReadLog) -> Generator[pl.DataFrame]:
        dialect = DATABASE_SCHEME.split(self.location)[1]
        log.metadata["format"], fetch = _DIALECTS[dialect]
        try:
            yield from fetch(self.location, query)
        except InputError:
            raise
        except ImportError:
            extra = str(log.metadata["format"]).lower()
            raise InputError(f"requires a driver. Install manycast[{extra}].") from None
        except Exception as error:  # each driver has its own exception types
            cause = " ".join(redact_message(str(error), [self.location]).split())
            # The driver's exception is not chained, since its text can contain the password.
            raise InputError(f"the query failed: {cause}", "query", query) from None


def _resolve_database_file(url: str) -> Path:
    if not (path := split_local_path(url.partition("?")[0])[1]):
        raise InputError("is not a valid URL. Write sqlite:///shop.db or duckdb:////data/shop.db.")
    if not (file := Path(path).expanduser().absolute()).is_file():
        raise InputError(f"no such file in {file.parent}. Check the path.", "file", path)
    return file


def _fetch_sqlite(url: str, query: str) -> Iterator[pl.DataFrame]:
    # ADBC's driver is not used: it rounds to seven digits in a column that also holds text.
    uri = f"{_resolve_database_file(url).as_uri()}?mode=ro"
    with closing(sqlite3.connect(uri, uri=True, check_same_thread=False)) as connection:
        cursor = connection.execute(query)
        names = normalize_names([column[0] for column in cursor.description or ()])
        while rows := cursor.fetchmany(_BATCH_ROWS):
            columns = ([row[index] for row in rows] for index in range(len(names)))
            yield pl.DataFrame(dict(zip(names, columns, strict=True)), strict=False)


def _fetch_duckdb(url: str, query: str) -> Iterator[pl.DataFrame]:
    import duckdb

    with duckdb.connect(_resolve_database_file(url), read_only=True) as connection:
        connection.execute("SET TimeZone = 'UTC'")  # so that dates do not depend on the machine
        yield from _convert_batches(connection.sql(query).to_arrow_reader(_BATCH_ROWS))


def _fetch_postgresql(url: str, query: str) -> Iterator[pl.DataFrame]:
    dbapi = importlib.import_module("adbc_driver_postgresql.dbapi")

    with (
        dbapi.connect(DATABASE_SCHEME.sub("postgresql://", url, 1)) as connection,
        connection.cursor() as cursor,
    ):
        cursor.execute("SET TRANSACTION READ ONLY")
        cursor.execute(query.strip().removesuffix(";"))
        yield from _convert_batches(cursor.fetch_record_batch())


def _convert_batches(reader: Any) -> Iterator[pl.DataFrame]:
    names = normalize_names(reader.schema.names)
    for batch in reader:
        # PostgreSQL's NUMERIC arrives as text in an extension type.
        columns = [
            pl.Series(column.storage).cast(pl.Float64)
            if getattr(column.type, "type_name", "") == "numeric"
            else pl.Series(getattr(column, "storage", column))
            for column in batch.columns
        ]
        yield pl.DataFrame(dict(zip(names, columns, strict=True)))


_DIALECTS = {
    "sqlite": ("SQLite", _fetch_sqlite),
    "duckdb": ("DuckDB", _fetch_duckdb),
    "postgres": ("PostgreSQL", _fetch_postgresql),
}
