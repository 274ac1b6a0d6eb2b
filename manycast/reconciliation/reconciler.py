"""Reconcile the forecasts of series and groups, window by window."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import vstack

from manycast.core.arrays import BoolArray, FloatArray
from manycast.panel.folds import FUTURE, TEST
from manycast.panel.panel import Panel
from manycast.reconciliation.error_history import ErrorHistory
from manycast.reconciliation.hierarchy import Grouping
from manycast.reconciliation.history import fill_gaps_forward, take_periods
from manycast.reconciliation.mint import reconcile_means
from manycast.reconciliation.moments import move_quantiles
from manycast.reconciliation.window import Window

# Errors on validation folds were insensitive to these. They matter where one side is far better.
_PRIOR_PERIOD_COUNT = 12
_ERROR_RATIO_EXPONENT = 4
_MAX_VARIANCE_RATIO = 10


class Reconciler:
    """MinT with a diagonal covariance. Windows must come in ascending order of cutoff.

    A series' entry is the variance of its forecast. Since the diagonal treats the members' errors
    as independent, a group's entry is the sum of theirs: its own variance, which includes their
    covariances, would leave a large group without weight. That sum is multiplied by a power of the
    ratio between the earlier errors of the group's own forecast and those of its members' sum.
    """

    def __init__(
        self, panel: Panel, groupings: Sequence[Grouping], is_member: BoolArray, horizon: int
    ) -> None:
        """`is_member` (N,) flags the series that the groups' own forecasts cover."""
        self._panel, self._is_member = panel, is_member[:, None]
        self._filled = fill_gaps_forward(panel)
        self._matrix = vstack([grouping.summing_matrix for grouping in groupings], format="csr")
        self._levels = np.repeat(np.arange(len(groupings)), list(map(len, groupings)))
        # The forecast of a group with one member says nothing new.
        self._is_aggregate = self._matrix @ self._is_member.astype(float) > 1
        self._own_errors, self._summed_errors = (
            ErrorHistory((len(self._levels), horizon)) for _ in range(2)
        )

    def reconcile(self, window: Window, group_mean: FloatArray) -> Window:
        """`group_mean` (G, H) has the groups' own forecasts, in the order of the groupings."""
        has_forecast = self._is_member & ~np.isnan(window.mean)
        mean = np.where(has_forecast, window.mean, 0)
        variance = np.where(has_forecast, window.deviation, 0) ** 2
        # A group's forecast includes members without one: subtract their seasonal naive forecast.
        season_length = self._panel.calendar.season_length
        periods = window.cutoff + 1 - season_length + np.arange(mean.shape[1]) % season_length
        fallback = np.nan_to_num(take_periods(self._filled, periods))
        target = group_mean - self._matrix @ np.where(self._is_member & ~has_forecast, fallback, 0)
        target = np.where(self._is_aggregate, target, np.nan)
        lower, upper = window.get_bounds()
        reconciled = reconcile_means(
            self._matrix,
            mean,
            variance,
            target,
            self._matrix @ variance * self._estimate_variance_ratios(window.cutoff)[:, None],
            np.where(has_forecast, lower, 0),
            np.where(has_forecast, upper, 0),
        )
        if window.split not in (TEST, FUTURE):
            self._record_errors(window, has_forecast, target)
        reconciled = np.where(has_forecast, reconciled, window.mean)
        moved = move_quantiles(window.quantiles, window.mean, reconciled, window.lower[:, 0] >= 0)
        quantiles = {name: np.clip(values, lower, upper) for name, values in moved.items()}
        for values in (reconciled, *quantiles.values()):
            rows = window.is_running_total
            values[rows] = np.maximum.accumulate(values[rows], axis=1)
        return replace(window, mean=reconciled, quantiles=quantiles)

    def _record_errors(self, window: Window, has_forecast: BoolArray, target: FloatArray) -> None:
        errors = take_periods(self._panel, window.periods) - window.mean
        is_known = has_forecast & ~np.isnan(errors)
        summed = self._matrix @ np.where(is_known, errors, 0)
        own = summed + self._matrix @ np.where(has_forecast, window.mean, 0) - target
        # Members without an actual count as exact, which requires that they are few.
        counts, known_counts = (self._matrix @ x.astype(float) for x in (has_forecast, is_known))
        own[known_counts <= 0.9 * counts] = np.nan
        self._own_errors.add_window(window.cutoff, own)
        self._summed_errors.add_window(window.cutoff, np.where(np.isnan(own), np.nan, summed))

    def _estimate_variance_ratios(self, cutoff: int) -> FloatArray:
        """Return (G,). Each group's log ratio is shrunk to its grouping's, and that to 0."""
        own, summed = (x.get_known_errors(cutoff) for x in (self._own_errors, self._summed_errors))
        own_sums, summed_sums = (np.nansum(np.abs(x.values), axis=(0, 2)) for x in (own, summed))
        is_known = own_sums + summed_sums > 0
        log_ratios = np.where(is_known, np.log(own_sums / summed_sums), 0).clip(-1, 1)
        pooled = np.bincount(self._levels, log_ratios) / np.bincount(self._levels, is_known).clip(1)
        weight = own.period_count / (own.period_count + _PRIOR_PERIOD_COUNT)
        exponents = weight * _ERROR_RATIO_EXPONENT * (log_ratios + pooled[self._levels]) / 2
        ratios: FloatArray = np.exp(exponents).clip(1 / _MAX_VARIANCE_RATIO, _MAX_VARIANCE_RATIO)
        return ratios
