"""Structural zeros before a launch or after a discontinuation, as opposed to zero demand."""

import numpy as np
from scipy.special import betaln

from manycast.core.arrays import FloatArray

_SIGNIFICANCE = 1e-3


def count_leading_zeros(y: FloatArray) -> int:
    """Return the length of the run of zeros that begins `y` (n,), or 0 if the frequency of later
    zeros explains such a run."""
    if y[0] != 0:
        return 0
    run_length = int(np.argmax(y != 0))
    later = y[run_length + 1 :]
    zeros = np.count_nonzero(later == 0)
    nonzeros = len(later) - zeros
    # Beta-binomial, because a few later values say little about the frequency of zeros.
    log_p_value = betaln(zeros + run_length + 1, nonzeros + 1) - betaln(zeros + 1, nonzeros + 1)
    return run_length if np.exp(log_p_value) < _SIGNIFICANCE else 0


def trim_leading_zeros(y: FloatArray, min_length: int) -> FloatArray:
    """Return `y` without its leading zeros, if the rest varies and has `min_length` points."""
    count = count_leading_zeros(y)
    return y[count:] if count and len(y) - count >= min_length and np.ptp(y[count:]) else y
