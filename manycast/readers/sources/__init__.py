"""The kinds of input. A module in this package adds one by subclassing `TableSource`."""

import importlib
import pkgutil
from abc import ABC, abstractmethod
from contextlib import ExitStack
from typing import Any, ClassVar

from manycast.core.errors import InputError
from manycast.core.locations import strip_credentials
from manycast.readers.log import ReadLog
from manycast.readers.table import RawTable
from schemas.read_settings import ReadSettings


class TableSource(ABC):
    """A provider of one table. The constructor does no I/O."""

    priority: ClassVar[int] = 0  # the highest wins if several subclasses accept an input

    accepts_query: ClassVar[bool] = False

    def __init__(self, location: Any) -> None:
        self.location = location

    @classmethod
    @abstractmethod
    def accepts(cls, location: object) -> bool:
        """Return whether this class reads `location`, the argument of `read_dataset`."""

    @abstractmethod
    def open_table(self, settings: ReadSettings, log: ReadLog, resources: ExitStack) -> RawTable:
        """Return the table, readable until `resources` closes. Set `log.metadata["format"]`."""

    @property
    def name(self) -> str:
        """The name in messages and stored results. It must contain no secret."""
        return strip_credentials(str(self.location))


def resolve_source(location: object) -> TableSource:
    """Return `location` if it is a `TableSource`, or else the source that accepts it."""
    if isinstance(location, TableSource):
        return location
    for module in pkgutil.iter_modules(__path__, f"{__name__}."):
        importlib.import_module(module.name)
    if classes := [cls for cls in TableSource.__subclasses__() if cls.accepts(location)]:
        return max(classes, key=lambda cls: cls.priority)(location)
    raise InputError(f"A {type(location).__name__} is not a path, or a pandas or polars frame.")
