"""Run the real command, and query the real server."""

import json
import os
import re
import sqlite3
import subprocess
from contextlib import closing
from datetime import date
from pathlib import Path

import httpx
import polars as pl

from tests.processes import MANYCAST, wait_until

FAST_OPTIONS = ("--models", "naive,drift", "--horizon", "3", "--no-report")
FAST_SETTINGS = {"models": ["naive"], "horizon": 3, "no_report": True}
SPECIAL_IDS = ["<script>alert(1)</script>", "../../up", "=1+1", "{name}", "[red]a|b", "\x1b[2Jx"]


def run_manycast(*arguments, env=None, exit_code=0, **options):
    result = subprocess.run(
        [MANYCAST, *map(str, arguments)],
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=300,
        **options,
    )
    assert result.returncode == exit_code, result.stdout + result.stderr
    assert "Traceback" not in result.stderr
    return result


def make_sales(ids=("a", "b"), months=30):
    """Return monthly series with a slope of 1, each with its own level."""
    rows = [
        (name, date(2020 + month // 12, month % 12 + 1, 1), 100.0 * (level + 1) + month + month % 3)
        for level, name in enumerate(ids)
        for month in range(months)
    ]
    return pl.DataFrame(rows, schema=["unique_id", "ds", "y"], orient="row")


def write_sales(path, ids=("a", "b"), months=30):
    path.parent.mkdir(parents=True, exist_ok=True)
    make_sales(ids, months).write_csv(path)
    return path


def read_table(output_directory, name):
    return pl.read_parquet(Path(output_directory, "latest", f"{name}.parquet"))


def read_run_json(output_directory):
    return json.loads(Path(output_directory, "latest", "run.json").read_bytes())


def query_prefect_database(home, query):
    with closing(sqlite3.connect(home / "prefect.db", autocommit=True)) as database:
        return database.execute(query).fetchall()


class ServeClient:
    """A client of a running `manycast serve`."""

    def __init__(self, process, directory):
        self.process = process
        self.directory = directory
        self.banner = ""
        for line in process.stdout:
            self.banner += line
            if line.startswith("Press"):
                break
        else:
            raise AssertionError(f"serve exited: {process.stderr and process.stderr.read()}")
        self.address = re.search(r"http://\S+", self.banner)[0]
        self.password_file = Path(re.search(r"kept in (.+)", self.banner)[1])
        self.password = self.password_file.read_text().strip()
        self.env = {
            "PREFECT_API_URL": f"{self.address}/api",
            "PREFECT_API_AUTH_STRING": self.password,
        }
        self.api = httpx.Client(
            base_url=f"{self.address}/api", auth=tuple(self.password.split(":")), timeout=60
        )

    def get(self, path):
        return self.api.get(path).raise_for_status().json()

    def post(self, path, **body):
        return self.api.post(path, json=body).raise_for_status().json()

    def get_deployment(self, name):
        (deployment,) = self.post("/deployments/filter", deployments={"name": {"any_": [name]}})
        return deployment

    def submit_run(self, deployment_name, **parameters):
        path = f"/deployments/{self.get_deployment(deployment_name)['id']}/create_flow_run"
        return self.post(path, parameters=parameters)["id"]

    def get_last_run(self):
        """Return the newest run that is not from a deployment."""
        criteria = {"start_time": {"is_null_": False}, "deployment_id": {"is_null_": True}}
        return self.post("/flow_runs/filter", flow_runs=criteria, sort="START_TIME_DESC")[0]

    def get_state(self, run_id):
        return self.get(f"/flow_runs/{run_id}")["state"]

    def set_state(self, run_id, **state):
        self.post(f"/flow_runs/{run_id}/set_state", state=state, force=True)

    def wait_for_final_state(self, run_id):
        def get_final_state():
            state = self.get_state(run_id)
            return state["type"] in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED") and state

        return wait_until(get_final_state)

    def list_records(self, resource, run_id):
        """Return the run's `task_runs`, `artifacts` or `logs`."""
        if resource == "logs":
            return self.post("/logs/filter", logs={"flow_run_id": {"any_": [run_id]}})
        return self.post(f"/{resource}/filter", flow_runs={"id": {"any_": [run_id]}})
