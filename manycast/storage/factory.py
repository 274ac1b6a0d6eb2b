"""Open the store, or one stored run, at a path or URL."""

from pathlib import Path
from typing import TYPE_CHECKING

from manycast.core.errors import InputError
from manycast.core.locations import is_url
from manycast.storage.base import Store, is_run_id
from manycast.storage.local import LocalStore
from schemas.manifest import MANIFEST_NAME

if TYPE_CHECKING:
    from manycast.storage.run_reader import RunReader


def open_store(location: str) -> Store:
    location = location.removeprefix("file://")
    if not is_url(location):
        return LocalStore(Path(location))
    from manycast.storage.remote import RemoteStore  # a local run does not import fsspec

    return RemoteStore(location)


def open_stored_run(location: str, download_directory: Path) -> RunReader:
    """Open the run at `location`: an output directory (its latest run), or one run's directory.

    Remote files are downloaded to `download_directory` on first use.
    """
    from manycast.storage.run_reader import RunReader  # polars is slow to import

    if not is_url(location) and Path(location, MANIFEST_NAME).expanduser().is_file():
        return RunReader.open(Path(location).expanduser().resolve().joinpath)
    root, _, name = location.rstrip("/").rpartition("/runs/")
    is_run_directory = bool(root) and is_run_id(name)
    store = open_store(root if is_run_directory else location.rstrip("/").removesuffix("/latest"))
    run_id = name if is_run_directory else store.get_latest_run_id()
    if run_id is None or run_id not in store.list_run_ids():
        raise InputError(
            f"{store.location} has no run{f' {run_id}' if run_id else ''}. Give the directory "
            "that was --out, or one directory of its runs/."
        )
    return store.open_run(run_id, download_directory)
