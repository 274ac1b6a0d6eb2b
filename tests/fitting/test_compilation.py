"""Compiling a kernel in a worker does not count against the timeout of a fit."""

import time

import numba

from manycast.execution.process_pool import ProcessPool
from manycast.execution.watchdog import watchdog


def compile_under_timeout():
    @numba.extending.overload(compile_under_timeout)
    def type_slowly():
        time.sleep(1.5)
        return lambda: 42

    kernel = numba.njit(lambda: compile_under_timeout())
    watchdog.start(1)
    return kernel()


def test_when_compilation_takes_longer_than_the_timeout_then_the_fit_succeeds():
    with ProcessPool(1) as pool:
        assert pool.call(compile_under_timeout) == 42
