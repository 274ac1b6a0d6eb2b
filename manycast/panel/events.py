"""Match the user's events to the periods of each series."""

import numpy as np
import polars as pl

from manycast.core.arrays import BoolArray, IntArray, concatenate_ranges
from manycast.panel.panel import Panel

OTHER_EVENTS = "other events"


def get_event_flags(
    panel: Panel, series: IntArray, periods: IntArray, max_name_count: int
) -> dict[str, BoolArray]:
    """Return, by event name, (T,) whether the event overlaps each pair of a series and a period.

    The pairs must be sorted. Names beyond the `max_name_count` most frequent share one entry.
    """
    if panel.events is None or not len(panel.events):
        return {}
    counts = panel.events["name"].value_counts().sort("count", "name", descending=[True, False])
    names = counts["name"].head(max_name_count).to_list()
    names += [OTHER_EVENTS] * (len(counts) > max_name_count)
    events = panel.events.select(
        pl.col("start", "end").cast(pl.Int64).name.prefix("_"),
        *panel.events.columns[3:],
        _name=pl.col("name").replace_strict(names, range(len(names)), default=len(names) - 1),
    )
    matches = _match_series(events, panel.keys.with_columns(_series=np.arange(len(panel))))
    anchors = None if panel.anchors is None else panel.anchors[series]
    first_days, day_counts = panel.calendar.to_day_ranges(periods, anchors)
    # One sorted key per pair, so that an event's periods are found by bisection.
    first_keys, bases = (series << 32) + first_days, matches["_series"].to_numpy() << 32
    starts = np.searchsorted(first_keys + day_counts - 1, bases + matches["_start"].to_numpy())
    ends = np.searchsorted(first_keys, bases + matches["_end"].to_numpy(), side="right")
    lengths, flags = np.maximum(ends - starts, 0), np.zeros((len(names), len(series)), bool)
    flags[np.repeat(matches["_name"].to_numpy(), lengths), concatenate_ranges(starts, lengths)] = 1
    return dict(zip(names, flags, strict=True))


def _match_series(events: pl.DataFrame, keys: pl.DataFrame) -> pl.DataFrame:
    """Join each event to the series that have its non-null keys."""
    names = [name for name in events.columns if name in keys.columns]
    pattern = pl.concat_list(pl.lit(True), *(pl.col(name).is_not_null() for name in names))
    matches = []
    for (is_given,), group in events.group_by(pattern.alias("_pattern")):
        on = [name for name, flag in zip(names, is_given[1:], strict=True) if flag]
        joined = group.join(keys, on) if on else group.join(keys, how="cross")
        matches.append(joined.select("_name", "_start", "_end", "_series"))
    return pl.concat(matches)
