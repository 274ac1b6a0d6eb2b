"""Forecast the groups of `total` with the selected model, and reconcile the series with them."""

from dataclasses import replace

import numpy as np

from manycast.panel.bounds import BoundSettings
from manycast.panel.panel import Panel
from manycast.pipeline.forecasting import PartitionStream
from manycast.pipeline.model_lookup import select_only_model
from manycast.pipeline.plan import make_plan
from manycast.pipeline.problem import ForecastProblem, define_problem
from manycast.pipeline.total_plan import TotalPlan
from manycast.pipeline.windows import WindowAssembler, flag_current_series
from manycast.reconciliation.group_panel import build_group_panel
from manycast.reconciliation.reconciler import Reconciler
from manycast.reconciliation.window import Window


def reconcile_windows(
    stream: PartitionStream, plan: TotalPlan, model: str, windows: list[Window]
) -> list[Window]:
    """Return `windows`, reconciled. The groups are fitted with the executor and cache of `stream`.

    A group's history sums its current series. A new series has no history, so its forecast is
    added to the reconciled total unchanged.
    """
    problem, groupings = stream.problem, plan.reconciled_groupings
    panel, horizon = problem.all_folds.panel, problem.horizon
    is_member = flag_current_series(problem) & ~panel.get_new_flags()
    if not groupings or is_member.sum() < 2:
        return windows
    groups = build_group_panel(panel, groupings, is_member, horizon)
    group_windows = _forecast_groups(
        stream, _define_group_problem(problem, groups.panel, model), model
    )
    means = {(window.cutoff, window.split): window.mean for window in group_windows}
    reconciler, reconciled = Reconciler(panel, groupings, is_member, horizon), []
    for window in windows:
        group_mean = np.full((sum(map(len, groupings)), horizon), np.nan)
        group_mean[groups.rows] = means.get((window.cutoff, window.split), np.nan)
        reconciled.append(reconciler.reconcile(window, group_mean))
    return reconciled


def _define_group_problem(problem: ForecastProblem, panel: Panel, model: str) -> ForecastProblem:
    changes = {"horizon": problem.horizon, "plot": [], "residuals": False, "level": []}
    settings = problem.settings.model_copy(update=changes)
    if model == "auto" or model not in problem.plan.ensembles:  # it needs no other requested model
        alone = select_only_model(settings, problem.plan.get_model(model))
        used = {name.lower() for name in make_plan(alone, panel).reported_models}
        param = [text for text in settings.param if text.partition(".")[0].strip().lower() in used]
        settings = alone.model_copy(update={"param": param})
    dataset = replace(
        problem.dataset,
        panel=panel,
        rejected_series=problem.dataset.rejected_series.clear(),
        new_series=None,
        events=None if (events := problem.dataset.events) is None or events.width > 3 else events,
    )
    groups = define_problem(dataset, settings)
    # The bounds of a series are not those of a sum.
    bounds = BoundSettings(is_running_total=problem.all_folds.bound_settings.is_running_total)
    return replace(groups, all_folds=replace(groups.all_folds, bound_settings=bounds))


def _forecast_groups(stream: PartitionStream, problem: ForecastProblem, model: str) -> list[Window]:
    group_stream = PartitionStream(
        problem, stream.executor, stream.cache, None, stream.clip_backtests, stream.trained_models
    )
    group_stream.train_global_models("groups")
    assembler = WindowAssembler(problem)
    for result in group_stream.forecast_partitions():
        forecasts = result.candidates.models[model]
        mean = np.where(forecasts.is_fitted[:, None], forecasts.columns["forecast"], np.nan)
        final_columns = {"forecast": mean, "deviation": forecasts.deviation}
        assembler.add_partition(result.candidates, final_columns, forecasts.backtest_columns)
    stream.counts.update(group_stream.counts)
    return assembler.build_windows()
