"""An executor without processes, for a run that takes less time than their start-up."""

import warnings
from collections.abc import Callable
from concurrent.futures import Future

import numpy as np
from threadpoolctl import ThreadpoolController


class InlineExecutor:
    """Runs each job when it is submitted, under a worker's conditions but without a timeout."""

    slots = 1

    def __init__(self) -> None:
        self._thread_pools = ThreadpoolController()

    def submit[T](self, name: str, job: Callable[[], T]) -> Future[T]:
        future = Future[T]()
        with (
            self._thread_pools.limit(limits=1),  # one thread sums in one order
            warnings.catch_warnings(action="ignore"),
            np.errstate(all="ignore"),
        ):
            future.set_result(job())
        return future
