"""The interface through which result tables leave the pipeline."""

from collections import defaultdict
from typing import Protocol

import polars as pl


class TableSink(Protocol):
    def write(self, table: str, frame: pl.DataFrame) -> None:
        """Append `frame` to `table`. All frames of one table have the same schema."""


class MemorySink:
    """A `TableSink` that keeps the tables in memory."""

    def __init__(self) -> None:
        self._frames: dict[str, list[pl.DataFrame]] = defaultdict(list)

    def write(self, table: str, frame: pl.DataFrame) -> None:
        self._frames[table].append(frame)

    def collect_tables(self) -> dict[str, pl.DataFrame]:
        return {table: pl.concat(frames) for table, frames in self._frames.items()}
