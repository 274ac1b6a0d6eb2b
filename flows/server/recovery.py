"""Finalize the flow runs that downtime left behind: interrupted runs and missed schedules."""

import fcntl
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import count

from prefect.client.orchestration import PrefectClient, SyncPrefectClient, get_client
from prefect.client.schemas import FlowRun, State
from prefect.client.schemas.filters import FlowRunFilter, WorkPoolFilter
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import ObjectNotFound
from prefect.settings import get_current_settings
from prefect.states import Cancelled, Crashed

from tasks.state_monitor import PROCESS_LABEL, is_process_dead

_PAGE_SIZE = 200  # the maximum of Prefect's API


@contextmanager
def recover_interrupted_runs(work_pool: str) -> Iterator[None]:
    """Mark as Crashed the unfinished runs whose process has terminated.

    Every `serve` holds a shared lock within this context. Without another holder, no run of
    `work_pool` has a process. Any other run is judged by the process in its label.
    """
    with (get_current_settings().home / "manycast-serving.lock").open("w") as lock_file:
        try:
            fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            orphaned_pool = work_pool
        except BlockingIOError:
            orphaned_pool = None
        with get_client(sync_client=True) as client:
            for run in _read_unfinished_runs(client):
                label = str(run.labels.get(PROCESS_LABEL, ""))
                is_orphaned = orphaned_pool and run.work_pool_name == orphaned_pool
                if is_orphaned or (label and is_process_dead(label)):
                    state: State[None] = Crashed(
                        message="The run's process ended without a final state."
                    )
                    client.set_flow_run_state(run.id, state, force=True)
        fcntl.flock(lock_file, fcntl.LOCK_SH)
        yield


def _read_unfinished_runs(client: SyncPrefectClient) -> list[FlowRun]:
    is_unfinished = FlowRunFilter.model_validate(
        {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}
    )
    runs: list[FlowRun] = []
    for offset in count(0, _PAGE_SIZE):
        runs += client.read_flow_runs(
            flow_run_filter=is_unfinished, limit=_PAGE_SIZE, offset=offset
        )
        if len(runs) < offset + _PAGE_SIZE:
            break
    return runs


async def cancel_superseded_runs(client: PrefectClient, work_pool: str) -> None:
    """Of a deployment's overdue scheduled runs with equal parameters, cancel all but the last."""
    is_overdue = FlowRunFilter.model_validate(
        {
            "state": {"type": {"any_": ["SCHEDULED"]}},
            "start_time": {"is_null_": True},  # excludes a resumed run
            "expected_start_time": {"before_": datetime.now(UTC)},
        }
    )
    kept_keys: set[tuple[object, str]] = set()
    kept_count = 0
    while True:
        runs = await client.read_flow_runs(
            flow_run_filter=is_overdue,
            work_pool_filter=WorkPoolFilter.model_validate({"name": {"any_": [work_pool]}}),
            sort=FlowRunSort.EXPECTED_START_TIME_DESC,
            limit=_PAGE_SIZE,
            offset=kept_count,
        )
        for run in runs:
            key = (run.deployment_id, json.dumps(run.parameters, sort_keys=True))
            if run.auto_scheduled and key in kept_keys:
                state: State[None] = Cancelled(
                    name="Skipped", message="A later scheduled run replaces it."
                )
                with suppress(ObjectNotFound):
                    await client.set_flow_run_state(run.id, state, force=True)
                continue
            kept_count += 1
            if run.auto_scheduled:
                kept_keys.add(key)
        if len(runs) < _PAGE_SIZE:
            return
