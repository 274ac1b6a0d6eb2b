"""Many series on one calendar, as ragged arrays: the readers' output and the models' input."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from manycast.calendars import Calendar
from manycast.core.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    compute_offsets,
    concatenate_ranges,
)


@dataclass(frozen=True)
class Panel:
    """N series, sorted by id, new ones last. Series `i` is `values[offsets[i]:offsets[i + 1]]`.

    Each series begins and ends with an observed value; a gap inside it is NaN.
    """

    keys: pl.DataFrame  # N rows: `unique_id`, then the user's key columns, all text
    calendar: Calendar
    first_period: IntArray  # (N,)
    offsets: IntArray  # (N + 1,)
    values: FloatArray
    # Series `i` has the rows `regressor_offsets[i]:regressor_offsets[i + 1]` of `regressors`, from
    # `first_period[i]` into the future, with one column per name. A missing value is NaN.
    regressor_names: tuple[str, ...]
    regressors: FloatArray
    regressor_offsets: IntArray
    # (N,) `Calendar.anchor` per series if they differ, such as weeks that end on different days.
    anchors: IntArray | None = None
    # The sorted labels of each categorical regressor, whose column holds indices into them.
    regressor_categories: dict[str, tuple[str, ...]] = field(default_factory=dict)
    static: pl.DataFrame | None = None  # N rows of the `static` columns, each text or Float64
    countries: pl.Series | None = None  # N codes from `country_column`; null where it is empty
    is_excluded: BoolArray | None = None  # aligned with `values`: flagged by `exclude_column`
    # (N,) flags of series without a history, whose `values` the pipeline takes from similar series.
    is_new: BoolArray | None = None
    launch_periods: IntArray | None = None  # (N,) with `is_new`; a forecast before it is zero
    events: pl.DataFrame | None = None  # as in `Dataset`

    def __len__(self) -> int:
        return len(self.first_period)

    @cached_property
    def lengths(self) -> IntArray:
        """(N,) periods from the first value to the last, gaps included."""
        return self.offsets[1:] - self.offsets[:-1]

    @cached_property
    def last_period(self) -> IntArray:
        """(N,)"""
        return self.first_period + self.lengths - 1

    def get_new_flags(self) -> BoolArray:
        """Return (N,): whether each series' `values` are an analogue and not its own actuals."""
        return np.zeros(len(self), bool) if self.is_new is None else self.is_new

    def get_attributes(self) -> pl.DataFrame:
        """Return N rows: the user's key columns and static columns."""
        return self.keys.with_columns(*() if self.static is None else self.static).drop("unique_id")

    def to_dates(self, series: IntArray, periods: IntArray) -> pl.Series:
        """Return the date of each pair of a series index and a period, past or future."""
        anchors = None if self.anchors is None else self.anchors[series]
        return self.calendar.to_dates(periods, anchors)

    def select(self, series: IntArray) -> Self:
        """Return a self-contained copy that holds only the series at these indices."""
        row_counts = self.regressor_offsets[series + 1] - self.regressor_offsets[series]
        return self.select_ranges(series, np.zeros_like(series), self.lengths[series], row_counts)

    def select_ranges(
        self, series: IntArray, starts: IntArray, lengths: IntArray, max_row_counts: IntArray
    ) -> Self:
        """Return the values and regressor rows of `series` from the positions `starts` in each."""
        points = concatenate_ranges(self.offsets[series] + starts, lengths)
        first_rows = self.regressor_offsets[series] + starts
        row_counts = (self.regressor_offsets[series + 1] - first_rows).clip(0, max_row_counts)
        rows = concatenate_ranges(first_rows, row_counts)
        return replace(
            self,
            keys=self.keys[series],
            first_period=self.first_period[series] + starts,
            offsets=compute_offsets(lengths),
            values=self.values[points],
            regressors=self.regressors[rows],
            regressor_offsets=compute_offsets(row_counts),
            anchors=None if self.anchors is None else self.anchors[series],
            static=None if self.static is None else self.static[series],
            countries=None if self.countries is None else self.countries.gather(series),
            is_excluded=None if self.is_excluded is None else self.is_excluded[points],
            is_new=None if self.is_new is None else self.is_new[series],
            launch_periods=None if self.launch_periods is None else self.launch_periods[series],
        )

    def concatenate(self, other: Self) -> Self:
        """Return these series followed by those of `other`, which has the same optional fields."""
        parts: dict[str, Any] = {}
        for name, own in ((item.name, getattr(self, item.name)) for item in fields(self)):
            if name.endswith("offsets"):
                parts[name] = np.r_[own, own[-1] + getattr(other, name)[1:]]
            elif isinstance(own, np.ndarray):
                parts[name] = np.concatenate([own, getattr(other, name)])
            elif isinstance(own, pl.DataFrame | pl.Series) and name != "events":
                frames: list[Any] = [own, getattr(other, name)]
                parts[name] = pl.concat(frames)
        return replace(self, **parts)


@dataclass(frozen=True)
class Dataset:
    """A user's input, with every series in it accounted for."""

    panel: Panel
    rejected_series: pl.DataFrame  # series left out of `panel`: the columns of `keys`, and `reason`
    repairs: pl.DataFrame  # `unique_id` (null for the whole file), `kind`, `message`
    input_metadata: dict[str, object]  # how the input was read, for `run.json`
    input_hash: str
    # Series with future rows and no history. Their `lengths` are 0, and `first_period` is the
    # period of their first row.
    new_series: Panel | None = None
    # The user's events: `name`, `start` and `end` (inclusive dates), then any of the key columns
    # of `panel.keys`, in which null matches every series.
    events: pl.DataFrame | None = None
