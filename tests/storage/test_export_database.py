import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC, date, datetime

import duckdb
import pytest
from adbc_driver_postgresql import dbapi as postgresql

from manycast import RunFailedError
from manycast.storage.export import export_run
from schemas.tables import TABLES
from tests.postgresql import PASSWORD
from tests.processes import MANYCAST, start_process, wait_until
from tests.storage.stored_runs import KEYS, write_run


@pytest.fixture(params=["sqlite", "duckdb", "postgresql"])
def url(request, tmp_path):
    if request.param == "postgresql":
        return request.getfixturevalue("postgresql_url")
    return f"{request.param}:///{tmp_path}/shop.db"


@contextmanager
def open_cursor(url):
    dialect, _, path = url.partition(":///")
    if dialect == "sqlite":
        connection = sqlite3.connect(path, autocommit=True)
    else:
        connection = duckdb.connect(path) if path else postgresql.connect(url, autocommit=True)
    with closing(connection), closing(connection.cursor()) as cursor:
        yield cursor


def execute_sql(url, *statements):
    """Return the rows of the last statement, if it is a SELECT."""
    with open_cursor(url) as cursor:
        for statement in statements:
            cursor.execute(statement)
        return cursor.fetchall() if statements[-1].startswith("SELECT") else None


def list_run_ids(url):
    query = " UNION ".join(f'SELECT run_id FROM "{name}"' for name in TABLES)
    return [run_id for (run_id,) in execute_sql(url, query)]


def test_export_replaces_every_table_and_keeps_views(url, tmp_path):
    export_run(write_run(tmp_path / "first", ["old"], tables=["issues"]), url)
    execute_sql(url, 'CREATE VIEW plan AS SELECT "store ""no.""", ds, forecast FROM forecasts')
    second = write_run(tmp_path / "second")
    export_run(second, url)
    ds = "2025-01-01" if url.startswith("sqlite") else date(2025, 1, 1)
    expected = [(key, ds, index + 0.5) for index, key in enumerate(KEYS)]
    assert execute_sql(url, "SELECT * FROM plan ORDER BY forecast") == expected
    assert list_run_ids(url) == [second.manifest.run_id]


def test_export_follows_a_change_of_columns(url, tmp_path):
    export_run(write_run(tmp_path / "first"), url)
    noon = datetime(2025, 1, 1, 12, tzinfo=UTC)
    export_run(write_run(tmp_path / "second", ["a"], key_column="Model", ds=noon), url)
    rows = execute_sql(url, 'SELECT "Model_key", model FROM forecasts')
    assert rows == [("a", "ok")]


@pytest.mark.parametrize(
    "statements",
    [
        ["DROP TABLE series", "DROP TABLE manycast_tables", "CREATE TABLE series (a TEXT)"],
        ["DROP TABLE series", "CREATE TABLE series (run_id TEXT)"],
        ["INSERT INTO series (run_id) VALUES ('manual')"],
    ],
)
def test_foreign_or_modified_table_is_never_overwritten(url, tmp_path, statements):
    first = write_run(tmp_path / "first")
    export_run(first, url)
    expected = execute_sql(url, *statements, "SELECT * FROM series")
    with pytest.raises(RunFailedError, match="was not written by Manycast"):
        export_run(write_run(tmp_path / "second"), url)
    assert execute_sql(url, "SELECT * FROM series") == expected
    assert execute_sql(url, "SELECT DISTINCT run_id FROM forecasts") == [(first.manifest.run_id,)]


def test_error_in_a_late_table_rolls_back_the_earlier_ones(url, tmp_path):
    first = write_run(tmp_path / "first")
    export_run(first, url)
    execute_sql(url, "CREATE UNIQUE INDEX one_kind ON issues (kind)")
    with pytest.raises(RunFailedError, match=r"(?i)unique|duplicate"):
        export_run(write_run(tmp_path / "second", tables=["issues"]), url)
    assert list_run_ids(url) == [first.manifest.run_id]


def test_kill_in_mid_export_leaves_the_previous_run(postgresql_url, tmp_path):
    url, first, second = postgresql_url, write_run(tmp_path / "a"), write_run(tmp_path / "b", ["x"])
    export_run(first, url)
    with open_cursor(url) as blocker:
        # The export replaces `forecasts` and `series`, then waits for this lock on a later table.
        blocker.execute("BEGIN")
        blocker.execute("LOCK TABLE changes IN SHARE MODE")
        with start_process(MANYCAST, "export", tmp_path / "b", url) as process:
            is_blocked = "SELECT 1 FROM pg_locks WHERE NOT granted"
            wait_until(lambda: execute_sql(url, is_blocked) or process.poll() is not None)
            written = (
                "SELECT relation::regclass::text FROM pg_locks WHERE mode = 'RowExclusiveLock'"
            )
            assert {("forecasts",), ("series",)} <= set(execute_sql(url, written))
            assert list_run_ids(url) == [first.manifest.run_id]
            process.kill()
    assert list_run_ids(url) == [first.manifest.run_id]
    assert execute_sql(url, "SELECT count(*) FROM forecasts") == [(len(KEYS),)]
    export_run(second, url)
    assert list_run_ids(url) == [second.manifest.run_id]


def test_concurrent_exports_leave_one_run_in_the_chosen_schema(postgresql_url, tmp_path):
    execute_sql(postgresql_url, "CREATE SCHEMA planning", "CREATE TABLE forecasts (a TEXT)")
    url = f"{postgresql_url}?options=-csearch_path%3Dplanning"
    runs = [write_run(tmp_path / name) for name in "abc"]
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda run: export_run(run, url), runs))
    assert len(list_run_ids(url)) == 1
    assert execute_sql(postgresql_url, "SELECT count(*) FROM planning.forecasts") == [(len(KEYS),)]


def test_failed_login_names_the_cause_without_the_password(postgresql_url, tmp_path):
    with pytest.raises(RunFailedError, match="authentication failed") as raised:
        export_run(write_run(tmp_path / "run"), postgresql_url.replace(PASSWORD, "wrong-horse"))
    assert "wrong-horse" not in str(raised.value)
