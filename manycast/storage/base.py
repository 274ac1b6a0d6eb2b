"""The interface that a local directory and an object store share."""

import re
import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from manycast.storage.run_reader import RunReader

_RUN_ID = re.compile(r"\d{8}T\d{9}Z-[0-9a-f]{4}")


class StorageError(OSError):
    """A read or write failed. The message names the directory or URL."""


def generate_run_id() -> str:
    """Return the UTC time in milliseconds, so that ids sort by age, and a random suffix."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}"[:-3] + f"Z-{secrets.token_hex(2)}"


def is_run_id(name: str) -> bool:
    return bool(_RUN_ID.fullmatch(name))


def filter_run_ids(names: Iterable[str]) -> list[str]:
    """Return the run ids in `names`, oldest first. Other names belong to the user."""
    return sorted(filter(is_run_id, names))


def is_superseded(run_id: str, latest_at_start: str | None, latest_now: str | None) -> bool:
    """Return whether a run that started after `run_id` was committed while it was running."""
    return latest_now is not None and latest_now != latest_at_start and latest_now > run_id


@contextmanager
def name_directory_on_error(directory: object) -> Iterator[None]:
    """Re-raise an `OSError` as a `StorageError`. A full disk's own error names no path."""
    try:
        yield
    except StorageError:
        raise
    except OSError as error:
        cause = error if error.filename else error.strerror or error
        raise StorageError(f"Cannot write to {directory}: {cause}") from error


class Store(ABC):
    location: str  # for display: absolute, and without credentials
    cache_directory: Path

    @abstractmethod
    def open_staging_directory(self) -> AbstractContextManager[Path]:
        """Yield a local directory to build a run in. Raises InputError if no run can commit."""

    @abstractmethod
    def commit_run(self, run_directory: Path, run_id: str, latest_at_start: str | None) -> None:
        """Store `run_directory` as `runs/<run_id>`, and as `latest` unless it is superseded.

        If this raises, `latest` is not `run_id`.
        """

    @abstractmethod
    def get_latest_run_id(self) -> str | None: ...

    @abstractmethod
    def list_run_ids(self) -> list[str]:
        """Return the ids of the complete runs, oldest first."""

    @abstractmethod
    def fetch_file(self, run_id: str, name: str, download_directory: Path) -> Path:
        """Return a local path to one file of a run, which may be in `download_directory`."""

    @abstractmethod
    def delete_run(self, run_id: str) -> None:
        """Delete the files that the run's manifest lists, and no others."""

    def open_run(self, run_id: str, download_directory: Path) -> RunReader:
        from manycast.storage.run_reader import RunReader  # polars is slow to import

        return RunReader.open(lambda name: self.fetch_file(run_id, name, download_directory))

    def prune_runs(self, keep_count: int) -> list[str]:
        """Delete all but the newest `keep_count` runs, never `latest`. Returns the deleted ids."""
        older_run_ids = self.list_run_ids()[:-keep_count]
        latest_run_id = self.get_latest_run_id()
        expired_run_ids = [run_id for run_id in older_run_ids if run_id != latest_run_id]
        for run_id in expired_run_ids:
            self.delete_run(run_id)
        return expired_run_ids
