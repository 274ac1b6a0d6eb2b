"""Assign observations to the periods of one calendar, aggregating them if it is coarser."""

from dataclasses import dataclass, replace

import numpy as np

from manycast.calendars import Calendar
from manycast.calendars.calendar import BUSINESS_WEEKDAYS
from manycast.calendars.coverage import extend_timestamps, find_outlying_timestamp
from manycast.calendars.epoch import DAY, format_timestamp
from manycast.calendars.inference import DateSequences, infer_calendar
from manycast.core.arrays import BoolArray, FloatArray, IntArray, concatenate_ranges
from manycast.core.errors import InputError
from manycast.readers.duplicates import merge_rows, resolve_duplicates
from manycast.readers.log import ReadLog, format_count, format_list, format_value
from manycast.readers.melt import Observations
from manycast.readers.timestamps import CellDates
from schemas.read_settings import ReadSettings


@dataclass(frozen=True)
class AlignedObservations:
    """At most one observation per series and period. A rejected series has no rows."""

    observations: Observations
    periods: IntArray  # (n,)
    calendar: Calendar
    anchors: IntArray  # (N,)
    rejections: dict[int, str]  # series index → reason
    lacks_open_slot: BoolArray  # (N,) it never has a value on some open weekday or time
    is_transactional: bool  # the values are sums of transactions, so an absent period is 0


def align_to_calendar(
    rows: Observations,
    dates: CellDates,
    is_discrete: BoolArray,
    settings: ReadSettings,
    log: ReadLog,
) -> AlignedObservations:
    """Infer the calendar and align `rows` to it. `is_discrete` has an element per covariate."""
    rule = settings.duplicates
    if rule == "refuse":
        rows = resolve_duplicates(rows, is_discrete, log)
    rejections = _find_infinite(rows)
    rows = rows.select(_mask_rejected(rows, rejections)) if rejections else rows
    observed = rows.select(~np.isnan(rows.y))
    has_duplicates = rule != "refuse" and (is_repeat := observed.find_repeats(observed.dates)).any()
    observed = observed.select(~is_repeat) if has_duplicates else observed
    validate_any_usable(observed, rejections)
    sequences, sequence_indices = DateSequences.from_series(
        rows.timestamps, observed.dates, observed.offsets
    )
    _validate_date_range(observed, sequences)

    def get_mean_values() -> FloatArray:
        sums = np.bincount(observed.dates, observed.y, len(rows.timestamps))
        return np.asarray(sums / np.bincount(observed.dates, minlength=len(sums)).clip(1))

    accepts_sparse = settings.gaps != "auto" or (
        rule == "sum" and bool(has_duplicates or settings.freq)
    )
    inferred = infer_calendar(
        sequences, replace(dates.hints, accepts_sparse=accepts_sparse), get_mean_values
    )
    calendar, has_values = inferred.calendar, sequence_indices >= 0
    calendar = replace(calendar, time_zone=dates.time_zone if calendar.unit == "second" else "")
    for series in np.flatnonzero(np.isin(sequence_indices, [*inferred.other_frequencies])).tolist():
        rejections[series] = (
            f"Its dates are {inferred.other_frequencies[sequence_indices[series]]}, but the data "
            f"are read as {calendar.name}. Forecast it in its own file, or give --freq."
        )
    rows = rows.select(_mask_rejected(rows, rejections)) if rejections else rows
    anchors = np.where(has_values, inferred.anchors[sequence_indices], calendar.anchor)
    is_aggregated = np.where(
        has_values, inferred.is_aggregated[sequence_indices], inferred.is_aggregated.all()
    )
    periods, is_moved, is_closed = _assign_periods(rows, calendar, anchors, is_aggregated)
    is_explicit = accepts_sparse or bool(settings.freq)
    _validate_open_times(rows, is_closed, calendar, is_explicit, log)

    is_transactional = (
        rule == "sum" and has_duplicates and (calendar.unit != "second" or bool(settings.freq))
    )
    if rule != "refuse" and settings.freq and (is_aggregated & has_values).any():
        target = replace(calendar, anchor=int(anchors[is_aggregated & has_values][0]))
        observed = observed.select(np.repeat(is_aggregated, observed.lengths))
        is_incomplete, is_sparse = _find_incomplete_periods(
            rows, periods, observed, target, settings, log
        )
        rows, is_moved = (
            replace(rows, y=np.where(is_incomplete, np.nan, rows.y)),
            is_moved & ~np.repeat(is_aggregated, rows.lengths),
        )
        is_transactional |= rule == "sum" and is_sparse
    elif is_moved.any():  # an empty cell that is not on the calendar carries no information
        is_closed |= is_moved & np.isnan(rows.y)
    if is_closed.any():
        rows, periods, is_moved = rows.select(~is_closed), periods[~is_closed], is_moved[~is_closed]
    if len(moved := np.flatnonzero(is_moved)):
        timestamp = calendar.to_timestamps(periods[moved[:1]], anchors[rows.get_series(moved[0])])[
            0
        ]
        log.add_note(
            "moved_dates",
            f"Moved {format_count(len(moved), 'date')} to the date of their {calendar.name} "
            f"period, such as {rows.format_row(moved[0])} to {format_timestamp(timestamp)}.",
        )

    is_repeat = rows.find_repeats(periods)
    if rule != "refuse" and is_repeat.any():
        count = format_count(int(is_repeat.sum()), "row")
        log.add_note("duplicate", f"Combined {count} with others of their period: {rule}.")
        rows, periods = merge_rows(rows, is_repeat, rule, is_discrete), periods[~is_repeat]
        rejections |= _find_infinite(rows)
    elif is_repeat.any():
        for series, row in _find_first_rows(rows, is_repeat).items():
            problem = (
                f"dates {rows.format_row(row - 1)} and {rows.format_row(row)} are in one "
                f"{calendar.name} period. Correct them, or give --duplicates sum or mean."
            )
            if settings.freq:
                raise InputError(f"in {rows.format_id(row)}, the {problem}", "duplicates", rule)
            rejections[series] = f"Its {problem}"
    if rejections:
        rows, periods = rows.select(mask := _mask_rejected(rows, rejections)), periods[mask]
    lacks_slot = has_values & inferred.lacks_open_slot[sequence_indices]
    return AlignedObservations(
        rows, periods, calendar, anchors, rejections, lacks_slot, bool(is_transactional)
    )


def validate_any_usable(rows: Observations, rejections: dict[int, str]) -> None:
    """Raise, citing the first `rejections`, if `rows` has no value of any other series."""
    if (np.isnan(rows.y[:1]).all() and np.isnan(rows.y).all()) or len(
        rejections
    ) == rows.keys.height:
        reasons = list(rejections.items())[:4] or [(0, "It has no values in a complete period.")]
        lines = [
            f"{format_value(rows.keys['unique_id'][index])}: {text}" for index, text in reasons
        ]
        raise InputError("no series can be used. " + "\n  also ".join(lines))


def _mask_rejected(rows: Observations, rejections: dict[int, str]) -> BoolArray:
    return np.repeat(~np.isin(np.arange(rows.keys.height), list(rejections)), rows.lengths)


def _find_first_rows(rows: Observations, mask: BoolArray) -> dict[int, int]:
    """Map each series index to its first row in `mask`."""
    indices = np.flatnonzero(mask)
    series, first = np.unique(rows.get_series(indices), return_index=True)
    return dict(zip(series.tolist(), indices[first].tolist(), strict=True))


def _find_infinite(rows: Observations) -> dict[int, str]:
    first_rows = _find_first_rows(rows, np.isinf(rows.y)).items()
    return {
        s: f"Its value on {rows.format_row(row)} is infinite. Correct it." for s, row in first_rows
    }


def _validate_date_range(observed: Observations, sequences: DateSequences) -> None:
    """Raise for a date that is implausibly far from all others, as with a mistyped year."""
    used = np.flatnonzero(np.bincount(sequences.codes))
    if outlier := find_outlying_timestamp(observed.timestamps[used]):
        row = int((observed.dates == used[outlier[0]]).argmax())
        # An early date is plausible in a series that ended before the others began.
        if (
            outlier[0] > outlier[1]
            or observed.dates[observed.offsets[observed.get_series(row)[0] + 1] - 1]
            >= used[outlier[1]]
        ):
            own, nearest = observed.timestamps[used[list(outlier)]]
            raise InputError(
                f"{observed.format_row(row)} is {abs(own - nearest) // DAY:,} days from the other "
                f"dates, the nearest of which is {format_timestamp(nearest)}. Correct the year, or "
                "remove the row."
            )


def _assign_periods(
    rows: Observations, calendar: Calendar, anchors: IntArray, is_aggregated: BoolArray
) -> tuple[IntArray, BoolArray, BoolArray]:
    """Apply `Calendar.assign_periods` to every row, with the anchor of its series."""
    modes = anchors * 2 + is_aggregated
    distinct, (is_moved, is_closed) = (
        np.unique(modes[rows.lengths > 0]),
        np.zeros((2, len(rows.y)), bool),
    )
    # int32 halves the memory, and holds the periods of all but the finest calendars.
    periods = np.empty(
        len(rows.y), np.int64 if calendar.unit == "second" and calendar.step < 300 else np.int32
    )
    for mode in distinct.tolist():
        indices: slice | IntArray = slice(None)
        if len(distinct) > 1:
            indices = concatenate_ranges(
                rows.offsets[:-1][modes == mode], rows.lengths[modes == mode]
            )
        results = replace(calendar, anchor=mode // 2).assign_periods(
            rows.timestamps, bool(mode % 2)
        )
        for target, result in zip((periods, is_moved, is_closed), results, strict=True):
            if target is periods and (np.diff(result) == 1).all():  # faster than a lookup
                target[indices] = rows.dates[indices] + target.dtype.type(result[0])
            elif target is periods or result.any():
                target[indices] = result.astype(target.dtype)[rows.dates[indices]]
    return periods, is_moved, is_closed  # type: ignore[return-value]


def _validate_open_times(
    rows: Observations, is_closed: BoolArray, calendar: Calendar, is_explicit: bool, log: ReadLog
) -> None:
    """Raise for a non-zero value at a closed time, unless the settings say what is open."""
    closed = np.flatnonzero(is_closed)
    closed = closed[~np.isnan(rows.y[closed])]
    if not is_explicit and len(nonzero := closed[rows.y[closed] != 0]):
        is_weekend = calendar.weekdays == BUSINESS_WEEKDAYS and calendar.unit == "day"
        advice = "--freq business-daily to skip weekends" if is_weekend else "remove the row"
        message = (
            f"{rows.format_id(nonzero[0])} has a value on {rows.format_row(nonzero[0])}, a weekday "
            "or time that otherwise has no rows. Give --gaps zero if those are zeros, --gaps "
            f"interpolate if they are unknown, or {advice}."
        )
        raise InputError(message, "gaps", "auto")
    if len(closed):
        count, example = format_count(len(closed), "value"), rows.format_row(closed[0])
        log.add_note("closed_time", f"Skipped {count} at closed times, first {example}.")


def _find_incomplete_periods(
    rows: Observations,
    periods: IntArray,
    observed: Observations,
    calendar: Calendar,
    settings: ReadSettings,
    log: ReadLog,
) -> tuple[BoolArray, bool]:
    """Return the rows of partly covered periods, and whether the `observed` dates are sparse."""
    series, used = np.flatnonzero(observed.lengths), np.flatnonzero(np.bincount(observed.dates))
    extended, is_regular = extend_timestamps(rows.timestamps[used], calendar)
    extended_periods, _, is_closed = calendar.assign_periods(extended, True)
    first, last = (
        np.searchsorted(used, observed.dates[i]) + 1
        for i in (observed.offsets[series], observed.offsets[series + 1] - 1)
    )
    has_rows = rows.lengths[series] >= 0.8 * (last - first + 1)
    is_sparse = not is_regular or not has_rows.all()
    if is_sparse or "zero" in settings.gaps:  # a series' own range then says nothing of coverage
        first, last = np.ones_like(first), np.full_like(last, len(used))
    is_incomplete = np.zeros(len(periods), dtype=bool)
    for inner, outer, exempt_rule in ((first, first - 1, "last"), (last, last + 1, "first")):
        is_partial = (extended_periods[inner] == extended_periods[outer]) & ~is_closed[outer]
        if settings.duplicates != exempt_rule and is_partial.any():
            partial_periods = np.full(rows.keys.height, np.iinfo(np.int64).min)
            partial_periods[series[is_partial]] = extended_periods[inner][is_partial]
            is_incomplete |= periods == np.repeat(partial_periods, rows.lengths)
    if settings.duplicates == "sum" and settings.gaps != "all-zero":
        # A sum is also incomplete if far more of its cells are empty than usual.
        starts = np.flatnonzero(~rows.find_repeats(periods))
        sizes = np.diff(starts, append=len(periods))
        empty = np.add.reduceat(np.isnan(rows.y), starts, dtype=np.int64) / sizes
        is_incomplete |= np.repeat(empty > np.median(empty[empty < 1]) + 0.2, sizes)
    if len(skipped := np.unique(periods[is_incomplete & ~np.isnan(rows.y)])):
        texts = format_list([format_timestamp(t) for t in calendar.to_timestamps(skipped)])
        log.add_note(
            "incomplete_period",
            f"Skipped {calendar.name} periods that the rows cover only in part: {texts}.",
        )
    return is_incomplete, is_sparse
