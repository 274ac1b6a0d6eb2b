"""Stop a flow run that is cancelled or paused in the UI.

Prefect's worker terminates only a cancelled deployment run. Nothing stops a command-line run, or
a paused run in the middle of fitting.
"""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Self

import httpx
import psutil
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas import State
from prefect.context import FlowRunContext
from prefect.exceptions import ObjectNotFound, Pause
from prefect.states import Cancelled

from manycast.core.errors import RunCancelledError

POLL_INTERVAL = 2  # seconds
PROCESS_LABEL = "manycast.process"


def get_process_label(process: psutil.Process) -> str:
    """Return the host, pid and start time of `process`. The last detects a reused pid."""
    return f"{socket.gethostname()} {process.pid} {process.create_time():.0f}"


def is_process_dead(label: str) -> bool:
    """Return whether `label` names a process of this host that has terminated."""
    host, pid, start_time = label.split()
    if host != socket.gethostname():
        return False
    try:
        process = psutil.Process(int(pid))
        # The start time is derived from the boot time, which a clock correction shifts.
        is_reused = abs(process.create_time() - float(start_time)) > 60
        return bool(is_reused or process.status() == psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return True


class StateMonitor:
    """Polls the current flow run's state, and calls `interrupt` once it is not Running."""

    def __init__(self, interrupt: Callable[[], None]) -> None:
        context = FlowRunContext.get()
        assert context and context.flow_run and isinstance(context.client, SyncPrefectClient)
        self._client: SyncPrefectClient = context.client
        self._flow_run = context.flow_run
        self._interrupt = interrupt
        self._stop_state: State[object] | None = None
        self._is_closed = threading.Event()

    def raise_if_stopped(self, refresh: bool = False) -> None:
        """Raise if the run was stopped. `refresh` queries the server and not the last poll."""
        if refresh:
            self._poll_state()
        if (state := self._stop_state) is None:
            return
        if self._flow_run.deployment_id and not (state.is_cancelling() or state.is_cancelled()):
            raise Pause(state=state)  # keeps the state; on a resume, a worker starts the run again
        action = "paused, which only a deployment run can be," if state.is_paused() else "cancelled"
        raise RunCancelledError(f"The run was {action} in Prefect. Nothing was committed.")

    def __enter__(self) -> Self:
        threading.Thread(target=self._poll_until_closed, daemon=True).start()
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._is_closed.set()
        if error_type and issubclass(error_type, Exception):
            self.raise_if_stopped()  # the error is then only an effect of `interrupt`

    def _poll_until_closed(self) -> None:
        with suppress(httpx.HTTPError, ObjectNotFound, RuntimeError):
            label = get_process_label(psutil.Process())
            self._client.update_flow_run_labels(self._flow_run.id, {PROCESS_LABEL: label})
        while not self._is_closed.wait(POLL_INTERVAL):
            with suppress(RuntimeError):  # the client is closed when the run ends
                self._poll_state()
            if self._stop_state and not self._is_closed.is_set():
                self._interrupt()
                return

    def _poll_state(self) -> None:
        try:
            state = self._client.read_flow_run(self._flow_run.id).state
        except ObjectNotFound:  # deleted in the UI
            state = Cancelled()
        except httpx.HTTPError:  # a temporary outage must not discard the run
            return
        if state and not state.is_running():
            self._stop_state = state
