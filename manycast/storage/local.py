"""Results on a file system. One rename adds a run, and another replaces the `latest` link."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from manycast.core.errors import InputError
from manycast.storage.base import (
    Store,
    filter_run_ids,
    is_run_id,
    is_superseded,
    name_directory_on_error,
)
from manycast.storage.manifest import filter_owned_files, list_files
from manycast.storage.staging import create_locked_directory
from schemas.manifest import MANIFEST_NAME


class LocalStore(Store):
    def __init__(self, root: Path) -> None:
        root = root.expanduser().absolute()
        self.location = str(root)
        self.cache_directory = root / "cache"
        self._runs_directory = root / "runs"
        self._latest_link = root / "latest"
        # Inside the root, since a rename cannot cross file systems.
        self._staging_root = root / ".staging"

    @contextmanager
    def open_staging_directory(self) -> Iterator[Path]:
        with ExitStack() as stack:
            try:
                if os.path.lexists(self._latest_link) and not self.get_latest_run_id():
                    raise InputError(
                        f"{self._latest_link} exists and is not Manycast's link to its newest "
                        "run. Move it, or choose another --out."
                    )
                directory = stack.enter_context(create_locked_directory(self._staging_root))
                self._runs_directory.mkdir(exist_ok=True)
                # Detects a file system without symbolic links before the models are fitted.
                (directory / "probe").symlink_to("owner.lock")
            except OSError as error:
                raise InputError(
                    f"Cannot write results to {self.location}: {error.strerror}. --out must be a "
                    "writable directory, on a file system with symbolic links."
                ) from error
            with name_directory_on_error(self.location):
                yield directory

    def commit_run(self, run_directory: Path, run_id: str, latest_at_start: str | None) -> None:
        for path in (*run_directory.rglob("*"), run_directory):
            flush_to_disk(path)
        link = run_directory.with_name("latest")
        link.symlink_to(Path("runs", run_id), target_is_directory=True)
        with self._get_lock():
            run_directory.rename(self._runs_directory / run_id)
            flush_to_disk(self._runs_directory)
            if not is_superseded(run_id, latest_at_start, self.get_latest_run_id()):
                link.replace(self._latest_link)
                with suppress(OSError):  # the run is already `latest`, so it must not fail
                    flush_to_disk(self._latest_link.parent)

    def get_latest_run_id(self) -> str | None:
        name = self._latest_link.readlink().name if self._latest_link.is_symlink() else ""
        return name if is_run_id(name) else None

    def list_run_ids(self) -> list[str]:
        manifests = self._runs_directory.glob(f"*/{MANIFEST_NAME}")
        return filter_run_ids(path.parent.name for path in manifests)

    def fetch_file(self, run_id: str, name: str, download_directory: Path) -> Path:
        return self._runs_directory / run_id / name

    def delete_run(self, run_id: str) -> None:
        directory = self._runs_directory / run_id
        with (
            create_locked_directory(self._staging_root) as trash,
            self._get_lock(),
            suppress(FileNotFoundError),
        ):
            if run_id == self.get_latest_run_id():
                return
            names = list_files(directory)
            owned = filter_owned_files((directory / MANIFEST_NAME).read_bytes(), names)
            if len(owned) == len(names):
                directory.rename(trash / run_id)  # a partly deleted run is never visible
                return
            # The user's files stay. The manifest goes last, so a later prune can finish this one.
            for name in sorted(owned, key=lambda name: name == MANIFEST_NAME):
                (directory / name).unlink(missing_ok=True)

    def _get_lock(self) -> FileLock:
        return FileLock(self._staging_root / "publish.lock")


def flush_to_disk(path: Path) -> None:
    """Call `fsync`. Without it, a rename can survive a power failure that the data does not."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
