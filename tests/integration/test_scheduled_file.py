import os
import sqlite3
from contextlib import closing
from unittest.mock import patch

import pytest

from flows.server.scheduled_file import define_file_deployment
from manycast import InputError
from manycast.core.locations import expand_variables
from tests.integration.support import make_sales, write_sales

CRON = "0 6 * * *"


@pytest.fixture(autouse=True)
def enter_project_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_sales(tmp_path / "team/units.csv")
    for name in ("short", "long"):
        (tmp_path / f"team/{name}.toml").write_text('file = "units.csv"\nwindows = 5')
    with patch.dict(os.environ):
        yield


def test_each_config_file_has_a_deployment_that_stores_only_its_path(tmp_path):
    short, long = (
        define_file_deployment({"config": f"team/{name}.toml"}, CRON) for name in ("short", "long")
    )
    assert short.parameters == {"config": str(tmp_path / "team/short.toml")}
    assert long.names[:2] == ["scheduled-units", "scheduled-units-long"]
    assert short.input_id != long.input_id


def test_override_that_a_deployment_would_ignore_is_refused():
    with pytest.raises(InputError, match="--windows cannot restore the default 3"):
        define_file_deployment({"config": "team/short.toml", "windows": "3"}, CRON)


def test_passwords_are_moved_to_the_environment(tmp_path):
    targets = [
        f"postgresql://ann:{password}@127.0.0.1:1/shop" for password in ("hunter22", "${HOME}")
    ]
    values = {"file": "team/units.csv", "export": [*targets, "plan.xlsx"]}
    definition = define_file_deployment(values, CRON)
    assert "hunter22" not in repr(definition)
    reference, *others = definition.parameters["export"]
    assert expand_variables(reference) == targets[0]
    assert others == [targets[1], str(tmp_path / "plan.xlsx")]


def test_each_query_has_its_own_deployment_and_output_directory(tmp_path):
    with closing(sqlite3.connect("shop.db", autocommit=True)) as database:
        database.execute("CREATE TABLE sales (unique_id TEXT, ds TEXT, y REAL)")
        rows = [(name, str(ds), y) for name, ds, y in make_sales().rows()]
        database.executemany("INSERT INTO sales VALUES (?, ?, ?)", rows)
    queries = [f"SELECT * FROM sales WHERE unique_id = '{name}'" for name in "ab"]
    one, other = (
        define_file_deployment({"file": "sqlite:///shop.db", "query": query}, CRON)
        for query in queries
    )
    assert one.names[0] == "scheduled-shop"
    assert one.parameters["file"] == f"sqlite:///{tmp_path}/shop.db"
    assert one.parameters["out"] == str(tmp_path / "results/shop") != other.parameters["out"]
    assert one.input_id != other.input_id
