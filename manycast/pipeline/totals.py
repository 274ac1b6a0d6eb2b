"""Sum the selected forecasts over series and over time, and write the tables of totals."""

import numpy as np

from manycast.panel.folds import FUTURE, INNER
from manycast.pipeline.problem import ForecastProblem
from manycast.pipeline.tables.total_scores import TotalScores
from manycast.pipeline.tables.total_tables import TotalTables
from manycast.pipeline.tables.writer import ValidatingWriter
from manycast.pipeline.total_plan import TotalPlan
from manycast.pipeline.windows import flag_current_series
from manycast.reconciliation.history import find_first_fractions, take_periods
from manycast.reconciliation.levels import Level, make_series_forecast
from manycast.reconciliation.series_correlation import compute_recent_changes
from manycast.reconciliation.window import Window


def write_totals(
    problem: ForecastProblem,
    plan: TotalPlan,
    windows: list[Window],
    base_windows: list[Window],
    writer: ValidatingWriter,
) -> list[str]:
    """Write `totals`, `period_totals` and `total_scores`. Returns notes for the run.

    `base_windows` are `windows` before reconciliation. Each window's intervals are estimated from
    the data up to its cutoff, as those of the future are.
    """
    panel, settings = problem.all_folds.panel, problem.settings
    has_series_level = bool(plan.spans) or settings.scores_series_totals
    levels = [
        Level(grouping, len(panel), problem.horizon)
        for grouping in (*plan.groupings, *[None] * has_series_level)
    ]
    has_history = flag_current_series(problem) & ~panel.get_new_flags()
    first_fractions = find_first_fractions(panel)
    tables, scores = TotalTables(problem, windows[-1]), TotalScores(bool(settings.total))
    for window, base in zip(windows, base_windows, strict=True):
        actuals = take_periods(panel, window.periods)
        series = make_series_forecast(window, actuals, first_fractions > window.cutoff)
        changes = compute_recent_changes(panel, window.cutoff, problem.horizon, has_history)
        base_mean = np.where(series.has_forecast, base.mean, 0)
        for level in levels:
            grouping, steps = level.grouping, level.sum_series(window, series, changes)
            if window.split == FUTURE:
                if grouping:
                    writer.write("totals", tables.build_totals(grouping, steps))
                if plan.spans:
                    slices = [span.get_steps(window.cutoff) for span in plan.spans]
                    sums = level.sum_steps(window, steps, slices)
                    frame = tables.build_period_totals(grouping, plan.spans, steps, sums)
                    writer.write("period_totals", frame)
            elif window.split != INNER and (grouping or settings.scores_series_totals):
                summed = grouping.sum_members(base_mean) if grouping else base_mean
                scores.add_window(grouping, "period", window.split, steps, summed)
                if lead_time := settings.lead_time:
                    sums = level.sum_steps(window, steps, [slice(0, lead_time)])
                    summed = summed[:, :lead_time].sum(axis=1, keepdims=True)
                    scores.add_window(grouping, "lead_time", window.split, sums, summed)
    writer.write_rows("total_scores", scores.get_rows())
    failed_count = int(tables.is_failed.sum()) + len(problem.dataset.rejected_series)
    if not (failed_count and plan.groupings):
        return []
    return [
        f"Totals lack {failed_count:,} series without a forecast for their dates. "
        "`failed_series` counts them by group, and the series table gives the reasons."
    ]
