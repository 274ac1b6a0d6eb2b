"""Assign a date to every cell, and drop the rows that have none: summaries, units, footnotes."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from manycast.calendars.date_column import AmbiguousDatesError, DateColumn, parse_date_column
from manycast.calendars.date_formats import (
    get_implied_frequency,
    parse_date_candidates,
    parse_date_setting,
)
from manycast.calendars.epoch import DAY, to_months
from manycast.calendars.frequencies import estimate_anchors, parse_frequency
from manycast.calendars.inference import CalendarHints, CodeArray
from manycast.calendars.numbered_periods import resolve_slot_numbers
from manycast.calendars.schemes import FiscalScheme
from manycast.core.arrays import BoolArray, IntArray
from manycast.core.errors import InputError
from manycast.readers.cells import Cells
from manycast.readers.encoded import EncodedColumn, combine_columns
from manycast.readers.log import ReadLog, format_count, format_examples, format_list, format_value
from manycast.readers.numbers import UNCALCULATED
from manycast.readers.profiles import SUMMARY_PATTERN
from manycast.readers.roles import ColumnRoles
from manycast.readers.time_columns import get_date_part, join_date_parts
from schemas.read_settings import ReadSettings

_MAX_TIMESTAMP = 253_402_300_799  # the end of the year 9999


@dataclass(frozen=True)
class CellDates:
    """The date of every value cell."""

    timestamps: IntArray  # distinct, ascending
    codes: CodeArray  # indices into `timestamps`, broadcastable to (rows, value columns)
    hints: CalendarHints
    time_zone: str = ""


def assign_dates(
    cells: Cells, roles: ColumnRoles, time_zone: str, settings: ReadSettings, log: ReadLog
) -> tuple[Cells, CellDates | None]:
    """Return the data rows and their dates, or None for a table without dates."""
    if not roles.time:
        has_label = np.any([~column.is_blank for column in cells.labels.values()], axis=0)
        is_above_last = np.logical_or.accumulate(cells.has_value[::-1])[::-1]
        is_across = roles.layout == "across"
        # Without labels, an empty row among the data is a period without values.
        is_data = cells.has_value | has_label | (not cells.labels and not is_across)
        cells = cells.select(is_data & (is_above_last | bool(roles.covariates)))
        if not is_across or (settings.start and not any(map(parse_date_candidates, roles.value))):
            return cells, None
    codes, parts = combine_columns([cells.labels[name] for name in roles.time], len(cells))
    slots = None
    is_period = len(parts) > 1 and get_date_part(roles.time[-1]) == "period"
    if is_period and get_implied_frequency(parts[0][len(parts[0]) // 2]) in ("daily", ""):
        slots = parts.pop().cast(pl.Int64, strict=False)
    row_texts = (
        join_date_parts(dict(zip(roles.time, parts, strict=False))) if parts else pl.Series([""])
    )
    texts, width, name = row_texts, 1, ", ".join(roles.time)
    if roles.layout == "across":
        pairs = row_texts.to_frame("a").join(
            pl.DataFrame({"b": roles.value}), how="cross", maintain_order="left_right"
        )
        texts, width = (pairs["a"] + " " + pairs["b"]).str.strip_chars(), len(roles.value)
    try:
        column = parse_date_column(
            texts, settings.date_order, settings.freq, settings.week_start_index, time_zone
        )
    except AmbiguousDatesError as error:
        row = cells.row_numbers[(codes == error.index // width).argmax()]
        location = f"row {row}, column {name!r}" if roles.time else "the header"
        raise InputError(f"{location}: {error}", error.parameter, error.value) from None
    if slots is not None:
        column.is_date &= slots.is_not_null().to_numpy()
        days, numbers = (
            column.timestamps[column.is_date] // DAY,
            slots.filter(column.is_date).to_numpy(),
        )
        column.timestamps[column.is_date] += resolve_slot_numbers(days, numbers) if len(days) else 0
        column.frequencies[:] = ""

    is_dated = column.is_date.reshape(-1, width).all(axis=1)
    if not roles.time and not is_dated.all():
        raise InputError(
            f"the header has {format_list(texts.filter(~column.is_date).to_list())} among its "
            "dates. Write them like the others, or give --date-order."
        )
    if not is_dated.all():
        cells = _drop_undated_rows(
            cells, EncodedColumn(codes, row_texts), is_dated[codes], name, column.order, log
        )
        codes = codes[is_dated[codes]]
    indices = (codes if roles.time else codes[:1])[:, None]
    if width > 1:
        indices = (indices * width + np.arange(width)).astype(np.int32)
    if not indices.size:
        raise InputError("has no row with a date and a value. Check --time and --value.")
    if len(roles.time) + (width > 1) > 1:
        _validate_year_parts(cells, roles, column, indices)
    cells, indices = _drop_aggregate_periods(
        cells, roles, column, texts, indices, settings.freq, log
    )
    return cells, _create_cell_dates(column, indices, settings, log)


def count_dates(positions: CodeArray, settings: ReadSettings, log: ReadLog) -> CellDates:
    """Return dates for a table without any. `positions` count periods from `settings.start`."""
    start = parse_date_setting(settings.start, settings.date_order, "start")
    if not settings.freq and start.implied_frequency in ("", "daily"):
        message = f"--start {settings.start} implies no frequency. Give --freq too, such as daily."
        raise InputError(message, "freq", "")
    freq, timestamp = settings.freq or start.implied_frequency, np.array([start.timestamp])
    calendar = parse_frequency(freq, settings.week_start_index)
    if isinstance(calendar.scheme, FiscalScheme) and " from " not in freq:
        calendar = parse_frequency(f"{freq} from {np.datetime64(start.timestamp // DAY, 'D')}")
    calendar = replace(calendar, anchor=int(estimate_anchors(calendar, timestamp, np.arange(2))[0]))
    used, codes = np.unique(positions, return_inverse=True)
    timestamps = calendar.to_timestamps(calendar.to_periods(timestamp)[0] + used)
    if timestamps[-1] > _MAX_TIMESTAMP:
        message = f"{freq} rows from {settings.start} extend past the year 9999. Give --freq."
        raise InputError(message, "freq", settings.freq)
    log.metadata["start"] = settings.start
    hints = CalendarHints(freq, scheme=calendar.scheme)
    return CellDates(timestamps, codes.astype(np.int32).reshape(positions.shape), hints)


def _create_cell_dates(
    column: DateColumn, indices: CodeArray, settings: ReadSettings, log: ReadLog
) -> CellDates:
    for note in column.notes:
        log.add_note("dates", note)
    if column.order:
        log.metadata["date_order"] = column.order
    if settings.start:
        log.add_note(
            "start_ignored", f"The file has dates, so --start {settings.start} is not used."
        )
    timestamps = np.unique(column.timestamps[column.is_date])
    ranks = np.searchsorted(timestamps, column.timestamps).clip(max=len(timestamps) - 1)
    codes = indices if (ranks == np.arange(len(ranks))).all() else ranks.astype(np.int32)[indices]
    frequency = Counter(column.frequencies[column.is_date][:1000].tolist()).most_common(1)[0][0]
    hints = CalendarHints(settings.freq, frequency, column.scheme, settings.week_start_index)
    return CellDates(timestamps, codes, hints, column.time_zone)


def _drop_aggregate_periods(
    cells: Cells,
    roles: ColumnRoles,
    column: DateColumn,
    texts: pl.Series,
    indices: CodeArray,
    freq: str,
    log: ReadLog,
) -> tuple[Cells, CodeArray]:
    """Drop years and quarters that are listed among the months of the same series."""
    is_aggregate = column.find_aggregate_periods(freq)
    if not is_aggregate.any():
        return cells, indices
    mask = is_aggregate[indices]
    if roles.layout == "across":  # the cells become empty, on the date of a retained column
        cells = replace(cells, values=np.where(mask, np.nan, cells.values))
        indices = np.where(mask, indices[~mask][0], indices)
    else:
        # A series that has only longer periods is rejected later, for its frequency.
        series = combine_columns([cells.labels[name] for name in roles.labels], len(cells))[0]
        is_kept = ~mask[:, 0] | ~np.isin(series, series[~mask[:, 0]])
        is_kept &= ~(mask[:, 0] & (~cells.has_value))
        cells, indices = cells.select(is_kept), indices[is_kept]
    column.is_date &= np.isin(np.arange(len(texts)), indices)
    if dropped := texts.filter(is_aggregate & ~column.is_date).to_list():
        message = f"The input mixes period lengths. Skipped {format_list(dropped, 3)}; see --freq."
        log.add_note("mixed_periods", message)
    return cells, indices


def _validate_year_parts(
    cells: Cells, roles: ColumnRoles, column: DateColumn, indices: CodeArray
) -> None:
    """Raise if January follows December within one year, whose months then span two years."""
    head = np.arange(min(len(indices), 2000))
    series = combine_columns([cells.labels[name].select(head) for name in roles.labels], len(head))[
        0
    ]
    months = to_months(column.timestamps[indices[head]]) + 10**6 * series[:, None].astype(np.int64)
    steps = np.diff(months.ravel())
    is_wrap = (steps[1:-1] == -11) & (steps[:-2] == 1) & (steps[2:] == 1)
    if is_wrap.any() and (steps == 13).any():
        raise InputError(
            f"January follows December within one year in column {roles.time[0]!r}, so the years "
            "are fiscal and the calendar year is unknown. Write dates such as 2024-01."
        )


def _drop_undated_rows(
    cells: Cells, dates: EncodedColumn, is_dated: BoolArray, name: str, order: str, log: ReadLog
) -> Cells:
    undated, dates = cells.select(~is_dated), dates.select(~is_dated)
    is_invalid = undated.has_value | dates.broadcast(dates.texts.str.contains(UNCALCULATED))
    for labels in undated.labels.values():
        is_invalid &= ~labels.broadcast(labels.texts.str.contains(SUMMARY_PATTERN))
    if len(rows := np.flatnonzero(is_invalid)):
        examples = [
            f"row {undated.row_numbers[row]}, column {name!r} holds "
            f"{format_value(dates.get_text(row))}"
            for row in rows[:4]
        ]
        advice = "Write it like 2024-03-31, or remove the row."
        advice += f" The other dates are read with --date-order {order}." if order else ""
        if UNCALCULATED in examples[0]:
            advice = "It is a formula without a result. Open and save it in a spreadsheet."
        elif len(rows) > len(cells) / 2:
            advice = "Name the dates with --time, or omit --time and give --start."
        problem = f"{format_count(len(rows), 'row')} with a value but no readable date"
        raise InputError(format_examples(problem, examples, advice))
    return cells.drop_rows(~is_dated, "skipped_rows", "totals or remarks that have no date", log)
