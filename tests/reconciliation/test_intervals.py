"""The widths of the intervals of sums, against processes whose variances are known."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.stats import gamma, norm

from manycast.panel.distribution import PredictiveDistribution
from manycast.reconciliation.moments import SumDistribution, compute_standard_deviation
from tests.reconciliation.support import BOUNDS, make_keyed_frame, run_forecast

OPTIONS = {"horizon": 12, "lead_time": 12, "windows": 6, "season": [1]}


def get_mean_deviation(rows):
    return (rows["hi_80"] - rows["lo_80"]).mean() / (2 * norm.ppf(0.9))


# Groups that share their shocks give fewer independent errors, so their estimate is noisier.
@pytest.mark.parametrize(("correlation", "tolerance"), [(0, 0.12), (0.5, 0.2)])
def test_group_intervals_allow_for_correlation_between_series(correlation, tolerance):
    rng = np.random.default_rng(0)
    common, own = rng.normal(size=(12, 1, 150)), rng.normal(size=(12, 20, 150))
    values = 100 + correlation**0.5 * common + (1 - correlation) ** 0.5 * own
    totals = run_forecast(make_keyed_frame(values), models=["mean"], **OPTIONS).totals
    # Members of a store are correlated, and those of a product are not.
    expected = {"store": (20 + 20 * 19 * correlation) ** 0.5, "product": 12**0.5}
    for grouping, deviation in expected.items():
        assert get_mean_deviation(totals.filter(grouping=grouping)) == approx(
            deviation, rel=tolerance
        )


@pytest.mark.parametrize(
    ("model", "variance"), [("mean", 12 + 144 / 150), ("naive", (np.arange(1, 13) ** 2).sum())]
)
def test_lead_time_intervals_allow_for_correlation_between_steps(model, variance):
    noise = np.random.default_rng(1).normal(size=(10, 20, 150))
    values = 100 + (noise.cumsum(axis=2) if model == "naive" else noise)
    totals = run_forecast(make_keyed_frame(values), models=[model], **OPTIONS).period_totals
    series = totals.filter(pl.col("grouping").is_null())
    assert get_mean_deviation(series) == approx(variance**0.5, rel=0.1)
    groups = totals.filter(grouping="product")
    assert get_mean_deviation(groups) == approx((10 * variance) ** 0.5, rel=0.2)


def test_sums_of_counts_have_nonnegative_integer_quantiles():
    values = np.random.default_rng(2).poisson(0.3, (4, 3, 60))
    results = run_forecast(make_keyed_frame(values), models=["mean"], lead_time=4)
    for table in (results.totals, results.period_totals):
        quantiles = table[BOUNDS].to_numpy()
        assert (quantiles >= 0).all() and (quantiles % 1 == 0).all() and quantiles.max() > 3


def test_deviation_is_recovered_from_quantiles():
    probabilities = np.r_[0.025, np.arange(1, 10) / 10, 0.975]
    laws = [norm(-3, 2), gamma(2, scale=5)]
    quantiles = np.array([law.ppf(probabilities) for law in laws]).T[:, None]
    mean = np.array([[law.mean() for law in laws]])
    actual = compute_standard_deviation(PredictiveDistribution(mean, probabilities, quantiles))
    assert actual[0] == approx([law.std() for law in laws], rel=0.02)


@pytest.mark.parametrize("probability", [0.025, 0.5, 0.9])
def test_sum_is_gamma_if_nonnegative_and_else_normal(probability):
    mean, deviation = np.full((2, 1), 10.0), np.full((2, 1), 5.0)
    lower = np.array([[0], [-np.inf]])
    sums = SumDistribution(mean, deviation, lower, np.inf, np.zeros(2, bool), np.inf)
    expected = [gamma(4, scale=2.5).ppf(probability), norm(10, 5).ppf(probability)]
    assert sums.compute_quantile(probability)[:, 0] == approx(expected, rel=1e-3)
