"""Kill `manycast run` at random times, and check the output directory after each kill."""

import json
import random
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import polars as pl
import psutil

from schemas.tables import TABLES
from tests.processes import MANYCAST, ROOT, find_running


def check_run(run_directory: Path) -> str:
    """Assert that every table is readable and from one run. Returns the run id."""
    run_id: str = json.loads((run_directory / "run.json").read_bytes())["run_id"]
    for table in TABLES:
        run_ids = set(pl.read_parquet(run_directory / f"{table}.parquet")["run_id"].unique())
        assert run_ids <= {run_id}, f"{table} in {run_directory} is from {run_ids}"
    assert len(pl.read_parquet(run_directory / "forecasts.parquet")), f"{run_id} has no forecasts"
    return run_id


def check_output(output_directory: Path, earlier_run_ids: set[str]) -> set[str]:
    """Assert that every run is complete and no earlier run is missing. Returns the run ids."""
    run_ids = {check_run(directory) for directory in (output_directory / "runs").iterdir()}
    assert run_ids >= earlier_run_ids, f"missing: {earlier_run_ids - run_ids}"
    assert check_run(output_directory / "latest") in run_ids
    return run_ids


def _start_run(output_directory: Path, wait_for_staging: bool) -> psutil.Popen:
    def list_staged_runs() -> set[Path]:
        return set(output_directory.glob(".staging/*/run"))

    command = [MANYCAST, "run", ROOT / "data/tourism_yearly.csv", "--start", "1965"]
    options = ["--models", "naive,drift", "--no-report", "--out", output_directory]
    staged_before = list_staged_runs()
    process = psutil.Popen([*command, *options], stdout=subprocess.DEVNULL)
    while wait_for_staging and process.poll() is None and list_staged_runs() <= staged_before:
        time.sleep(0.002)
    return process


def _complete_run(output_directory: Path) -> tuple[float, float]:
    """Returns the run's duration in seconds, in total and from the start of staging."""
    start_time = time.monotonic()
    process = _start_run(output_directory, wait_for_staging=True)
    staging_time = time.monotonic()
    assert process.wait() == 0
    return time.monotonic() - start_time, time.monotonic() - staging_time


def kill_runs(output_directory: Path, kill_count: int, seed: int) -> None:
    """Every second kill is during staging. Half of the kills include the child processes."""
    generator = random.Random(seed)
    durations = dict(zip((False, True), _complete_run(output_directory), strict=True))
    run_ids = check_output(output_directory, set())
    index = 0
    while index < kill_count:
        is_staging = index % 2 == 0
        process = _start_run(output_directory, wait_for_staging=is_staging)
        delay = generator.uniform(0, durations[is_staging])
        with suppress(psutil.TimeoutExpired):
            process.wait(delay)
        if process.poll() is not None:  # this run was faster than the first
            durations[is_staging] = delay
            continue
        children = process.children(recursive=True)
        targets = [process, *children] if generator.random() < 0.5 else [process]
        for target in targets:
            with suppress(psutil.NoSuchProcess):
                target.kill()
        process.wait()
        assert not (running := find_running(children)), f"still running: {running}"
        run_ids = check_output(output_directory, run_ids)
        index += 1
        origin = "staging" if is_staging else "the start"
        print(
            f"{index}: killed {len(targets)} of {len(children) + 1}, {delay:.2f} s after {origin}"
        )
    _complete_run(output_directory)
    assert len(check_output(output_directory, run_ids)) > len(run_ids)
    assert not list(output_directory.glob(".staging/*/")), "an orphaned staging directory remains"
