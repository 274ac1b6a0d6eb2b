"""Start, wait for and inspect subprocesses."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

ROOT = Path(__file__).parents[1]
MANYCAST = Path(sys.executable).with_name("manycast")
EXIT_TIMEOUT = 60  # seconds


@contextmanager
def start_process(
    *command: object, env: dict[str, str] | None = None, **options: Any
) -> Iterator[psutil.Popen]:
    """Yield a running process, and terminate it on exit."""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = psutil.Popen(
        list(map(str, command)), env=os.environ | (env or {}), **streams | options
    )
    with process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.terminate()
                try:
                    process.wait(EXIT_TIMEOUT)
                except psutil.TimeoutExpired:
                    process.kill()


def wait_until[T](condition: Callable[[], T], timeout: float = 120) -> T:
    """Return the first truthy value of `condition`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"the condition was false for {timeout} s"
        time.sleep(0.1)
    return value


def find_running(processes: list[psutil.Process]) -> list[psutil.Process]:
    """Return the `processes` that do not exit within `EXIT_TIMEOUT`."""

    def is_running(process: psutil.Process) -> bool:
        with suppress(psutil.NoSuchProcess):
            return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
        return False

    deadline = time.monotonic() + EXIT_TIMEOUT
    while (processes := list(filter(is_running, processes))) and time.monotonic() < deadline:
        time.sleep(0.05)
    return processes
