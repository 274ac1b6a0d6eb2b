"""Compare a new run with the earlier runs in its store, one range of series at a time."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import polars as pl

from manycast.storage import comparison
from manycast.storage.base import Store
from manycast.storage.run_reader import UNREADABLE_RUN_ERRORS, RunReader
from manycast.storage.writer import TableWriter
from schemas.layout import build_polars_schema, get_table_columns
from schemas.manifest import RunManifest
from schemas.validation import validate_frame

# Bounds the time of a run and the size of its `track_record`, however many runs are stored.
MAX_TRACKED_RUNS = 60
MAX_ROWS_IN_MEMORY = 2_000_000

_SCORED_COLUMNS = ("run_id", "unique_id", "ds", "step", "model", "forecast", "^(lo|hi)_(80|95)$")


def write_history(
    run_directory: Path, manifest: RunManifest, store: Store, download_directory: Path
) -> list[str]:
    """Write the `changes` and `track_record` tables to `run_directory`. Returns notes.

    `changes` compares the run with `manifest.previous_run_id`, if that is not None.
    """
    current = RunReader(manifest, run_directory.joinpath)
    open_run = partial(store.open_run, download_directory=download_directory)
    date_type = current.scan("observations").collect_schema()["ds"]
    notes: list[str] = []
    tracked = _scan_tracked_forecasts(store.list_run_ids(), open_run, current, notes)
    tables = {
        "changes": _compute_changes(open_run, current),
        "track_record": _compute_track_record(tracked, current),
    }
    with TableWriter(run_directory, manifest.run_id) as writer:
        for table, frames in tables.items():
            columns = get_table_columns(table)
            empty = pl.DataFrame(schema=build_polars_schema(columns, date_type))
            writer.write(table, empty)
            for frame in _iterate_until_unreadable(frames, table, notes):
                if len(frame):
                    frame = pl.concat([empty, frame], how="diagonal")
                    writer.write(table, validate_frame(frame, columns, date_type))
    return notes


def _scan_actuals(run: RunReader) -> pl.LazyFrame:
    return run.scan("observations").filter(~pl.col("is_filled")).select("unique_id", "ds", "y")


def _has_same_input(one: RunManifest, other: RunManifest) -> bool:
    return (one.input_hash, one.understood) == (other.input_hash, other.understood)


def _iterate_until_unreadable(
    frames: Iterator[pl.DataFrame], table: str, notes: list[str]
) -> Iterator[pl.DataFrame]:
    """Yield from `frames`. A damaged earlier run adds a note, and does not fail later runs."""
    try:
        yield from frames
    except UNREADABLE_RUN_ERRORS:
        notes.append(f"The {table} table is incomplete: an earlier run could not be compared.")


def _compute_changes(
    open_run: Callable[[str], RunReader], current: RunReader
) -> Iterator[pl.DataFrame]:
    if run_id := current.manifest.previous_run_id:
        for frame in _compare_runs(open_run(run_id), current):
            yield frame.with_columns(previous_run_id=pl.lit(run_id))


def _compare_runs(previous: RunReader, current: RunReader) -> Iterator[pl.DataFrame]:
    runs = (previous, current)
    yield comparison.find_new_and_vanished_series(
        *(run.scan("series").select("unique_id").collect() for run in runs)
    )
    if previous.manifest.calendar.name != current.manifest.calendar.name:
        return
    forecasts = [run.scan("forecasts").select("unique_id", "ds", "forecast") for run in runs]
    is_input_unchanged = _has_same_input(previous.manifest, current.manifest)
    actuals = [] if is_input_unchanged else [_scan_actuals(run) for run in runs]
    for is_in_range in _partition_series(current, forecast_run_count=1):
        if actuals:
            frames = pl.collect_all(frame.filter(is_in_range) for frame in actuals)
            yield comparison.find_restated_history(*frames)
        frames = pl.collect_all(frame.filter(is_in_range) for frame in forecasts)
        yield comparison.find_revised_forecasts(*frames)


def _scan_tracked_forecasts(
    run_ids: list[str], open_run: Callable[[str], RunReader], current: RunReader, notes: list[str]
) -> list[pl.LazyFrame]:
    """Scan the earlier forecasts to score. Of reruns on one input, only the last is included."""
    forecasts: dict[tuple[str, str, int], pl.LazyFrame] = {}
    date_type = current.scan("observations").collect_schema()["ds"]
    for run_id in reversed(run_ids):
        try:
            run = open_run(run_id)
            key = (run.manifest.input_hash, run.manifest.published, run.manifest.horizon)
            if (
                key in forecasts
                or _has_same_input(run.manifest, current.manifest)
                or run.manifest.calendar.name != current.manifest.calendar.name
            ):
                continue
            frame = run.scan("forecasts").select(_SCORED_COLUMNS)
            if frame.collect_schema()["ds"] == date_type:
                forecasts[key] = frame
        except UNREADABLE_RUN_ERRORS:
            notes.append(f"Run {run_id} could not be read, and is left out of the track record.")
        if len(forecasts) == MAX_TRACKED_RUNS:
            break
    return list(forecasts.values())


def _compute_track_record(
    forecasts: list[pl.LazyFrame], current: RunReader
) -> Iterator[pl.DataFrame]:
    if not forecasts:
        return
    for is_in_range in _partition_series(current, forecast_run_count=len(forecasts)):
        earlier_forecasts = pl.concat(forecasts).filter(is_in_range).collect()
        if len(earlier_forecasts):
            is_recent = pl.col("ds") >= earlier_forecasts.select(pl.min("ds")).to_series()
            actuals = _scan_actuals(current).filter(is_in_range, is_recent).collect()
            yield comparison.score_forecasts(earlier_forecasts, actuals)


def _partition_series(run: RunReader, forecast_run_count: int) -> list[pl.Expr]:
    """Return filters that split the series into id ranges of about `MAX_ROWS_IN_MEMORY` rows."""
    row_count = pl.col("length") + run.manifest.horizon * forecast_run_count
    bounds = (
        run.scan("series")
        .select("unique_id", "length")
        .sort("unique_id")
        .group_by(row_count.cum_sum() // MAX_ROWS_IN_MEMORY, maintain_order=True)
        .agg(first_id=pl.first("unique_id"), last_id=pl.last("unique_id"))
        .select("first_id", "last_id")
    )
    return [
        pl.col("unique_id").is_between(pl.lit(first_id), pl.lit(last_id))
        for first_id, last_id in bounds.collect().iter_rows()
    ]
