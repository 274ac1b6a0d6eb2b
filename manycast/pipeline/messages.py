"""A run's findings in words: its verdict, and notes on settings that did not apply in full."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from manycast.calendars.holidays import NO_COUNTRY
from manycast.models.base import BatchModel
from manycast.panel.folds import VALIDATION
from manycast.pipeline.problem import ForecastProblem
from manycast.preprocessing.regressors import find_series_with_missing_regressors

_LARGE_BIAS = 10  # percent of the actuals


def format_verdict(leaderboard: pl.DataFrame, selected: str, season_length: int) -> str:
    """Compare the selected model with the baseline, on the test split if there is one."""
    baseline = "seasonal naive" if season_length > 1 else "naive"
    for split in ("test", "validation"):
        rows = leaderboard.filter(pl.col("skill").is_not_null(), split=split)
        if selected not in rows["model"]:
            continue
        skill, bias = rows.filter(model=selected).select("skill", "bias").row(0)
        bias_note = ""
        if bias is not None and abs(bias) >= _LARGE_BIAS:
            direction = "high" if bias > 0 else "low"
            bias_note = f" In total, its forecasts were {abs(bias):.0f}% too {direction}."
        if skill > 0:
            comparison = f"has {skill:.1f}% less error than {baseline}"
            return f"On {split} data, {selected} {comparison}.{bias_note}"
        opening = f"No model beats {baseline} on {split} data."
        if len(better := rows.filter(pl.col("rank").is_not_null(), pl.col("skill") > 0)):
            opening = f"On {split} data, {better['model'][0]} beats {baseline}."
        comparison = "equals it" if skill == 0 else f"has {-skill:.1f}% more error"
        return f"{opening} The selected model, {selected}, {comparison}.{bias_note}"
    return f"{selected} could not be compared with {baseline}, so its accuracy is unknown."


def format_short_history_warning(problem: ForecastProblem) -> str:
    """Return a sentence if most backtests lacked the two seasons that the final fit has."""
    panel, folds = problem.panel, problem.all_folds.folds
    is_backtest, min_length = folds.split == VALIDATION, 2 * panel.calendar.season_length
    is_affected = (problem.all_folds.lengths < min_length) & (
        panel.lengths[folds.series] >= min_length
    )
    if min_length == 2 or is_affected[is_backtest].sum() <= is_backtest.sum() / 2:
        return ""
    return (
        " Most backtests had under two seasons of training data and the final fit has more,"
        " so they say little about it."
    )


def _get_reported_base_models(problem: ForecastProblem) -> list[BatchModel]:
    plan = problem.plan
    return [model for name, model in plan.base_models.items() if name in plan.reported_models]


def _ignores_regressors(model: BatchModel) -> bool:
    return not (model.tags.uses_regressors or model.tags.uses_adjusted_history)


def collect_setting_issues(problem: ForecastProblem) -> list[dict[str, Any]]:
    """Return the rows of `issues` for regressors and transforms that do not apply as requested."""
    panel, models = problem.panel, _get_reported_base_models(problem)
    ids, issues = panel.keys["unique_id"], list[dict[str, Any]]()

    def add_issues(kind: str, message: str, column: str, names: Iterable[str]) -> None:
        issues.extend(
            {column: name, "kind": kind, "message": message.format(name)} for name in names
        )

    if panel.regressor_names:
        requested = problem.plan.requested_models
        names = [m.name for m in models if _ignores_regressors(m) and m.name in requested]
        add_issues("regressors", "{} cannot use regressors, and was fitted without", "model", names)
        affected = ids.gather(find_series_with_missing_regressors(panel))
        add_issues(
            "filled", "missing past values of a regressor were imputed", "unique_id", affected
        )
    if problem.settings.transform != "none":
        names = [model.name for model in models if not model.tags.supports_transform]
        add_issues("transform", "{} takes no transform, and was fitted without", "model", names)
        affected = ids.filter(np.fmin.reduceat(panel.values, panel.offsets[:-1]) <= 0)
        add_issues(
            "transform", "folds with a value <= 0 are not transformed", "unique_id", affected
        )
    return issues


def collect_notes(problem: ForecastProblem) -> list[str]:
    settings, notes = problem.settings, []
    models, requested = _get_reported_base_models(problem), problem.plan.requested_models
    names = [m.name for m in models if _ignores_regressors(m) and m.name in requested]
    if problem.panel.regressor_names and names:
        notes.append(f"These models cannot use regressors, and ran without: {', '.join(names)}.")
    if settings.transform != "none":
        is_mean = settings.back_transform == "mean"
        statistic = "means, adjusted for its bias" if is_mean else "medians, which do not add up"
        notes.append(f"Fitted on the {settings.transform} scale. Forecasts: {statistic}.")
    if not settings.country and problem.country != NO_COUNTRY:
        notes.append(
            f"The training data follows the holidays of {problem.country}, so that calendar was "
            "used. --country sets another, or none."
        )
    if settings.stale == "drop" and (count := int(problem.is_stale.sum())):
        notes.append(
            f"Forecasts and totals leave out {count:,} stale series. "
            "--stale keep forecasts each from its own end."
        )
    return notes
