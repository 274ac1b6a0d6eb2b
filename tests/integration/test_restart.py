"""One sequence of three starts of `manycast serve` on one database, and what each start finds."""

import signal
import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import fsspec
import httpx
import psutil
import pytest

from tasks.state_monitor import PROCESS_LABEL, get_process_label
from tests.integration.support import (
    FAST_OPTIONS,
    ServeClient,
    make_sales,
    query_prefect_database,
    read_table,
    write_sales,
)
from tests.processes import MANYCAST, find_running, start_process, wait_until

YEARLY = ("--cron", "0 0 1 1 *")
EAST = ("--schedule", "east/units.csv", *FAST_OPTIONS)


@contextmanager
def start_server(directory, *options):
    env = {"PREFECT_HOME": str(directory / "home"), "PREFECT_WORKER_QUERY_SECONDS": "1"}
    command = (MANYCAST, "serve", "--port", "0", *options)
    with start_process(*command, cwd=directory, env=env) as process:
        yield ServeClient(process, directory)


def stop_during_run(server, signal_number):
    output_directory = server.directory / signal_number.name
    run_id = server.submit_run("tourism", models=["holt", "damped"], out=str(output_directory))
    wait_until(lambda: list(output_directory.glob("cache/*")))
    children = server.process.children(recursive=True)
    server.process.send_signal(signal_number)
    output = "".join(server.process.communicate())
    return SimpleNamespace(
        run_id=run_id,
        output=output,
        exit_code=server.process.returncode,
        running=find_running(children),
        is_committed=(output_directory / "latest").exists(),
    )


def create_run(server, state_type, deployment="beer", **fields):
    path = f"/deployments/{server.get_deployment(deployment)['id']}/create_flow_run"
    return server.post(path, state={"type": state_type}, **fields)["id"]


def create_labelled_run(server, process):
    flow_id = server.get_deployment("beer")["flow_id"]
    labels = {PROCESS_LABEL: get_process_label(process)}
    return server.post("/flow_runs/", flow_id=flow_id, state={"type": "RUNNING"}, labels=labels)[
        "id"
    ]


def list_crons(deployment):
    return sorted(entry["schedule"]["cron"] for entry in deployment["schedules"])


@pytest.fixture(scope="module")
def observed(tmp_path_factory, s3_endpoint):
    directory = tmp_path_factory.mktemp("restart")
    write_sales(directory / "east/units.csv")
    seen = SimpleNamespace(directory=directory)

    with start_server(directory, *EAST, *YEARLY, "--seed", "1", "--windows", "2") as server:
        for name in ("scheduled-units", "tourism"):  # what the UI's forms send
            deployment = server.get_deployment(name)
            path = f"/deployments/{deployment['id']}"
            parameters = deployment["parameters"] | {"seed": 7}
            server.api.patch(path, json={"parameters": parameters}).raise_for_status()
            schedule = {"schedule": {"cron": "0 0 2 2 *"}}
            server.api.post(f"{path}/schedules", json=[schedule]).raise_for_status()
        (bundled,) = deployment["schedules"]
        server.api.delete(f"{path}/schedules/{bundled['id']}").raise_for_status()
        path = f"/deployments/{server.get_deployment('beer')['id']}"
        daily = {
            "interval": 86400,
            "anchor_date": (datetime.now(UTC) - timedelta(hours=1)).isoformat(),
        }
        schedule = {"schedule": daily, "parameters": {"models": ["naive"], "no_report": True}}
        server.api.post(f"{path}/schedules", json=[schedule]).raise_for_status()
        server.api.post(f"{path}/schedule", json={"min_runs": 3}).raise_for_status()
        seen.interrupted = [create_run(server, state) for state in ("PENDING", "CANCELLING")]
        with start_process(sys.executable, "-c", "input()", stdin=subprocess.PIPE) as process:
            seen.interrupted.append(create_labelled_run(server, process))
        live_run_id = create_labelled_run(server, psutil.Process())
        seen.killed = stop_during_run(server, signal.SIGKILL)
        seen.interrupted.append(seen.killed.run_id)

    # The downtime: every scheduled time of `beer` is now in the past.
    missed = query_prefect_database(
        directory / "home",
        """UPDATE flow_run
        SET expected_start_time = datetime(expected_start_time, '-20 years') || '.000000',
            next_scheduled_start_time = datetime(expected_start_time, '-20 years') || '.000000'
        WHERE auto_scheduled AND state_type = 'SCHEDULED'
            AND deployment_id = (SELECT id FROM deployment WHERE name = 'beer')
        RETURNING expected_start_time, id""",
    )
    with start_server(directory, *EAST, "--cron", "0 0 3 3 *", "--seed", "1") as server:
        seen.interrupted_states = [server.get_state(run_id)["type"] for run_id in seen.interrupted]
        seen.live_state = server.get_state(live_run_id)["type"]
        seen.missed_states = [server.wait_for_final_state(id)["name"] for _, id in sorted(missed)]
        seen.east, seen.tourism = map(server.get_deployment, ("scheduled-units", "tourism"))
        seen.terminated = stop_during_run(server, signal.SIGINT)
    query = f"SELECT state_type FROM flow_run WHERE id = '{seen.terminated.run_id}'"
    seen.terminated.states = query_prefect_database(directory / "home", query)

    httpx.put(f"{s3_endpoint}/west").raise_for_status()
    s3 = fsspec.filesystem("s3")
    s3.pipe_file("west/units.csv", make_sales(["w"]).write_csv().encode())
    seen.signed_url = s3.url("west/units.csv")
    with start_server(directory, "--schedule", seen.signed_url, *YEARLY, *FAST_OPTIONS) as server:
        seen.banner = server.banner
        seen.west_state = server.wait_for_final_state(server.submit_run("scheduled-units-west"))
    return seen


def test_interrupted_runs_are_crashed_at_the_next_start(observed):
    assert observed.interrupted_states == ["CRASHED"] * 4
    assert observed.live_state == "RUNNING"


def test_missed_schedules_give_one_catch_up_run(observed):
    *earlier, last = observed.missed_states
    assert len(earlier) >= 2
    assert (set(earlier), last) == ({"Skipped"}, "Completed")


def test_edits_in_the_ui_survive_a_restart(observed):
    assert observed.tourism["parameters"] == {"batch_size": 1, "seed": 7}
    assert list_crons(observed.tourism) == ["0 0 2 2 *"]
    assert observed.east["parameters"]["seed"] == 7


def test_changed_options_update_the_deployment(observed):
    assert list_crons(observed.east) == ["0 0 2 2 *", "0 0 3 3 *"]
    assert "windows" not in observed.east["parameters"]


def test_files_of_one_name_have_separate_deployments_and_results(observed):
    lines = dict(line.split(", on ") for line in observed.banner.splitlines() if ", on " in line)
    assert lines["Deployment: scheduled-units"].endswith(f"{observed.directory}/east/units.csv")
    assert lines["Deployment: scheduled-units-west"].endswith("/west/units.csv")
    assert observed.west_state["type"] == "COMPLETED"
    assert observed.east["parameters"]["out"] == str(observed.directory / "results/units")
    series = read_table(observed.directory / "results/units-west", "series")
    assert series["unique_id"].to_list() == ["w"]


def test_signature_of_a_scheduled_url_is_not_stored(observed):
    assert "Signature=" in observed.signed_url
    assert "Signature=" not in observed.banner
    files = [path for path in observed.directory.rglob("*") if path.is_file()]
    assert [path for path in files if b"Signature=" in path.read_bytes()] == []


@pytest.mark.parametrize(("stop", "exit_code"), [("terminated", 0), ("killed", -9)])
def test_stop_during_a_run_leaves_no_process_and_no_commit(observed, stop, exit_code):
    result = getattr(observed, stop)
    assert (result.exit_code, result.running, result.is_committed) == (exit_code, [], False)
    assert "Traceback" not in result.output


def test_run_interrupted_by_ctrl_c_records_its_crash(observed):
    assert observed.terminated.states == [("CRASHED",)]
