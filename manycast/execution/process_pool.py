"""Worker processes that can be killed one at a time, and a timeout on each fit inside them.

Only killing a process interrupts a native call, and a standard pool breaks as a whole when one
of its processes dies. This module has no slow import, so a command can start it first.
"""

import multiprocessing
import os
import queue
import signal
import sys
import threading
import types
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import Any, Self

from manycast.execution.watchdog import watchdog

_CONTEXT = multiprocessing.get_context("forkserver")
_START_LOCK = threading.Lock()
_FAILURE_KINDS = {-signal.SIGALRM: "timeout", -signal.SIGSEGV: "crash", -signal.SIGABRT: "crash"}


class WorkerDiedError(RuntimeError):
    """The process was killed from outside. The job may succeed on a retry."""


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _serve_jobs(pipe: Connection, current_fit: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C the parent kills this process
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    watchdog.current_fit = current_fit
    while True:
        try:
            job, watchdog.aborted_fits = pipe.recv()
        except EOFError:
            return
        watchdog.fit_count = 0
        outcome: tuple[object, Exception | None]
        try:
            outcome = (job(), None)
        except Exception as error:
            outcome = (None, error)
        watchdog.stop()
        pipe.send(outcome)


class _Worker:
    def __init__(self) -> None:
        self.pipe, child_pipe = _CONTEXT.Pipe()
        self.current_fit = _CONTEXT.RawValue("q", 0)
        self.process = _CONTEXT.Process(
            target=_serve_jobs, args=(child_pipe, self.current_fit), daemon=True
        )
        with _START_LOCK:
            # Hiding __main__ keeps the child from running the user's script again, and a Dask
            # worker may start children only while it does not call itself a daemon.
            main, parent = sys.modules["__main__"], multiprocessing.current_process()
            was_daemon, parent.daemon = parent.daemon, False
            sys.modules["__main__"] = types.ModuleType("__main__")
            try:
                self.process.start()
            finally:
                sys.modules["__main__"], parent.daemon = main, was_daemon
        child_pipe.close()


class ProcessPool:
    """A pool of `count` processes, or one per core. It is an `Executor`."""

    def __init__(self, count: int = 0) -> None:
        self.count = self.slots = count or os.process_cpu_count() or 1
        self._threads = ThreadPoolExecutor(self.count)
        self._workers: list[_Worker] = []
        self._is_closed = False
        # LIFO, so that a small run starts few processes.
        self._idle: queue.LifoQueue[_Worker | None] = queue.LifoQueue()
        for _ in range(self.count):
            self._idle.put(None)
        _start_fork_server()

    def call[T](self, job: Callable[[], T]) -> T:
        """Run a job. If one of its fits hangs or crashes, run it again with that fit failing."""
        aborted_fits: dict[int, str] = {}
        worker = self._idle.get()
        try:
            while True:
                if self._is_closed:
                    raise WorkerDiedError("The process pool is closed.")
                if worker is None:
                    worker = _Worker()
                    self._workers.append(worker)
                try:
                    worker.pipe.send((job, aborted_fits))
                    result: T
                    result, error = worker.pipe.recv()
                except EOFError, OSError:
                    exited, worker = worker, None
                    aborted_fits |= self._handle_worker_exit(exited)
                    continue
                if error is not None:
                    raise error
                return result
        finally:
            self._idle.put(worker)

    def _handle_worker_exit(self, worker: _Worker) -> dict[int, str]:
        worker.process.join()
        worker.pipe.close()
        self._workers.remove(worker)
        exit_code = worker.process.exitcode
        if exit_code not in _FAILURE_KINDS or not worker.current_fit.value:
            raise WorkerDiedError(f"A worker process ended with status {exit_code}.") from None
        return {worker.current_fit.value: _FAILURE_KINDS[exit_code]}

    def submit[T](self, name: str, job: Callable[[], T]) -> Future[T]:
        return self._threads.submit(self._call_with_retry, job)

    def _call_with_retry[T](self, job: Callable[[], T]) -> T:
        try:
            return self.call(job)
        except WorkerDiedError:
            return self.call(job)

    def close(self) -> None:
        self._is_closed = True
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in list(self._workers):
            worker.process.kill()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _start_fork_server() -> None:
    """Workers fork from one process that has done the slow imports, so each starts at once."""
    from multiprocessing import forkserver

    _CONTEXT.set_forkserver_preload(["manycast.execution.preload"])
    forkserver.ensure_running()
