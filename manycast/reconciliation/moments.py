"""Convert between quantiles and the mean and standard deviation, which add up."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.special import gammaincinv, ndtr, ndtri, stdtrit

from manycast.core.arrays import BoolArray, FloatArray
from manycast.panel.distribution import PredictiveDistribution

_NORMAL_SCORES = np.linspace(-4, 4, 81)
_VARIATIONS = np.geomspace(1e-4, 30, 600)  # the coefficients of variation that are tabulated
_SUMMARY_PROBABILITIES = np.array([0.025, *np.arange(1, 10) / 10, 0.975])


def compute_standard_deviation(distribution: PredictiveDistribution) -> FloatArray:
    """Return (K, H), for a quantile function that is piecewise linear in the normal score.

    Only the deciles and the 95% interval are used, so that further levels do not change it.
    """
    distances = np.abs(distribution.probabilities[:, None] - _SUMMARY_PROBABILITIES)
    rows = np.flatnonzero(distances.min(axis=1) < 1e-9)
    scores = ndtri(distribution.probabilities[rows])
    basis = make_interp_spline(scores, np.eye(len(rows)), k=1)(_NORMAL_SCORES)
    density = np.exp(-(_NORMAL_SCORES**2) / 2)
    gram_matrix = basis.T * (density / density.sum()) @ basis
    centred = distribution.quantiles[rows] - distribution.mean
    variance = np.einsum("qkh,qkh->kh", np.einsum("pq,qkh->pkh", gram_matrix, centred), centred)
    deviation: FloatArray = np.sqrt(np.maximum(variance, 0))
    return deviation


@dataclass(frozen=True)
class SumDistribution:
    """The distributions of G × S sums: gamma if they cannot be negative, else normal."""

    mean: FloatArray  # (G, S)
    deviation: FloatArray  # (G, S)
    lower: FloatArray  # (G, S) the bounds on a sum
    upper: FloatArray  # (G, S)
    is_integer: BoolArray  # (G,)
    # Of the estimate of `deviation`. Its uncertainty widens the tails as in Student's t.
    degrees_of_freedom: float

    def compute_quantile(self, probability: float) -> FloatArray:
        """Return (G, S)."""
        score = float(np.clip(stdtrit(self.degrees_of_freedom, probability), -8, 8))
        variation = self.deviation / np.where(self.mean > 0, self.mean, np.inf)
        ratio = np.interp(variation, np.r_[0, _VARIATIONS], _tabulate_gamma_quantiles(score))
        quantile = np.where(self.lower >= 0, self.mean * ratio, self.mean + score * self.deviation)
        quantile = np.where(self.is_integer[:, None], np.round(quantile), quantile)
        return np.clip(quantile, self.lower, self.upper)


@lru_cache(maxsize=256)
def _tabulate_gamma_quantiles(score: float) -> FloatArray:
    """Return the quantile at a normal score over the mean, for 0 and each of `_VARIATIONS`."""
    shape = _VARIATIONS**-2
    ratios: FloatArray = np.r_[1, gammaincinv(shape, ndtr(score)) / shape]
    return ratios


def move_quantiles(
    quantiles: dict[str, FloatArray],
    mean: FloatArray,
    new_mean: FloatArray,
    is_nonnegative: BoolArray,
) -> dict[str, FloatArray]:
    """Return the named `quantiles`, each (N, H), of distributions moved from `mean` to `new_mean`.

    A non-negative distribution is scaled, up to a factor of 2, and otherwise it is shifted.
    Integer quantiles stay integers.
    """
    is_scaled = is_nonnegative[:, None] & (mean > 0)
    factor = np.where(is_scaled, np.minimum(new_mean / np.where(is_scaled, mean, 1), 2), 1)
    shift = np.where(is_scaled & (factor < 2), 0, new_mean - factor * mean)
    is_integer = np.all([(x == np.round(x)) | np.isnan(x) for x in quantiles.values()], axis=(0, 2))
    moved = {name: factor * x + shift for name, x in quantiles.items()}
    return {name: np.where(is_integer[:, None], np.round(x), x) for name, x in moved.items()}
