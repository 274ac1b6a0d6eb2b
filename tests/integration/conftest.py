import os
import shutil
from contextlib import chdir

import pytest

from tests.integration import format_1
from tests.integration.support import FAST_OPTIONS, FAST_SETTINGS, ServeClient, write_sales
from tests.processes import MANYCAST, start_process


@pytest.fixture(scope="package")  # not the session: an idle server uses a share of a core
def server(tmp_path_factory, x13as):
    """One `manycast serve`, in a directory with modules named like Manycast's packages."""
    directory = tmp_path_factory.mktemp("server")
    for package in ("flows", "tasks", "schemas", "polars"):
        (directory / f"{package}.py").write_text("raise SystemExit('a user module was imported')")
    write_sales(directory / "own.csv")
    command = (MANYCAST, "serve", "--port", "0", "--schedule", "own.csv", "--cron", "0 0 1 1 *")
    env = {
        "PATH": os.defpath,  # as under a service manager, with no environment activated
        "X13PATH": x13as or "",
        "PREFECT_WORKER_QUERY_SECONDS": "1",
        "PREFECT_SERVER_SERVICES_SCHEDULER_RECENT_DEPLOYMENTS_LOOP_SECONDS": "1",
    }
    with start_process(*command, *FAST_OPTIONS, cwd=directory, env=env, stderr=None) as process:
        client = ServeClient(process, directory)
        # Otherwise the study would run beside the tests at 06:00.
        client.api.post(f"/deployments/{client.get_deployment('tourism')['id']}/pause_deployment")
        yield client
        process.terminate()
        assert process.wait(60) == 0


@pytest.fixture(scope="package")
def run_flow(server):
    """Call the `run` flow in this process, which saves the command's start-up time."""
    from prefect import settings

    from flows.run import run
    from tasks.prefect_adapter import flush_events_and_logs

    def call_flow(**values):
        updates = {getattr(settings, name): value for name, value in server.env.items()}
        with settings.temporary_settings(updates):
            try:
                return run(**({} if "config" in values else FAST_SETTINGS) | values)
            finally:
                flush_events_and_logs()

    return call_flow


@pytest.fixture(scope="package")
def mixed_runs(run_flow, tmp_path_factory):
    """`results`, with two runs of format 1 and then one of this release, a month later."""
    directory = tmp_path_factory.mktemp("mixed")
    shutil.unpack_archive(format_1.ARCHIVE, directory)
    format_1.write_input(directory / "sales.csv", months=32)
    with chdir(directory):
        run_flow(file="sales.csv")  # the default directory must be that of release 0.1.0
    (directory / "results").rename(directory / "default")
    return (directory / "default/sales").rename(directory / "results")
