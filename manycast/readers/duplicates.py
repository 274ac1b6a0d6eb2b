"""Several values for one series and date."""

from dataclasses import replace

import numpy as np

from manycast.calendars.time_zones import is_repeated_hour
from manycast.core.arrays import BoolArray, FloatArray, IntArray
from manycast.core.errors import InputError
from manycast.readers.log import ReadLog, format_count, format_examples
from manycast.readers.melt import Observations


def resolve_duplicates(
    observations: Observations, is_discrete: BoolArray, log: ReadLog
) -> Observations:
    """Return one row per series and timestamp, or raise if that requires `--duplicates`."""
    is_repeat = observations.find_repeats(observations.dates)
    if not is_repeat.any():
        return observations
    starts, y = np.flatnonzero(~is_repeat), observations.y
    low, high, dates = (
        np.fmin.reduceat(y, starts),
        np.fmax.reduceat(y, starts),
        observations.dates[starts],
    )
    counts = np.add.reduceat(~np.isnan(y), starts, dtype=np.int64)
    is_clock_change = (counts == 2) & is_repeated_hour(observations.timestamps)[dates]
    is_duplicate = (counts > 1) & ~is_clock_change
    if len(rows := starts[is_duplicate]):
        # A repeated export has equally many copies of every value in a range of dates, whereas
        # transactions of equal size repeat irregularly, or have only a few distinct values.
        in_range = (
            (dates >= dates[is_duplicate].min())
            & (dates <= dates[is_duplicate].max())
            & (counts > 0)
        )
        is_equal = (low == high)[is_duplicate].all()
        min_distinct = 2 if in_range[counts > 0].all() else 4
        is_export = (
            np.ptp(counts[in_range & ~is_clock_change]) == 0
            and len(np.unique(low[in_range])) >= min_distinct
        )
        if not (is_equal and is_export):
            advice = (
                "Give --duplicates sum if they are transactions, or first if they are copies."
                if is_equal
                else "Name every key column with --id if they belong to different series, or give "
                "--duplicates sum, mean, first or last."
            )
            shown = rows if is_equal else starts[is_duplicate & (low < high)]
            problem = f"{format_count(len(rows), 'date')} with two values for one series"
            examples = [_format_duplicate(observations, row) for row in shown[:4]]
            raise InputError(format_examples(problem, examples, advice), "duplicates", "refuse")
        example = _format_duplicate(observations, rows[0])
        log.add_note(
            "duplicate", f"Counted {len(rows):,} values of a repeated export once: {example}."
        )
    if len(rows := starts[is_clock_change]):
        example, count = _format_duplicate(observations, rows[0]), format_count(len(rows), "time")
        log.add_note("clock_change", f"Averaged {count} that a clock change repeated: {example}.")
    merged = merge_rows(observations, is_repeat, "mean", is_discrete)
    return replace(merged, y=np.where(low == high, low, low / 2 + high / 2))


def merge_rows(
    observations: Observations, is_repeat: BoolArray, rule: str, is_discrete: BoolArray
) -> Observations:
    """Combine each row in `is_repeat` (n,) with the row above, by `rule`.

    Where values are summed, covariates are averaged. Those in `is_discrete` take their maximum.
    """
    starts = np.flatnonzero(~is_repeat)
    covariates = np.fmax.reduceat(observations.covariates, starts, axis=0)
    for index in np.flatnonzero(~is_discrete | (rule in ("first", "last"))):
        column = observations.covariates[:, index]
        covariates[:, index] = _reduce_groups(column, starts, "mean" if rule == "sum" else rule)
    y = _reduce_groups(observations.y, starts, rule)
    return replace(observations.select(~is_repeat), y=y, covariates=covariates)


def _reduce_groups(values: FloatArray, starts: IntArray, rule: str) -> FloatArray:
    groups = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(values)))
    groups, values = groups[~np.isnan(values)], values[~np.isnan(values)]
    counts = np.bincount(groups, minlength=len(starts))
    reduced, ends, has_value = np.full(len(starts), np.nan), np.cumsum(counts), counts > 0
    if rule in ("first", "last"):
        reduced[has_value] = values[(ends - counts if rule == "first" else ends - 1)[has_value]]
    else:
        order = np.lexsort((values, groups))  # so that the row order cannot change a sum
        sums = np.bincount(groups[order], values[order], minlength=len(starts))
        reduced[has_value] = sums[has_value] / (counts[has_value] if rule == "mean" else 1)
    return reduced


def _format_duplicate(observations: Observations, row: int) -> str:
    y, end = observations.y, observations.offsets[observations.get_series(row)[0] + 1]
    is_member = (observations.dates[row:end] == observations.dates[row]) & ~np.isnan(y[row:end])
    group = row + np.flatnonzero(is_member)
    pair = group[0], group[max((y[group] != y[group[0]]).argmax(), 1)]
    values = " and ".join(f"{y[index]:.12g} on {observations.format_row(index)}" for index in pair)
    return f"{observations.format_id(row)} is {values}"
