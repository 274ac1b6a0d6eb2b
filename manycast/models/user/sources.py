"""Picklable references to a user's object, from which any process can load it."""

import hashlib
import pkgutil
import sys
import types
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Protocol, Self

import cloudpickle


class ModelSource(Protocol):
    def load_object(self) -> object: ...


@dataclass(frozen=True)
class FileSource:
    """`team.py:name`. It carries the file's text, so a worker needs no copy of the file."""

    path: Path
    code: bytes
    attribute: str

    @classmethod
    def read_file(cls, path: str, attribute: str) -> Self:
        resolved = Path(path).expanduser().resolve()
        return cls(resolved, resolved.read_bytes(), attribute)

    def load_object(self) -> object:
        """Execute the file as a new module, which may import the modules in its directory."""
        if str(self.path.parent) not in sys.path:
            sys.path.append(str(self.path.parent))  # last, so that it shadows no library
        module = types.ModuleType(f"manycast_file_{hashlib.sha256(self.code).hexdigest()[:16]}")
        module.__file__ = str(self.path)
        sys.modules[module.__name__] = module  # dataclasses, pydantic and pickle look it up
        exec(compile(self.code, self.path, "exec", dont_inherit=True), vars(module))
        return reduce(getattr, self.attribute.split("."), module)


@dataclass(frozen=True)
class ImportSource:
    """`package.module:name`, which every worker must be able to import."""

    reference: str

    def load_object(self) -> object:
        return pkgutil.resolve_name(self.reference)


@dataclass(frozen=True)
class PickleSource:
    """An object of this process. cloudpickle includes the code of what a notebook defines."""

    payload: bytes

    @classmethod
    def serialize_object(cls, value: object) -> Self:
        return cls(cloudpickle.dumps(value))

    def load_object(self) -> object:
        return cloudpickle.loads(self.payload)
