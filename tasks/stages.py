"""The stages of a run before and after fitting. Each is a task, with a name that the UI shows."""

import tempfile
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas import State
from prefect.states import Failed

from manycast.execution.process_pool import ProcessPool
from manycast.panel.panel import Dataset
from manycast.reporting.extension import ReportExtension
from manycast.storage import commit
from manycast.storage.base import Store
from manycast.storage.export import export_run
from schemas.manifest import RunManifest
from tasks.errors import EXPECTED_ERRORS

# Images in artifacts are stored in Prefect's database, for every run.
MAX_ARTIFACT_IMAGES = 4


def define_stage[**P, T](name: str) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Make a function a task in the flow's thread, whose arguments and result Prefect never sees.

    An expected error fails the task without a traceback in the log, and is raised to the caller.
    """

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        @wraps(function)
        def run_stage(*args: P.args, **kwargs: P.kwargs) -> T:
            return _run_as_task(name, partial(function, *args, **kwargs))

        return run_stage

    return decorate


def _run_as_task[T](name: str, call: Callable[[], T]) -> T:
    results: list[T] = []
    errors: list[Exception] = []

    @task(name=name, task_run_name=name, cache_policy=NO_CACHE, persist_result=False)
    def run_call() -> State[Any] | None:
        try:
            results.append(call())
        except EXPECTED_ERRORS as error:
            errors.append(error)
            return Failed(message="The flow run's state message gives the cause.")
        return None

    state = run_call(return_state=True)
    if errors:
        raise errors.pop()
    if not results:
        state.result()  # raises the unexpected error
    return results.pop()


@define_stage("read input")
def read_input(load_dataset: Callable[[], Dataset]) -> Dataset:
    return load_dataset()


compare_with_earlier_runs = define_stage("compare with earlier runs")(
    commit.compare_with_earlier_runs
)
commit_run = define_stage("publish")(commit.commit_run)


@define_stage("draw plots and report")
def render_report(
    run_directory: Path, manifest: RunManifest, pool: ProcessPool, extension: ReportExtension | None
) -> dict[str, bytes]:
    """Returns the scatter plots for the UI as PNG by title, the selected model's first."""
    from manycast.reporting.build import build_report

    scatters = list(build_report(run_directory, manifest, pool, extension).items())
    return {title: path.read_bytes() for title, path in scatters[:MAX_ARTIFACT_IMAGES]}


@define_stage("export")
def export_stored_run(store: Store, run_id: str, target: str) -> None:
    with tempfile.TemporaryDirectory() as download_directory:
        export_run(store.open_run(run_id, Path(download_directory)), target)


@define_stage("prune")
def prune_runs(store: Store, keep_count: int) -> list[str]:
    return store.prune_runs(keep_count)
