import os
import pty
import socket
from contextlib import suppress

import polars as pl
import pytest

from flows.cli.parser import CommandParser
from flows.commands import COMMANDS
from flows.request import build_request, get_parameters
from manycast.core.errors import respell_settings
from manycast.pipeline.model_lookup import get_named_models
from schemas.flow_settings import FlowSettings
from schemas.settings import Settings
from tests.integration.random_kills import check_run
from tests.integration.support import (
    FAST_OPTIONS,
    SPECIAL_IDS,
    make_sales,
    query_prefect_database,
    read_run_json,
    read_table,
    run_manycast,
    write_sales,
)
from tests.processes import MANYCAST, start_process


def test_tourism_without_a_server_is_quiet_and_records_each_series(tmp_path):
    home = tmp_path / "home"
    arguments = ("tourism", "--models", "naive,drift", "--batch-size", "1", "--no-report")
    result = run_manycast(*arguments, cwd=tmp_path, env={"PREFECT_HOME": str(home)})
    output_directory = tmp_path / "results" / "tourism"
    check_run(output_directory / "latest")
    assert result.stderr == ""
    assert "3.370" in next(line for line in result.stdout.splitlines() if " naive " in line)
    assert str(output_directory / "latest") in result.stdout
    assert query_prefect_database(home, "SELECT state_type FROM flow_run") == [("COMPLETED",)]
    tasks = query_prefect_database(home, "SELECT name, state_type FROM task_run")
    assert {name for name, _ in tasks} >= {
        *read_table(output_directory, "series")["unique_id"],
        "publish",
    }
    assert {state for _, state in tasks} == {"COMPLETED"}
    assert not (home / "profiles.toml").exists()


def test_concurrent_first_runs_both_commit(tmp_path):
    command = (
        MANYCAST,
        "run",
        write_sales(tmp_path / "a.csv"),
        *FAST_OPTIONS,
        "--out",
        tmp_path / "out",
    )
    env = {"PREFECT_HOME": str(tmp_path / "home")}
    with start_process(*command, env=env) as one, start_process(*command, env=env) as two:
        assert [(run.communicate()[1], run.returncode) for run in (one, two)] == [("", 0)] * 2
    runs = sorted(check_run(run) for run in (tmp_path / "out/runs").iterdir())
    assert len(runs) == 2
    assert check_run(tmp_path / "out/latest") in runs
    assert (
        query_prefect_database(tmp_path / "home", "SELECT state_type FROM flow_run")
        == [("COMPLETED",)] * 2
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "absent.csv"], "absent.csv"),
        (["tourism", "noise.csv"], "noise.csv"),
        (["run", "a.csv", "--models", "naive,nave"], "nave"),
        (["run", "a.csv", "--horizon", "-1"], "--horizon cannot be '-1'"),
        (["run", "a.csv", "--horizn", "3"], "--horizn"),
        (["run"], "FILE"),
        (["rnu"], "rnu"),
        (["check", "a.csv", "--to", "a.csv"], ".parquet"),
        (["prune", ".", "--keep", "1"], "no runs"),
        (["serve", "--horizon", "3"], "--schedule"),
        (["serve", "--schedule", "absent.csv"], "absent.csv"),
        (["export", ".", "a.xlsx"], "has no run"),
        (["run", "--config", "absent.toml"], "absent.toml"),
        (["serve", "--schedule", "a.csv", "--cron", "daily"], "--cron"),
    ],
)
def test_invalid_arguments_exit_2_with_one_message_and_no_output(tmp_path, arguments, cause):
    write_sales(tmp_path / "a.csv")
    (tmp_path / "noise.csv").write_bytes(bytes(range(256)))
    result = run_manycast(*arguments, cwd=tmp_path, exit_code=2)
    assert result.stdout == ""
    assert result.stderr.startswith("manycast: ")
    assert cause in result.stderr.splitlines()[0]
    assert {path.name for path in tmp_path.iterdir()} == {"a.csv", "noise.csv"}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command):
    assert run_manycast(command, "--help").stdout.startswith(f"usage: manycast {command}")


def test_too_many_failed_series_exit_1_without_a_commit(server, tmp_path):
    empty_series = make_sales(["c"]).with_columns(y=pl.lit(None, pl.Float64))
    pl.concat([make_sales(), empty_series]).write_csv(tmp_path / "a.csv")
    arguments = ("run", "a.csv", *FAST_OPTIONS, "--max-failed", "0.1", "--out", "out")
    result = run_manycast(*arguments, cwd=tmp_path, env=server.env, exit_code=1)
    message = result.stderr.removeprefix("manycast: ").strip()
    state = server.get_last_run()["state"]
    assert (state["type"], state["message"]) == ("FAILED", respell_settings(message))
    assert state["message"].startswith("1 of 3 series")
    assert [*tmp_path.glob("out/runs/*"), *tmp_path.glob("out/latest")] == []


def test_unreachable_server_error_names_the_setting():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        env = {"PREFECT_API_URL": f"http://127.0.0.1:{closed.getsockname()[1]}/api"}
        assert "PREFECT_API_URL" in run_manycast("tourism", env=env, exit_code=1).stderr


def test_list_options_repeat_and_models_split_on_commas():
    parser = CommandParser("run", "")
    parser.add_fields(get_parameters("run"))
    arguments = "f.csv --models naive,drift --models mean --id a,b --id c --level 50 --no-report"
    request = build_request("run", parser.parse_values(arguments.split()))
    assert request.settings == Settings(
        models=["naive", "drift", "mean"], id=["a,b", "c"], level=[50]
    )
    assert request.flow_settings == FlowSettings(file="f.csv", no_report=True)


def test_check_writes_the_data_as_read(tmp_path):
    run_manycast("check", write_sales(tmp_path / "a.csv"), "--to", tmp_path / "long.parquet")
    assert pl.read_parquet(tmp_path / "long.parquet").equals(make_sales())


def test_models_command_lists_every_model():
    names = [
        line.split()[0] for line in run_manycast("models").stdout.splitlines() if line[0] != " "
    ]
    assert names == list(get_named_models())


def test_terminal_shows_progress_and_escapes_control_characters(server, tmp_path):
    special = make_sales([SPECIAL_IDS[-1] + "[red]"], months=1)
    pl.concat([make_sales(), special]).write_csv(tmp_path / "a.csv")
    controller, terminal = pty.openpty()
    command = (MANYCAST, "run", "a.csv", *FAST_OPTIONS)
    env = server.env | {"TERM": "xterm", "COLUMNS": "200"}
    with start_process(
        *command, cwd=tmp_path, env=env, stdout=terminal, stderr=terminal
    ) as process:
        os.close(terminal)
        output = b""
        with suppress(OSError):
            while data := os.read(controller, 4096):
                output += data
        os.close(controller)
        assert process.wait() == 0
    assert b"Committing" in output
    assert rb"\x1b[2Jx[red]" in output
    assert b"\x1b[2J" not in output


def test_run_uses_the_server_of_the_active_profile(server, tmp_path):
    profile = 'active = "team"\n[profiles.team]\n'
    profile += "".join(f'{name} = "{value}"\n' for name, value in server.env.items())
    (tmp_path / "profiles.toml").write_text(profile)
    file = write_sales(tmp_path / "a.csv")
    run_manycast(
        "run", file, *FAST_OPTIONS, "--out", tmp_path / "out", env={"PREFECT_HOME": str(tmp_path)}
    )
    run_id = read_run_json(tmp_path / "out")["flow_run_id"]
    assert server.wait_for_final_state(run_id)["type"] == "COMPLETED"
    assert (tmp_path / "profiles.toml").read_text() == profile
    assert not (tmp_path / "prefect.db").exists()


def test_wrong_password_error_names_the_setting(server):
    env = server.env | {"PREFECT_API_AUTH_STRING": "a:b"}
    assert "PREFECT_API_AUTH_STRING" in run_manycast("tourism", env=env, exit_code=2).stderr
