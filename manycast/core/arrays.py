"""Array types, and arithmetic on ragged arrays: many segments concatenated in one array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
Float32Array = NDArray[np.float32]
IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]
NumberArray = NDArray[np.floating[Any] | np.integer[Any]]

# `i * GOLDEN_RATIO_CONJUGATE % 1` is a low-discrepancy sequence: thresholding it gives a uniform
# sample that no periodic pattern in `i` can alias with.
GOLDEN_RATIO_CONJUGATE = 0.6180339887498949


def compute_offsets(lengths: IntArray) -> IntArray:
    """Return (n + 1,): the start of each of n segments, then the end of the last."""
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(lengths)])


def concatenate_ranges(starts: IntArray, lengths: IntArray) -> IntArray:
    """Return (sum(lengths),): `arange(start, start + length)` for each pair, concatenated."""
    offsets = compute_offsets(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


def sum_segments(values: FloatArray | BoolArray | IntArray, offsets: IntArray) -> FloatArray:
    """Return (len(offsets) - 1,): the sum of each segment. No segment may be empty."""
    if len(offsets) == 1:
        return np.zeros(0)
    sums: FloatArray = np.add.reduceat(values, offsets[:-1], dtype=np.float64)
    return sums


def divide_or_nan(numerator: NumberArray, denominator: NumberArray) -> FloatArray:
    """Return the elementwise quotient, with NaN wherever it is not finite."""
    with np.errstate(all="ignore"):
        quotient = numerator / denominator
    return np.where(np.isfinite(quotient), quotient, np.nan)


def interpolate_gaps(y: FloatArray) -> FloatArray:
    """Return `y` (n,) with NaN interpolated linearly. Trailing NaN repeat the last value."""
    is_observed = ~np.isnan(y)
    if is_observed.all():
        return y
    index = np.arange(len(y))
    return np.where(is_observed, y, np.interp(index, index[is_observed], y[is_observed]))


def reduce_slices(
    function: np.ufunc, values: FloatArray | BoolArray, starts: IntArray, lengths: IntArray
) -> FloatArray:
    """Return (len(starts),): `function.reduce` over slices that may overlap, without copying them.

    No slice may be empty.
    """
    if not len(starts):
        return np.zeros(0)
    bounds = np.column_stack([starts, starts + lengths]).ravel()
    reduced: FloatArray = function.reduceat(np.append(values, 0.0), bounds)[::2]
    return reduced
