"""Export a stored run to a workbook, a CSV file or a database."""

import secrets
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from manycast.core.errors import InputError, RunFailedError
from manycast.core.locations import get_file_name, is_url, split_local_path, strip_credentials
from manycast.storage.export.drivers import get_dialect, require_driver
from manycast.storage.local import flush_to_disk

if TYPE_CHECKING:
    from manycast.storage.run_reader import RunReader

FILE_SUFFIXES = (".xlsx", ".csv")


def is_export_target(location: str) -> bool:
    return bool(get_dialect(location)) or _get_suffix(location) in FILE_SUFFIXES


def validate_target(target: str, input_locations: Iterable[str] = ()) -> None:
    """Raise InputError if `target` is of no known kind, lacks its driver, or is an input file."""
    label = strip_credentials(target)
    if dialect := get_dialect(target):
        require_driver(dialect, target)
    elif _get_suffix(target) not in FILE_SUFFIXES:
        raise InputError(
            f"--export cannot be {label!r}: it must be a .xlsx or .csv path, or a sqlite:///, "
            "duckdb:/// or postgresql:// URL.",
            "export",
            label,
        )
    elif _normalize(target) in map(_normalize, input_locations):
        raise InputError(f"--export would overwrite the input, {label}.", "export", label)


def export_run(run: RunReader, target: str) -> None:
    """Replace the content of `target` atomically. Raises RunFailedError, leaving it unchanged."""
    from manycast.storage.run_reader import UNREADABLE_RUN_ERRORS

    validate_target(target)
    try:
        if get_dialect(target):
            from manycast.storage.export.database import write_database

            write_database(run, target)
        elif _get_suffix(target) == ".xlsx":
            from manycast.storage.export.workbook import write_workbook

            with _replace_file(target) as path:
                write_workbook(run, path)
        else:
            from manycast.storage.export.csv_file import write_csv

            with _replace_file(target) as path:
                write_csv(run, PurePosixPath(get_file_name(target)).stem, path)
    except (RunFailedError, *UNREADABLE_RUN_ERRORS) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise RunFailedError(
            f"The export to {strip_credentials(target)} failed: {cause.removesuffix('.')}."
        ) from error


def _get_suffix(location: str) -> str:
    return PurePosixPath(get_file_name(location)).suffix.lower()


def _normalize(location: str) -> str:
    _, path = split_local_path(location)
    return str(Path(path).expanduser().resolve()) if path else strip_credentials(location)


@contextmanager
def _replace_file(target: str) -> Iterator[Path]:
    """Yield a temporary path, and move that file to `target` unless an error is raised."""
    if is_url(target.removeprefix("file://")):
        from manycast.storage.objects import ObjectClient

        prefix, _, name = target.rpartition("/")
        with tempfile.TemporaryDirectory() as directory:
            yield Path(directory, name)
            ObjectClient(prefix).upload(Path(directory), "", [name])
        return
    path = Path(_normalize(target))
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".manycast-{secrets.token_hex(4)}.partial")
    try:
        yield temporary_path
        flush_to_disk(temporary_path)
        if path.exists():
            temporary_path.chmod(path.stat().st_mode)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
