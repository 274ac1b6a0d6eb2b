"""How a job runs on a Dask worker."""

import functools
import threading
from collections.abc import Callable

from manycast.execution.process_pool import ProcessPool

_POOL_LOCK = threading.Lock()


@functools.cache
def _get_shared_pool() -> ProcessPool:
    from distributed import get_worker

    return ProcessPool(get_worker().state.nthreads)


def call_in_pool[T](job: Callable[[], T]) -> T:
    """Run `job` in a child process of the Dask worker, so that the fit timeout applies."""
    with _POOL_LOCK:
        pool = _get_shared_pool()
    return pool.call(job)
