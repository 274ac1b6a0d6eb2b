"""The user's table of events."""

from contextlib import ExitStack

import numpy as np
import polars as pl

from manycast.calendars.date_column import parse_date_column
from manycast.calendars.epoch import DAY, to_first_days, to_months
from manycast.core.errors import InputError
from manycast.readers.log import ReadLog, format_list, format_value
from manycast.readers.profiles import split_words
from manycast.readers.sources import TableSource
from schemas.read_settings import ReadSettings

_COLUMN_WORDS = {
    "end": {"end", "to", "until"},
    "start": {"start", "from", "begin", "date", "ds"},
    "name": {"name", "event", "holiday"},
}
_MONTH_COUNTS = {"monthly": 1, "quarterly": 3, "half-yearly": 6, "yearly": 12}


def read_events(
    source: TableSource, keys: pl.DataFrame, date_order: str, log: ReadLog
) -> pl.DataFrame:
    """Return `Dataset.events`, sorted. `keys` has the key columns of every series."""
    with ExitStack() as resources:
        table = source.open_table(ReadSettings(), ReadLog(), resources)
        frame = pl.concat(batch.cast(pl.String) for batch in table.iterate_batches())
    frame = frame.select(pl.all().str.strip_chars().str.normalize("NFC").replace("", None))
    key_names = {name.casefold().removesuffix("_key"): name for name in keys.columns}
    columns: dict[str, pl.Series] = {}
    for column in frame:
        roles = [
            role for role, words in _COLUMN_WORDS.items() if words & {*split_words(column.name)}
        ]
        key = key_names.get(column.name.casefold().removesuffix("_key"))
        is_role = column.name.lower() in _COLUMN_WORDS or not key
        if not (name := (roles[0] if roles else None) if is_role else key) or name in columns:
            log.add_note(
                "ignored_column", f"Ignored column {format_value(column.name)} of the events."
            )
        else:
            columns[name] = column
    if not {"name", "start"} <= {*columns}:
        raise InputError(
            f"requires the columns name, start and end; got {format_list(frame.columns)}."
        )
    events = pl.DataFrame({"end": columns["start"]} | columns).with_row_index(
        "run_id", table.first_row_number
    )
    events = events.with_columns(pl.col("end").fill_null(pl.col("start")))
    events = events.filter(pl.any_horizontal(pl.col("name", "end").is_not_null()))

    dates = parse_date_column(pl.concat([events["start"], events["end"]]).fill_null(""), date_order)
    start, end = np.split(dates.timestamps // DAY, 2)
    for index, frequency in enumerate(dates.frequencies[len(start) :]):  # a period's last day
        if frequency in _MONTH_COUNTS:
            end[index] = to_first_days(to_months(end[index] * DAY) + _MONTH_COUNTS[frequency]) - 1
        end[index] += 6 * (frequency == "weekly")
    is_valid = (
        dates.is_date.reshape(2, -1).all(axis=0)
        & (start <= end)
        & events["name"].is_not_null().to_numpy()
    )
    if not is_valid.all():
        number, *cells = events["run_id", "name", "start", "end"].row(int(is_valid.argmin()))
        raise InputError(
            f"row {number} requires a name, a start date and an end date that is not earlier; got "
            f"{format_list(cells)}."
        )
    events = events.with_columns(
        start=pl.Series(start).cast(pl.Date), end=pl.Series(end).cast(pl.Date)
    )
    names = [name for name in keys.columns if name in columns and name not in _COLUMN_WORDS]
    for name in names:
        known = {text.casefold(): text for text in keys[name].drop_nulls().unique()}
        exact = {*keys[name].unique(), None}
        texts = [
            text if text in exact else known.get(text.casefold(), text) for text in events[name]
        ]
        if unknown := sorted({*texts} - exact):
            log.add_note("events", f"No series has the events' {name!r} of {format_list(unknown)}.")
        events = events.with_columns(pl.Series(name, texts, pl.String))
    return events.select("name", "start", "end", *names).unique().sort(pl.all())
