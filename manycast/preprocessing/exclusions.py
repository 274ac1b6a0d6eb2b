"""The settings `exclude` and `exclude_column`: values that no model sees and no metric scores."""

from dataclasses import replace

import numpy as np
import polars as pl

from manycast.calendars import Calendar
from manycast.calendars.date_formats import parse_date_setting
from manycast.core.arrays import BoolArray, compute_offsets, concatenate_ranges
from manycast.core.errors import InputError
from manycast.panel.panel import Dataset, Panel

_MONTH_COUNTS = {"yearly": 12, "half-yearly": 6, "quarterly": 3, "monthly": 1}


def parse_excluded_range(text: str, calendar: Calendar) -> tuple[int, int]:
    """Return the first and last period of `text`: `START..END`, or one date.

    A year, a month or a day stands for the whole of it. A weekly period counts if its date is
    in the range, or if it contains the whole range. Raises InputError.
    """
    first, separator, last = (part.strip() for part in text.partition(".."))
    try:
        start, end = parse_date_setting(first), parse_date_setting(last if separator else first)
    except InputError as error:
        message = f"--exclude takes a date or a range such as 2020-04..2020-06. {error}"
        raise InputError(message, "exclude", text) from None
    if month_count := _MONTH_COUNTS.get(end.implied_frequency):
        month = np.datetime64(end.timestamp, "s").astype("M8[M]") + np.timedelta64(month_count, "M")
        stop = int(month.astype("M8[s]").astype(np.int64))
    else:
        day_count = {"weekly": 7, "daily": 1}.get(end.implied_frequency, 0)
        stop = end.timestamp + max(86_400 * day_count, 1)
    if stop <= start.timestamp:
        raise InputError(f"--exclude {text} ends before it starts.", "exclude", text)
    if calendar.unit == "month":  # whichever day of its month a period is dated
        first_period, last_period = calendar.to_periods(np.array([start.timestamp, stop - 1]))
        return int(first_period), int(last_period)
    dated = [_find_next_period(calendar, timestamp) for timestamp in (start.timestamp, stop)]
    if dated[0] < dated[1]:
        return dated[0], dated[1] - 1
    if calendar.unit == "day" and calendar.step == 1:  # a closed day has no period
        return dated[0], dated[0] - 1
    period = int(calendar.to_periods(np.array([start.timestamp]))[0])
    return period, period


def _find_next_period(calendar: Calendar, timestamp: int) -> int:
    return calendar.parse_period(str(np.datetime64(timestamp, "s")).replace("T", " "))


def find_excluded_points(panel: Panel, ranges: list[str]) -> BoolArray:
    """Return flags aligned with `panel.values`: the observed values that are excluded."""
    is_excluded = np.zeros(len(panel.values), bool)
    if panel.is_excluded is not None:
        is_excluded |= panel.is_excluded
    for text in ranges:
        first, last = parse_excluded_range(text, panel.calendar)
        starts = (first - panel.first_period).clip(0, panel.lengths)
        counts = ((last + 1 - panel.first_period).clip(0, panel.lengths) - starts).clip(0)
        is_excluded[concatenate_ranges(panel.offsets[:-1] + starts, counts)] = True
    return is_excluded & ~np.isnan(panel.values)


def mask_points(panel: Panel, is_excluded: BoolArray) -> Panel:
    """Return `panel` with NaN at the excluded points, and each series trimmed to what is left.

    Every series must keep a value.
    """
    if not is_excluded.any():
        return panel
    values = np.where(is_excluded, np.nan, panel.values)
    observed = np.flatnonzero(~np.isnan(values))
    bounds = np.searchsorted(observed, panel.offsets)
    starts, ends = observed[bounds[:-1]], observed[bounds[1:] - 1] + 1
    dropped_counts, points = starts - panel.offsets[:-1], concatenate_ranges(starts, ends - starts)
    row_counts = (np.diff(panel.regressor_offsets) - dropped_counts).clip(0)
    rows = concatenate_ranges(panel.regressor_offsets[1:] - row_counts, row_counts)
    return replace(
        panel,
        first_period=panel.first_period + dropped_counts,
        offsets=compute_offsets(ends - starts),
        values=values[points],
        regressors=panel.regressors[rows],
        regressor_offsets=compute_offsets(row_counts),
        is_excluded=is_excluded[points],
    )


def reject_excluded_series(dataset: Dataset, ranges: list[str]) -> Dataset:
    """Move the series that have no value left to `rejected_series`. Raises InputError if all do."""
    panel = dataset.panel
    if not ranges and panel.is_excluded is None:
        return dataset
    remaining = np.flatnonzero(~find_excluded_points(panel, ranges) & ~np.isnan(panel.values))
    is_kept = np.diff(np.searchsorted(remaining, panel.offsets)) > 0
    if is_kept.all():
        return dataset
    if not is_kept.any():
        parameter = "exclude" if ranges else "exclude_column"
        raise InputError(f"--{parameter.replace('_', '-')} leaves no values.", parameter, ranges)
    rejected = panel.keys.filter(~is_kept).with_columns(
        reason=pl.lit("all its values are excluded")
    )
    return replace(
        dataset,
        panel=panel.select(np.flatnonzero(is_kept)),
        rejected_series=pl.concat([dataset.rejected_series, rejected]).sort("unique_id"),
    )
