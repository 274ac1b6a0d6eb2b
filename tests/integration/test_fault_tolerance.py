"""Kills, signals, cancellation and a full disk."""

import resource
import signal

import psutil
import pytest

from tests.integration.random_kills import check_output, kill_runs
from tests.integration.support import (
    read_run_json,
    read_table,
    run_manycast,
    write_sales,
)
from tests.processes import MANYCAST, find_running, start_process, wait_until

MANY_TASKS = ("tourism", "--models", "holt,damped", "--batch-size", "1", "--no-report")


def wait_for_worker(process, output_directory):
    """Return a worker process. Workers are the command's grandchildren once a fit is cached."""
    wait_until(lambda: list(output_directory.glob("cache/*")) or process.poll() is not None)
    return wait_until(lambda: [w for child in process.children() for w in child.children()])[0]


def test_random_kills_lose_nothing_and_commit_no_partial_run(tmp_path):
    kill_runs(tmp_path, kill_count=2, seed=1)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_leaves_no_process_and_no_partial_run(tmp_path, signal_number):
    with start_process(MANYCAST, *MANY_TASKS, "--out", tmp_path) as process:
        wait_for_worker(process, tmp_path)
        children = process.children(recursive=True)
        process.send_signal(signal_number)
        assert process.communicate() == ("", "manycast: Stopped.\n")
    assert process.returncode == 130
    assert find_running(children) == []
    assert [*tmp_path.glob("runs/*"), *tmp_path.glob("latest"), *tmp_path.glob(".staging/*/")] == []


def test_task_of_a_killed_worker_is_retried(server, tmp_path):
    arguments = ("tourism", "--models", "holt,damped", "--batch-size", "20", "--no-report")
    with start_process(MANYCAST, *arguments, "--out", tmp_path, env=server.env) as process:
        psutil.Process(wait_for_worker(process, tmp_path).pid).kill()
        assert process.communicate()[1] == ""
    assert process.returncode == 0
    assert read_table(tmp_path, "forecasts")["unique_id"].n_unique() == 518
    run_id = read_run_json(tmp_path)["flow_run_id"]
    assert wait_until(
        lambda: [t for t in server.list_records("task_runs", run_id) if t["run_count"] == 2]
    )


def test_full_disk_fails_the_run_names_the_directory_and_keeps_latest(server, run_flow, tmp_path):
    output_directory = tmp_path / "out"
    run_flow(file=write_sales(tmp_path / "a.csv"), out=output_directory)
    before = check_output(output_directory, set())

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    arguments = ("tourism", "--models", "naive,drift", "--no-report", "--out", output_directory)
    result = run_manycast(*arguments, env=server.env, exit_code=1, preexec_fn=limit_file_size)
    assert f"Cannot write to {output_directory}: " in result.stderr
    assert "File too large" in result.stderr
    assert check_output(output_directory, before) == before
    assert not list(output_directory.glob(".staging/*/"))
    state = server.get_last_run()["state"]
    assert state["type"] == "FAILED"
    assert "File too large" in state["message"].splitlines()[0]


@pytest.mark.parametrize(
    "state", [{"type": "CANCELLING"}, {"type": "PAUSED", "name": "Suspended"}], ids=str
)
def test_command_line_run_stopped_in_the_ui_commits_nothing(server, tmp_path, state):
    with start_process(MANYCAST, *MANY_TASKS, "--out", tmp_path, env=server.env) as process:
        wait_for_worker(process, tmp_path)
        run_id = server.get_last_run()["id"]
        server.set_state(run_id, **state)
        assert process.communicate()[1].endswith("in Prefect. Nothing was committed.\n")
    assert process.returncode == 130
    assert server.get_state(run_id)["type"] == "CANCELLED"
    assert [*tmp_path.glob("runs/*"), *tmp_path.glob("latest")] == []
