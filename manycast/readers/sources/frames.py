"""In-memory pandas and polars frames."""

from contextlib import ExitStack
from itertools import product
from typing import Any

import polars as pl

from manycast.readers.header import normalize_names
from manycast.readers.log import ReadLog
from manycast.readers.sources import TableSource
from manycast.readers.table import RawTable, get_batch_row_count
from schemas.read_settings import ReadSettings


class FrameSource(TableSource):
    """A pandas or polars frame or series."""

    name = "the data frame"

    @classmethod
    def accepts(cls, location: object) -> bool:
        # Classes are matched by name, since importing pandas is slow.
        classes = {(c.__module__.split(".")[0], c.__name__) for c in type(location).__mro__}
        return bool(
            classes & {*product(("pandas", "polars"), ("DataFrame", "LazyFrame", "Series"))}
        )

    def open_table(self, settings: ReadSettings, log: ReadLog, resources: ExitStack) -> RawTable:
        log.metadata["format"] = "data frame"
        data = self.location.collect() if isinstance(self.location, pl.LazyFrame) else self.location
        frame = (
            pl.DataFrame(data)
            if isinstance(data, pl.DataFrame | pl.Series)
            else _convert_pandas(data)
        )
        return RawTable.from_batches(frame.iter_slices(get_batch_row_count(frame.width)))


def _convert_pandas(frame: Any) -> pl.DataFrame:
    import pandas as pd

    if isinstance(frame, pd.Series):
        frame = frame.to_frame("y" if frame.name is None else frame.name)
    index = frame.index
    levels = [index.get_level_values(level) for level in range(index.nlevels)]
    # An unnamed integer index holds row numbers, unless they are years.
    if index.nlevels == 1 and index.name is None and pd.api.types.is_integer_dtype(index):
        levels = [index.rename("year")] if len(index) and 1800 < index[0] < 2100 else []
        levels = [] if isinstance(index, pd.RangeIndex) and index.stop > 2100 else levels
    items = [(level.name or "", level) for level in levels if level.name not in frame.columns]
    items += list(frame.items())
    names = ["/".join(map(str, n)) if isinstance(n, tuple) else str(n) for n, _ in items]
    columns = []
    for name, (_, values) in zip(normalize_names(names), items, strict=True):
        column = pd.Series(values)
        if isinstance(column.dtype, pd.PeriodDtype):
            column = column.dt.start_time
        elif column.dtype == object or isinstance(column.dtype, pd.CategoricalDtype):
            column = column.astype("string")
        columns.append(pl.Series(name, column))
    return pl.DataFrame(columns)
