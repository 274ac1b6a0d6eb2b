"""The inputs of a run. The command line prepares them while the Prefect server is starting."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from time import perf_counter

from flows.request import RunRequest
from manycast.execution.process_pool import ProcessPool
from manycast.panel.panel import Dataset
from manycast.pipeline.plan import make_plan


@dataclass
class PreparedRun:
    request: RunRequest
    pool: ProcessPool
    on_stage: Callable[[str], None] = lambda label: None
    on_progress: Callable[[int, int], None] = lambda fitted_count, series_count: None
    read_seconds: float = 0

    @cached_property
    def dataset(self) -> Dataset:
        start_time = perf_counter()
        dataset = load_dataset(self.request)
        self.read_seconds = perf_counter() - start_time
        return dataset


def load_dataset(request: RunRequest) -> Dataset:
    """Read the input, after validating the settings that do not depend on it."""
    make_plan(request.settings)
    request.validate_outputs()
    return request.read_dataset()


# Not a flow parameter: those are stored on the server, and shown in the UI's form.
PREPARED_RUN: ContextVar[PreparedRun | None] = ContextVar("prepared_run", default=None)
