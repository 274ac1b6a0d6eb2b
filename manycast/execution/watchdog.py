"""The timeout on each fit inside a worker process."""

import signal
from typing import Any


class FitAbortedError(Exception):
    """This fit ended its process on an earlier attempt. The argument is `timeout` or `crash`."""


class Watchdog:
    """Numbers a job's fits in shared memory, so the parent knows which one ended the process."""

    def __init__(self) -> None:
        self.current_fit: Any = None  # a shared integer; None outside a worker
        self.fit_count = 0
        self.aborted_fits: dict[int, str] = {}

    def start(self, timeout: float) -> None:
        """Begin the next fit, which may take `timeout` seconds."""
        if self.current_fit is None:
            return
        self.fit_count += 1
        if self.fit_count in self.aborted_fits:
            raise FitAbortedError(self.aborted_fits[self.fit_count])
        self.current_fit.value = self.fit_count
        signal.setitimer(signal.ITIMER_REAL, timeout)  # SIGALRM is unhandled, so it is fatal

    def stop(self) -> None:
        if self.current_fit is not None:
            signal.setitimer(signal.ITIMER_REAL, 0)
            self.current_fit.value = 0


watchdog = Watchdog()
