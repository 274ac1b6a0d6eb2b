"""Operations on the objects under one URL, with literal keys and no suppressed errors.

fsspec's bulk methods (`put`, `copy`, `rm`) expand glob characters in keys, and s3fs discards the
per-key errors of a bulk delete. So only single-object methods are called, concurrently.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import fsspec

from manycast.core.errors import InputError
from manycast.core.locations import strip_credentials
from manycast.storage.base import StorageError

MAX_CONCURRENT_REQUESTS = 16


class ObjectClient:
    """Keys are relative to the URL. Methods raise FileNotFoundError or StorageError."""

    def __init__(self, url: str) -> None:
        self.location = strip_credentials(url).rstrip("/")
        try:
            # Other runs write here too, so a cached listing would be stale.
            self._file_system, root = fsspec.url_to_fs(url, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise InputError(
                f"Cannot use {self.location}: {error}. For S3, install Manycast's s3 extra."
            ) from error
        self._root = root.rstrip("/")

    def list_names(self, prefix: str) -> set[str]:
        """Return the keys under `prefix/`, relative to it."""
        with self._resolve("list", prefix) as path:
            keys = self._file_system.find(f"{path}/")
        return {key.removeprefix(f"{path}/") for key in keys if key.startswith(f"{path}/")} - {""}

    def read(self, key: str) -> bytes:
        with self._resolve("read", key) as path:
            return bytes(self._file_system.cat_file(path))

    def write(self, key: str, content: bytes) -> None:
        with self._resolve("write", key) as path:
            self._file_system.pipe_file(path, content)

    def download(self, key: str, target: Path) -> None:
        with self._resolve("read", key) as path:
            self._file_system.get_file(path, str(target))

    def get_modified_time(self, key: str) -> datetime:
        with self._resolve("read", key) as path:
            modified: datetime = self._file_system.modified(path)
        return modified.astimezone(UTC)

    def upload(self, directory: Path, prefix: str, names: Iterable[str]) -> None:
        def upload_one(name: str) -> None:
            with self._resolve("write", f"{prefix}/{name}") as path:
                self._file_system.put_file(str(directory / name), path)

        _apply_to_all(upload_one, names)

    def copy(self, source_prefix: str, target_prefix: str, names: Iterable[str]) -> None:
        def copy_one(name: str) -> None:
            with self._resolve("write", f"{target_prefix}/{name}") as path:
                self._file_system.cp_file(f"{self._root}/{source_prefix}/{name}", path)

        _apply_to_all(copy_one, names)

    def delete(self, prefix: str, names: Iterable[str]) -> None:
        def delete_one(name: str) -> None:
            with suppress(FileNotFoundError), self._resolve("delete", f"{prefix}/{name}") as path:
                self._file_system.rm_file(path)

        _apply_to_all(delete_one, names)

    @contextmanager
    def _resolve(self, action: str, key: str) -> Iterator[str]:
        """Yield the full path of `key`, and translate each storage library's own exceptions."""
        key = key.removeprefix("/")  # after an empty prefix
        try:
            yield f"{self._root}/{key}"
        except Exception as error:
            if isinstance(error, FileNotFoundError) and action != "write":
                raise
            raise StorageError(f"Cannot {action} {self.location}/{key}: {error}") from error


def _apply_to_all(operation: Callable[[str], None], names: Iterable[str]) -> None:
    """Attempt `operation` on every name, then raise the first error."""
    with ThreadPoolExecutor(MAX_CONCURRENT_REQUESTS) as threads:
        futures = [threads.submit(operation, name) for name in sorted(names)]
    for future in futures:
        future.result()
