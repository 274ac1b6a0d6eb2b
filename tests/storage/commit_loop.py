"""Commit minimal runs. As a program, commit in a loop, so that a kill interrupts a commit."""

import json
import sys

from manycast.storage.base import generate_run_id
from manycast.storage.factory import open_store

FILES = ("forecasts.parquet", "series.parquet", "plots/a.png")


def commit_run(store, run_id=None, has_seen_latest=True, files=FILES):
    """Commit a run whose every file holds its id, and return the id."""
    run_id = run_id or generate_run_id()
    with store.open_staging_directory() as staging_directory:
        directory = staging_directory / "run"
        (directory / "plots").mkdir(parents=True)
        for name in files:
            (directory / name).write_text(run_id)
        manifest = {"run_id": run_id, "files": [*files, "run.json"]}
        (directory / "run.json").write_text(json.dumps(manifest))
        store.commit_run(directory, run_id, store.get_latest_run_id() if has_seen_latest else None)
    return run_id


if __name__ == "__main__":
    output_store = open_store(sys.argv[1])
    for _ in range(10_000):
        print(commit_run(output_store), flush=True)
        output_store.prune_runs(3)
