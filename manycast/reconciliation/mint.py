"""Minimum trace reconciliation (Wickramasuriya, Athanasopoulos and Hyndman, 2019), with a diagonal
covariance and bounds (Wickramasuriya, Turlach and Hyndman, 2020)."""

import numpy as np
from scipy.sparse import csr_array

from manycast.core.arrays import FloatArray

_TOLERANCE = 1e-8  # of a group's residual, relative to its magnitude
_MAX_ITERATIONS = 2000


def reconcile_means(
    summing_matrix: csr_array,
    series_mean: FloatArray,
    series_variance: FloatArray,
    group_mean: FloatArray,
    group_variance: FloatArray,
    lower_bound: FloatArray | float,
    upper_bound: FloatArray | float = np.inf,
) -> FloatArray:
    """Return the series' reconciled means b (N, H). Those of the groups are `summing_matrix @ b`.

    With A = `summing_matrix` (G, N), each step minimizes, with b between the bounds (N, H),

        sum((b - series_mean)² / series_variance) + sum((A b - group_mean)² / group_variance).

    A series with a variance of 0 is fixed, and a group whose mean is NaN is ignored. The dual
    problem has one multiplier per group and is solved by Nesterov's accelerated gradient method,
    so an iteration takes time and memory in proportion to the nonzeros of A.
    """
    transposed = summing_matrix.T.tocsr()
    is_active = np.isfinite(group_mean) & (group_variance > 0) & np.isfinite(group_variance)
    target, variance = np.where(is_active, group_mean, 0), np.where(is_active, group_variance, 1)
    # The row sums of the dual's Hessian bound it from above, and `variance` bounds it from below.
    curvature = variance + summing_matrix @ (
        series_variance * (transposed @ is_active.astype(float))
    )
    step_size = is_active / curvature
    root = np.sqrt(np.min(variance / curvature, where=is_active, initial=1))
    momentum = (1 - root) / (1 + root)
    tolerance = _TOLERANCE * (np.abs(target) + summing_matrix @ np.abs(series_mean))
    multipliers = previous = np.zeros_like(target)
    for _ in range(_MAX_ITERATIONS):
        reconciled: FloatArray = transposed @ multipliers
        reconciled *= series_variance
        reconciled += series_mean
        np.clip(reconciled, lower_bound, upper_bound, out=reconciled)
        residual = is_active * (target - variance * multipliers - summing_matrix @ reconciled)
        if (np.abs(residual) <= tolerance + _TOLERANCE * np.abs(variance * multipliers)).all():
            break
        current = multipliers + step_size * residual
        multipliers, previous = current + momentum * (current - previous), current
    return reconciled
