"""Run the pipeline's jobs as Prefect tasks on an existing Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from manycast.core.errors import InputError
from manycast.execution.dask_worker import call_in_pool
from manycast.storage.manifest import get_package_versions
from tasks.executor import PrefectExecutor
from tasks.prefect_adapter import flush_events_and_logs

CONNECT_TIMEOUT = 10  # seconds
WORKER_WAIT_TIMEOUT = 60  # seconds


@contextmanager
def open_dask_executor(address: str) -> Iterator[PrefectExecutor]:
    try:
        from prefect_dask.task_runners import DaskTaskRunner
    except ImportError as error:
        raise InputError("--dask needs prefect-dask. Install Manycast's dask extra.") from error
    from prefect.settings import get_current_settings

    with DaskTaskRunner(address=address, client_kwargs={"timeout": CONNECT_TIMEOUT}) as tasks:
        try:
            client: Any = tasks.client
            client.wait_for_workers(1, timeout=WORKER_WAIT_TIMEOUT)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot use the Dask cluster at {address}: {error}") from error
        _check_workers(client, str(get_current_settings().api.url))
        yield PrefectExecutor(tasks, call_in_pool, sum(client.nthreads().values()))
        # Workers send task states asynchronously, and a temporary server stops after the run.
        with suppress(OSError):
            client.run(flush_events_and_logs, on_error="ignore")


def _check_workers(client: Any, api_url: str) -> None:
    """Raise InputError unless every worker has the same package versions and reaches `api_url`."""

    def inspect_worker() -> tuple[dict[str, str], bool]:  # nested, so it is pickled by value
        import httpx

        from manycast.storage import manifest

        try:
            httpx.get(f"{api_url}/health", timeout=CONNECT_TIMEOUT)
        except httpx.TransportError:
            return manifest.get_package_versions(), False
        return manifest.get_package_versions(), True

    async def inspect_in_thread() -> tuple[dict[str, str], bool]:
        import asyncio

        return await asyncio.to_thread(inspect_worker)

    local_versions = get_package_versions()
    for worker, response in client.run(inspect_in_thread, on_error="return").items():
        if isinstance(response, Exception):
            raise InputError(
                f"Dask worker {worker} cannot run Manycast: {response}. Install it there."
            )
        worker_versions, reaches_server = response
        if differing := [
            name
            for name, version in local_versions.items()
            if name != "python" and worker_versions.get(name) != version
        ]:
            raise InputError(
                f"Dask worker {worker} has other versions of {', '.join(differing)}. "
                "Install the versions of this host."
            )
        if not reaches_server:
            raise InputError(
                f"Dask worker {worker} cannot reach the Prefect server at {api_url}. "
                "Set PREFECT_API_URL to a server that the whole cluster can reach."
            )
