"""Learn combination weights by least absolute error, with shrinkage towards the prior weights."""

import numpy as np

from manycast.core.arrays import FloatArray, IntArray, divide_or_nan
from manycast.evaluation.accuracy import MASE_OUTLIER_THRESHOLD
from manycast.panel.folds import VALIDATION
from manycast.panel.partition import Partition

_MAX_FOLD_COUNT = 3000
_HALF_SHRINKAGE_GAIN = 0.08  # tuned: the relative gain at which the weights move half way


def learn_weights(
    sample: Partition,
    points: FloatArray,
    groups: IntArray,
    prior_weights: FloatArray,
    prior_sample_size: float,
) -> tuple[FloatArray, IntArray]:
    """Learn from the members' forecasts `points` (K, H, members) and each fold's group (K,).

    Returns the weights (refit cutoffs + 1, groups, members), of which the last are the priors, and
    the number of folds behind them. Those at a cutoff use only validation actuals up to it.
    """
    weights = np.tile(prior_weights, (len(sample.refit_cutoffs) + 1, 1, 1))
    fold_counts, statistics = np.zeros(weights.shape[:2], np.int64), sample.statistics
    scale = np.where(statistics.mase_scale > 0, statistics.mase_scale, statistics.naive_scale)
    errors = divide_or_nan(sample.actuals[:, :, None] - points, scale[:, None, None])
    for group, prior in enumerate(prior_weights):
        folds = np.flatnonzero((sample.folds.split <= VALIDATION) & (groups == group))
        for index, cutoff in enumerate(sample.refit_cutoffs):
            earlier = folds[sample.folds.cutoff[folds] < cutoff]
            earlier = earlier[:: len(earlier) // _MAX_FOLD_COUNT + 1]
            known = np.where(
                (sample.periods[earlier] <= cutoff)[:, :, None], errors[earlier], np.nan
            )
            result = _learn_group_weights(known, prior, prior_sample_size)
            weights[index, group], fold_counts[index, group] = result
    return weights, fold_counts


def _learn_group_weights(
    errors: FloatArray, prior: FloatArray, prior_sample_size: float
) -> tuple[FloatArray, int]:
    """Return the weights from scaled `errors` (folds, steps, members), and the folds used."""
    has_member = np.isfinite(errors).any(axis=1) & (prior > 0)
    # A member that most folds lack keeps its prior weight. The others are compared on equal folds.
    is_compared = has_member.sum(axis=0) > has_member.any(axis=1).sum() / 2
    errors = errors[has_member[:, is_compared].all(axis=1)][:, :, is_compared]
    if is_compared.sum() < 2 or not len(errors):
        return prior, 0
    mase = np.nanmean(np.abs(errors), axis=(1, 2), keepdims=True)
    winsorized = errors * MASE_OUTLIER_THRESHOLD / np.maximum(mase, MASE_OUTLIER_THRESHOLD)
    rows = winsorized.reshape(-1, is_compared.sum())
    rows = rows[np.isfinite(rows).all(axis=1)]
    initial = prior[is_compared] / prior[is_compared].sum()
    optimum = _minimize_absolute_error(rows, initial)
    before, after = (np.abs((rows * w).sum(axis=1)).mean() for w in (initial, optimum))
    # A small gain, or one on few folds, is mostly overfitting.
    gain = max(before / (after + 1e-12) - 1, 0)
    odds = (gain / _HALF_SHRINKAGE_GAIN) ** 2 * len(errors) / (len(errors) + prior_sample_size)
    shrinkage_weight, weights = odds / (1 + odds), prior.copy()
    weights[is_compared] = prior[is_compared].sum() * (
        initial + shrinkage_weight * (optimum - initial)
    )
    return weights, len(errors)


def _minimize_absolute_error(errors: FloatArray, weights: FloatArray) -> FloatArray:
    """Exponentiated gradient descent (Kivinen and Warmuth, 1997), which stays on the simplex."""
    by_member = np.ascontiguousarray(errors.T)
    learning_rate = 0.5 / (np.abs(errors - errors.mean(axis=1, keepdims=True)).mean() + 1e-12)
    for _ in range(80):
        # einsum, because a threaded BLAS would sum in an order that depends on the machine.
        signs = np.sign(np.einsum("m,mp->p", weights, by_member))
        gradient = np.einsum("p,mp->m", signs, by_member) / len(signs)
        weights = weights * np.exp(-learning_rate * (gradient - gradient.min()))
        weights /= weights.sum()
    return weights
