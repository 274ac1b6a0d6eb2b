"""Numba's compilation in a worker: outside the timeout of a fit, and once for all workers."""

import fcntl
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target


@contextmanager
def _suspend_timeout() -> Iterator[None]:
    remaining, _ = signal.setitimer(signal.ITIMER_REAL, 0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, remaining)


def prepare_compilation() -> None:
    """Load Numba's compiler, and make each compilation hold a lock on the kernel's source file.

    A worker that waits for the lock then finds the kernel in the cache. Numba's own events cannot
    do this: `numba:compile` follows the cache lookup.
    """
    compile_or_load, is_nested = Dispatcher.compile, False

    def compile_exclusively(dispatcher: Any, signature: Any) -> Any:
        nonlocal is_nested
        if is_nested:
            return compile_or_load(dispatcher, signature)
        with _suspend_timeout(), ExitStack() as stack:
            with suppress(OSError):  # without a lock, workers only repeat the compilation
                source = stack.enter_context(Path(dispatcher.py_func.__code__.co_filename).open())
                fcntl.flock(source, fcntl.LOCK_EX)
            is_nested = True
            try:
                return compile_or_load(dispatcher, signature)
            finally:
                is_nested = False

    Dispatcher.compile = compile_exclusively  # type: ignore[method-assign, assignment]
    cpu_target.target_context.refresh()
