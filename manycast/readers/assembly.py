"""Assemble aligned observations into panels."""

from dataclasses import replace

import numpy as np
import polars as pl

from manycast.core.arrays import FloatArray, IntArray, compute_offsets, concatenate_ranges
from manycast.core.errors import InputError
from manycast.panel.panel import Panel
from manycast.readers.alignment import AlignedObservations, validate_any_usable
from manycast.readers.gaps import (
    classify_absences,
    find_closed_periods,
    find_holidays,
    format_longest_gap,
)
from manycast.readers.log import ReadLog
from manycast.readers.melt import Observations
from manycast.readers.roles import ColumnRoles
from manycast.readers.table import MAX_CELLS
from schemas.read_settings import ReadSettings

MAX_SERIES_LENGTH = 20_000_000
_BLOCK_SIZE = 1_000_000  # values copied at once, which bounds memory


def assemble_panels(
    aligned: AlignedObservations, roles: ColumnRoles, settings: ReadSettings, log: ReadLog
) -> tuple[Panel, Panel | None, dict[int, str]]:
    """Return the panel, the series that have only future rows, and why the others are rejected."""
    rows, calendar = aligned.observations, aligned.calendar
    if settings.gaps == "all-zero":  # empty cells after the panel's last value are the future
        is_empty = np.isnan(rows.y)
        is_past = aligned.periods <= aligned.periods[~is_empty].max(initial=-(2**30))
        rows = replace(rows, y=np.where(is_empty & is_past, 0, rows.y))
        aligned = replace(aligned, observations=rows)
    validate_any_usable(rows, aligned.rejections)
    series, heads, tails, counts = _find_observed_rows(rows)
    spans = aligned.periods[tails].astype(np.int64) - aligned.periods[heads] + 1
    if spans.max() > MAX_SERIES_LENGTH or spans.sum() > MAX_CELLS:
        gap = format_longest_gap(aligned, heads[spans.argmax()], tails[spans.argmax()])
        raise InputError(
            f"its dates span {spans.sum():,} periods; the limit is {MAX_SERIES_LENGTH:,} in a "
            f"series and {MAX_CELLS:,} in all. {gap}. Correct the date, or give a coarser --freq "
            "with --duplicates sum or mean."
        )
    holidays, periods = find_holidays(aligned, log), aligned.periods
    if len(holidays) and settings.season == [1] and calendar.unit == "day":
        is_open, timestamps = ~np.isin(periods, holidays), calendar.to_timestamps(periods)
        calendar = replace(calendar, skipped=tuple(calendar.to_timestamps(holidays).tolist()))
        rows, periods, holidays = (
            rows.select(is_open),
            calendar.to_periods(timestamps[is_open]),
            holidays[:0],
        )
        series, heads, tails, counts = _find_observed_rows(rows)
    calendar = replace(calendar, season_lengths=tuple(settings.season) or calendar.season_lengths)
    aligned = replace(aligned, observations=rows, periods=periods, calendar=calendar)

    first, last = periods[heads].astype(np.int64), periods[tails].astype(np.int64)
    spans = last - first + 1 - (np.searchsorted(holidays, last) - np.searchsorted(holidays, first))
    is_zero = "zero" in settings.gaps or (settings.gaps == "auto" and aligned.is_transactional)
    is_zero_filled, rejections = np.full(len(series), is_zero), dict(aligned.rejections)
    closed: dict[int, IntArray] = {}
    if settings.gaps == "auto" and not is_zero:
        for index in np.flatnonzero(aligned.lacks_open_slot[series]):
            own = find_closed_periods(aligned, heads[index], tails[index])
            closed[series[index]] = np.setdiff1d(own, holidays)
            spans[index] -= len(closed[series[index]])
        is_zero_filled, reasons = classify_absences(aligned, heads, tails, spans)
        rejections |= {int(series[index]): reason for index, reason in reasons.items()}
        validate_any_usable(rows, rejections)
    order = np.flatnonzero(~np.isin(series, list(rejections)))
    order = order[rows.keys["unique_id"].gather(series[order]).arg_sort().to_numpy()]
    empty = np.setdiff1d(np.arange(rows.keys.height), np.concatenate([series, [*rejections]]))
    series, first, last, heads, tails, counts, spans, is_zero_filled = (
        part[order] for part in (series, first, last, heads, tails, counts, spans, is_zero_filled)
    )
    # Zeros after a series' last sale are omitted too, unless an empty cell follows that sale.
    following = np.minimum(tails + 1, len(periods) - 1)
    has_empty_cell = (tails + 1 < rows.offsets[series + 1]) & (periods[following] <= last.max())
    last = np.where(is_zero_filled & ~has_empty_cell, last.max(), last)
    lengths = last - first + 1
    if lengths.sum() > MAX_CELLS:
        raise InputError(f"has over {MAX_CELLS:,} values with its zeros, the limit. Split it.")
    values = _scatter_rows(
        rows.y[:, None],
        periods,
        heads,
        tails + 1,
        first,
        lengths,
        np.where(is_zero_filled, 0, np.nan),
    )[:, 0]
    zero_counts = (lengths - (tails - heads + 1)) * is_zero_filled
    gap_counts = np.where(is_zero_filled, tails - heads + 1, spans) - counts
    panel = _create_panel(aligned, roles, series, heads, first, lengths, values)
    for index in np.flatnonzero(np.isin(series, list(closed)) & ~is_zero_filled):
        values[panel.offsets[index] - first[index] + closed[series[index]]] = 0
        zero_counts[index] = len(closed[series[index]])
    log.metadata["gaps"] = int(gap_counts.sum())
    for kind, action, totals in (
        ("zeros", "read as 0", zero_counts),
        ("gaps", "filled for fitting", gap_counts),
    ):
        if totals.any():
            messages = (
                f"Periods without a value, {action}: "
                + pl.Series(totals[totals > 0]).cast(pl.String)
                + "."
            )
            log.add_note(kind, messages, panel.keys["unique_id"].filter(totals > 0))

    is_new = (
        (rows.lengths[empty] > 0)
        & (periods[rows.offsets[empty + 1] - 1] > last.max())
        & (roles.layout == "long")
    )
    rejections |= dict.fromkeys(empty[~is_new].tolist(), "It has no values.")
    if not is_new.any():
        return panel, None, rejections
    new = empty[is_new][rows.keys["unique_id"].gather(empty[is_new]).arg_sort().to_numpy()]
    first = periods[rows.offsets[new]].astype(np.int64)
    return (
        panel,
        _create_panel(aligned, roles, new, rows.offsets[new], first, first * 0, np.empty(0)),
        rejections,
    )


def _find_observed_rows(rows: Observations) -> tuple[IntArray, IntArray, IntArray, IntArray]:
    """Return the series that have values, their first and last such rows, and their counts."""
    is_empty, bounds = np.isnan(rows.y), rows.offsets
    if is_empty.any():
        bounds = np.searchsorted(observed := np.flatnonzero(~is_empty), bounds)
    series = np.flatnonzero(np.diff(bounds))
    heads, tails = bounds[series], bounds[series + 1] - 1
    if is_empty.any():
        return series, observed[heads], observed[tails], tails - heads + 1
    return series, heads, tails, tails - heads + 1


def _create_panel(
    aligned: AlignedObservations,
    roles: ColumnRoles,
    series: IntArray,
    heads: IntArray,
    first: IntArray,
    lengths: IntArray,
    values: FloatArray,
) -> Panel:
    rows, periods, anchors = aligned.observations, aligned.periods, aligned.anchors[series]
    ends, regressor_count = rows.offsets[series + 1], len(roles.regressor)
    row_counts = np.maximum(periods[ends - 1] - first + 1, lengths) * bool(roles.covariates)
    if row_counts.sum() * len(roles.covariates) > MAX_CELLS:
        raise InputError(
            f"{rows.format_row(ends[row_counts.argmax()] - 1)} is too far ahead. Correct it."
        )
    regressors, is_excluded = np.empty((0, 0)), None
    if roles.covariates:
        matrix = _scatter_rows(
            rows.covariates, periods, heads, ends, first, row_counts, np.full(len(first), np.nan)
        )
        matrix[np.isinf(matrix)] = np.nan
        if roles.exclude_column:
            is_excluded = (
                np.abs(matrix[concatenate_ranges(compute_offsets(row_counts)[:-1], lengths), -1])
                > 0
            )
        if regressor_count:
            regressors = np.ascontiguousarray(matrix[:, :regressor_count])
    return Panel(
        keys=rows.keys[series],
        calendar=aligned.calendar,
        first_period=first,
        offsets=compute_offsets(lengths),
        values=values,
        regressor_names=tuple(roles.regressor),
        regressors=regressors,
        regressor_offsets=compute_offsets(row_counts * bool(regressor_count)),
        anchors=anchors if (anchors != aligned.calendar.anchor).any() else None,
        static=None if rows.static is None else rows.static[series],
        countries=None if rows.countries is None else rows.countries.gather(series),
        is_excluded=is_excluded,
    )


def _scatter_rows(
    columns: FloatArray,
    periods: IntArray,
    starts: IntArray,
    ends: IntArray,
    first: IntArray,
    lengths: IntArray,
    fill_values: FloatArray,
) -> FloatArray:
    """Copy the rows `starts[i]:ends[i]` to their periods among `lengths[i]` from `first[i]`."""
    counts, offsets = ends - starts, compute_offsets(lengths)
    is_complete = (counts == lengths).all()
    if is_complete and len(columns) == offsets[-1] and (starts == offsets[:-1]).all():
        return np.require(columns, requirements=["C", "W"])
    result = np.empty((offsets[-1], columns.shape[1]))
    for block in np.array_split(
        np.arange(len(first)), min(offsets[-1] // _BLOCK_SIZE + 1, len(first))
    ):
        rows = concatenate_ranges(starts[block], counts[block])
        target = result[offsets[block[0]] : offsets[block[-1] + 1]]
        if is_complete:
            np.take(columns, rows, axis=0, out=target, mode="clip")
        else:
            shifts = offsets[block] - offsets[block[0]] - first[block]
            target[:] = np.repeat(fill_values[block], lengths[block])[:, None]
            target[periods[rows] + np.repeat(shifts, counts[block])] = columns[rows]
    return result
