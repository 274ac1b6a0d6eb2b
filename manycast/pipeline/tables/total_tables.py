"""The `totals` and `period_totals` tables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from manycast.core.arrays import FloatArray, IntArray
from manycast.pipeline.problem import ForecastProblem
from manycast.preprocessing.series_ends import pad_series
from manycast.reconciliation.hierarchy import Grouping
from manycast.reconciliation.history import fill_gaps_forward, sum_periods
from manycast.reconciliation.levels import LevelForecast
from manycast.reconciliation.spans import Span
from manycast.reconciliation.window import Window
from schemas.tables import TABLES


class TotalTables:
    def __init__(self, problem: ForecastProblem, future: Window) -> None:
        self._problem, self._future = problem, future
        self.is_failed = ~problem.is_stale & np.isnan(future.mean[:, 0])  # (N,)
        self._probabilities = {"median": 0.5} | {
            f"{side}_{level:g}": 0.5 + sign * level / 200
            for level in problem.settings.levels
            for side, sign in (("lo", -1), ("hi", 1))
        }
        self._past_sums: dict[str, FloatArray] = {}

    def build_totals(self, grouping: Grouping, steps: LevelForecast) -> pl.DataFrame:
        """Return the rows of the groups that have a forecast."""
        nodes, indices = np.nonzero(steps.has_forecast)
        columns = {"forecast": steps.distribution.mean}
        columns |= steps.compute_quantiles(self._probabilities)
        return self._build_rows("totals", grouping, nodes, indices, columns).with_columns(
            ds=self._to_dates(grouping, nodes, self._future.periods[indices]), step=indices + 1
        )

    def build_period_totals(
        self,
        grouping: Grouping | None,
        spans: Sequence[Span],
        steps: LevelForecast,
        sums: LevelForecast,
    ) -> pl.DataFrame:
        """`sums` are the sums of `steps` over the future periods of `spans`.

        A stale series has a row for a span in which it has actuals, so that the levels add up.
        """
        self._past_sums = self._past_sums or self._sum_past_periods(spans)
        past = {
            name: grouping.sum_members(values) if grouping else values
            for name, values in self._past_sums.items()
        }
        # An imputed value is as uncertain as a one-step forecast.
        deviation = np.sqrt(sums.distribution.deviation**2 + past["imputed_variance"])
        sums = replace(sums, distribution=replace(sums.distribution, deviation=deviation))
        future = {"forecast": sums.distribution.mean} | sums.compute_quantiles(self._probabilities)
        self._copy_single_steps(future, spans, steps, past["imputed_variance"])
        columns = {name: x + past["actual"] + past["imputed"] for name, x in future.items()}
        is_covered = past["covers_last_year"] > 0
        columns |= {name: past[name] for name in ("actual", "imputed")}
        columns |= {
            n: np.where(is_covered, past[n], np.nan) for n in ("last_year", "last_year_gaps")
        }
        is_kept = sums.has_forecast | (past["actual_count"] > 0)
        nodes, indices = np.nonzero(is_kept)
        firsts, lasts = np.array([(span.first, span.last) for span in spans])[indices].T
        return self._build_rows("period_totals", grouping, nodes, indices, columns).with_columns(
            pl.col("last_year_gaps").fill_nan(None),
            span=pl.Series([span.name for span in spans]).gather(indices),
            start=self._to_dates(grouping, nodes, firsts),
            end=self._to_dates(grouping, nodes, lasts),
        )

    def _copy_single_steps(
        self,
        columns: dict[str, FloatArray],
        spans: Sequence[Span],
        steps: LevelForecast,
        imputed_variance: FloatArray,
    ) -> None:
        """Give a span with one unknown period the quantiles of that period."""
        slices = [span.get_steps(self._future.cutoff) for span in spans]
        pairs = [(index, s.start) for index, s in enumerate(slices) if s.stop == s.start + 1]
        for name, values in steps.compute_quantiles(self._probabilities).items() if pairs else ():
            for index, step in pairs:
                is_exact = imputed_variance[:, index] == 0
                columns[name][is_exact, index] = values[is_exact, step]

    def _sum_past_periods(self, spans: Sequence[Span]) -> dict[str, FloatArray]:
        """Return additive statistics of the series' pasts, each (N, S)."""
        problem, origin = self._problem, self._future.cutoff
        panel = pad_series(problem.panel, problem.origins)
        filled, has_history = fill_gaps_forward(panel), ~panel.get_new_flags()
        variance = np.nan_to_num(self._future.deviation[:, 0]) ** 2
        rows: list[dict[str, NDArray[Any]]] = []
        for span in spans:
            actual, actual_count, gap_count = sum_periods(panel, span.first, origin)
            last_year, last_year_count, last_year_gaps = sum_periods(panel, *span.last_year)
            is_covered = (panel.first_period <= span.last_year[0]) & (span.last_year[1] <= origin)
            rows.append(
                {
                    "actual": actual,
                    "actual_count": actual_count,
                    "imputed": sum_periods(filled, span.first, origin)[0] - actual,
                    "imputed_variance": gap_count * variance,
                    "last_year": last_year,
                    "last_year_gaps": last_year_gaps,
                    "covers_last_year": is_covered & (last_year_count > 0),
                }
            )
        return {
            name: np.column_stack([row[name] * has_history for row in rows]).astype(float)
            for name in rows[0]
        }

    def _build_rows(
        self,
        table: str,
        grouping: Grouping | None,
        nodes: IntArray,
        indices: IntArray,
        columns: Mapping[str, FloatArray],
    ) -> pl.DataFrame:
        keys = (grouping.keys if grouping else self._problem.panel.keys)[nodes]
        keys.columns = ["unique_id", *TABLES[table].get_key_names(keys.columns[1:])]
        failed_counts = self.is_failed.astype(float)
        if grouping:
            failed_counts = grouping.sum_members(self.is_failed) + grouping.rejected_counts
        return keys.with_columns(
            *(pl.Series(name, values[nodes, indices]) for name, values in columns.items()),
            grouping=pl.lit(grouping.name if grouping else None, pl.String),
            failed_series=failed_counts[nodes],
        )

    def _to_dates(self, grouping: Grouping | None, nodes: IntArray, periods: IntArray) -> pl.Series:
        panel = self._problem.panel
        return panel.calendar.to_dates(periods) if grouping else panel.to_dates(nodes, periods)
