import sqlite3
import traceback
from contextlib import closing

import duckdb
import polars as pl
import pytest
from adbc_driver_postgresql import dbapi

from manycast.core.errors import InputError
from manycast.readers.sources import TableSource
from manycast.readers.table import RawTable
from tests.postgresql import PASSWORD, start_postgresql
from tests.readers.helpers import get_error_message, get_rows, make_days, make_frame, read_input

EXPECTED = make_frame(**{"007": make_days(9), "it's": make_days(9)}).with_columns(
    pl.col("y") + 0.125
)
VALUES = ", ".join(
    "('{}', '{}', {})".format(k.replace("'", "''"), d, y) for k, d, y in EXPECTED.rows()
)
STATEMENTS = (
    "CREATE TABLE sales (shop TEXT, day DATE, amount NUMERIC(12, 3))",
    f"INSERT INTO sales VALUES {VALUES}",
)
QUERY = "SELECT * FROM sales;"


@pytest.fixture(scope="module")
def postgresql_url():
    with start_postgresql() as server_url:
        url = f"{server_url}/postgres"
        with dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
            for statement in STATEMENTS:
                cursor.execute(statement)
        yield url


@pytest.fixture(params=["sqlite", "duckdb", "postgresql"])
def url(request, tmp_path):
    if request.param == "postgresql":
        return request.getfixturevalue("postgresql_url")
    path = tmp_path / "shop #1.db"
    with closing((sqlite3 if request.param == "sqlite" else duckdb).connect(path)) as connection:
        for statement in STATEMENTS:
            connection.execute(statement)
        connection.commit()
    return f"{request.param}:///{path}"


def test_query_result_is_read_and_the_database_is_never_changed(url):
    assert "query failed" in get_error_message(url, query="DELETE FROM sales RETURNING *")
    dataset = read_input(url, query=QUERY)
    assert get_rows(dataset) == EXPECTED.rows()
    assert PASSWORD not in str(dataset.input_metadata)


def test_invalid_query_gets_one_message(url):
    assert "--query" in get_error_message(url)
    assert "slaes" in get_error_message(url, query="SELECT * FROM slaes")
    assert "no rows" in get_error_message(url, query="SELECT * FROM sales WHERE 1 = 0")


@pytest.mark.parametrize("password", ["wrong-secret", "wrong%zzsecret", "wrong secret"])
def test_failed_login_reveals_no_password(postgresql_url, password):
    with pytest.raises(InputError) as error:
        read_input(postgresql_url.replace(PASSWORD, password), query=QUERY)
    assert "secret" not in "".join(traceback.format_exception(error.value, limit=0))


def test_sqlite_column_of_mixed_types_keeps_its_precision(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "a.db")) as connection, connection:
        connection.execute("CREATE TABLE t (year, v)")
        connection.executemany(
            "INSERT INTO t VALUES (?, ?)", enumerate([3, "", 1234567.891234], 2020)
        )
    rows = get_rows(read_input(f"sqlite:///{path}", query="SELECT * FROM t"))
    assert [row[2] for row in rows] == [3, 1234567.891234]
    assert "sqlite:///" in get_error_message(path)
    assert "sqlite:///" in get_error_message(path, query="SELECT 1")


def test_missing_database_file_is_not_created(tmp_path):
    assert str(tmp_path) in get_error_message(f"sqlite:///{tmp_path}/a.db", query=QUERY)
    assert not list(tmp_path.iterdir())


def test_a_subclass_adds_a_kind_of_source():
    class ExampleSource(TableSource):
        @classmethod
        def accepts(cls, location):
            return isinstance(location, str) and location == "example://sales"

        def open_table(self, settings, log, resources):
            return RawTable.from_batches(EXPECTED.iter_slices(5))

    assert get_rows(read_input("example://sales")) == EXPECTED.rows()
