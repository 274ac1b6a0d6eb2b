"""The distribution of standardized errors, as a function of the coefficient of variation (CV).

A step's CV is its error scale over its point forecast. A non-negative series with a high CV must be
skewed, so quantiles are estimated at several knots of the CV and interpolated between them.

Backtests share their dates, so the location of their errors is mostly one common shock that will
not recur. Their shape does recur. Location is therefore used only to find where a noisy series'
point forecast lies relative to its median and its mean; the rest of it widens the intervals.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import gammaincinv, ndtr, stdtrit

from manycast.core.arrays import BoolArray, FloatArray, IntArray
from manycast.intervals.fold_profiles import INTERMITTENT, NOISY, SMOOTH

KNOTS = 0.05 * 2.0 ** np.arange(9)
GRID_RESOLUTION = 16  # grid points from one knot to the next
GRID_SIZE = GRID_RESOLUTION * (len(KNOTS) - 1) + 1
_MAX_ERROR = 20  # in a mean; a larger standardized error is a structural break
_PRIOR_TAIL_SIZE = 3  # the prior counts for this many errors beyond a quantile
_PRIOR_SKEW_SIZE = 30  # and for this many errors in the mean and the median
# A smooth series' mean minus its median is at most this many CVs; it is 0.5 for log-normal noise.
_MAX_SMOOTH_GAP = 2
# Of the point forecast. A smooth series with a high CV has usually had a structural break.
_MAX_SMOOTH_PRIOR_SHIFT = 0.02
_PRIOR_CENTERING = 0.4  # a median-type point lies this share of the way to the mean; tuned
_MAX_CENTERING = (-1.5, 1.0)  # the median minus the point, in units of the mean minus the median


def get_grid_indices(cv: FloatArray) -> IntArray:
    """Return the nearest grid point to each CV, which may not be NaN."""
    position = np.log2(np.clip(cv, KNOTS[0], KNOTS[-1]) / KNOTS[0])
    indices: IntArray = np.rint(GRID_RESOLUTION * position).astype(np.int64)
    return indices


@dataclass(frozen=True)
class ErrorSample:
    """n backtest errors of one noise class, in ascending order. Each array is (n,)."""

    errors: FloatArray  # actual minus point, over the scale
    grid_indices: IntArray
    folds: IntArray
    total_weights: FloatArray  # each error's weight in a sum over series
    is_zero: BoolArray  # whether the actual is

    def select(self, rows: IntArray) -> Self:
        return type(self)(*(values[rows] for values in vars(self).values()))


def make_prior(probabilities: FloatArray, sample_size: float) -> FloatArray:
    """Return (knots, Q): quantiles of a standardized gamma variable, with Student's t tails.

    Forecast errors have heavier tails than the normal distribution. The tails are wider still if
    the scale was estimated from a small effective `sample_size`.
    """
    # Scaled by 0.84, this t distribution has the mean absolute value of the standard normal.
    scores = stdtrit(5, probabilities) * (0.84 + 0.16 * 10 / (10 + sample_size))
    tails = ndtr(np.clip(scores, -7, 7))
    cv = np.r_[1e-3, np.minimum(KNOTS[1:], 3.2)][:, None]
    quantiles: FloatArray = (gammaincinv(cv**-2, tails) * cv**2 - 1) / cv
    return quantiles


def estimate_shape(
    sample: ErrorSample,
    noise_class: int,
    probabilities: FloatArray,
    prior: FloatArray,
    is_point_mean: bool,
) -> FloatArray:
    """Return (GRID_SIZE, Q + 1): the error's quantiles and its mean. -inf is an actual of zero."""
    prior_median = prior[:, np.searchsorted(probabilities, 0.5), None]
    # Columns: quantiles about the median, mean minus median, median, share of zeros.
    is_median = (not is_point_mean) & (KNOTS[:, None] < 4)
    table = np.hstack(
        [
            prior - prior_median,
            -prior_median,
            prior_median * np.where(is_median, _PRIOR_CENTERING, 1) * (noise_class != SMOOTH),
            np.exp(-(KNOTS[:, None] ** -2)),
        ]
    )
    if noise_class == SMOOTH:
        table[:, -3] = np.minimum(table[:, -3], _MAX_SMOOTH_PRIOR_SHIFT / KNOTS)
    positions = sample.grid_indices / GRID_RESOLUTION
    for knot in range(len(KNOTS)) if len(positions) else ():
        weights = 1 - np.abs(positions - knot)
        if not len(rows := np.flatnonzero(weights > 0)):
            continue
        estimate, shares = _estimate_knot(
            sample.select(rows), weights[rows], noise_class, probabilities
        )
        table[knot] += shares * (estimate - table[knot])
    if noise_class == SMOOTH:
        table[:, -3] = np.clip(table[:, -3], -_MAX_SMOOTH_GAP * KNOTS, _MAX_SMOOTH_GAP * KNOTS)
    lower, fraction = np.divmod(np.arange(GRID_SIZE), GRID_RESOLUTION)
    slopes = np.diff(table, axis=0, append=table[-1:]) / GRID_RESOLUTION
    grid = table[lower] + fraction[:, None] * slopes[lower]
    shape: FloatArray = grid[:, :-2] + grid[:, -2:-1]
    # Shrinkage differs by quantile, so they can cross. The median stays where it is.
    middle = int(np.searchsorted(probabilities, 0.5))
    shape[:, middle:-1] = np.maximum.accumulate(shape[:, middle:-1], axis=1)
    shape[:, middle::-1] = np.minimum.accumulate(shape[:, middle::-1], axis=1)
    if noise_class == INTERMITTENT:
        shape[:, :-1][probabilities <= grid[:, -1:]] = -np.inf
    return shape


def _estimate_knot(
    sample: ErrorSample, weights: FloatArray, noise_class: int, probabilities: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return a row of `estimate_shape`'s table, and the weight of each column against the prior."""
    errors = sample.errors
    median = float(_compute_quantiles(errors, weights, np.array(0.5)))
    clipped = np.clip(errors, -_MAX_ERROR, _MAX_ERROR)
    gap = np.average(clipped, weights=weights * sample.total_weights) - np.clip(
        median, -_MAX_ERROR, _MAX_ERROR
    )
    center = 0.0
    if noise_class in (NOISY, INTERMITTENT):
        center = float(np.clip(median, *np.multiply(_MAX_CENTERING, max(gap, 0))))
    # The rest of the location is a shock whose sign is unknown in advance.
    mirrored = np.r_[errors, errors - 2 * (median - center)]
    order = np.argsort(mirrored, kind="stable")
    quantiles = _compute_quantiles(mirrored[order], np.r_[weights, weights][order], probabilities)
    quantiles = np.where(probabilities == 0.5, 0, quantiles - center)
    # The steps of one fold are correlated, so they count for less than their number.
    step_counts = np.bincount(sample.folds, weights)
    step_counts = step_counts[step_counts > 0]
    exponent = 0.25 if noise_class == SMOOTH else 0.75
    size = np.minimum(step_counts, step_counts**exponent).sum()
    tail_sizes = size * np.minimum(probabilities, 1 - probabilities)
    return (
        np.r_[quantiles, gap, center, np.average(sample.is_zero, weights=weights)],
        np.r_[tail_sizes / (tail_sizes + _PRIOR_TAIL_SIZE), [size / (size + _PRIOR_SKEW_SIZE)] * 3],
    )


def _compute_quantiles(
    values: FloatArray, weights: FloatArray, probabilities: FloatArray
) -> FloatArray:
    """Given n ascending `values`, the next is below the k-th with probability k / (n + 1)."""
    cumulative, extra = np.cumsum(weights), weights.mean()
    ranks = (cumulative - (weights - extra) / 2) / (cumulative[-1] + extra)
    return np.asarray(np.interp(probabilities, ranks, values))
