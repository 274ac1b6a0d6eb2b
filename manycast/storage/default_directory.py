"""Choose `results/NAME` for a run without `--out`, so that no two inputs share a directory."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from filelock import FileLock
from slugify import slugify

from manycast.core.errors import InputError
from manycast.core.locations import (
    get_data_selectors,
    make_absolute,
    split_local_path,
    strip_credentials,
)
from manycast.storage.base import name_directory_on_error
from manycast.storage.manifest import NewerFormatError, read_manifest
from schemas.manifest import MANIFEST_NAME

_RESULTS_DIRECTORY = Path("results")
_OWNER_FILE = ".staging/input_id"  # identifies the input until its first run is committed


@dataclass(frozen=True)
class InputIdentity:
    location: str  # a path or URL; "" for a study's bundled file
    query: str = ""
    study: str = ""

    def compute_id(self, portable: bool = True) -> str:
        """Return a hash that is independent of credentials.

        If `portable`, it also survives a move of the working directory with the input in it.
        """
        prefix, path = split_local_path(self._get_public_location())
        if portable and path and Path(path).is_relative_to(Path.cwd()):
            path = os.path.relpath(path)
        parts = (prefix, path, get_data_selectors(self.location), self.query.split(), self.study)
        return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]

    def list_names(self) -> list[str]:
        """Return names for the input in order of preference. The last is unique to it."""
        path = PurePosixPath(self._get_public_location())
        name = self.study or path.stem.strip(".") or "input"
        qualifier = "" if self.query else slugify(path.stem if self.study else path.parent.name)
        qualified = [f"{name}-{qualifier}"] if qualifier else []
        return [name, *qualified, f"{name}-{self.compute_id()[:8]}"]

    def _get_public_location(self) -> str:
        return make_absolute(strip_credentials(self.location), Path.cwd())


def claim_default_directory(identity: InputIdentity) -> Path:
    """Return the directory under `results/` that belongs to `identity`, or claim an unused one."""
    candidates = [_RESULTS_DIRECTORY / name for name in identity.list_names()]
    with name_directory_on_error(_RESULTS_DIRECTORY.absolute()):
        for directory in candidates:
            if _is_owned_by(directory, identity):
                return directory
        for directory in candidates:
            if _is_owned_by(directory, identity) is False:
                continue
            owner_file = directory / _OWNER_FILE
            owner_file.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(owner_file.with_suffix(".lock")):
                if _is_owned_by(directory, identity) is not False:
                    owner_file.write_text(identity.compute_id())
                    return directory
    raise InputError(f"{candidates[-1]} holds the results of another input. Give --out.")


def _is_owned_by(directory: Path, identity: InputIdentity) -> bool | None:
    """Return whether the results in `directory` are from `identity`; None if it is unused."""
    paths = sorted(directory.glob(f"runs/*/{MANIFEST_NAME}"), reverse=True)
    for path in (directory / "latest" / MANIFEST_NAME, *paths):
        try:
            manifest = read_manifest(path)
        except NewerFormatError:
            raise
        except OSError, ValueError:
            continue
        if manifest.input_id:
            return manifest.input_id == identity.compute_id()
        # Without `input_id`, a manifest has the path as it was typed, or a URL without its query.
        source = str(manifest.understood.get("source", ""))
        if manifest.study and not identity.location:
            return manifest.study == identity.study and Path(source).parent.name == "data"
        public = replace(identity, location=strip_credentials(identity.location))
        return InputIdentity(source, study=manifest.study).compute_id() == public.compute_id()
    with suppress(FileNotFoundError):
        return (directory / _OWNER_FILE).read_text() == identity.compute_id()
    return False if paths else None
