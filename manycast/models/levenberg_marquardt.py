"""Bounded nonlinear least squares for many folds at once (Marquardt, 1963).

Each fold has its own damping and stops by itself, so its result does not depend on the batch.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from manycast.core.arrays import FloatArray, IntArray
from manycast.core.kernels import compile_kernel

# From folds (k,), which may repeat, and parameters (k, p) to their concatenated residuals.
type ResidualFunction = Callable[[IntArray, FloatArray], FloatArray]

_DIFFERENCE_STEP = 1e-7  # of the Jacobian's forward differences; parameters are of order 1
_DEVIANCE_TOLERANCE = 0.1  # a smaller improvement cannot change a selection by AICc
_INITIAL_DAMPING = 0.01
_MAX_ITERATION_COUNT = 30
_MAX_BLOCK_SIZE = 2**17  # residuals per call, so that they stay in the CPU cache


def minimize_squares(
    compute_residuals: ResidualFunction,
    folds: IntArray,
    residual_counts: IntArray,
    initial: FloatArray,
    bounds: tuple[FloatArray, FloatArray] | tuple[float, float] = (-np.inf, np.inf),
) -> FloatArray:
    """Return (len(folds), p): a local minimum of each fold's sum of squares, from `initial`."""
    parameters, damping = initial.copy(), np.full(len(folds), _INITIAL_DAMPING)
    size = initial.shape[1] + 1
    grams, norms = np.empty((len(folds), size, size)), np.zeros(initial.shape)
    active = moved = np.arange(len(folds))

    def evaluate(rows: IntArray, points: FloatArray, size: int) -> FloatArray:
        return _compute_grams(compute_residuals, folds[rows], residual_counts[rows], points, size)

    for _ in range(_MAX_ITERATION_COUNT):
        grams[moved] = new_grams = evaluate(moved, parameters[moved], size)
        # Each parameter's scale is the largest norm of its Jacobian column so far (Moré, 1978).
        norms[moved] = np.maximum(norms[moved], np.sqrt(new_grams.diagonal(0, 1, 2)[:, 1:]))
        active = active[np.isfinite(grams[active, 0, 0] + norms[active].sum(axis=1))]
        if not len(active):
            break
        trial, expected = _propose_parameters(
            grams[active], norms[active], parameters[active], damping[active], *bounds
        )
        cost = grams[active, 0, 0]
        improvement = cost - evaluate(active, trial, 1)[:, 0, 0]
        is_better = improvement > 0
        parameters[active[is_better]] = trial[is_better]
        factors = np.where(improvement > 0.25 * expected, 1, np.where(is_better, 3, 6))
        factors = np.where(improvement > 0.6 * expected, 0.15, factors)
        damping[active] = np.maximum(damping[active] * factors, 1e-9)
        tolerance = cost * _DEVIANCE_TOLERANCE / residual_counts[active]
        is_active = (np.fmax(improvement, expected) > tolerance) & (damping[active] < 1e6)
        active, moved = active[is_active], active[is_active & is_better]
    return parameters


def _propose_parameters(
    grams: FloatArray,
    norms: FloatArray,
    parameters: FloatArray,
    damping: FloatArray,
    lower: FloatArray | float,
    upper: FloatArray | float,
) -> tuple[FloatArray, FloatArray]:
    """Return the result (k, p) of a damped Gauss-Newton step, and its expected improvement (k,).

    A parameter that the gradient pushes against its bound is fixed.
    """
    gradient, hessian = grams[:, 0, 1:], grams[:, 1:, 1:]
    is_fixed = np.where(gradient > 0, parameters <= lower, parameters >= upper)
    # The floor keeps a parameter without effect from taking a step that is rounding noise.
    scale = ~is_fixed / np.maximum(norms, 1e-6 * np.sqrt(grams[:, :1, 0]) + 1e-100)
    system, gradient = hessian * scale[:, :, None] * scale[:, None, :], gradient * scale
    diagonal = np.arange(parameters.shape[1])
    system[:, diagonal, diagonal] += damping[:, None]
    step = np.linalg.solve(system, gradient[:, :, None])[:, :, 0]
    expected = (step * (gradient + damping[:, None] * step)).cumsum(axis=1)[:, -1]
    return np.clip(parameters - scale * step, lower, upper), expected


def _compute_grams(
    compute_residuals: ResidualFunction,
    folds: IntArray,
    counts: IntArray,
    parameters: FloatArray,
    size: int,
) -> FloatArray:
    """Return (k, size, size): the Gram matrix of the residuals and `size - 1` Jacobian columns."""
    parameter_count = parameters.shape[1]
    perturbations = _DIFFERENCE_STEP * np.eye(size, parameter_count, -1)
    grams, ends = np.empty((len(folds), size, size)), np.cumsum(counts * size)
    start = 0
    while start < len(folds):
        block = slice(start, int(ends.searchsorted(ends[start] + _MAX_BLOCK_SIZE)))
        points = (parameters[block, None] + perturbations).reshape(-1, parameter_count)
        residuals = compute_residuals(folds[block].repeat(size), points)
        _fill_gram_matrices(residuals, counts[block], grams[block])
        start = block.stop
    return grams


@partial(compile_kernel, fastmath={"reassoc"})  # the order of a sum depends on its length alone
def _fill_gram_matrices(residuals: FloatArray, counts: IntArray, grams: FloatArray) -> None:
    start, size = 0, grams.shape[1]
    for fold in range(len(counts)):
        count = counts[fold]
        block = residuals[start : start + size * count]
        for i in range(size):
            row = block[i * count : (i + 1) * count]
            for t in range(count if i else 0):
                row[t] = (row[t] - block[t]) * (1 / _DIFFERENCE_STEP)
            for j in range(i + 1):
                column, total = block[j * count : (j + 1) * count], 0.0
                for t in range(count):
                    total += row[t] * column[t]
                grams[fold, i, j] = grams[fold, j, i] = total
        start += size * count
