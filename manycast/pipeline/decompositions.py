"""The `decomposition` table."""

from datetime import date
from functools import partial
from itertools import batched

import numpy as np
import polars as pl

from manycast.core.arrays import FloatArray, compute_offsets, concatenate_ranges
from manycast.decomposition import Components, decompose, x13_note
from manycast.execution.executor import Executor
from manycast.panel.panel import Panel
from manycast.pipeline.defaults import resolve_decomposed_series
from manycast.pipeline.problem import ForecastProblem
from manycast.pipeline.tables.columns import concatenate_frames
from manycast.pipeline.tables.writer import ValidatingWriter
from manycast.preprocessing.imputation import impute_gaps

_MAX_SERIES_PER_JOB = 10
_MAX_PENDING_JOBS = 64

type _JobResult = list[tuple[list[Components], list[str]]]  # per series: components and failures


def write_decompositions(
    problem: ForecastProblem, writer: ValidatingWriter, executor: Executor
) -> list[str]:
    """Returns notes for the run."""
    panel = problem.panel
    series_indices = resolve_decomposed_series(panel, problem.settings, problem.plotted_series)
    selected = series_indices[~panel.get_new_flags()[series_indices]].tolist()
    job_size = min(_MAX_SERIES_PER_JOB, len(selected) // executor.slots + 1)
    for group in batched(selected, job_size * _MAX_PENDING_JOBS, strict=False):
        jobs = (_make_job(panel, batch) for batch in batched(group, job_size, strict=False))
        futures = [executor.submit("decompose", job) for job in jobs]
        results = [result for future in futures for result in future.result()]
        frames, issues = [], []
        for series, (methods, messages) in zip(group, results, strict=True):
            name = panel.keys["unique_id"][series]
            periods = np.arange(panel.first_period[series], panel.last_period[series] + 1)
            dates = panel.to_dates(np.full(len(periods), series), periods)
            frames += [_build_frame(name, dates, components) for components in methods]
            issues += [{"unique_id": name, "kind": "decomposition", "message": m} for m in messages]
        writer.write("decomposition", concatenate_frames(frames))
        writer.write_rows("issues", issues)
    note = selected and x13_note(panel.calendar.periods_per_year, panel.calendar.season_lengths)
    return [note] if note else []


def _make_job(panel: Panel, series: tuple[int, ...]) -> partial[_JobResult]:
    first_dates = panel.to_dates(np.array(series), panel.first_period[list(series)])
    lengths = panel.lengths[list(series)]
    points, offsets = (
        concatenate_ranges(panel.offsets[list(series)], lengths),
        compute_offsets(lengths),
    )
    imputed = impute_gaps(panel.values[points], offsets, panel.calendar.season_lengths)
    values = np.split(imputed, offsets[1:-1])
    inputs, calendar = list(zip(values, first_dates, strict=True)), panel.calendar
    return partial(_decompose_all, inputs, calendar.season_lengths, calendar.periods_per_year)


def _decompose_all(
    inputs: list[tuple[FloatArray, date]], season_lengths: tuple[int, ...], periods_per_year: float
) -> _JobResult:
    return [decompose(y, season_lengths, first_date, periods_per_year) for y, first_date in inputs]


def _build_frame(name: str, dates: pl.Series, components: Components) -> pl.DataFrame:
    columns = {part: getattr(components, part) for part in ("trend", "seasonal", "irregular")}
    return pl.DataFrame({"ds": dates, **columns}).with_columns(
        unique_id=pl.lit(name),
        method=pl.lit(components.method),
        is_multiplicative=components.is_multiplicative,
    )
