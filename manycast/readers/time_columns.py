"""Find the column of dates, or the columns that hold their parts."""

import re

import numpy as np
import polars as pl

from manycast.calendars.date_formats import (
    get_implied_frequency,
    is_part_of_year,
    is_time_of_day,
    parse_date_candidates,
)
from manycast.calendars.numbered_periods import count_slots_per_day
from manycast.core.errors import InputError
from manycast.readers.header import select_date_names
from manycast.readers.log import format_list
from manycast.readers.profiles import ColumnProfile, is_unnamed, split_words

_PART_WORDS = {
    "year": "year|yr|jahr|année|annee|año|ano|fy",
    "quarter": "quarter|qtr|quartal|trimestre",
    "month": "month|mon|monat|mois|mes",
    "period": "period|periode|période|periodo",
    "week": "week|wk|woche|kw|semaine|semana|weeknum",
    "day": "day|tag|jour|dia|día",
    "hour": "hour|hr|stunde|heure",
    "minute": "minute",
}
_PARTS = {word: part for part, words in _PART_WORDS.items() for word in words.split("|")}
_QUALIFIERS = "fiscal|calendar|iso|no|num|number|name|ending|nth|index|settlement|trading"
_DATE_WORDS = "ds|date|datetime|time|timestamp|ts|dt|period|datum|fecha|yearmonth|yearweek|yyyy.*"
_YEAR_DOT_MONTH = r"(19|20)\d\d\.(0[1-9]|1[012])"
_YEAR = re.compile(r"(19|20)\d\d")
_PERIOD_NUMBER = re.compile(r"(?i)([pmq]|period) ?\d\d?|[0-5]?\d(\.0)?")
_PART_FORMATS = {"quarter": "Q${1}", "week": "W${1}", "period": "P${1}", "hour": "${1}:00"}


def get_date_part(name: str) -> str:
    """Return the part of a date that the column `name` denotes, such as "month", or ""."""
    return _PARTS.get(
        " ".join(w for w in split_words(name) if not re.fullmatch(_QUALIFIERS, w)), ""
    )


def is_time_name(name: str) -> bool:
    """Return whether `name` is typical of a column of dates or date parts."""
    words = split_words(name)
    is_date = any(re.fullmatch(_DATE_WORDS, word) for word in words[-1:]) or "date" in words
    return (
        is_date or bool(get_date_part(name)) or (len(words) == 2 and all(map(get_date_part, words)))
    )


def is_calendar_attribute(column: ColumnProfile) -> bool:
    """Return whether `column` is derived from the date, such as Month or Weekday."""
    part = get_date_part(column.name)
    if not part and "".join(split_words(column.name)) not in (
        "weekday",
        "dayofweek",
        "dow",
        "weekofyear",
    ):
        return False
    # A column named Day can also be a series, beside Night.
    is_small = column.is_mostly(lambda cell: cell.isdecimal() and int(cell) < 60, 1)
    is_date = part == "year" or _has_dates(column) or is_counter(column)
    return not column.is_numeric or is_small or is_date


def is_counter(column: ColumnProfile) -> bool:
    """Return whether `column` holds row numbers or period numbers."""
    name = column.name
    is_index = is_unnamed(name) and name.strip("_").endswith((" 0", " 1", "_0"))
    is_named = is_time_name(name) or re.fullmatch("t|index|idx|row|obs|step", name.lower())
    if not (column.is_integer and (is_index or is_named)):
        return False
    numbers = column.cells.cast(pl.Float64, strict=False).drop_nulls().unique().sort().to_numpy()
    return len(numbers) > 1 and bool((np.diff(numbers) == 1).mean() > 0.7)


def find_time_columns(columns: list[ColumnProfile], has_start: bool) -> list[str]:
    """Return the date column or its parts in order; empty if the table has no dates."""
    parts = {get_date_part(column.name): column.name for column in columns if column.value_count}
    if not any(
        c.name == parts.get("period") and c.is_mostly(_PERIOD_NUMBER.fullmatch) for c in columns
    ):
        parts.pop("period", None)
    dated = [column for column in columns if _has_dates(column)]
    varying = [column for column in dated if len(column.distinct) > 1]
    subannual = [c for c in varying or dated if get_column_frequency(c) != "yearly"]
    if not any(len(column.distinct) > 1 for column in subannual):
        finer = [parts[part] for part in ("month", "day") if part in parts]
        if "month" not in parts or ("week" in parts and "day" not in parts):
            finer = [parts[part] for part in ("week", "period", "quarter") if part in parts][:1]
        years = (
            [parts["year"]]
            if "year" in parts
            else [c.name for c in columns[:4] if c.is_mostly(_YEAR.fullmatch, 1)][:1]
        )
        if years and not finer:
            finer = [c.name for c in columns if not c.is_numeric and c.is_mostly(is_part_of_year)][
                :1
            ]
        if years and finer and years[0] not in finer:
            return [*years, *finer, *(_find_clock(columns, parts) if len(finer) == 2 else [])]
    if not dated:
        # A column of bare numbers is a date column only if they are spaced like dates.
        return [c.name for c in columns[: 1 if has_start else None] if _is_date_sequence(c)][:1]
    choices = subannual or varying or dated
    choices = [column for column in choices if column.name.lower() in ("ds", "date")] or choices
    most = max(column.cells.n_unique() for column in choices)
    date, *others = [column for column in choices if 2 * column.cells.n_unique() > most]
    if others:
        names = format_list([column.name for column in (date, *others)])
        raise InputError(f"columns {names} could each be the date. Give --time COLUMN.", "time", "")
    parsed = filter(None, map(parse_date_candidates, date.distinct))
    is_midnight = all(not p.implied_frequency and not p.seconds for p in parsed)
    if not is_midnight and get_column_frequency(date) != "daily":
        return [date.name]
    clock = _find_clock(columns, parts) or [c.name for c in columns if _is_slot_column(c, date)][:1]
    return [date.name, *(clock if date.name not in clock else [])]


def join_date_parts(parts: dict[str, pl.Series]) -> pl.Series:
    """Return one text per row: 2020 and 3 in a column named Quarter give `2020 Q3`."""
    texts: list[pl.Series] = []
    for name, cells in parts.items():
        part = get_date_part(name)
        if len(parts) > 1:
            cells = cells.str.replace(r"\.0+$", "")
            cells = cells.str.replace(r"^(\d{4}-\d\d-\d\d)[T ]00:00:00$", "$1")
        if part == "minute" and texts:
            texts[-1] = texts[-1].str.strip_suffix("00") + cells.str.zfill(2)
            continue
        if part in _PART_FORMATS and len(parts) > 1:
            cells = cells.str.replace(r"^(\d\d?)$", _PART_FORMATS[part])
        elif part == "week" or "week" in name.lower():
            cells = cells.str.replace(r"^(\d{4})-?(\d\d)$", "${1}-W${2}")
        texts.append(cells)
    return pl.select(pl.concat_str(texts, separator=" ").str.strip_chars()).to_series()


def get_column_frequency(column: ColumnProfile) -> str:
    """Return the frequency that the format of most dates in `column` implies."""
    names = [name for name in map(get_implied_frequency, column.distinct[:20]) if name is not None]
    return max(sorted({*names}), key=names.count, default="")


def _has_dates(column: ColumnProfile) -> bool:
    if column.cells.dtype in (pl.Date, pl.Datetime) or not column.value_count:
        return column.value_count > 0
    if column.is_numeric or column.is_integer:  # Time or Day can also be a measurement
        return is_time_name(column.name) and column.is_mostly(_is_plausible_date, 0.8)
    if "week" in column.name.lower() and column.is_mostly(_is_plausible_date):
        return True
    if column.is_mostly(parse_date_candidates, 0.5 if is_time_name(column.name) else 0.7):
        return True
    # A compact pivot table puts group names, years and months in one column.
    head = column.cells.drop_nulls().head(100).cast(pl.String).to_list()
    date_count = sum(map(_is_plausible_date, head))
    return date_count > 0 and date_count + sum(map(is_part_of_year, head)) >= 0.7 * len(head)


def _is_plausible_date(cell: str) -> bool:
    parsed = parse_date_candidates(cell)
    is_week = re.fullmatch(r"(19|20)\d\d-?[0-5]\d", cell)
    return bool(is_week or (parsed and all(1000 <= d.year <= 2200 for d in parsed.days.values())))


def _is_date_sequence(column: ColumnProfile) -> bool:
    if column.number_count < max(0.75 * column.value_count, 3):
        return False
    head = column.cells.drop_nulls().head(5).cast(pl.String).str.strip_chars()
    first = next((cell for cell in head if cell[:1].isdigit()), "")
    if re.fullmatch(_YEAR_DOT_MONTH, first):
        return len(column.distinct) > 5 and column.is_mostly(
            re.compile(_YEAR_DOT_MONTH).fullmatch, 1
        )
    if not re.fullmatch(r"(1[89]|20)\d\d(\d\d){0,2}|[2-5]\d{4}", first):
        return False
    cells = [cell for cell in column.distinct if cell.isdigit()]
    is_integer = column.integer_count >= 0.8 * column.number_count
    return is_integer and len(cells) >= 3 and len(select_date_names(cells)) == len(cells)


def _find_clock(columns: list[ColumnProfile], parts: dict[str, str]) -> list[str]:
    if times := [c.name for c in columns if not c.is_numeric and c.is_mostly(is_time_of_day)]:
        return sorted(times, key=lambda name: (not is_time_name(name), name))[:1]
    return [parts[part] for part in ("hour", "minute") if part in parts and "hour" in parts]


def _is_slot_column(column: ColumnProfile, date: ColumnProfile) -> bool:
    """Return whether `column` numbers the settlement periods within each `date`."""
    if get_date_part(column.name) != "period" or not column.is_integer:
        return False
    numbers = column.cells.cast(pl.Float64, strict=False).drop_nulls().cast(pl.Int64, strict=False)
    is_within_day = pl.DataFrame([date.cells, column.cells]).n_unique() > 10 * date.cells.n_unique()
    return is_within_day and count_slots_per_day(numbers.to_numpy()) > 0
