"""Predictive distributions against the known distributions of simulated series.

The point forecasts are given, so that these tests measure the calibration alone.
"""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from manycast.ensembles.auto import Auto
from manycast.intervals.estimator import DistributionEstimator
from manycast.intervals.fold_profiles import FoldProfiles
from manycast.panel.folds import FUTURE
from manycast.panel.forecast_batch import ForecastBatch
from manycast.pipeline.model_lookup import get_builtin_models
from manycast.pipeline.problem import define_problem
from manycast.readers import read_dataset
from schemas.settings import Settings
from tests.panels import make_monthly_frame

SERIES_COUNT, LENGTH, HORIZON = 600, 60, 12
LEVELS = np.exp(np.random.default_rng(0).uniform(0, 3, (SERIES_COUNT, 1)))
SEASON = np.where(np.arange(LENGTH + HORIZON) % 12 == 11, 2.0, 1)


@pytest.fixture(scope="module")
def template():
    """The folds of a monthly panel. Tests replace its values."""
    frame = make_monthly_frame({f"s{i:03}": np.arange(LENGTH) for i in range(SERIES_COUNT)})
    settings = Settings(horizon=HORIZON, models=["mean"])
    return define_problem(read_dataset(frame, settings), settings).all_folds


def estimate(partition, values, point, standard_error, model=None, is_new=None, **settings):
    """Return the distributions of all folds. The arrays broadcast to (series, periods)."""
    panel = replace(partition.panel, values=values[:, :LENGTH].ravel(), is_new=is_new)
    partition = replace(partition, panel=panel)
    forecasts = ForecastBatch.allocate(partition.statistics.offsets, HORIZON)
    index = partition.folds.series[:, None], partition.lengths[:, None] + np.arange(HORIZON)
    forecasts.point, forecasts.standard_error = (
        np.broadcast_to(x, values.shape)[index].astype(float) for x in (point, standard_error)
    )
    forecasts.is_fitted[:] = True
    with np.errstate(all="ignore"):
        profiles = FoldProfiles.from_partition(partition)
        model = model or Auto()
        is_mean = np.full(len(partition), model.tags.point_statistic == "mean")
        inputs = partition, profiles, forecasts, is_mean
        return DistributionEstimator(Settings(**settings), model, *inputs).estimate(*inputs)


def estimate_future(partition, *arguments, **options):
    distribution = estimate(partition, *arguments, **options)
    return distribution.select(partition.folds.split == FUTURE, HORIZON)


def draw(law, seed=1):
    return law.rvs((SERIES_COUNT, LENGTH + HORIZON), random_state=seed).astype(float)


def compute_tails(law, distribution, rows=slice(None)):
    """Return the true percent of actuals below and above the 80% interval."""
    lower, upper = distribution.get_interval(80)
    return 100 * law.cdf(lower - 1e-9)[rows].mean(), 100 * law.sf(upper)[rows].mean()


CONTINUOUS_LAWS = {
    "lognormal": stats.lognorm(0.8, scale=LEVELS),
    "gamma": stats.gamma(1.5, scale=LEVELS),
}
COUNT_LAWS = {
    "negative_binomial": stats.nbinom(2, 2 / (2 + LEVELS)),
    "poisson": stats.poisson(LEVELS),
}


@pytest.mark.parametrize("mean_share", [0, 0.5, 1])
@pytest.mark.parametrize("name", CONTINUOUS_LAWS)
def test_when_data_is_skewed_then_the_mean_adds_up_and_both_tails_hold(template, name, mean_share):
    law = CONTINUOUS_LAWS[name]
    point = mean_share * law.mean() + (1 - mean_share) * law.median()
    result = estimate_future(template, draw(law), point, law.std())
    assert result.mean.mean() == approx(law.mean().mean(), rel=0.02)
    assert result.median.mean() == approx(law.median().mean(), rel=0.03)
    assert compute_tails(law, result) == approx((10, 10), abs=2)
    assert (np.diff(result.quantiles, axis=0) >= 0).all()
    assert result.quantiles.min() >= 0


@pytest.mark.parametrize("name", COUNT_LAWS)
def test_when_data_is_counts_then_quantiles_are_the_nearest_integers(template, name):
    law = COUNT_LAWS[name]
    result = estimate_future(template, draw(law), (law.mean() + law.median()) / 2, law.std())
    assert (result.quantiles == result.quantiles.round()).all()
    assert result.mean.mean() == approx(law.mean().mean(), rel=0.02)
    expected = 100 * law.cdf(law.ppf(0.1) - 1).mean(), 100 * law.sf(law.ppf(0.9)).mean()
    assert compute_tails(law, result) == approx(expected, abs=2)


def test_when_a_panel_mixes_skewed_and_smooth_series_then_each_kind_is_calibrated(template):
    is_smooth = np.arange(SERIES_COUNT) % 2 == 0
    law = stats.lognorm(np.where(is_smooth, 0.03, 0.9)[:, None], scale=LEVELS)
    result = estimate_future(template, draw(law), law.median(), law.std())
    for rows, tolerance in ((is_smooth, 0.002), (~is_smooth, 0.04)):
        assert result.mean[rows].mean() == approx(law.mean()[rows].mean(), rel=tolerance)
        assert compute_tails(law, result, rows) == approx((10, 10), abs=2)


@pytest.mark.parametrize("size", [1, 2.5])
def test_when_demand_is_intermittent_then_the_median_is_zero_and_the_mean_is_not(template, size):
    law = stats.bernoulli(0.25)
    result = estimate_future(template, size * draw(law), size * 0.25, size * law.std())
    assert not result.median.any()
    assert result.mean.min() > 0
    assert result.mean.mean() == approx(size * 0.25, rel=0.03)
    assert np.median(result.get_quantile(0.9)) == approx(size, rel=0.15)


def test_when_a_model_estimates_means_then_its_point_is_the_mean(template):
    law, model = CONTINUOUS_LAWS["lognormal"], get_builtin_models()["mean"].model_validate({})
    result = estimate_future(template, draw(law), law.mean(), law.std(), model)
    assert (result.mean == law.mean()).all()
    assert result.median.mean() == approx(law.median().mean(), rel=0.03)


def test_when_intervals_are_the_models_own_then_the_mean_is_the_same(template):
    law = CONTINUOUS_LAWS["gamma"]
    calibrated, normal = (
        estimate_future(template, draw(law), law.median(), law.std(), intervals=method)
        for method in ("calibrated", "model")
    )
    assert (calibrated.mean == normal.mean).all()


def test_when_medians_are_requested_then_the_point_is_kept(template):
    law, options = CONTINUOUS_LAWS["gamma"], {"transform": "log", "back_transform": "median"}
    result = estimate_future(template, draw(law), law.median(), law.std(), **options)
    assert (result.mean == law.median()).all()


def test_when_all_backtests_share_a_shock_then_it_moves_no_forecast(template):
    values = draw(stats.norm(100, 3))
    values[:, 36:LENGTH] -= 8
    result = estimate_future(template, values, 100, 3)
    assert result.mean == approx(100, abs=0.3)
    assert (result.median == 100).all()
    lower, upper = result.get_interval(80)
    assert (lower + upper).mean() / 2 == approx(100, abs=0.5)
    assert lower.mean() < 92


@pytest.mark.parametrize("error_factor", [1, SEASON], ids=["constant", "proportional"])
def test_when_december_is_twice_as_high_then_only_its_interval_is_wider(template, error_factor):
    values = SEASON * draw(stats.norm(100, 5))
    result = estimate_future(template, values, 100 * SEASON, 5 * error_factor)
    lower, upper = result.get_interval(80)
    widths = (upper - lower).mean(axis=0)
    assert widths[11] / widths[10] == approx(2, abs=0.3)
    assert widths[:11] == approx(2 * 1.2816 * 5, rel=0.15)


@pytest.mark.parametrize("method", ["calibrated", "model"])
def test_when_a_step_is_closed_then_it_is_zero_and_other_steps_are_calibrated(template, method):
    law, is_open = stats.norm(7 * LEVELS, LEVELS), np.arange(LENGTH + HORIZON) % 3 != 1
    arrays = (x * is_open for x in (draw(law), law.median(), law.std()))
    result = estimate_future(template, *arrays, intervals=method)
    steps = is_open[LENGTH:]
    assert not result.mean[:, ~steps].any()
    assert not result.quantiles[:, :, ~steps].any()
    open_steps = replace(result, quantiles=result.quantiles[:, :, steps])
    assert compute_tails(law, open_steps) == approx((10, 10), abs=2)


def test_when_a_series_is_new_then_its_intervals_are_wider_about_the_same_mean(template):
    values, is_new = draw(stats.norm(100, 10)), np.arange(SERIES_COUNT) < 50
    result = estimate_future(template, values, 100, 10, is_new=is_new)
    lower, upper = result.get_interval(80)
    assert (upper - lower)[is_new].mean() > 3 * (upper - lower)[~is_new].mean()
    assert result.mean == approx(100, abs=1)


@pytest.mark.parametrize("name", ["lognormal", "poisson"])
def test_when_later_values_change_then_no_earlier_distribution_does(template, name):
    law, length = (CONTINUOUS_LAWS | COUNT_LAWS)[name], 48
    values, changed = draw(law), draw(law)
    changed[:, length:] = 2.7 * changed[:, length:] - 1  # no longer integer or non-negative
    before, after = (estimate(template, y, law.median(), law.std()) for y in (values, changed))
    is_earlier = template.lengths <= length
    assert (template.lengths == length).any()
    assert (before.mean[is_earlier] == after.mean[is_earlier]).all()
    assert (before.quantiles[:, is_earlier] == after.quantiles[:, is_earlier]).all()
    assert (before.mean[~is_earlier] != after.mean[~is_earlier]).any()
