"""Convert any layout to observations, sorted by series and date."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from manycast.calendars.epoch import format_timestamp
from manycast.calendars.inference import CodeArray
from manycast.core.arrays import BoolArray, FloatArray, IntArray, compute_offsets
from manycast.core.errors import InputError
from manycast.readers.cells import Cells
from manycast.readers.covariates import collect_attribute, convert_static
from manycast.readers.encoded import EncodedColumn, combine_columns
from manycast.readers.keys import build_key_table, select_keys
from manycast.readers.log import ReadLog, format_list, format_value
from manycast.readers.profiles import is_unnamed
from manycast.readers.roles import ColumnRoles
from manycast.readers.timestamps import CellDates, count_dates
from schemas.read_settings import ReadSettings


@dataclass(frozen=True)
class Observations:
    """n rows of N series. Series `i` has the rows `offsets[i]:offsets[i + 1]`, sorted by date."""

    keys: pl.DataFrame  # N rows
    static: pl.DataFrame | None  # N rows
    countries: pl.Series | None  # (N,)
    offsets: IntArray  # (N + 1,)
    timestamps: IntArray  # distinct, ascending
    dates: CodeArray  # (n,) indices into `timestamps`
    y: FloatArray  # (n,) NaN for an empty cell
    covariates: FloatArray  # (n, covariates)
    cell_indices: CodeArray | None  # (n,) into the table's value cells; None if in table order
    format_cell: Callable[[int], str]  # a cell index as the user's row and column

    @property
    def lengths(self) -> IntArray:
        """(N,)"""
        return np.diff(self.offsets)

    def get_series(self, rows: IntArray | int | np.integer) -> IntArray:
        """Return the series index of each row."""
        return np.asarray(np.searchsorted(self.offsets, np.atleast_1d(rows), side="right") - 1)

    def format_id(self, row: int | np.integer) -> str:
        """Return the quoted id of the series that `row` belongs to."""
        return format_value(self.keys["unique_id"][int(self.get_series(row)[0])])

    def format_row(self, row: int | np.integer) -> str:
        """Return the date of `row` and its location in the input."""
        location = self.format_cell(
            int(row if self.cell_indices is None else self.cell_indices[row])
        )
        return f"{format_timestamp(self.timestamps[self.dates[row]])} ({location})"

    def find_repeats(self, ticks: IntArray | CodeArray) -> BoolArray:
        """Return (n,): whether a row has the series and the element of `ticks` of the row above."""
        is_repeat = np.zeros(len(ticks) + 1, dtype=bool)
        np.equal(ticks[1:], ticks[:-1], out=is_repeat[1:-1])
        is_repeat[self.offsets] = False
        return is_repeat[:-1]

    def select(self, mask: BoolArray) -> Observations:
        """Return the rows in `mask` (n,), keeping every series index."""
        if mask.all():
            return self
        indices = np.flatnonzero(mask) if self.cell_indices is None else self.cell_indices[mask]
        return replace(
            self,
            offsets=self.offsets - np.searchsorted(np.flatnonzero(~mask), self.offsets),
            dates=self.dates[mask],
            y=self.y[mask],
            covariates=self.covariates[mask],
            cell_indices=indices.astype(np.int32, copy=False),
        )


def melt_cells(
    cells: Cells, dates: CellDates | None, roles: ColumnRoles, settings: ReadSettings, log: ReadLog
) -> tuple[Observations, CellDates, list[str]]:
    """Return the observations, the dates (counted from --start if None), and the key columns."""
    if not len(cells):
        raise InputError(
            f"has no values in {format_list(roles.value)}. Check --value.", "value", settings.value
        )
    (height, width), row_numbers = cells.values.shape, cells.row_numbers
    labels = {name: cells.labels[name] for name in roles.labels}
    keys = select_keys(labels, roles.id, _encode_row_dates(cells, dates, roles), log)
    series, texts = combine_columns(list(keys.values()), height)
    parts = dict(zip(keys, texts, strict=True))
    if roles.layout == "across" and not keys and not roles.time and height > 1:
        series = np.arange(height, dtype=np.int32)
        parts = {"unique_id": pl.Series([f"row {number}" for number in row_numbers])}
    dates = dates or count_dates(_get_positions(cells, series, roles), settings, log)

    grid, series_per_key = series[:, None], width if roles.layout == "wide" else 1
    if roles.layout == "wide":
        grid = (grid if keys else grid[:1]) * width + np.arange(width, dtype=np.int32)
        indices = np.arange((len(texts[0]) if keys else 1) * width)
        parts = {name: part.gather(indices // width) for name, part in parts.items()}
        name = "unique_id" if not keys else "variable name" if "variable" in keys else "variable"
        parts[name] = pl.Series(roles.value).gather(indices % width)
    elif not parts:
        is_anonymous = roles.layout == "across" or is_unnamed(roles.value[0])
        parts = {"unique_id": pl.Series(["y" if is_anonymous else roles.value[0]])}

    def format_cell(index: int) -> str:
        column = f", column {format_value(roles.value[index % width])}" if width > 1 else ""
        return f"row {row_numbers[index // width]}{column}"

    key_table, y, covariates = build_key_table(parts, log), cells.values.ravel(), cells.covariates
    cell_series, codes = (np.broadcast_to(a, (height, width)).ravel() for a in (grid, dates.codes))
    order, ranked, offsets = _sort_cells(cell_series, codes, len(key_table), len(dates.timestamps))
    if order is not None:
        codes, y = codes[order], y[order]
        covariates = covariates[order // width] if roles.covariates else np.empty((len(y), 0))
    elif width > 1:
        covariates = np.repeat(covariates, width, axis=0)
    static, countries, groups = None, None, ranked // series_per_key
    if roles.static:
        columns = (collect_attribute(cells, name, series, "static") for name in roles.static)
        static = pl.DataFrame([convert_static(c, str(log.metadata["decimal"])) for c in columns])[
            groups
        ]
    for name in roles.country_column:
        countries = collect_attribute(cells, name, series, "country_column").gather(groups)
    observations = Observations(
        key_table[ranked],
        static,
        countries,
        offsets,
        dates.timestamps,
        codes,
        y,
        covariates,
        order,
        format_cell,
    )
    return observations, replace(dates, codes=np.empty(0, dtype=np.int32)), list(keys)


def _encode_row_dates(
    cells: Cells, dates: CellDates | None, roles: ColumnRoles
) -> EncodedColumn | None:
    if roles.layout == "across" and not roles.time:
        return EncodedColumn(np.zeros(len(cells), dtype=np.int32), pl.Series([""]))
    if dates is None:
        return cells.labels[roles.counter[0]] if roles.counter else None
    return EncodedColumn(dates.codes[:, 0], pl.repeat("", len(dates.timestamps), eager=True))


def _get_positions(cells: Cells, series: CodeArray, roles: ColumnRoles) -> CodeArray:
    """Return periods since --start: a column index, a counter, or a row's index in its series."""
    if roles.layout == "across":
        return np.arange(len(roles.value), dtype=np.int32)[None, :]
    if not roles.counter:
        rows = pl.DataFrame({"series": series})
        return rows.select(pl.int_range(pl.len(), dtype=pl.Int32).over("series")).to_numpy()
    counter = cells.labels[roles.counter[0]]
    numbers = counter.texts.cast(pl.Float64, strict=False).cast(pl.Int32, strict=False)
    if len(invalid := np.flatnonzero(counter.broadcast(numbers.is_null()))):
        raise InputError(
            f"row {cells.row_numbers[invalid[0]]}, column {roles.counter[0]!r} holds "
            f"{format_value(counter.get_text(invalid[0]))}, not a period number. Correct it."
        )
    positions = numbers.fill_null(0).to_numpy()[counter.codes]
    return np.asarray(positions - positions.min())[:, None]


def _sort_cells(
    series: CodeArray, dates: CodeArray, series_count: int, date_count: int
) -> tuple[CodeArray | None, IntArray, IntArray]:
    """Return the permutation (None if already grouped), the series in that order, and offsets."""
    is_change = series[1:] != series[:-1]
    if (
        np.count_nonzero(is_change) + 1 == series_count
        and (is_change | (dates[1:] >= dates[:-1])).all()
    ):
        starts = np.concatenate([[0], np.flatnonzero(is_change) + 1])
        return None, series[starts].astype(np.int64), np.append(starts, len(series))
    lengths, size = np.zeros(series_count, dtype=np.int64), series_count * date_count
    np.add.at(lengths, series, 1)
    slots = series * (np.int32 if size < 2**31 else np.int64)(date_count) + dates
    order = np.empty(0, dtype=np.int32)
    if size <= 2 * len(slots):  # scattering into a nearly full grid is faster than sorting
        grid = np.full(size, -1, dtype=np.int32)
        grid[slots] = np.arange(len(slots), dtype=np.int32)
        order = grid[grid >= 0]
    if len(order) != len(slots):
        order = np.argsort(slots, kind="stable").astype(np.int32)
    return order, np.arange(series_count), compute_offsets(lengths)
