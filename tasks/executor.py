"""Run the pipeline's jobs as Prefect tasks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas import State
from prefect.futures import PrefectFuture
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from manycast.execution.process_pool import ProcessPool, WorkerDiedError
from tasks.text import escape_controls

MAX_NAME_LENGTH = 200


class OpaqueReference[T]:
    """Hides a value from Prefect, which traverses, copies and retains task inputs and results."""

    def __init__(self, value: T) -> None:
        self._values = [value]

    def get_value(self) -> T:
        return self._values[0]

    def pop_value(self) -> T:
        return self._values.pop()


def _has_worker_died(task: object, task_run: object, state: State[Any]) -> bool:
    # Any other failure is deterministic, so it is not retried.
    return isinstance(state.data, WorkerDiedError)


def _get_task_run_name(parameters: dict[str, Any]) -> str:
    return escape_controls(parameters["name"])[:MAX_NAME_LENGTH]


@task(
    name="fit",
    task_run_name=_get_task_run_name,  # type: ignore[arg-type]
    retries=2,
    retry_condition_fn=_has_worker_died,
    cache_policy=NO_CACHE,
    persist_result=False,
)
def run_job(name: str, job_reference: OpaqueReference[Callable[[], Any]]) -> OpaqueReference[Any]:
    return OpaqueReference(job_reference.get_value()())


class _TaskFuture:
    def __init__(
        self, future: PrefectFuture[OpaqueReference[Any]], job_reference: OpaqueReference[Any]
    ) -> None:
        self._future = future
        self._job = job_reference
        self._result: OpaqueReference[Any] | None = None

    def result(self) -> Any:
        if self._result is None:
            self._result = OpaqueReference(self._future.result().pop_value())
            self._job.pop_value()
        return self._result.get_value()


class PrefectExecutor:
    """An `Executor`. Each task's body is `call(job)`, wherever the task runs."""

    def __init__(self, task_runner: TaskRunner[Any], call: Callable[..., Any], slots: int) -> None:
        self._task_runner = task_runner
        self._call = call
        self.slots = slots

    def submit(self, name: str, job: Callable[[], Any]) -> _TaskFuture:
        job_reference = OpaqueReference(partial(self._call, job))
        return _TaskFuture(
            self._task_runner.submit(run_job, {"name": name, "job_reference": job_reference}),
            job_reference,
        )


@contextmanager
def open_local_executor(pool: ProcessPool) -> Iterator[PrefectExecutor]:
    # The extra threads do Prefect's state tracking for the next jobs while the processes run.
    with ThreadPoolTaskRunner[Any](max_workers=2 * pool.count) as task_runner:
        try:
            yield PrefectExecutor(task_runner, pool.call, pool.count)
        except BaseException:
            pool.close()  # otherwise the task runner's exit waits for the running fits
            raise
