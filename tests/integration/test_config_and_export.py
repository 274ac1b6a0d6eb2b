import re
import shlex
import sqlite3
from contextlib import closing

import duckdb
import openpyxl
import polars as pl
import pytest

from flows.config_file import resolve_paths
from flows.request import build_request
from manycast import InputError, RunFailedError
from tests.integration.support import read_run_json, read_table, run_manycast, write_sales
from tests.postgresql import PASSWORD
from tests.processes import ROOT

PAGE = (ROOT / "docs/integration.md").read_text(encoding="utf-8")


def test_documented_examples_run(server, tmp_path):
    write_sales(tmp_path / "data/sales.csv")
    (tmp_path / "forecast.toml").write_text(re.search(r"```toml\n(.*?)```", PAGE, re.DOTALL)[1])
    env = server.env | {"WAREHOUSE": str(tmp_path / "warehouse")}
    for command in re.findall(r"```sh\nmanycast (.*?)\n```", PAGE):
        run_manycast(*shlex.split(command), cwd=tmp_path, env=env)

    expected = read_table(tmp_path / "results", "forecasts")["forecast"].to_list()
    assert len(expected) == 2 * 3
    header, *rows = openpyxl.load_workbook(tmp_path / "plan.xlsx")["forecasts"].values
    assert [row[header.index("forecast")] for row in rows] == pytest.approx(expected)
    assert pl.read_csv(tmp_path / "plan.csv")["forecast"].to_list() == expected
    assert {"naive", "drift"} <= set(pl.read_csv(tmp_path / "leaderboard.csv")["model"])
    for connect, name in ((sqlite3.connect, "warehouse/plan.db"), (duckdb.connect, "plan.duckdb")):
        with closing(connect(tmp_path / name)) as database:
            rows = database.execute("SELECT forecast FROM forecasts").fetchall()
        assert [value for (value,) in rows] == expected


def test_failed_export_fails_the_run_and_loses_nothing(server, run_flow, postgresql_url, tmp_path):
    targets = [f"{postgresql_url}_absent", str(tmp_path / "plan.csv")]
    with pytest.raises(RunFailedError, match=r"(?s)does not exist.*`manycast export ") as raised:
        run_flow(file=write_sales(tmp_path / "a.csv"), out=tmp_path / "out", export=targets)
    assert len(pl.read_csv(tmp_path / "plan.csv")) == len(read_table(tmp_path / "out", "forecasts"))
    run = server.get_last_run()
    assert run["state"]["type"] == "FAILED"
    records = [server.list_records(name, run["id"]) for name in ("task_runs", "artifacts", "logs")]
    assert PASSWORD not in str([run, records, read_run_json(tmp_path / "out"), raised.value])


def test_python_argument_overrides_the_config_even_with_its_default(run_flow, tmp_path):
    write_sales(tmp_path / "a.csv")
    config = tmp_path / "a.toml"
    config.write_text('file="a.csv"\nout="out"\nmodels="naive"\nno_report=true\nseed=4\nwindows=1')
    settings = run_flow(config=config, seed=0).manifest.settings
    assert (settings["seed"], settings["windows"]) == (0, 1)


def test_config_values_are_converted_and_overridden(tmp_path):
    config = tmp_path / "a.toml"
    config.write_text('file="a.csv"\nstart=2020-01-01\nid="a,b"\nmodels="ets, mean"\nwindows=5')
    request = build_request("run", {"config": str(config), "windows": "3"})
    assert request.input_location == str(tmp_path / "a.csv")
    expected = {"start": "2020-01-01", "id": ["a,b"], "models": ["ets", "mean"], "windows": 3}
    assert request.get_values(expected) == expected


def test_only_relative_paths_are_resolved(tmp_path):
    unchanged = {"file": "s3://b/a.csv", "out": "${OUT}/a", "id": ["a.csv"]}
    paths = {"models": ["ets", "pkg.mod:f", "../team.py:f"], "export": ["sqlite:///a.db", "/a.csv"]}
    assert resolve_paths(unchanged | paths, tmp_path) == unchanged | {
        "models": ["ets", "pkg.mod:f", f"{tmp_path.parent}/team.py:f"],
        "export": [f"sqlite:///{tmp_path}/a.db", "/a.csv"],
    }


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("horizn = 3", "'horizn' is not a setting. Did you mean 'horizon'"),
        ("keep-runs = 3", "Did you mean 'keep_runs'"),
        ("[run]\nhorizon = 3", r"\[run\] is a table"),
        ("horizon = -1", r"a\.toml: horizon cannot be -1"),
        ("horizon: 3", "not valid TOML.*line 2"),
        ('out = "plan.xlsx"', "Give that as --export"),
        ('export = "a.csv"', "would overwrite the input"),
        ('export = "${MANYCAST_UNSET}"', "MANYCAST_UNSET is not set"),
    ],
)
def test_invalid_config_is_refused_with_its_cause(tmp_path, line, expected):
    (tmp_path / "a.toml").write_text(f'file = "a.csv"\n{line}')
    with pytest.raises(InputError, match=expected):
        build_request("run", {"config": str(tmp_path / "a.toml")}).validate_outputs()
