import json
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from distributed import Client
from polars.testing import assert_frame_equal

from manycast.studies import STUDIES
from tests.integration.support import (
    read_run_json,
    read_table,
)
from tests.processes import MANYCAST, find_running, start_process, wait_until

DASK = Path(sys.executable).with_name("dask")
STUDY = ("tourism", "--models", "naive,holt", "--batch-size", "20", "--no-report")


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two workers, in separate directories. Yields a client and one worker."""
    scheduler_file = tmp_path / "scheduler.json"
    loopback_options = (
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    )
    common_options = (*loopback_options, "--scheduler-file", scheduler_file)
    with ExitStack() as stack, (tmp_path / "dask.log").open("w") as log:

        def start_dask(name, *arguments):
            (tmp_path / name).mkdir()
            command = start_process(
                DASK, *arguments, *common_options, cwd=tmp_path / name, stdout=log, stderr=log
            )
            return stack.enter_context(command)

        start_dask("scheduler", "scheduler", "--port", "0")
        # One is a daemonic child of a nanny, the default. The other has no nanny to restart it.
        start_dask("stable", "worker", "--nthreads", "1", "--name", "stable")
        target = start_dask("target", "worker", "--nthreads", "1", "--name", "target", "--no-nanny")
        text = wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text().strip())
        client = stack.enter_context(Client(json.loads(text)["address"], set_as_default=False))
        client.wait_for_workers(2)
        yield client, target


def test_results_equal_local_ones_after_a_dask_worker_is_killed(server, cluster, tmp_path):
    client, target = cluster
    local, remote = STUDIES["tourism"].forecast(models=["naive", "holt"]), tmp_path / "remote"

    def is_target_executing(dask_worker):
        state = dask_worker.state
        return dask_worker.name == "target" and state.executed_count and state.executing_count

    command = (MANYCAST, *STUDY, "--out", remote, "--dask", client.scheduler.address)
    with start_process(*command, env=server.env) as process:
        wait_until(
            lambda: any(client.run(is_target_executing).values()) or process.poll() is not None
        )
        assert process.poll() is None, process.communicate()
        children = target.children(recursive=True)
        target.kill()
        assert process.communicate()[1] == ""
    assert process.returncode == 0
    assert children and find_running(children) == []
    for table in ("forecasts", "predictions", "metrics", "series", "issues"):
        assert_frame_equal(local[table], read_table(remote, table).drop("run_id"), check_exact=True)
    tasks = server.list_records("task_runs", read_run_json(remote)["flow_run_id"])
    assert len(tasks) > 20
