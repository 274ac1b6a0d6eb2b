"""Stream the frames of each table into one Parquet file each, in bounded memory."""

from collections import defaultdict, deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Self

import polars as pl
import pyarrow.parquet as pq

ROW_GROUP_ROWS = 250_000
MAX_PENDING_WRITES = 4


class TableWriter:
    """A `TableSink` that encodes on a background thread, so `write` rarely blocks."""

    def __init__(self, directory: Path, run_id: str) -> None:
        self._directory = directory
        self._run_id = run_id
        self._buffers: dict[str, list[pl.DataFrame]] = defaultdict(list)
        self._buffered_row_counts: dict[str, int] = defaultdict(int)
        self._writers: dict[str, pq.ParquetWriter] = {}
        self._executor = ThreadPoolExecutor(1, thread_name_prefix="parquet")
        self._pending_writes: deque[Future[None]] = deque()

    def write(self, table: str, frame: pl.DataFrame) -> None:
        self._buffers[table].append(frame)
        self._buffered_row_counts[table] += len(frame)
        if self._buffered_row_counts[table] >= ROW_GROUP_ROWS:
            self._flush_table(table)
            self._wait_for_writes(MAX_PENDING_WRITES)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            if error_type is None:
                for table in list(self._buffers):
                    self._flush_table(table)
                self._wait_for_writes(0)
        finally:
            self._executor.shutdown(cancel_futures=True)
            for writer in self._writers.values():
                writer.close()

    def _flush_table(self, table: str) -> None:
        del self._buffered_row_counts[table]
        self._pending_writes.append(
            self._executor.submit(self._write_row_group, table, self._buffers.pop(table))
        )

    def _wait_for_writes(self, max_pending: int) -> None:
        while len(self._pending_writes) > max_pending:
            self._pending_writes.popleft().result()

    def _write_row_group(self, table: str, frames: list[pl.DataFrame]) -> None:
        frame = pl.concat(frames, rechunk=True)
        frame = frame.select(pl.repeat(self._run_id, pl.len()).alias("run_id"), pl.all())
        arrow = frame.to_arrow()
        if table not in self._writers:
            # Encoding and compressing floats is slow, and saves only a tenth of their size.
            encoded_columns = [name for name, dtype in frame.schema.items() if not dtype.is_float()]
            self._writers[table] = pq.ParquetWriter(
                self._directory / f"{table}.parquet",
                arrow.schema,
                use_dictionary=encoded_columns,
                compression=dict.fromkeys(encoded_columns, "snappy"),
                write_statistics=["unique_id", "ds"],
            )
        self._writers[table].write_table(arrow, row_group_size=2 * ROW_GROUP_ROWS)
