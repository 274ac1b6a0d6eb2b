"""Estimate the regressors' effects on one fold, for models that cannot use regressors."""

from dataclasses import dataclass

import numpy as np

from manycast.core.arrays import BoolArray, FloatArray, IntArray
from manycast.core.kernels import compile_kernel
from manycast.preprocessing.seasonal_profile import compute_quantile

_MIN_T_STATISTIC = 3
_MIN_RESIDUAL_DF = 5
_MIN_CLOSED_COUNT = 3
_MAX_RARE_SHARE = 0.25


@dataclass(frozen=True)
class RegressorEffects:
    """For n training points, h steps and p columns."""

    terms: FloatArray  # (n + h, p) each column's effect: additive, or on the logarithm
    is_log: bool
    closing_columns: BoolArray  # (n + h, p) where the column's value has always meant a target of 0
    is_rare: BoolArray  # (n,) where a column has an unusual value, which may explain an anomaly


def estimate_regressor_effects(
    y: FloatArray, regressors: FloatArray, season_lengths: tuple[int, ...]
) -> RegressorEffects:
    """Regress `y` (n,) on `regressors` (n + h, p), net of level and season. Both may hold NaN.

    Effects are relative to 0 for a flag or an amount that is often 0, and else to the mean. A
    missing value has the mean effect.
    """
    n, is_observed = len(y), ~np.isnan(y)
    closing_columns = _find_closed_periods(y, regressors)
    y = np.where(closing_columns[:n].any(axis=1), np.nan, y)
    is_known = ~np.isnan(regressors)
    is_used = is_known[:n] & is_observed[:, None]
    means = np.where(is_used, regressors[:n], 0).sum(axis=0) / is_used.sum(axis=0).clip(1)
    x = np.where(is_known, regressors, means)
    x = x - np.where(x[:n].min(axis=0) == 0, 0, means)
    is_unusual = x[:n] != np.median(x[:n], axis=0)
    is_rare = is_unusual[:, is_unusual.mean(axis=0) < _MAX_RARE_SHARE].any(axis=1)

    rows = np.flatnonzero(~np.isnan(y))
    is_positive = y[rows] > 0
    may_be_log = len(rows) > 0 and y[rows].min() >= 0 and is_positive.mean() > 0.98
    rows = rows[is_positive] if may_be_log else rows
    season_length = max((m for m in season_lengths if n >= 2 * m), default=1)
    coefficients, error = _fit_differences(y[rows], x[rows], rows, season_length)
    is_log = False
    if may_be_log:
        logs = np.log(y[rows])
        log_coefficients, log_error = _fit_differences(logs, x[rows], rows, season_length)
        # The geometric mean is the Jacobian that makes the two errors comparable.
        if is_log := bool(log_error * np.exp(logs.mean()) < error):
            coefficients = log_coefficients
    terms = x * coefficients
    if is_log:  # an exponential must not extrapolate far
        terms = terms.clip(terms[:n].min(axis=0) - 1, terms[:n].max(axis=0) + 1)
    return RegressorEffects(terms, is_log, closing_columns, is_rare)


def _find_closed_periods(y: FloatArray, regressors: FloatArray) -> BoolArray:
    """Return (n + h, p): where a flag has the value at which `y` was always 0, beyond chance."""
    n, is_closed = len(y), np.zeros(regressors.shape, bool)
    is_zero, is_nonzero = y == 0, np.abs(y) > 0
    if is_zero.sum() < _MIN_CLOSED_COUNT or not is_nonzero.any():
        return is_closed
    is_flag = ((regressors[:n] == 0) | (regressors[:n] == 1) | np.isnan(regressors[:n])).all(axis=0)
    for value in (0, 1):
        matches = (regressors == value) & is_flag
        zero_count = matches[:n][is_zero].sum(axis=0)
        other_zero_count = is_zero.sum() - zero_count + 1
        p_value = (other_zero_count / (other_zero_count + is_nonzero.sum())) ** zero_count
        is_closing = (zero_count >= _MIN_CLOSED_COUNT) & (p_value < 1e-3)
        is_closed |= matches & is_closing & ~matches[:n][is_nonzero].any(axis=0)
    return is_closed


def _fit_differences(
    y: FloatArray, x: FloatArray, rows: IntArray, season_length: int
) -> tuple[FloatArray, float]:
    """Return the significant coefficients (p,), and the mean absolute residual.

    The regression is on first differences, with an intercept per phase of the season, and gives
    less weight to large residuals. `rows` are the periods of `y` and `x`.
    """
    coefficients = np.zeros(x.shape[1])
    groups = rows[1:] % season_length + season_length * np.minimum(np.diff(rows), 4)
    order = np.argsort(groups, kind="stable")
    _, starts, counts = np.unique(groups[order], return_index=True, return_counts=True)
    differences = np.diff(np.column_stack([x, y]), axis=0)[order]
    residual_df = len(order) - len(starts)
    if residual_df <= _MIN_RESIDUAL_DF:
        return coefficients, np.inf
    norms = np.sqrt((differences**2).sum(axis=0))
    norms[norms == 0] = 1
    differences /= norms
    weights = np.ones((len(order), 1))
    for _ in range(3):
        means = np.add.reduceat(differences * weights, starts) / np.add.reduceat(weights, starts)
        centred = differences - np.repeat(means, counts, axis=0)
        coefficients = _eliminate_backwards((centred * weights).T @ centred, residual_df)
        residuals = np.abs(centred[:, -1] - centred[:, :-1] @ coefficients)
        limit = max(4 * compute_quantile(residuals, 0.8, np.empty_like(residuals)), 1e-9)
        if residuals.max() <= limit:
            break
        weights = (limit / np.maximum(residuals, limit))[:, None] ** 2
    return coefficients * norms[-1] / norms[:-1], float(residuals.mean() * norms[-1])


@compile_kernel
def _eliminate_backwards(gram: FloatArray, residual_df: int) -> FloatArray:
    """Return (p,) from the cross products (p + 1, p + 1) of the columns and then the target.

    Overwrites `gram`. A column that the earlier ones explain is left out.
    """
    p = len(gram) - 1
    is_used, coefficients = np.zeros(p), np.zeros(p)
    for column in range(p):
        if gram[column, column] > 1e-8:
            _sweep_column(gram, column)
            is_used[column], residual_df = 1, residual_df - 1
    while True:
        variance = max(gram[p, p], 1e-15) / max(residual_df, 1)
        weakest, min_t_squared = p, np.inf
        for column in range(p):
            coefficients[column] = gram[column, p] if is_used[column] else 0
            t_squared = gram[column, p] ** 2 / (variance * gram[column, column])
            if is_used[column] and t_squared < min_t_squared:
                weakest, min_t_squared = column, t_squared
        is_significant = min_t_squared > _MIN_T_STATISTIC**2 and residual_df >= _MIN_RESIDUAL_DF
        if weakest == p or is_significant:
            return coefficients
        _sweep_column(gram, weakest)
        is_used[weakest], residual_df = 0, residual_df + 1


@compile_kernel
def _sweep_column(matrix: FloatArray, k: int) -> None:
    """The sweep operator: add column `k` to the regression in `matrix`, or remove it again."""
    pivot, size = matrix[k, k], len(matrix)
    for j in range(size):
        matrix[k, j] /= pivot
    for i in range(size):
        if i != k:
            multiplier = matrix[i, k]
            for j in range(size):
                matrix[i, j] -= multiplier * matrix[k, j]
            matrix[i, k] = -multiplier / pivot
    matrix[k, k] = 1 / pivot
