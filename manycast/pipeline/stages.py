"""The one pipeline behind every flow and `manycast.forecast`. docs/design.md has the data flow."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import polars as pl

from manycast.core.sink import TableSink
from manycast.evaluation.leaderboard import Leaderboard
from manycast.execution.executor import Executor
from manycast.fitting.cache import Cache
from manycast.panel.panel import Dataset
from manycast.pipeline.decompositions import write_decompositions
from manycast.pipeline.forecasting import PartitionStream, ProgressCallback, TrainedModels
from manycast.pipeline.group_forecasts import reconcile_windows
from manycast.pipeline.holidays import build_events
from manycast.pipeline.messages import (
    collect_notes,
    collect_setting_issues,
    format_short_history_warning,
    format_verdict,
)
from manycast.pipeline.problem import ForecastProblem
from manycast.pipeline.selection import ForecastSelector, rank_candidates
from manycast.pipeline.tables.anomalies import build_excluded_rows
from manycast.pipeline.tables.weights_table import get_weight_rows
from manycast.pipeline.tables.writer import ValidatingWriter
from manycast.pipeline.total_plan import define_problem_with_totals
from manycast.pipeline.totals import write_totals
from schemas.manifest import RunManifest
from schemas.settings import Settings


@dataclass(frozen=True)
class RunSummary:
    """All fields but `leaderboard` are also keys of `run.json`."""

    leaderboard: pl.DataFrame
    published: str  # the selected model
    horizon: int
    verdict: str
    counts: dict[str, int]
    timings: dict[str, float]
    focus: list[str]  # the ids of the plotted series
    notes: list[str]

    @classmethod
    def from_manifest(cls, manifest: RunManifest, leaderboard: pl.DataFrame) -> RunSummary:
        return cls(leaderboard, *(getattr(manifest, field.name) for field in fields(cls)[1:]))

    def update_manifest(self, manifest: RunManifest) -> None:
        timings = manifest.timings | {name: round(x, 3) for name, x in self.timings.items()}
        for field in fields(self)[1:]:
            setattr(manifest, field.name, getattr(self, field.name))
        manifest.timings = timings


@np.errstate(all="ignore")  # undefined numbers become nulls or failures
def run_pipeline(
    dataset: Dataset,
    settings: Settings,
    executor: Executor,
    sink: TableSink,
    cache_directory: Path | None = None,
    on_progress: ProgressCallback | None = None,
    clip_backtests: bool = True,
    trained_models: TrainedModels | None = None,
) -> RunSummary:
    """Backtest and forecast `dataset`, and write every result table to `sink`.

    Without `clip_backtests`, the backtests of a non-negative series may be negative.
    `trained_models` receives the trained global models, and those already in it are reused.
    """
    problem, total_plan = define_problem_with_totals(dataset, settings)
    timings: dict[str, float] = {}
    cache = (
        Cache(cache_directory, settings.cache_mb) if cache_directory and settings.cache_mb else None
    )
    writer = ValidatingWriter(sink, problem.panel, settings.levels)
    writer.write("issues", dataset.repairs)
    writer.write_rows("issues", collect_setting_issues(problem))
    writer.write("anomalies", build_excluded_rows(problem.panel, problem.is_excluded))
    trained_models = {} if trained_models is None else trained_models
    stream = PartitionStream(problem, executor, cache, on_progress, clip_backtests, trained_models)
    with _time_stage(timings, "pooled_training"):
        stream.train_global_models()
    with _time_stage(timings, "fitting"):
        leaderboard, selector = _forecast_and_score(problem, stream, writer)
        scores, preference = _rank_models(problem, leaderboard, writer)
    with _time_stage(timings, "reconciling"):
        base_windows = selector.collect_windows(preference)
        windows = reconcile_windows(stream, total_plan, preference[0], base_windows)
    with _time_stage(timings, "publishing"):
        reconciled = windows[-1] if settings.total else None
        status_counts = selector.write_tables(writer, preference, reconciled)
        total_notes = write_totals(problem, total_plan, windows, base_windows, writer)
        decomposition_notes = write_decompositions(problem, writer, executor)
        ends = problem.origins + problem.horizon
        writer.write("events", build_events(problem.panel, problem.country, ends))
        writer.write_empty_tables()

    verdict = format_verdict(scores, preference[0], problem.panel.calendar.season_length)
    row_counts = {table: writer.row_counts[table] for table in ("series", "issues", "observations")}
    return RunSummary(
        scores,
        preference[0],
        problem.horizon,
        verdict + format_short_history_warning(problem),
        {**stream.counts, **status_counts, **row_counts},
        timings,
        problem.panel.keys["unique_id"].gather(problem.plotted_series).to_list(),
        collect_notes(problem) + total_notes + decomposition_notes,
    )


def _forecast_and_score(
    problem: ForecastProblem, stream: PartitionStream, writer: ValidatingWriter
) -> tuple[Leaderboard, ForecastSelector]:
    leaderboard, selector = Leaderboard(problem.plan.reported_models), ForecastSelector(problem)
    for result in stream.forecast_partitions():
        tables, withheld = dict(result.tables), pl.DataFrame()
        if problem.settings.total and len(predictions := tables["predictions"]):
            withheld = predictions.filter(split="future")  # until they are reconciled
            tables["predictions"] = predictions.filter(pl.col("split") != "future")
        for table, frame in tables.items():
            writer.write(table, frame)
        leaderboard.merge(result.leaderboard)
        selector.add_partition(result.candidates, withheld)
    states = result.calibration.ensemble_states
    writer.write_rows("weights", get_weight_rows(problem.plan.ensembles, states, problem.all_folds))
    return leaderboard, selector


def _rank_models(
    problem: ForecastProblem, leaderboard: Leaderboard, writer: ValidatingWriter
) -> tuple[pl.DataFrame, list[str]]:
    """Write `leaderboard` and `steps`. Returns the former, and the models by preference."""
    scores = pl.DataFrame(leaderboard.get_rows(), schema=writer.get_schema("leaderboard"))
    preference = rank_candidates(problem, scores)
    writer.write_rows("steps", leaderboard.get_step_rows())
    scores = scores.with_columns(is_published=pl.col("model") == preference[0])
    return writer.write("leaderboard", scores), preference


@contextmanager
def _time_stage(timings: dict[str, float], name: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    timings[name] = time.perf_counter() - started
