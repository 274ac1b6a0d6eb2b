"""The `total_scores` table: the backtests of every level, pooled over nodes and windows."""

from collections import defaultdict
from typing import Any

import numpy as np

from manycast.core.arrays import FloatArray
from manycast.panel.folds import SPLIT_NAMES
from manycast.reconciliation.hierarchy import Grouping
from manycast.reconciliation.levels import LevelForecast


class TotalScores:
    def __init__(self, is_reconciled: bool) -> None:
        self._is_reconciled = is_reconciled
        self._sums: dict[tuple[str | None, str, int], FloatArray] = defaultdict(lambda: np.zeros(7))

    def add_window(
        self,
        grouping: Grouping | None,
        span: str,
        split: int,
        forecast: LevelForecast,
        base_mean: FloatArray,
    ) -> None:
        """`base_mean` (G, S) is the mean before reconciliation."""
        bounds = forecast.compute_quantiles({"lo_80": 0.1, "hi_80": 0.9}).values()
        actual, mean, base, lower, upper = (
            values[forecast.has_forecast]
            for values in (forecast.actuals, forecast.distribution.mean, base_mean, *bounds)
        )
        rounding = 1e-12 * np.abs(actual)
        terms = (
            *(np.abs(actual), np.abs(mean - actual), np.abs(base - actual), mean - actual),
            *(actual < lower - rounding, actual > upper + rounding),
        )
        key = (grouping.name if grouping else None, span, split)
        self._sums[key] += np.array([len(actual), *(term.sum() for term in terms)], float)

    def get_rows(self) -> list[dict[str, Any]]:
        return [
            {
                "grouping": grouping,
                "span": span,
                "split": SPLIT_NAMES[split],
                "points": int(count),
                "wape": 100 * error / magnitude,
                "unreconciled_wape": 100 * base_error / magnitude if self._is_reconciled else None,
                "percent_bias": 100 * bias / magnitude,
                "coverage_80": 100 * (count - below - above) / count,
                "below_80": 100 * below / count,
                "above_80": 100 * above / count,
            }
            for (grouping, span, split), sums in self._sums.items()
            for count, magnitude, error, base_error, bias, below, above in [sums]
            if count
        ]
