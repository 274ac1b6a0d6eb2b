"""Bayesian model averaging over LGT smoothers, with an empirical Bayes prior from the panel."""

from functools import partial

import numpy as np

from manycast.core.arrays import FloatArray, IntArray
from manycast.core.kernels import compile_kernel
from manycast.models.base import GlobalModel, ModelTags, forecast_each_fold
from manycast.models.inputs import GlobalTrainingSet, ModelInput, ModelInputBatch, ModelState
from manycast.models.lgt import LgtCandidates, LgtFilter, sample_candidates
from manycast.models.registry import register_model
from manycast.panel.forecast_batch import Forecast, ForecastBatch

_MAX_PRIOR_SERIES = 400
_MIN_PRUNING_SERIES = 2000
_UNIFORM_PRIOR_WEIGHT = 40  # in series
_LIKELIHOOD_EXPONENT = 0.7  # tuned; a tempered posterior allows for misspecification
_MIN_RELATIVE_WEIGHT = 1e-4  # a candidate below this fraction of the largest weight is dropped


@register_model
class GlobalSmoothing(GlobalModel):
    """Bayesian exponential smoothing with growth, whose prior is learned from the panel."""

    name: str = "pooled_smoothing"
    tags = ModelTags(
        uses_adjusted_history=True,
        point_statistic="median",
        min_length=4,
        max_history_length=150,
        supports_transform=False,  # the candidates range from additive to multiplicative
        cost_ms=0.6,
    )

    def train(self, training_set: GlobalTrainingSet) -> ModelState:
        """Estimate the candidates' mixture weights by expectation maximization."""
        context, m = training_set.context, training_set.context.season_lengths[0]
        candidates = sample_candidates(m, context.seed)
        tails = (y[-max(self.tags.max_history_length, 6 * m) :] for y in training_set.series)
        series = [y for y in tails if len(y) >= self.tags.min_length and np.ptp(y)]
        sample = np.random.default_rng(context.seed).permutation(len(series))[:_MAX_PRIOR_SERIES]
        filters = (LgtFilter(series[i], m, context.periods_per_year, candidates) for i in sample)
        finite = [lgt.log_evidence for lgt in filters if np.isfinite(lgt.log_evidence).all()]
        prior = np.ones(len(candidates.alpha))
        log_evidence = np.reshape(finite, (-1, len(prior)))
        likelihoods = np.exp(log_evidence - log_evidence.max(axis=1, keepdims=True))
        likelihoods[likelihoods < 1e-30] = 0  # subnormal numbers are slow
        for _ in range(20):
            counts = prior * (1 / (likelihoods @ prior) @ likelihoods)
            prior = counts + _UNIFORM_PRIOR_WEIGHT / len(prior)
        # A large panel keeps only the more probable half of the candidates, which is twice as fast.
        kept_count = len(prior) // (2 if len(series) >= _MIN_PRUNING_SERIES else 1)
        kept = np.sort(np.argsort(-prior, kind="stable")[:kept_count])
        return {
            "prior": prior[kept] / prior[kept].sum(),
            "candidates": np.array(candidates)[:, kept],
        }

    def forecast_batch(self, batch: ModelInputBatch) -> ForecastBatch:
        assert batch.state is not None
        candidates = LgtCandidates(*batch.state["candidates"].copy())
        return forecast_each_fold(partial(_forecast_fold, candidates), batch)


def _compute_interquartile_mean(paths: FloatArray, weights: FloatArray) -> FloatArray:
    """Return (h,) from `paths` (h, candidates). A few diverging paths cannot move it."""
    return _average_middle_half(paths, paths.argsort(axis=1), weights)


@compile_kernel
def _average_middle_half(paths: FloatArray, order: IntArray, weights: FloatArray) -> FloatArray:
    means = np.zeros(len(paths))
    for step in range(len(paths)):
        cumulative = 0.0
        for candidate in order[step]:
            start, cumulative = max(cumulative, 0.25), cumulative + weights[candidate]
            if cumulative > start:
                means[step] += 2 * (min(cumulative, 0.75) - start) * paths[step, candidate]
            if cumulative >= 0.75:
                break
    return means


def _forecast_fold(candidates: LgtCandidates, data: ModelInput) -> Forecast:
    assert data.state is not None
    context, m = data.context, data.context.season_lengths[0]
    lgt = LgtFilter(data.y, m, context.periods_per_year, candidates)
    log_likelihoods = _LIKELIHOOD_EXPONENT * lgt.log_evidence
    weights = np.exp(log_likelihoods - log_likelihoods.max()) * data.state["prior"]
    weights *= weights > _MIN_RELATIVE_WEIGHT * weights.max()
    weights /= weights.sum()
    kept = weights.nonzero()[0]
    paths, variances = lgt.forecast_paths(data.horizon, kept)
    point, has_season = _compute_interquartile_mean(paths, weights[kept]), lgt.season_length > 1
    terms = ["alpha", "beta", "trend_share", "curvature", "noise_power"]
    terms += ["gamma", "season_share"] * has_season
    return Forecast(
        lgt.invert_scaling(point),
        lgt.invert_scaling(lgt.compute_fitted(weights)),
        np.sqrt((variances + (paths - point[:, None]) ** 2) @ weights[kept]) * lgt.unit,
        f"Bayesian smoothing with growth{' and season' * has_season}",
        coefficients={term: getattr(candidates, term).dot(weights) for term in terms},
    )
