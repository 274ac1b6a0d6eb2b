"""The types with which a result table is declared."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Kind = Literal["text", "date", "integer", "number", "flag"]


@dataclass(frozen=True)
class ColumnSpec:
    """A `date` is a date for daily and coarser data, else a timestamp. A `number` is finite."""

    name: str
    kind: Kind
    description: str
    nullable: bool = False
    values: tuple[str, ...] = ()


@dataclass(frozen=True)
class TableSpec:
    """Every stored table also begins with `run_id`."""

    name: str
    row: str
    columns: tuple[ColumnSpec, ...]
    has_keys: bool = False  # whether it has the user's key columns
    has_levels: bool = False  # each further interval level adds `lo_<level>` and `hi_<level>`
    key_index: int = 1  # the index in `columns` before which the key columns are inserted

    def get_key_names(self, keys: Sequence[str]) -> list[str]:
        """Return the names of `keys` in this table: `_key` is appended to one of its own."""
        own_names = {column.name for column in self.columns}
        taken, names = own_names | {key.casefold() for key in keys}, []
        for name in keys:
            if name.casefold() in own_names:
                while name.casefold() in taken:
                    name += "_key"
            names.append(name)
        return names
