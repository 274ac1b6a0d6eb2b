"""The steps from a directory of tables to a stored run, for the flows and for `Results.save`."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from manycast.core.locations import strip_nested_credentials
from manycast.panel.panel import Dataset
from manycast.storage.base import Store
from manycast.storage.history import write_history
from manycast.storage.input_loss import check_input_loss
from manycast.storage.manifest import NewerFormatError, get_package_versions, write_manifest
from manycast.storage.run_reader import UNREADABLE_RUN_ERRORS, RunReader
from schemas.manifest import RunManifest
from schemas.settings import Settings


def create_manifest(dataset: Dataset, settings: Settings, **fields: Any) -> RunManifest:
    """`fields` are the further keys of `run.json`: at least `run_id`, `title` and `input`."""
    calendar = dataset.panel.calendar
    # A JSON round trip, so that the value compares equal to one read from an earlier run.
    input_metadata = json.loads(json.dumps(dataset.input_metadata, default=str))
    return RunManifest.model_validate(
        {
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "input_hash": dataset.input_hash,
            "understood": strip_nested_credentials(input_metadata),
            "calendar": {
                "name": calendar.name,
                "seasons": list(calendar.season_lengths),
                "per_year": calendar.periods_per_year,
            },
            "settings": strip_nested_credentials(settings.model_dump(mode="json")),
            "versions": get_package_versions(),
            **fields,
        }
    )


def check_stored_format(store: Store, latest_run_id: str | None, download_directory: Path) -> None:
    """Raise NewerFormatError if a later release writes to `store`."""
    try:
        if latest_run_id:
            store.open_run(latest_run_id, download_directory)
    except NewerFormatError:
        raise
    except UNREADABLE_RUN_ERRORS:
        pass  # reported as a note when the runs are compared


def compare_with_earlier_runs(
    run_directory: Path, manifest: RunManifest, store: Store, max_loss: float
) -> None:
    """Check the input against the previous run, then write `changes` and `track_record`."""
    download_directory = run_directory.parent
    if manifest.previous_run_id:
        with suppress(*UNREADABLE_RUN_ERRORS):  # `write_history` reports a damaged run
            previous = store.open_run(manifest.previous_run_id, download_directory)
            check_input_loss(previous, RunReader(manifest, run_directory.joinpath), max_loss)
    manifest.notes += write_history(run_directory, manifest, store, download_directory)


def commit_run(run_directory: Path, manifest: RunManifest, store: Store) -> None:
    write_manifest(run_directory, manifest)
    store.commit_run(run_directory, manifest.run_id, manifest.previous_run_id)
