"""Read and write `run.json`."""

import json
import platform
import re
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from manycast.core.errors import InputError
from schemas.manifest import FORMAT_1_TABLES, FORMAT_VERSION, MANIFEST_NAME, RunManifest

_PACKAGES = (
    *("manycast", "prefect", "statsforecast", "scikit-learn", "statsmodels"),
    *("numpy", "scipy", "polars", "pandas", "pyarrow", "pandera"),
)
_FORMAT_1_FILE = re.compile(
    rf"({'|'.join(FORMAT_1_TABLES)})\.parquet|run\.json|report\.html|plots/[^/]+\.png"
)


class NewerFormatError(InputError):
    """The run was stored by a later release."""


def get_package_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}


def list_files(directory: Path) -> list[str]:
    """Return the paths of the files under `directory`, relative to it."""
    paths = (path for path in directory.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(path.relative_to(directory).as_posix() for path in paths)


def write_manifest(run_directory: Path, manifest: RunManifest) -> None:
    """Set `manifest.files` from `run_directory`, and write `run.json` there."""
    manifest.files = sorted({*list_files(run_directory), MANIFEST_NAME})
    text = json.dumps(manifest.model_dump(), indent=2, ensure_ascii=False, default=str)
    (run_directory / MANIFEST_NAME).write_text(text + "\n", encoding="utf-8", errors="replace")


def read_manifest(path: Path) -> RunManifest:
    """Raises NewerFormatError for a later release's run, and InputError for a damaged file."""
    try:
        return RunManifest.model_validate(_parse_manifest(path.read_bytes()))
    except NewerFormatError:
        raise
    except ValueError as error:
        raise InputError(f"{path} is damaged, or is not the manifest of a run.") from error


def filter_owned_files(manifest_content: bytes, names: Iterable[str]) -> set[str]:
    """Return the `names` that a run's manifest lists.

    A manifest without `files`, or a damaged one, stands for the file names of format 1.
    """
    try:
        listed = _parse_manifest(manifest_content).get("files")
    except NewerFormatError:
        raise
    except ValueError:
        listed = None
    if isinstance(listed, list) and listed:
        return set(names).intersection(listed)
    return set(filter(_FORMAT_1_FILE.fullmatch, names))


def _parse_manifest(content: bytes) -> dict[str, object]:
    values = json.loads(content)
    if not isinstance(values, dict):
        raise ValueError(f"{MANIFEST_NAME} must hold a JSON object.")
    if isinstance(found := values.get("format_version"), int) and found > FORMAT_VERSION:
        raise NewerFormatError(
            f"Run {values.get('run_id')} has format version {found}, and this release reads "
            f"versions up to {FORMAT_VERSION}. Upgrade Manycast."
        )
    return values
