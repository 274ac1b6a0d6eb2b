"""The variance of a sum over steps, whose errors are correlated.

The prior values and sample sizes were tuned on validation folds.
"""

from collections.abc import Sequence

import numpy as np

from manycast.core.arrays import FloatArray
from manycast.reconciliation.error_history import KnownErrors

_MAX_LAG = 3
_PRIOR_PERSISTENCE, _PRIOR_ERROR_COUNT = 0.4, 5
_PRIOR_SUM_COUNT = 4
_LONG_RANGE_SHARE = 0.75  # of the persistence, as the prior for the correlation within a span


def sum_step_deviations(
    deviation: FloatArray, errors: KnownErrors, spans: Sequence[slice], max_node_count: float
) -> tuple[FloatArray, float]:
    """Return the standard deviations (G, S) of sums over `spans`, and the degrees of freedom.

    `deviation` is (G, H), and `errors` are scaled by their windows' deviations. The mean
    correlation between a span's steps is pooled over the nodes, which count as at most
    `max_node_count` independent ones. Each node departs from it as its persistence does.
    """
    scores, is_known = errors.standard_scores, ~np.isnan(errors.values)
    node_count = min(len(deviation), max_node_count)
    persistence, departures = _estimate_persistence(errors, node_count)
    sums, min_sum_count = np.empty((len(deviation), len(spans))), np.inf
    for column, steps in enumerate(spans):
        counts, squares = is_known[:, :, steps].sum(axis=2), (scores[:, :, steps] ** 2).sum(axis=2)
        products = (scores[:, :, steps].sum(axis=2) ** 2 - squares).sum()
        max_products = (np.maximum(counts - 1, 0) * squares).sum()
        length = steps.stop - steps.start
        sum_count = node_count * min(counts.sum() / len(deviation), errors.period_count) / length
        weight = sum_count / (sum_count + _PRIOR_SUM_COUNT) if max_products else 0
        pooled = weight * products / (max_products or 1)
        pooled += (1 - weight) * _LONG_RANGE_SHARE * max(persistence, 0)
        floor = max(min(pooled, 0), -0.5 / max(length - 1, 1))
        correlation = np.clip(pooled + departures, floor, 1)
        independent = (deviation[:, steps] ** 2).sum(axis=1)
        comonotonic = deviation[:, steps].sum(axis=1) ** 2
        sums[:, column] = np.sqrt(independent + correlation * (comonotonic - independent))
        min_sum_count = min(min_sum_count, sum_count)
    return sums, min_sum_count + 2 * _PRIOR_SUM_COUNT


def _estimate_persistence(errors: KnownErrors, node_count: float) -> tuple[float, FloatArray]:
    """Return the errors' uncentred correlation at short lags, and each node's departure (G,).

    Departures are shrunk by empirical Bayes: they vanish if sampling noise explains their spread.
    """
    scores, is_known = errors.standard_scores, ~np.isnan(errors.values)
    products, squares = np.zeros((2, scores.shape[1]))
    lags = range(1, min(_MAX_LAG + 1, scores.shape[2]))
    for lag in lags:
        early, late = scores[:, :, :-lag], scores[:, :, lag:]
        products += np.einsum("wgh,wgh->g", early, late)
        squares += np.einsum("wgh,wgh,wgh->g", early, early, is_known[:, :, lag:]) / 2
        squares += np.einsum("wgh,wgh,wgh->g", late, late, is_known[:, :, :-lag]) / 2
    if not squares.any():
        return _PRIOR_PERSISTENCE, products
    error_count = errors.period_count * node_count
    weight = error_count / (error_count + _PRIOR_ERROR_COUNT)
    persistence = weight * products.sum() / squares.sum() + (1 - weight) * _PRIOR_PERSISTENCE
    departures = products[squares > 0] / squares[squares > 0]
    departures -= departures.mean()
    noise = 1 / (errors.period_count * len(lags) ** 0.5)
    shrunk = np.zeros_like(products)
    shrunk[squares > 0] = departures * (1 - noise / max(departures.var(), noise))
    return float(persistence), shrunk
