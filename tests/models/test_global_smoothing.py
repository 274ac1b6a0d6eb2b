"""The Bayesian smoother, on series whose future is known."""

import numpy as np
import pytest
from pytest import approx

from manycast.models.global_smoothing import GlobalSmoothing
from manycast.models.inputs import GlobalTrainingSet
from manycast.models.lgt import LgtFilter, sample_candidates
from tests.models.batches import forecast_series, make_context

TIME = np.arange(72.0)
WAVE = np.sin(TIME * np.pi / 6)


def forecast_smoothing(y, horizon, season=1, pool=()):
    model = GlobalSmoothing()
    state = model.train(GlobalTrainingSet([y, *pool], make_context([season], horizon)))
    return forecast_series(model, [y], horizon, [season], state)


@pytest.mark.parametrize(
    ("y", "season"),
    [
        (100 + 3 * TIME, 1),
        (100 * 1.05**TIME, 1),
        (30 - 2 * TIME, 1),
        (100 * 1.004**TIME * (1 + 0.3 * WAVE), 12),
        (10 * WAVE, 12),
        (np.maximum(10 * WAVE, 0), 12),
        (1e9 + WAVE, 12),
        (1e-30 * (3 + WAVE), 12),
    ],
    ids=["line", "compound", "falling", "seasonal", "signed", "zeros", "offset", "tiny"],
)
def test_when_a_series_has_no_noise_then_its_pattern_continues(y, season):
    result = forecast_smoothing(y[:66], 6, season)
    assert result.point[0] == approx(y[66:], abs=0.03 * np.ptp(y))
    assert result.fitted[-12:] == approx(y[54:66], abs=0.03 * np.ptp(y))


def test_when_the_panel_grows_then_a_short_noisy_series_is_expected_to():
    rng = np.random.default_rng(0)
    flat = np.array([100.0, 108, 95, 104, 100])

    def estimate_growth(rate):
        pool = 100 * np.exp(np.cumsum(rng.normal(rate, 0.06, (200, 20)), axis=1))
        return forecast_smoothing(flat, 4, pool=pool).point[0, -1] / 100 - 1

    assert estimate_growth(0.09) > 0.1
    assert estimate_growth(-0.04) < 0


def test_when_the_panel_is_large_then_half_of_the_candidates_forecast_alike():
    pool = 100 * np.exp(np.cumsum(np.random.default_rng(0).normal(0.04, 0.06, (2000, 20)), axis=1))
    model, context = GlobalSmoothing(), make_context([1], 4)
    full, pruned = (model.train(GlobalTrainingSet(list(pool[n:]), context)) for n in (1, 0))
    assert (len(full["prior"]), len(pruned["prior"])) == (1024, 512)
    expected, actual = (forecast_series(model, pool[:20], 4, state=s).point for s in (full, pruned))
    assert actual == approx(expected, rel=0.03)


def test_when_the_last_value_is_an_outlier_then_the_forecast_hardly_moves():
    y = np.random.default_rng(0).normal(100, 2, 60)
    y[-1] = 1000
    assert forecast_smoothing(y, 6, 12).point[0] == approx(100, abs=8)


def test_when_series_are_random_walks_then_standard_errors_grow_with_the_root_of_the_step():
    walks = 1000 + np.cumsum(np.random.default_rng(0).normal(0, 5, (30, 100)), axis=1)
    se = forecast_series(GlobalSmoothing(), walks, 9).standard_error.mean(axis=0)
    assert se == approx(5 * np.sqrt(np.arange(1, 10)), rel=0.2)


def test_when_series_are_erratic_then_forecasts_stay_finite_and_bounded():
    rng = np.random.default_rng(0)
    for _ in range(60):
        n, season = rng.integers(4, 60), rng.choice([1, 4, 7, 12])
        y = rng.standard_cauchy(n) * (rng.random(n) < rng.uniform(0.2, 1.5))
        y[0] += 1
        y = np.abs(y) + rng.choice([0, 1e-9, 5]) if rng.random() < 0.7 else y
        result = forecast_smoothing(y, 12, int(season))
        assert np.isfinite(result.standard_error).all()
        assert np.abs(result.point[0]).max() < 20 * np.abs(y).max()


def filter_with_loop(y, m, candidate):
    """Return the log evidence and the next forecast of one candidate, for `y` with a mean of 1."""
    alpha, beta, gamma, trend_share, curvature, power, share, threshold = candidate[:8]
    location, spread = np.array(candidate[8:]) / m
    first, second = np.log(y[: 2 * m]).reshape(2, m)
    first = first - (second - first).mean() / m * np.arange(m)
    season = np.exp((first - first.mean()) * share)
    level, trend, scale, rows = y[0] / season[0], 0, np.abs(np.log(y[m:] / y[:-m])).mean(), []
    for t in range(1, len(y)):
        index = season[t % m]
        if t >= m:
            error = y[t] - (level + trend_share * trend) * index
            rows.append((error, level**curvature * index, (level * index) ** power))
        error = np.clip(y[t] / (index * level) - 1, -threshold * scale, threshold * scale)
        scale, change = 0.85 * scale + 0.165 * abs(error), max(alpha, 1 / (t + 1)) * error
        level, trend = level * (1 + change), trend + beta * (level * change - trend)
        if t >= m > 1:
            rate = max(gamma * share, share / (1 + share * (t // m)))
            season[t % m] *= ((1 + error) / (1 + change / 2)) ** rate
    errors, slopes, sizes = np.array(rows).T
    r, x, growth, weights = errors / sizes, slopes / sizes, location, np.ones(len(rows))
    variance = np.mean((r - growth * x) ** 2) / 2
    for _ in range(2):
        prior = 2 / (spread**2 + (growth - location) ** 2)
        precision = weights @ x**2 / variance + prior
        growth = (weights @ (x * r) / variance + location * prior) / precision
        variance = weights @ (r - growth * x) ** 2 / (len(r) - 1)
        weights = 6 / (5 + (r - growth * x) ** 2 / variance)
    evidence = 3 * np.log(weights).sum() - np.log(sizes).sum() - np.log(precision) / 2
    evidence -= (len(r) - 1) / 2 * np.log(variance) + np.log(
        spread + (growth - location) ** 2 / spread
    )
    return evidence, (level + growth * level**curvature + trend_share * trend) * season[len(y) % m]


@pytest.mark.parametrize("season", [1, 12])
def test_when_the_filter_is_vectorized_then_it_agrees_with_a_plain_loop(season):
    y = 1.02**TIME * (1 + 0.2 * WAVE) * np.random.default_rng(0).lognormal(0, 0.05, 72)
    candidates, indices = sample_candidates(season, 0), np.arange(0, 512, 37)
    lgt = LgtFilter(y, season, season, candidates)
    expected = [
        filter_with_loop(y / y.mean(), season, row) for row in np.array(candidates).T[indices]
    ]
    evidence, forecasts = np.array(expected).T
    assert lgt.log_evidence[indices] == approx(evidence, abs=1e-3)
    assert lgt.forecast_paths(1, indices)[0][0] == approx(forecasts, rel=1e-5)
