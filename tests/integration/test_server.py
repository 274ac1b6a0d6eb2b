"""`manycast serve`, its deployments and its UI."""

import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import psutil
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from flows.request import get_parameters
from tests.integration.random_kills import check_run
from tests.integration.support import (
    read_run_json,
    run_manycast,
)
from tests.processes import ROOT, find_running, wait_until


def test_server_listens_on_loopback_and_requires_a_private_password(server):
    processes = [server.process, *server.process.children(recursive=True)]
    sockets = [c for process in processes for c in process.net_connections()]
    assert {c.laddr.ip for c in sockets if c.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    assert httpx.post(f"{server.address}/api/deployments/filter").status_code == 401
    assert stat.S_IMODE(server.password_file.stat().st_mode) == 0o600
    assert server.password not in server.banner  # its output is not a terminal
    assert server.get("/admin/settings")["server"]["analytics_enabled"] is False


def test_cross_origin_requests_are_rejected(server):
    def get_status(origin):
        return server.api.post("/flows/count", headers={"Origin": origin}).status_code

    assert [get_status(server.address), get_status("http://localhost:1"), get_status("null")] == [
        200,
        403,
        403,
    ]
    events = server.address.replace("http", "ws") + "/api/events/in"
    with pytest.raises(InvalidStatus):
        connect(events, origin="http://localhost:1", subprotocols=["prefect"])


def test_port_in_use_error_names_the_option(server):
    port = server.address.rpartition(":")[2]
    assert "--port" in run_manycast("serve", "--port", port, exit_code=2).stderr


def test_tourism_is_scheduled_with_one_task_per_series(server):
    tourism = server.get_deployment("tourism")
    assert tourism["parameters"] == {"batch_size": 1}
    assert tourism["schedules"][0]["schedule"]["cron"] == "0 6 * * *"


@pytest.mark.parametrize(("name", "command"), [("any-file", "run"), ("beer", "beer")])
def test_form_describes_every_setting(server, name, command):
    form = server.get_deployment(name)["parameter_openapi_schema"]["properties"]
    assert set(form) == set(get_parameters(command))
    assert all(field["description"] for field in form.values())


def test_due_schedule_forecasts_the_scheduled_file(server):
    deployment = server.get_deployment("scheduled-own")
    assert deployment["schedules"][0]["schedule"]["cron"] == "0 0 1 1 *"
    schedules = f"/deployments/{deployment['id']}/schedules"
    # Cron's resolution is one minute, so an interval schedule is added, due in 5 seconds.
    anchor_time = datetime.now(UTC) + timedelta(seconds=5)
    due = {"schedule": {"interval": 86400, "anchor_date": anchor_time.isoformat()}}
    server.api.post(schedules, json=[due]).raise_for_status()
    server.api.post(f"/deployments/{deployment['id']}/schedule").raise_for_status()
    output_directory = server.directory / "results" / "own"
    wait_until((output_directory / "latest").exists)
    check_run(output_directory / "latest")
    run_id = read_run_json(output_directory)["flow_run_id"]
    assert server.wait_for_final_state(run_id)["type"] == "COMPLETED"
    assert server.get(f"/flow_runs/{run_id}")["auto_scheduled"]


def test_worker_runs_a_deployment_made_by_prefect_deploy(server, x13as):
    prefect = Path(sys.executable).with_name("prefect")
    command = [prefect, "--no-prompt", "deploy", "--all"]
    subprocess.run(command, cwd=ROOT, env=os.environ | server.env, check=True, capture_output=True)
    run_id = server.submit_run("beer", models=["naive"])
    assert server.wait_for_final_state(run_id)["type"] == "COMPLETED"
    output_directory = server.directory / "results" / "beer"
    assert read_run_json(output_directory)["flow_run_id"] == run_id
    methods = {
        path.stem.split("_")[1] for path in output_directory.glob("latest/plots/decomposition_*")
    }
    assert methods == ({"stl", "x11", "seats"} if x13as else {"stl"})


def test_concurrent_submissions_are_all_accepted(server):
    path = f"/deployments/{server.get_deployment('beer')['id']}/create_flow_run"
    next_year = {"scheduled_time": (datetime.now(UTC) + timedelta(days=365)).isoformat()}
    state = {"type": "SCHEDULED", "state_details": next_year}
    with ThreadPoolExecutor(10) as threads:
        runs = list(threads.map(lambda _: server.post(path, state=state)["id"], range(40)))
    assert len(set(runs)) == 40


def test_mistyped_path_in_the_form_gives_one_message_and_no_secret_is_kept(server):
    url = "https://ann@example.test:hunter22@127.0.0.1:1/out"
    run_id = server.submit_run("any-file", file="absent.csv", out=url)
    state = server.wait_for_final_state(run_id)
    assert state["type"] == "FAILED"
    assert state["message"] == f"absent.csv: no such file in {server.directory}. Check the path."
    wait_until(lambda: "Finished in state" in str(server.list_records("logs", run_id)))
    assert "Traceback" not in str(server.list_records("logs", run_id))
    assert "hunter22" not in str(server.get(f"/flow_runs/{run_id}"))


def test_paused_deployment_run_commits_nothing(server, tmp_path):
    run_id = server.submit_run("tourism", models=["holt", "damped"], out=str(tmp_path))
    wait_until(lambda: list(tmp_path.glob("cache/*")))
    process = psutil.Process(int(server.get(f"/flow_runs/{run_id}")["infrastructure_pid"]))
    details = {"pause_reschedule": True}  # as the UI's Pause button sends
    server.set_state(run_id, type="PAUSED", name="Suspended", state_details=details)
    assert find_running([process]) == []
    assert server.get_state(run_id)["name"] == "Suspended"
    assert [*tmp_path.glob("runs/*"), *tmp_path.glob("latest")] == []
