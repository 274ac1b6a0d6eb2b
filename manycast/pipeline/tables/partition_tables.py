"""The tables that follow from one partition alone."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from manycast.core.arrays import (
    BoolArray,
    IntArray,
    compute_offsets,
    concatenate_ranges,
    sum_segments,
)
from manycast.evaluation.backtests import Backtests, ScoredForecasts
from manycast.evaluation.diagnostics import MIN_RESIDUAL_COUNT, run_residual_tests
from manycast.panel.folds import FUTURE, TEST, VALIDATION
from manycast.pipeline.tables.columns import concatenate_frames, get_distribution_columns
from manycast.pipeline.tables.fit_tables import FIT_TABLE_BUILDERS
from manycast.pipeline.tables.fold_labels import FoldLabels
from manycast.preprocessing.imputation import impute_gaps


class PartitionTables:
    def __init__(self, backtests: Backtests, scored: Mapping[str, ScoredForecasts]) -> None:
        self.backtests, self.partition, self.scored = backtests, backtests.partition, scored
        self.panel, self.folds = self.partition.panel, self.partition.folds
        self.labels = FoldLabels(self.partition)
        self._has_actuals = ~self.panel.get_new_flags()[self.folds.series]

    def build(self, levels: tuple[float, ...], has_residuals: BoolArray) -> dict[str, pl.DataFrame]:
        """`has_residuals` (N,) flags the series that get rows in `residuals`."""
        parts = {
            "predictions": self._build_predictions(levels),
            "metrics": self._build_metrics(),
            "pairs": self._build_pairs(),
            "diagnostics": self._build_diagnostics(),
            "residuals": self._build_residuals(has_residuals[self.folds.series]),
        }
        tables = {table: concatenate_frames(frames) for table, frames in parts.items()}
        for table, build in FIT_TABLE_BUILDERS.items():
            frames = (
                build(self.labels, name, model.forecasts) for name, model in self.scored.items()
            )
            tables[table] = concatenate_frames(frames)
        return {"observations": self._build_observations(), **tables}

    def _build_observations(self) -> pl.DataFrame:
        partition, panel = self.partition, self.panel
        final = np.flatnonzero(self.folds.split == FUTURE)
        lengths = (partition.lengths - partition.statistics.trailing_gap_lengths)[final]
        series = np.repeat(np.arange(len(panel)), lengths)
        observed = panel.values[concatenate_ranges(partition.starts[final], lengths)]
        return pl.DataFrame(
            {
                "unique_id": panel.keys["unique_id"].gather(series),
                "ds": panel.to_dates(series, concatenate_ranges(panel.first_period, lengths)),
                "y": impute_gaps(observed, compute_offsets(lengths), panel.calendar.season_lengths),
                "is_filled": np.isnan(observed),
            }
        ).filter(~panel.get_new_flags()[series])

    def _build_predictions(self, levels: tuple[float, ...]) -> Iterator[pl.DataFrame]:
        is_reported = self.partition.in_horizon & self.labels.is_reported[:, None]
        folds, steps = np.nonzero(is_reported)
        shared = self.labels.frame[folds].with_columns(
            self.labels.get_keys(folds),
            ds=self.panel.to_dates(self.folds.series[folds], self.partition.periods[is_reported]),
            step=steps + 1,
            y=self.partition.actuals[is_reported],
        )
        for name, model in self.scored.items():
            arrays = get_distribution_columns(model.distribution, levels)
            columns = [pl.Series(column, values[is_reported]) for column, values in arrays.items()]
            frame = shared.with_columns(*columns, model=pl.lit(name))
            is_fitted = model.forecasts.is_fitted[folds]
            yield frame if is_fitted.all() else frame.filter(is_fitted)

    def _build_metrics(self) -> Iterator[pl.DataFrame]:
        folds, keys = self.backtests.folds, self.labels.get_keys(self.backtests.folds)
        for name, model in self.scored.items():
            in_sample, out_of_sample = (
                self.labels.label_columns(folds, name, **scores)
                .hstack(keys)
                .filter(model.is_scored)
                for scores in (model.in_sample, model.out_of_sample)
            )
            yield from (in_sample.with_columns(split=pl.lit("train")), out_of_sample)

    def _build_pairs(self) -> Iterator[pl.DataFrame]:
        rows = np.flatnonzero(self.backtests.split == VALIDATION)
        latest = rows[np.diff(self.backtests.series[rows], append=-1) != 0]
        for name, model in self.scored.items():
            rows = latest[model.is_scored[latest]]
            columns = {
                f"{split}_{metric}": metrics[metric][rows]
                for split, metrics in (
                    ("train", model.in_sample),
                    ("validation", model.out_of_sample),
                )
                for metric in ("mape", "mase")
            }
            yield self.labels.label_columns(self.backtests.folds[rows], name, **columns)

    def _get_in_sample_points(self, folds: IntArray) -> tuple[IntArray, IntArray]:
        """Return the indices of the folds' in-sample points, and their count per fold."""
        statistics = self.partition.statistics
        lengths = statistics.lengths[folds]
        return concatenate_ranges(statistics.offsets[folds], lengths), lengths

    def _build_diagnostics(self) -> Iterator[pl.DataFrame]:
        folds = np.flatnonzero((self.folds.split >= TEST) & self._has_actuals)
        points, lengths = self._get_in_sample_points(folds)
        observed = self.partition.statistics.observed[points]
        for name, model in self.scored.items():
            residuals = observed - model.forecasts.fitted[points]
            is_known = ~np.isnan(residuals)
            counts = sum_segments(is_known, compute_offsets(lengths)).astype(np.int64)
            is_tested = counts >= MIN_RESIDUAL_COUNT
            residuals = residuals[is_known & np.repeat(is_tested, lengths)]
            tests = run_residual_tests(
                residuals, counts[is_tested], self.panel.calendar.season_length
            )
            yield self.labels.label_columns(folds[is_tested], name, **tests)

    def _build_residuals(self, is_requested: BoolArray) -> Iterator[pl.DataFrame]:
        folds = np.flatnonzero(is_requested & self.labels.is_reported & self._has_actuals)
        points, lengths = self._get_in_sample_points(folds)
        row_folds, y = np.repeat(folds, lengths), self.partition.statistics.observed[points]
        periods = concatenate_ranges(self.folds.cutoff[folds] - lengths + 1, lengths)
        dates = self.panel.to_dates(self.folds.series[row_folds], periods)
        for name, model in self.scored.items():
            fitted = model.forecasts.fitted[points]
            frame = self.labels.label_columns(
                row_folds, name, ds=dates, y=y, fitted=fitted, residual=y - fitted
            )
            yield frame.filter(pl.col("residual").is_not_nan())
