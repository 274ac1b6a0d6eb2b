"""The columns that identify the fold of a row."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from manycast.core.arrays import IntArray
from manycast.panel.folds import INNER, SPLIT_NAMES
from manycast.panel.partition import Partition


class FoldLabels:
    def __init__(self, partition: Partition) -> None:
        panel, folds = partition.panel, partition.folds
        self.is_reported = folds.split != INNER
        self._keys, self._series = panel.keys.drop("unique_id"), folds.series
        self.frame = pl.DataFrame(
            {
                "unique_id": panel.keys["unique_id"].gather(folds.series),
                "split": pl.Series(SPLIT_NAMES).gather(folds.split),
                "cutoff": panel.to_dates(folds.series, folds.cutoff),
            }
        )

    def get_keys(self, folds: IntArray) -> list[pl.Series]:
        """Return the user's key columns, with one row per entry of `folds`."""
        return [key.gather(self._series[folds]) for key in self._keys.get_columns()]

    def label_columns(self, folds: IntArray, model: str, /, **columns: Any) -> pl.DataFrame:
        """Return one row per entry of `folds`, with the given columns."""
        named = [pl.Series(name, values) for name, values in columns.items()]
        return self.frame[folds].with_columns(*named, model=pl.lit(model))

    def label_records(
        self, records: Mapping[int, Sequence[tuple[Any, ...]]], model: str, names: Sequence[str]
    ) -> pl.DataFrame:
        """Return the reported folds' `records`, whose fields are called `names`."""
        folds = [fold for fold in sorted(records) if self.is_reported[fold]]
        rows = [(fold, *record) for fold in folds for record in records[fold]]
        if not rows:
            return pl.DataFrame()
        row_folds, *columns = map(list, zip(*rows, strict=True))
        return self.label_columns(
            np.array(row_folds), model, **dict(zip(names, columns, strict=True))
        )
