"""Each series' multiplicative effects of its covariates and of its shortest cycle.

Lag features are computed on the series divided by these, so that a past promotion does not count
as a higher level.
"""

from dataclasses import dataclass

import numpy as np

from manycast.core.arrays import FloatArray, divide_or_nan
from manycast.features.timeline import Timeline

_REFERENCE_COUNT = 4  # earlier values of the same phase, with which each value is compared
_PRIOR_SD = 0.3  # of a series' coefficient around the panel's, relative to its size
_MIN_PRIOR_SD = 0.015  # in log units per standard deviation of the covariate
_MAX_LOG_EFFECT = 2.5
_MIN_CYCLE_INDEX = 0.1


@dataclass(frozen=True)
class CovariateScaling:
    """Each array is (covariates,), and is learned from the training panel."""

    use_log: FloatArray  # 1 for a positive covariate such as a price, whose effect is an elasticity
    is_flag: FloatArray  # 1 if its values are 0 and 1

    @classmethod
    def learn(cls, timeline: Timeline) -> CovariateScaling:
        columns = [c.values[~np.isnan(c.values)] for c in timeline.covariates]
        return cls(
            np.array([len(x) > 0 and x.min() > 0 and x.max() > 1 for x in columns], float),
            np.array([((x == 0) | (x == 1)).all() for x in columns], float),
        )

    def build_design(self, timeline: Timeline) -> FloatArray:
        """Return (covariates, T), centred on each series' past. A missing value is 0."""
        design = np.zeros((len(timeline.covariates), len(timeline.y)))
        for row, covariate, use_log in zip(design, timeline.covariates, self.use_log, strict=True):
            x = covariate.values
            x = np.log(np.where(x > 0, x, np.nan)) if use_log else x
            means = timeline.average_by_series(np.where(np.isnan(timeline.y), np.nan, x))
            row[:] = np.nan_to_num(x - means[timeline.series])
        return design


class CovariateRegression:
    """Per-series normal equations of relative changes in `y` (T,) on changes in `design`."""

    def __init__(self, timeline: Timeline, y: FloatArray, design: FloatArray) -> None:
        position = np.arange(len(y)) - timeline.offsets[timeline.series]
        counts, y_sums, x_sums = np.zeros(len(y)), np.zeros(len(y)), np.zeros_like(design)
        for lag in timeline.cycles[0] * np.arange(1, _REFERENCE_COUNT + 1):
            is_known = ~np.isnan(y[:-lag]) & (position[lag:] >= lag)
            counts[lag:] += is_known
            y_sums[lag:] += np.where(is_known, y[:-lag], 0)
            x_sums[:, lag:] += design[:, :-lag] * is_known
        reference = divide_or_nan(y_sums, counts)
        # A log ratio, with an offset that keeps zeros and negative values finite.
        offset = 0.1 * timeline.average_by_series(np.abs(y))[timeline.series]
        ratios = divide_or_nan(np.maximum(y, 0) + offset, np.maximum(reference, 0) + offset)
        changes = np.log(ratios)
        x = (design - x_sums / np.maximum(counts, 1)) * ~np.isnan(changes)
        size = len(design)
        self._gram = np.zeros((len(timeline.panel), size, size))
        for i, j in zip(*np.triu_indices(size), strict=True):
            self._gram[:, i, j] = self._gram[:, j, i] = timeline.sum_by_series(x[i] * x[j])
        self._moments = np.stack([timeline.sum_by_series(row * changes) for row in x], axis=1)
        self._variances = timeline.average_by_series(changes**2) + 1e-6
        self._count = max(int(np.count_nonzero(~np.isnan(changes))), 1)

    def estimate_panel_prior(self) -> FloatArray:
        """Return (2, covariates): the pooled coefficients, and the precision of a series' own."""
        gram = self._gram.sum(axis=0)
        variances = np.where(gram.diagonal() > 1e-12, gram.diagonal() / self._count, 1)
        pooled = np.linalg.solve(gram + np.diag(variances), self._moments.sum(axis=0))
        spread = (_PRIOR_SD * pooled) ** 2 + _MIN_PRIOR_SD**2 / variances
        return np.array([pooled, 1 / spread])

    def estimate_coefficients(self, prior: FloatArray) -> FloatArray:
        """Return (N, covariates): ridge estimates, shrunk towards the panel's."""
        penalties = self._variances[:, None] * prior[1]
        gram = self._gram + penalties[:, :, None] * np.eye(penalties.shape[1])
        moments = self._moments + penalties * prior[0]
        coefficients: FloatArray = np.linalg.solve(gram, moments[:, :, None])[:, :, 0]
        return coefficients


def compute_log_effects(coefficients: FloatArray, design: FloatArray) -> FloatArray:
    """Return (n,) from `coefficients` (n, covariates) and `design` (covariates, n)."""
    effects: FloatArray = np.einsum("nc,cn->n", coefficients, design)
    return effects.clip(-_MAX_LOG_EFFECT, _MAX_LOG_EFFECT)


def estimate_cycle_indices(timeline: Timeline, y: FloatArray) -> FloatArray:
    """Return (T,): the series' mean of `y` at each point's phase, over its mean at all phases."""
    cycle, is_known = timeline.cycles[0], ~np.isnan(y)
    cells, size = timeline.series * cycle + timeline.phases, len(timeline.panel) * cycle
    sums, counts = (np.bincount(cells[is_known], w, size) for w in (np.abs(y[is_known]), None))
    means = np.repeat(timeline.average_by_series(np.abs(y)), cycle)
    # Shrunk by one pseudo-observation at the series' mean.
    indices = np.nan_to_num(divide_or_nan(sums + means, (counts + 1) * means), nan=1)
    floored: FloatArray = np.maximum(indices, _MIN_CYCLE_INDEX)[cells]
    return floored
