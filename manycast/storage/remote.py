"""Results in S3 or another object store, where only the write of one object is atomic.

`run.json` is the last object of a run to be written and the first to be deleted, so it marks the
run as complete. `latest.json` names the latest run, and `latest/` is a copy of that run.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from manycast.core.errors import InputError
from manycast.core.locations import get_user_cache_directory
from manycast.storage.base import (
    Store,
    filter_run_ids,
    generate_run_id,
    is_run_id,
    is_superseded,
    name_directory_on_error,
)
from manycast.storage.manifest import filter_owned_files, list_files
from manycast.storage.objects import ObjectClient
from manycast.storage.staging import create_locked_directory
from schemas.manifest import MANIFEST_NAME

# No lock shows whether an upload's owner is alive, so an upload is orphaned after this time.
UPLOAD_TIMEOUT = timedelta(days=1)
# `latest/` can hold files of several runs after kills. This many recent manifests are searched.
_RECENT_RUN_COUNT = 10
_POINTER = "latest.json"
_DELETION_MARKER = "removing"  # holds the manifest of a run that is being deleted


class RemoteStore(Store):
    def __init__(self, url: str) -> None:
        self._objects = ObjectClient(url)
        self.location = self._objects.location
        self.cache_directory = get_user_cache_directory() / "cache"

    @contextmanager
    def open_staging_directory(self) -> Iterator[Path]:
        probe_prefix = f".staging/{generate_run_id()}"
        try:
            self._objects.write(f"{probe_prefix}/probe", b"")
            self._objects.delete(probe_prefix, ["probe"])
        except OSError as error:
            raise InputError(
                f"Cannot write results to {self.location}: {error.__cause__}. "
                "Check the bucket, the endpoint and the credentials."
            ) from error
        # Listed first: a concurrent first run writes the pointer before it fills `latest/`.
        has_objects = bool(self._objects.list_names("latest"))
        if not self.get_latest_run_id() and has_objects:
            raise InputError(
                f"{self.location}/latest exists and is not Manycast's copy of its newest run. "
                "Move it, or choose another --out."
            )
        with suppress(OSError):  # `prune_runs` reports what cannot be deleted
            self._delete_orphans()
        with (
            name_directory_on_error(get_user_cache_directory()),
            create_locked_directory(get_user_cache_directory() / "staging") as directory,
        ):
            yield directory

    def commit_run(self, run_directory: Path, run_id: str, latest_at_start: str | None) -> None:
        # Readers of `runs/` do not see the slow upload, only the server-side copy.
        staged, names = f".staging/{run_id}", set(list_files(run_directory))
        try:
            self._objects.upload(run_directory, staged, names)
            self._objects.copy(staged, f"runs/{run_id}", names - {MANIFEST_NAME})
            self._objects.copy(staged, f"runs/{run_id}", [MANIFEST_NAME])
            self._discard_staged(run_id)
            self._update_latest(run_id, latest_at_start)
        except BaseException:
            with suppress(OSError):
                if self.get_latest_run_id() != run_id:
                    self._objects.delete(f"runs/{run_id}", [MANIFEST_NAME])
                    self._objects.delete(f"runs/{run_id}", names)
                    self._discard_staged(run_id)
            raise

    def get_latest_run_id(self) -> str | None:
        try:
            run_id = json.loads(self._objects.read(_POINTER))["run_id"]
            if is_run_id(run_id):
                return str(run_id)
        except FileNotFoundError:
            return None
        except ValueError, KeyError, TypeError:
            pass
        raise InputError(
            f"{self.location}/{_POINTER} exists and does not name a Manycast run. "
            "Move it, or choose another --out."
        )

    def list_run_ids(self) -> list[str]:
        keys = (key.partition("/") for key in self._objects.list_names("runs"))
        return filter_run_ids(run_id for run_id, _, name in keys if name == MANIFEST_NAME)

    def fetch_file(self, run_id: str, name: str, download_directory: Path) -> Path:
        path = download_directory / f"{run_id}-{name}"
        if not path.exists():
            partial = path.with_name(f"{path.name}.partial")
            self._objects.download(f"runs/{run_id}/{name}", partial)
            partial.rename(path)
        return path

    def delete_run(self, run_id: str) -> None:
        with suppress(FileNotFoundError):  # deleted concurrently
            manifest = self._objects.read(f"runs/{run_id}/{MANIFEST_NAME}")
            filter_owned_files(manifest, [])  # refuses a newer format before anything is deleted
            # With the marker, a later run or prune finishes a deletion that is interrupted.
            self._objects.write(f".staging/{run_id}/{_DELETION_MARKER}", manifest)
            self._objects.delete(f"runs/{run_id}", [MANIFEST_NAME])
            self._discard_staged(run_id)

    def prune_runs(self, keep_count: int) -> list[str]:
        self._delete_orphans()
        return super().prune_runs(keep_count)

    def _update_latest(self, run_id: str, latest_at_start: str | None) -> None:
        """Point `latest.json` at `run_id` and copy the run. On an error, restore both."""
        previous_run_id = self.get_latest_run_id()
        try:
            if not is_superseded(run_id, latest_at_start, previous_run_id):
                self._write_pointer(run_id)
            self._copy_latest_run()
        except BaseException:
            if self.get_latest_run_id() == run_id:
                self._restore_latest(previous_run_id, run_id)
            raise

    def _restore_latest(self, previous_run_id: str | None, failed_run_id: str) -> None:
        if previous_run_id:
            self._write_pointer(previous_run_id)
            with suppress(OSError):  # the next run copies again
                self._copy_latest_run()
            return
        try:
            self._objects.delete("latest", self._list_owned_files(failed_run_id))
        finally:
            self._objects.delete("", [_POINTER])

    def _write_pointer(self, run_id: str) -> None:
        self._objects.write(_POINTER, json.dumps({"run_id": run_id}).encode())

    def _copy_latest_run(self) -> None:
        # Two runs may copy concurrently. The last to finish reads the final pointer, and repairs.
        copied_run_id = None
        while (run_id := self.get_latest_run_id()) and run_id != copied_run_id:
            names = self._list_owned_files(run_id)
            try:
                self._objects.copy(f"runs/{run_id}", "latest", names - {MANIFEST_NAME})
            finally:
                self._delete_from_latest(self._objects.list_names("latest") - names)
            self._objects.copy(f"runs/{run_id}", "latest", [MANIFEST_NAME])
            copied_run_id = run_id

    def _delete_from_latest(self, names: set[str]) -> None:
        """Delete those of `names` that are copies of a recent run's files."""
        for run_id in reversed(self.list_run_ids()[-_RECENT_RUN_COUNT:] if names else []):
            with suppress(FileNotFoundError):  # pruned concurrently
                owned = names & self._list_owned_files(run_id)
                self._objects.delete("latest", owned)
                if not (names := names - owned):
                    return

    def _list_owned_files(self, run_id: str) -> set[str]:
        manifest = self._objects.read(f"runs/{run_id}/{MANIFEST_NAME}")
        return filter_owned_files(manifest, self._objects.list_names(f"runs/{run_id}"))

    def _discard_staged(self, run_id: str) -> None:
        """Delete a run's staged objects, and its files in `runs/` unless it is complete."""
        run, staged = f"runs/{run_id}", f".staging/{run_id}"
        names, staged_names = self._objects.list_names(run), self._objects.list_names(staged)
        if MANIFEST_NAME not in names:
            owned = names & staged_names
            if _DELETION_MARKER in staged_names:
                owned |= filter_owned_files(
                    self._objects.read(f"{staged}/{_DELETION_MARKER}"), names
                )
            self._objects.delete(run, owned)
        self._objects.delete(staged, staged_names)

    def _delete_orphans(self) -> None:
        """Finish interrupted deletions, and discard uploads older than `UPLOAD_TIMEOUT`."""
        keys = self._objects.list_names(".staging")
        key_by_run_id = {key.partition("/")[0]: key for key in keys}
        for run_id in filter_run_ids(key_by_run_id):
            with suppress(FileNotFoundError):
                modified = self._objects.get_modified_time(f".staging/{key_by_run_id[run_id]}")
                is_expired = datetime.now(UTC) - modified > UPLOAD_TIMEOUT
                if is_expired or f"{run_id}/{_DELETION_MARKER}" in keys:
                    self._discard_staged(run_id)
