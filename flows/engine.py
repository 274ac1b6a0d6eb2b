"""The command of a deployment run: Prefect's engine, with Manycast's modules imported first.

Prefect searches the working directory first, where a user's `tasks.py` or `flows/` would shadow
Manycast's packages. Stored deployments name this module, so it cannot move.
"""

import gc
import logging
import os
import runpy
import threading
import time

from manycast.core.errors import InputError, RunFailedError
from manycast.execution.process_pool import ProcessPool

# Set by `manycast serve`. If that process is killed, its server stops, and a run would hang.
SERVE_PID_VARIABLE = "MANYCAST_SERVE_PID"


def _exit_with_parent(parent_pid: int) -> None:
    while os.getppid() == parent_pid:
        time.sleep(0.2)
    os._exit(1)


def _has_no_expected_error(record: logging.LogRecord) -> bool:
    """The engine logs a failed run's error again, with a traceback. Its state has the message."""
    return not (record.exc_info and isinstance(record.exc_info[1], InputError | RunFailedError))


if __name__ == "__main__":
    gc.disable()
    if pid := os.environ.get(SERVE_PID_VARIABLE):
        threading.Thread(target=_exit_with_parent, args=[int(pid)], daemon=True).start()
    os.environ["PYTHONSAFEPATH"] = "1"
    ProcessPool().close()  # starts the fork server, which the flow's own pool then uses

    import flows.definition  # noqa: F401

    logging.getLogger("prefect.flow_runs").addFilter(_has_no_expected_error)
    gc.freeze()
    gc.enable()
    runpy.run_module("prefect.engine", run_name="__main__")
