"""Where the jobs of `forecast` run: in this process, in local ones, or on a Dask cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from manycast.core.errors import InputError
from manycast.execution.dask_worker import call_in_pool
from manycast.execution.executor import Executor, Future
from manycast.execution.inline import InlineExecutor
from manycast.execution.process_pool import ProcessPool
from manycast.panel.panel import Panel
from manycast.pipeline.plan import make_plan
from manycast.storage.manifest import get_package_versions
from schemas.settings import Settings

CONNECT_TIMEOUT, WORKER_WAIT_TIMEOUT = 10, 60  # seconds
_MAX_INLINE_POINT_COUNT = 5000
_COMPILED_MODULES = {
    f"manycast.models.{name}"
    for name in (
        "adjusted_baselines",
        "baselines",
        "ces",
        "ets",
        "global_smoothing",
        "imapa",
        "mstl",
        "theta",
    )
}


class _DaskExecutor:
    def __init__(self, client: Any) -> None:
        self._client, self.slots = client, sum(client.nthreads().values())

    def submit[T](self, name: str, job: Callable[[], T]) -> Future[T]:
        future: Future[T] = self._client.submit(partial(call_in_pool, job), pure=False, retries=1)
        return future


def _is_faster_inline(settings: Settings, panel: Panel) -> bool:
    """Return whether the run is small, and fits only compiled models, which need no timeout."""
    if settings.workers or settings.dask or len(panel.values) >= _MAX_INLINE_POINT_COUNT:
        return False
    models = make_plan(settings, panel).base_models.values()
    return all(type(model).__module__ in _COMPILED_MODULES for model in models)


@contextmanager
def open_executor(settings: Settings, panel: Panel) -> Iterator[Executor]:
    if _is_faster_inline(settings, panel):
        yield InlineExecutor()
        return
    if not settings.dask:
        with ProcessPool(settings.workers) as pool:
            yield pool
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--dask needs Manycast's dask extra.", "dask") from error
    client: Any = None
    try:
        try:
            client = Client(settings.dask, timeout=CONNECT_TIMEOUT, set_as_default=False)  # type: ignore[no-untyped-call]
            client.wait_for_workers(1, timeout=WORKER_WAIT_TIMEOUT)
        except (OSError, ValueError) as error:
            message = f"Cannot use the Dask cluster at {settings.dask}: {error}"
            raise InputError(message, "dask", settings.dask) from error
        expected = get_package_versions() | {"python": ""}
        for worker, versions in client.run(get_package_versions, on_error="return").items():
            if isinstance(versions, Exception) or versions | {"python": ""} != expected:
                message = f"Dask worker {worker} needs this host's versions of Manycast's packages."
                raise InputError(message, "dask", settings.dask)
        yield _DaskExecutor(client)
    finally:
        if client:
            client.close()
