"""The record of how an input was read, and the formatting of messages."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import polars as pl

_NOTE_SCHEMA = dict.fromkeys(("unique_id", "kind", "message"), pl.String)


@dataclass
class ReadLog:
    """Accumulates `Dataset.input_metadata` and `Dataset.repairs`."""

    metadata: dict[str, object] = field(default_factory=dict)
    notes: list[pl.DataFrame] = field(default_factory=list)

    def add_note(self, kind: str, message: str | pl.Series, ids: pl.Series | None = None) -> None:
        """Record `message` for the whole input, or for each series in `ids`."""
        rows = pl.select(unique_id=pl.lit(ids), kind=pl.lit(kind), message=pl.lit(message))
        self.notes.append(rows.cast(pl.String))

    def to_frame(self) -> pl.DataFrame:
        """Return the notes, with those on the whole input first."""
        rows = pl.concat([pl.DataFrame(schema=_NOTE_SCHEMA), *self.notes])
        return rows.sort("unique_id", maintain_order=True)


def format_value(value: object) -> str:
    """Return `value` for a message: text is quoted and truncated."""
    return repr(value[:60] + "…" * (len(value) > 60)) if isinstance(value, str) else str(value)


def format_list(values: Sequence[object], limit: int = 5) -> str:
    """Return the first `limit` values and the count of the others."""
    shown = ", ".join(map(format_value, values[:limit]))
    return shown if len(values) <= limit else f"{shown} and {len(values) - limit:,} more"


def format_count(count: int, noun: str) -> str:
    """Return `count` and `noun`, pluralized."""
    return f"{count:,} {noun}" + "s" * (count != 1 and not noun.endswith("s"))


def format_examples(problem: str, examples: Iterable[str], advice: str) -> str:
    """Return one message for many errors of a kind. Its first line is self-contained."""
    first, *others = examples
    return "\n  also ".join([f"{problem}: {first}. {advice}", *others])
