"""The sparse solver, against hierarchicalforecast and a dense bounded least squares."""

import numpy as np
import pytest
from hierarchicalforecast.methods import MinTrace
from pytest import approx
from scipy.optimize import lsq_linear
from scipy.sparse import csr_array

from manycast.reconciliation.mint import reconcile_means

INDEX = np.arange(24)
GROUP_CODES = {
    "nested": [INDEX * 0, INDEX // 12, INDEX // 4],
    "crossed": [INDEX * 0, INDEX // 4, INDEX % 4, INDEX // 12 * 4 + INDEX % 4],
}


def make_problem(structure, seed):
    rng = np.random.default_rng(seed)
    matrix = np.vstack([codes == np.unique(codes)[:, None] for codes in GROUP_CODES[structure]])
    series_mean = rng.gamma(0.7, 10, (24, 3))
    group_mean = matrix @ series_mean * rng.uniform(0.3, 1.3, (len(matrix), 3))
    return rng, matrix.astype(float), series_mean, group_mean


@pytest.mark.parametrize("structure", GROUP_CODES)
@pytest.mark.parametrize("is_nonnegative", [False, True])
def test_means_match_hierarchicalforecast(structure, is_nonnegative):
    rng, matrix, series_mean, group_mean = make_problem(structure, 0)
    summing_matrix = np.vstack([matrix, np.eye(24)])
    residuals = summing_matrix @ (rng.normal(size=(24, 40)) * rng.uniform(1, 4, (24, 1)))
    variance = np.repeat((residuals**2).mean(axis=1, keepdims=True), 3, axis=1)
    expected = MinTrace("wls_var", nonnegative=is_nonnegative).fit_predict(
        S=summing_matrix,
        y_hat=np.vstack([group_mean, series_mean]),
        y_insample=residuals,
        y_hat_insample=np.zeros_like(residuals),
    )["mean"]
    lower_bound = np.full((24, 1), 0 if is_nonnegative else -np.inf)
    actual = reconcile_means(
        csr_array(matrix), series_mean, variance[-24:], group_mean, variance[:-24], lower_bound
    )
    assert (actual <= 0).any() and (actual < 0).any() != is_nonnegative
    assert summing_matrix @ actual == approx(expected, abs=0.01)  # the oracle is iterative


@pytest.mark.parametrize("seed", range(5))
def test_means_are_optimal_with_mixed_bounds_and_missing_groups(seed):
    rng, matrix, series_mean, group_mean = make_problem("crossed", seed)
    series_variance = rng.lognormal(0, 2, series_mean.shape)
    group_variance = matrix @ series_variance * rng.uniform(0.1, 10, group_mean.shape)
    group_mean[rng.random(group_mean.shape) < 0.2] = np.nan
    lower_bound = rng.choice([0, -np.inf], (24, 1))
    actual = reconcile_means(
        csr_array(matrix), series_mean, series_variance, group_mean, group_variance, lower_bound
    )
    means = np.vstack([group_mean, series_mean])
    weights = np.vstack([group_variance, series_variance]) ** -0.5 * ~np.isnan(means)
    for step, weight in enumerate(weights.T):
        design = weight[:, None] * np.vstack([matrix, np.eye(24)])
        target = weight * np.nan_to_num(means[:, step])
        expected = lsq_linear(design, target, (lower_bound[:, 0], np.inf), "bvls", tol=1e-13).x
        assert actual[:, step] == approx(expected, abs=1e-4)


def test_series_without_variance_is_fixed():
    mean, variance = np.array([[5.0], [10]]), np.array([[0.0], [1]])
    matrix, total = csr_array(np.ones((1, 2))), np.array([[19.0]])
    actual = reconcile_means(matrix, mean, variance, total, np.ones((1, 1)), np.zeros((2, 1)))
    assert actual[:, 0] == approx([5, 12])
