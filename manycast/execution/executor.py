"""The interface of whatever runs the pipeline's jobs: local processes, Prefect tasks or Dask."""

from collections.abc import Callable
from typing import Protocol


class Future[T](Protocol):
    def result(self) -> T: ...


class Executor(Protocol):
    @property
    def slots(self) -> int:
        """The number of jobs that run concurrently."""

    def submit[T](self, name: str, job: Callable[[], T]) -> Future[T]:
        """Start `job`. It must be picklable and carry its own data: no disk is shared."""
