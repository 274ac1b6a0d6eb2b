"""A digest of a user's object that follows its code and data, and is the same in every process.

A pickle's bytes do not serve: they name an importable function without its code, and include
random class ids and the temporary file names of notebook cells.
"""

import dis
import hashlib
import importlib.util
import io
import pickle
import secrets
import sys
import types
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import cloudpickle
from pydantic import BaseModel

_INSTALL_DIRECTORIES = {"site-packages", "dist-packages"}
# Class attributes that are derived from the others, or that depend on the position in a file.
_DERIVED_ATTRIBUTES = (
    *("_abc_", "__abstractmethods__", "__annotat", "__dataclass_", "__dict__", "__firstlineno__"),
    *("__module__", "__pydantic_", "__signature__", "__slotnames__", "__weakref__", "_sklearn_"),
)


def compute_fingerprint(value: object, file_code: bytes = b"") -> str:
    """Hash `value`, the functions, classes and globals that it refers to, and their modules.

    `file_code` is the text of the file that defines `value`, whose imports are followed too.
    If a part cannot be hashed, the result is random, so no cache entry matches it.
    """
    buffer = io.BytesIO()
    pickler = _FingerprintPickler(buffer)
    try:
        pickler.dump(value)
    except Exception:
        return secrets.token_hex(16)
    hasher = hashlib.blake2b(buffer.getvalue(), digest_size=16)
    for description in sorted(
        _describe_packages(pickler.module_names | _find_source_imports(file_code))
    ):
        hasher.update(description)
    return hasher.hexdigest()


class _FingerprintPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Its output is only hashed. A reduction's third item, the state, may contain cycles."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.module_names: set[str] = set()

    def persistent_id(self, value: object) -> object:
        # Whether equal strings are one object, and the order of a set, vary between processes.
        if type(value) is str:
            return value.encode(errors="surrogatepass")
        if type(value) is set or type(value) is frozenset:
            return sorted(value, key=repr)
        return None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.ModuleType):
            self.module_names.add(value.__name__)
            return str, (value.__name__,)
        if isinstance(value, types.CodeType):
            return list, ([value.co_code, value.co_consts, value.co_names, value.co_varnames],)
        if callable(value) and isinstance(getattr(value, "__qualname__", None), str):
            return self._reduce_definition(value)
        return super().reducer_override(value)

    def _reduce_definition(self, value: Any) -> Any:
        module_name = getattr(value, "__module__", None) or "builtins"
        has_spec = getattr(sys.modules.get(module_name), "__spec__", None) is not None
        is_importable = has_spec and module_name != "__main__"
        if is_importable:
            self.module_names.add(module_name)
            if isinstance(value, types.FunctionType) and value.__closure__:
                return str, (value.__qualname__,), (module_name, _get_closure(value))
            if "<" in value.__qualname__ or not isinstance(value, type | types.FunctionType):
                return self._reduce_by_value(value)
            return NotImplemented
        return self._reduce_by_value(value)

    def _reduce_by_value(self, value: Any) -> Any:
        if isinstance(value, types.FunctionType):
            codes = list(_walk_code(value.__code__))
            self.module_names.update(_find_imports(value.__code__))
            names = sorted({name for code in codes for name in code.co_names})
            used = {name: value.__globals__[name] for name in names if name in value.__globals__}
            defaults = (value.__defaults__, value.__kwdefaults__)
            return str, (), (value.__code__, defaults, _get_closure(value), used, vars(value))
        if isinstance(value, type):
            items = sorted(vars(value).items())
            attributes = [item for item in items if not item[0].startswith(_DERIVED_ATTRIBUTES)]
            fields = value.model_fields.items() if issubclass(value, BaseModel) else ()
            return str, (), (value.__bases__, attributes, [(n, f.default) for n, f in fields])
        if hasattr(value, "__wrapped__") and not isinstance(value, types.MethodType):
            return str, (), [value.__wrapped__]  # such as `functools.cache` or Numba's `njit`
        return super().reducer_override(value)


def _get_closure(function: types.FunctionType) -> list[object]:
    return [cell.cell_contents for cell in function.__closure__ or ()]


def _walk_code(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _walk_code(constant)


def _find_imports(code: types.CodeType) -> set[str]:
    instructions = (item for nested in _walk_code(code) for item in dis.get_instructions(nested))
    return {item.argval for item in instructions if item.opname == "IMPORT_NAME"}


@lru_cache(maxsize=4096)
def _find_source_imports(source: bytes) -> set[str]:
    return _find_imports(compile(source, "<source>", "exec", dont_inherit=True))


def _describe_packages(module_names: set[str]) -> Iterator[bytes]:
    """Yield descriptions of the source files of the modules' top-level packages.

    An installed file is described by its size and time. Any other is described by its text, and
    its imports are followed. Manycast's own source is already part of every cache key.
    """
    pending, visited = list(module_names), {"", "manycast", "schemas", *sys.stdlib_module_names}
    while pending:
        if (package := pending.pop().partition(".")[0]) in visited:
            continue
        visited.add(package)
        for path in _list_source_files(package):
            with suppress(OSError, SyntaxError):
                if path.suffix != ".py" or _INSTALL_DIRECTORIES.intersection(path.parts):
                    status = path.stat()
                    yield f"{package} {path.name} {status.st_size} {status.st_mtime_ns}".encode()
                else:
                    yield pickle.dumps((package, path.name, text := path.read_bytes()))
                    pending += _find_source_imports(text)


def _list_source_files(package: str) -> list[Path]:
    try:
        spec = importlib.util.find_spec(package)
    except ValueError:  # `__main__`, or another module that has no file
        return []
    if spec and spec.origin and _INSTALL_DIRECTORIES.intersection(Path(spec.origin).parts):
        return [Path(spec.origin)]  # installing any version replaces this file
    if spec and spec.submodule_search_locations:
        roots = map(Path, spec.submodule_search_locations)
        return [path for root in roots for path in root.rglob("*.py")]
    return [Path(spec.origin)] if spec and spec.origin else []
