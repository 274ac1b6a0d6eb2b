"""The decorator for Numba kernels, which are compiled on first use and cached on disk.

A kernel may call only kernels of its own file, because Numba invalidates its cache by the file of
the caller. Kernels use scalar loops: array expressions and slice assignments compile slowly.
"""

from collections.abc import Callable
from typing import Any, cast

import numba


def compile_kernel[F: Callable[..., Any]](function: F, **options: Any) -> F:
    """Return `function` as a kernel, in which division by zero gives infinity or NaN."""
    decorate = numba.njit(cache=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    return cast(F, decorate(function))
