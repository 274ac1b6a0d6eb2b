"""Mergeable sums of scores, and the `leaderboard` and `steps` tables that follow from them."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from manycast.core.arrays import BoolArray, FloatArray, IntArray, divide_or_nan
from manycast.evaluation.accuracy import MASE_OUTLIER_THRESHOLD, Metrics
from manycast.evaluation.backtests import Backtests, ScoredForecasts
from manycast.evaluation.common_folds import CommonFoldErrors
from manycast.panel.folds import TEST, VALIDATION
from schemas.metrics import DISTRIBUTION_METRICS, METRICS

type Row = dict[str, Any]
type Sums = dict[str, Any]  # numbers, or (H,) arrays by step
_LEVELS = (80, 95)
_SPLITS = ("validation", "test", "train")
# In each pair, the second metric applies if no fold has the first.
_ABSOLUTE_METRICS, _SQUARED_METRICS = ("mase", "mae"), ("rmsse", "rmse")
_RANKING_METRICS = (*_ABSOLUTE_METRICS, *_SQUARED_METRICS)
# Absolute errors are least at the median, so they reward a low forecast of a skewed series. If this
# share of a split's folds may be skewed, squared errors rank the models: those are least at
# the mean.
_MIN_SKEWED_SHARE = 0.15


def _make_sums() -> Sums:
    return defaultdict(int)


class Leaderboard:
    def __init__(self, models: tuple[str, ...]) -> None:
        self.models = models
        self.seconds: dict[str, float] = defaultdict(float)
        self._sums: dict[tuple[str, str], Sums] = defaultdict(_make_sums)  # by model and split
        self._common: dict[tuple[str, str], CommonFoldErrors] = defaultdict(CommonFoldErrors)
        self._fold_counts: Counter[str] = Counter()  # by split
        self._skewed_fold_counts: Counter[str] = Counter()

    @classmethod
    def from_partition(
        cls,
        backtests: Backtests,
        scored: Mapping[str, ScoredForecasts],
        baseline: Metrics,
        is_skewed: BoolArray,
    ) -> Self:
        """`is_skewed` (B,) flags the backtests whose training data is noisy or intermittent."""
        board = cls(tuple(scored))
        board.seconds.update({name: model.forecasts.seconds for name, model in scored.items()})
        masks = (backtests.split == VALIDATION, backtests.split == TEST, backtests.split >= 0)
        for split, in_split in zip(_SPLITS, masks, strict=True):
            if not in_split.any():
                continue
            board._fold_counts[split] = int(in_split.sum())
            board._skewed_fold_counts[split] = int(is_skewed[in_split].sum())
            metrics = {
                n: s.in_sample if split == "train" else s.out_of_sample for n, s in scored.items()
            }
            for name, model in scored.items():
                sums, rows = board._sums[name, split], in_split & model.is_scored
                _add_metric_sums(sums, metrics[name], rows, backtests.series)
                totals = model.in_sample_totals if split == "train" else model.out_of_sample_totals
                sums["totals"] += totals[:, rows].sum(axis=1)
                if split != "train":
                    _add_skill_sums(sums, metrics[name], baseline, rows)
                    _add_step_sums(sums, backtests, model, rows)
            for metric in _RANKING_METRICS:
                errors = np.column_stack([metrics[name][metric][in_split] for name in scored])
                losses = _compute_losses(errors, metric)
                common = CommonFoldErrors.from_errors(losses, backtests.series[in_split])
                board._common[split, metric] = common
        return board

    def merge(self, other: Self) -> None:
        """Floating-point sums depend on their order, so merge in partition order."""
        for name, seconds in other.seconds.items():
            self.seconds[name] += seconds
        for key, sums in other._sums.items():
            for name, value in sums.items():
                self._sums[key][name] += value
        for key, common in other._common.items():
            self._common[key].merge(common)
        self._fold_counts += other._fold_counts
        self._skewed_fold_counts += other._skewed_fold_counts

    def get_rows(self) -> list[Row]:
        """Return the rows of `leaderboard`: validation, test, train, each with the best first."""
        rows = []
        for split in _SPLITS:
            for metric in self._get_ranking_metrics(split):
                losses, series_count = self._common[split, metric].compute_means()
                if series_count:
                    break
            errors = {index: loss ** (1 / _get_power(metric)) for index, loss in losses.items()}
            ranks = {m: rank for rank, m in enumerate(sorted(errors, key=errors.__getitem__), 1)}
            for index in sorted(range(len(self.models)), key=lambda m: ranks.get(m, np.inf)):
                if self._sums[self.models[index], split]["folds"]:
                    row = self._get_row(self.models[index], split)
                    row |= {"rank": ranks.get(index), "common_error": errors.get(index)}
                    rows.append(row | {"common_series": series_count, "rank_metric": metric})
        return rows

    def _get_ranking_metrics(self, split: str) -> tuple[str, str]:
        is_skewed = self._skewed_fold_counts[split] >= _MIN_SKEWED_SHARE * self._fold_counts[split]
        return _SQUARED_METRICS if is_skewed else _ABSOLUTE_METRICS

    def _get_row(self, name: str, split: str) -> Row:
        sums = self._sums[name, split]
        row: Row = {"model": name, "split": split, "series": sums["series"]}
        row |= {
            metric: _divide(sums[metric], sums[f"{metric} count"])
            for metric in (*METRICS, *DISTRIBUTION_METRICS)
        }
        error, absolute_error, absolute_actual = sums["totals"]
        row["wape"] = 100 * _divide(absolute_error, absolute_actual)
        row["bias"] = -100 * _divide(error, absolute_actual)
        row |= {f"undefined_{m}": sums["folds"] - sums[f"{m} count"] for m in ("mape", "mase")}
        scaled, unscaled = self._get_ranking_metrics(split)
        metric = scaled if sums[f"baseline {scaled}"] else unscaled
        loss_ratio = _divide(sums[f"model {metric}"], sums[f"baseline {metric}"])
        row["skill"] = 100 * (1 - loss_ratio ** (1 / _get_power(metric)))
        point_count = np.sum(sums["points"])
        for level in _LEVELS:
            row[f"coverage_{level}"] = 100 * _divide(np.sum(sums[f"inside {level}"]), point_count)
        row |= {f"{side}_80": 100 * _divide(sums[side], point_count) for side in ("below", "above")}
        return row | {"seconds": self.seconds[name]}

    def get_step_rows(self) -> list[Row]:
        """Return the rows of `steps`."""
        return [
            {"model": name, "split": split, "step": step + 1, "points": int(point_count)}
            | {"mase": _divide(sums["scaled errors"][step], sums["scaled points"][step])}
            | {f"coverage_{n}": 100 * sums[f"inside {n}"][step] / point_count for n in _LEVELS}
            for (name, split), sums in self._sums.items()
            if "scaled errors" in sums
            for step, point_count in enumerate(sums["points"])
            if point_count
        ]


def winsorize_folds(mase: FloatArray) -> FloatArray:
    """Scale down each row of `mase` (folds, models) in which even the best model is an outlier.

    Otherwise one nearly constant series that finally moves would decide the ranking.
    """
    best = np.fmin.reduce(mase, axis=1, keepdims=True)
    finite = best[np.isfinite(best)]
    limit = max(MASE_OUTLIER_THRESHOLD, 20 * np.median(finite) if len(finite) else 0)
    winsorized: FloatArray = mase * (limit / np.fmax(best, limit))
    return winsorized


def _get_power(metric: str) -> int:
    return 2 if metric in _SQUARED_METRICS else 1


def _compute_losses(errors: FloatArray, metric: str) -> FloatArray:
    """Return the additive losses that rank models, from values of `metric` (folds, models).

    Roots are taken after the mean over folds. A mean of roots would favour a forecast of zero
    for intermittent demand, most of whose folds are all zero.
    """
    is_scaled = metric in ("mase", "rmsse")
    return (winsorize_folds(errors) if is_scaled else errors) ** _get_power(metric)


def _divide(numerator: Any, denominator: Any) -> float:
    return float(numerator / denominator) if denominator else np.nan


def _add_metric_sums(sums: Sums, metrics: Metrics, rows: BoolArray, series: IntArray) -> None:
    sums["folds"] += int(rows.sum())
    sums["series"] += len(np.unique(series[rows]))
    for name, values in metrics.items():
        sums[name] += np.nansum(values[rows])
        sums[f"{name} count"] += int(np.isfinite(values[rows]).sum())


def _add_skill_sums(sums: Sums, metrics: Metrics, baseline: Metrics, rows: BoolArray) -> None:
    for name in _RANKING_METRICS:
        errors = np.column_stack([metrics[name], baseline[name]])[rows]
        errors = errors[np.isfinite(errors).all(axis=1)]
        totals = _compute_losses(errors, name).sum(axis=0)
        sums[f"model {name}"] += totals[0]
        sums[f"baseline {name}"] += totals[1]


def _add_step_sums(
    sums: Sums, backtests: Backtests, model: ScoredForecasts, rows: BoolArray
) -> None:
    folds, actuals = backtests.folds[rows], backtests.actuals[rows]
    errors = np.abs(actuals - model.distribution.mean[folds])
    scaled = divide_or_nan(errors, backtests.mase_scale[rows, None])
    sums["points"] += np.isfinite(actuals).sum(axis=0)
    sums["scaled errors"] += np.nansum(scaled, axis=0)
    sums["scaled points"] += np.isfinite(scaled).sum(axis=0)
    for level in _LEVELS:
        lower, upper = (bound[folds] for bound in model.distribution.get_interval(level))
        sums[f"inside {level}"] += ((lower <= actuals) & (actuals <= upper)).sum(axis=0)
        if level == 80:
            sums["below"] += int((actuals < lower).sum())
            sums["above"] += int((actuals > upper).sum())
