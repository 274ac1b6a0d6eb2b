"""The worker of `manycast serve`."""

import asyncio
import signal
import time
from contextlib import suppress

import psutil
from prefect.client.schemas import FlowRun
from prefect.workers.process import ProcessWorker

from flows.server.process import ServerProcess
from flows.server.recovery import cancel_superseded_runs
from manycast.core.errors import RunFailedError

# Each run already uses every core. With two, a short run need not wait for a long one.
MAX_CONCURRENT_RUNS = 2
RUN_SHUTDOWN_TIMEOUT = 15  # seconds


async def run_worker(work_pool: str, server: ServerProcess) -> None:
    """Run a worker until a signal arrives. Raises RunFailedError if it or `server` stops first."""
    worker = ProcessWorker(work_pool_name=work_pool, limit=MAX_CONCURRENT_RUNS)
    poll_for_runs = worker.get_and_submit_flow_runs

    async def poll_for_current_runs() -> list[FlowRun]:
        await cancel_superseded_runs(worker.client, work_pool)
        return await poll_for_runs()

    # Not a subclass: Prefect would register that as the worker of every process pool.
    worker.get_and_submit_flow_runs = poll_for_current_runs  # type: ignore[method-assign]
    worker_task = asyncio.create_task(worker.start(printer=lambda *_: None))
    shutdown_requested = asyncio.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(signal_number, shutdown_requested.set)
    while server.is_running and not (worker_task.done() or shutdown_requested.is_set()):
        await asyncio.sleep(0.2)
    if server.is_running:
        await _terminate_runs()
    worker_task.cancel()
    (result,) = await asyncio.gather(worker_task, return_exceptions=True)
    if not server.is_running:
        raise RunFailedError("The Prefect server stopped unexpectedly.")
    if not shutdown_requested.is_set():
        raise RunFailedError(f"The Prefect worker stopped unexpectedly: {result!r}")


async def _terminate_runs() -> None:
    """Send SIGTERM to each run and wait, so that it records its own final state."""
    processes = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if "flows.engine" in child.cmdline():
                child.terminate()
                processes.append(child)
    deadline = time.monotonic() + RUN_SHUTDOWN_TIMEOUT
    while any(process.is_running() for process in processes) and time.monotonic() < deadline:
        await asyncio.sleep(0.1)
