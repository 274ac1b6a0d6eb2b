"""Infer the layout of a table and the role of each column."""

import re
from dataclasses import dataclass, field, replace

import polars as pl

from manycast.calendars.date_formats import is_part_of_year, is_time_of_day
from manycast.core.errors import InputError
from manycast.readers.header import select_date_names
from manycast.readers.log import ReadLog, format_list, format_value
from manycast.readers.profiles import (
    SUBTOTAL_AFFIX,
    SUMMARY_PATTERN,
    TOTAL_PATTERN,
    ColumnProfile,
    is_key_name,
    is_remark_name,
    is_unnamed,
    profile_columns,
    split_words,
)
from manycast.readers.table import RawTable
from manycast.readers.time_columns import (
    find_time_columns,
    get_column_frequency,
    is_calendar_attribute,
    is_counter,
    is_time_name,
)
from schemas.read_settings import ReadSettings


@dataclass(frozen=True)
class ColumnRoles:
    """Column names by role. The first seven roles are also the names of their settings."""

    id: list[str]
    time: list[str]  # the date or its parts in order; in the across layout, such as a year
    value: list[str]
    regressor: list[str]
    exclude_column: list[str]
    static: list[str]
    country_column: list[str]
    layout: str = "long"
    labels: list[str] = field(default_factory=list)  # key candidates, including `id`
    counter: list[str] = field(default_factory=list)  # period numbers, in a table without dates

    @property
    def covariates(self) -> list[str]:
        """The columns that have a value for each row, besides the target."""
        return [*self.regressor, *self.exclude_column]


def infer_roles(table: RawTable, settings: ReadSettings, log: ReadLog) -> ColumnRoles:
    """Complete the roles that `settings` give, from the first batch of `table`."""
    frame = table.first_batch
    if frame.is_empty():
        raise InputError("has no rows of data under its header. Export it again.")
    roles = _resolve_settings(table, settings)
    profiles = profile_columns(frame, settings.missing)
    assigned = {name for names in vars(roles).values() if isinstance(names, list) for name in names}
    free = [column for name, column in profiles.items() if name not in assigned]

    time, can_be_across = roles.time, settings.layout in ("auto", "across") and not roles.value
    if not time:
        dates = {*select_date_names([column.name for column in free])} if can_be_across else set()
        time = find_time_columns([c for c in free if c.name not in dates], bool(settings.start))
        # Year-like numbers can name series, and a launch date can accompany a header of dates.
        can_be_codes = all(name.isdigit() for name in dates) and settings.layout == "auto"
        if dates and not (time and can_be_codes and len(profiles[time[0]].distinct) > 1):
            return _assign_across(roles, free, dates)
    free, roles = [column for column in free if column.name not in time], replace(roles, time=time)
    if not time and not settings.start:
        raise _create_no_dates_error(free)
    counter = [] if time else _find_counter(frame, free, roles.id)
    frequency = get_column_frequency(profiles[time[0]]) if len(time) == 1 else "daily"
    if can_be_across and (
        periods := _find_header_periods(free, time and frequency, settings.layout)
    ):
        return _assign_across(roles, free, periods)
    if settings.layout == "across":
        message = "--layout across requires dates in the header, or --start, and no --value."
        raise InputError(message, "layout", "across")

    free = [c for c in free if not is_counter(c) and not (time and is_calendar_attribute(c))]
    if time and len(profiles[time[0]].distinct) > 3:
        free = [column for column in free if not _is_row_id(column)]
    numeric = [column.name for column in free if column.is_numeric]
    labels = [column.name for column in free if column.value_count and not column.is_numeric]
    # NA is a missing-value marker, but can also be a key, such as North America.
    labels += [c.name for c in free if not c.value_count and is_key_name(c.name) and c.distinct]
    if not roles.id and settings.layout != "wide":
        candidates = [profiles[name] for name in numeric]
        labels += _find_numeric_keys(frame, candidates, time or counter, labels, bool(roles.value))
    is_long = settings.layout == "long"
    if settings.layout == "auto":
        is_long = (
            bool(roles.id) or "unique_id" in labels or _is_long(frame, time or counter, labels)
        )
    values = roles.value or _select_values(
        free, {*numeric} - {*labels}, is_long, time, settings, log
    )
    if not (is_long or roles.value):
        _validate_text_columns([profiles[name] for name in labels if not is_key_name(name)])
    is_long = is_long or (len(values) == 1 and settings.layout != "wide")
    if not is_long and not roles.id and settings.layout == "auto":
        labels = []
    labels = [*roles.id, *(name for name in labels if name not in values)]
    layout = "long" if is_long else "wide"
    return replace(roles, layout=layout, value=values, labels=labels, counter=counter)


def _resolve_settings(table: RawTable, settings: ReadSettings) -> ColumnRoles:
    resolved: dict[str, list[str]] = {}
    for parameter in list(ColumnRoles.__dataclass_fields__)[:7]:
        names = getattr(settings, parameter)
        if isinstance(names, str):
            is_parts = parameter == "time" and names not in table.first_batch.columns
            names = names.split(",") if is_parts else [names]
        names = [table.resolve_column(name, parameter) for name in names if name.strip()]
        # A key can also describe its series, and name its country.
        shared = ("id", "static") if parameter in ("static", "country_column") else ()
        taken = [name for role in resolved if role not in shared for name in resolved[role]]
        if repeated := [name for name in names if name in taken or names.count(name) > 1]:
            message = f"column {repeated[0]!r} is named twice in the settings. Give it one role."
            raise InputError(message, parameter, repeated[0])
        resolved[parameter] = names
    return ColumnRoles(**resolved)  # type: ignore[arg-type]


def _create_no_dates_error(columns: list[ColumnProfile]) -> InputError:
    suspects = [c for c in columns if c.value_count and is_time_name(c.name)]
    suspects += [c for c in columns[:1] if c.value_count and not c.is_numeric]
    problem = "has no column of dates"
    if suspects:
        name, first = map(format_value, (suspects[0].name, str(suspects[0].cells.drop_nulls()[0])))
        problem = f"column {name} holds {first}, which is not a date"
    message = (
        f"{problem}. If the rows are in time order, give the first row's date with --start "
        "(1965, 2001-Q1, 2020-01 or 2020-01-31); otherwise name the dates with --time."
    )
    return InputError(message, "start", "")


def _is_row_id(column: ColumnProfile) -> bool:
    is_id = split_words(column.name)[-1:] in (("id",), ("key",), ("no",), ("nbr",))
    return is_id and column.name != "unique_id" and column.cells.drop_nulls().is_unique().all()


def _find_counter(frame: pl.DataFrame, columns: list[ColumnProfile], ids: list[str]) -> list[str]:
    """Return a column that numbers each series' periods, unlike a month that restarts yearly."""
    keys = {*ids, *(c.name for c in columns if not c.is_numeric or is_key_name(c.name))}
    counters = [c.name for c in columns if is_counter(c) and not is_unnamed(c.name)]
    return [name for name in counters if frame[[*keys | {name}]].n_unique() > 0.9 * len(frame)][:1]


def _find_header_periods(columns: list[ColumnProfile], frequency: object, layout: str) -> set[str]:
    """Return months beside a year column, hours beside a day column, or undated periods."""
    if frequency != []:
        is_period = is_part_of_year if frequency == "yearly" else is_time_of_day
        names = {column.name for column in columns if is_period(column.name)}
        return names if len(names) >= 4 and 2 * len(names) > len(columns) else set()
    numeric = {c.name for c in columns if c.is_numeric or not c.value_count}
    is_numbered = len({re.sub(r"\d+$", "", name) for name in numeric}) == 1 and len(numeric) > 2
    texts = [c for c in columns if c.name not in numeric and not is_time_name(c.name)]
    if layout == "auto" and is_numbered and any(c.cells.is_unique().all() for c in texts):
        message = (
            f"has no dates, and either its rows ({format_list(texts[0].distinct, 2)}) or columns "
            "could be the series. Give --layout across for rows, or --layout wide for columns."
        )
        raise InputError(message, "layout", layout)
    return {name for name in numeric if not is_key_name(name)} if layout == "across" else set()


def _assign_across(
    roles: ColumnRoles, columns: list[ColumnProfile], dates: set[str]
) -> ColumnRoles:
    if roles.covariates:
        parameter = "regressor" if roles.regressor else "exclude_column"
        message = f"--{parameter.replace('_', '-')} requires a row per date. Use the long layout."
        raise InputError(message, parameter, roles.covariates[0])
    indices = [index for index, column in enumerate(columns) if column.name in dates]
    labels = list(roles.id)
    for index, column in enumerate(columns):
        if column.name in dates or (
            re.search(SUMMARY_PATTERN, column.name) and (index or column.is_numeric)
        ):
            continue
        if indices[0] < index < indices[-1] and column.is_numeric:
            name = format_value(column.name)
            raise InputError(f"column {name} is among dates but is not one. Rename or remove it.")
        is_index = is_unnamed(column.name) and is_counter(column) and indices[0] > 1
        is_text = column.value_count and not column.is_numeric
        if not is_index and (
            is_key_name(column.name) or is_text or (column.is_integer and not index)
        ):
            labels.append(column.name)
    return replace(roles, layout="across", labels=labels, value=[columns[i].name for i in indices])


def _is_long(frame: pl.DataFrame, time: list[str], labels: list[str]) -> bool:
    """Return whether `labels` distinguish rows that share a date."""
    labels = [name for name in labels if not is_remark_name(name)]
    if not labels or not time:
        return any(is_key_name(name) and not frame[name].is_unique().all() for name in labels)
    has_date = frame[time[-1]].is_not_null()
    rows = frame[labels].filter(has_date)
    if any(is_key_name(name) and rows[name].null_count() < rows.height / 2 for name in labels):
        return True
    rows = frame[[*time, *labels]].fill_null(strategy="forward").filter(has_date)
    return rows.n_unique() > 1.02 * rows[time].n_unique() + 1


def _find_numeric_keys(
    frame: pl.DataFrame,
    numeric: list[ColumnProfile],
    time: list[str],
    labels: list[str],
    has_value: bool,
) -> list[str]:
    """Return the integer columns that identify series, such as store numbers."""
    integers = [column.name for column in numeric if column.is_integer]
    if not integers or len(numeric) > 30 or (len(numeric) == 1 and not has_value):
        return []
    named = [name for name in integers if is_key_name(name) or name == "unique_id"]
    rows = frame.filter(frame[time[0]].is_not_null()) if time else frame
    sizes = {name: rows[name].n_unique() for name in integers}
    if not time or rows[time].n_unique() > 0.95 * rows.height:
        # With one row per date, a column named Store may be a series beside Online.
        return [
            n for n in named if 10 * sizes[n] <= len(rows) + 9 and len(rows[n].rle()) == sizes[n]
        ]
    if len(named) == len(numeric) and not has_value:
        named.remove(max(named, key=sizes.__getitem__))
    keys, count = list(named), rows[[*time, *labels, *named]].n_unique()
    for name in sorted({*integers} - {*named}, key=lambda name: (sizes[name], name)):
        if count >= 0.95 * rows.height or 3 * sizes[name] > rows.height:
            break
        if (new_count := rows[[*time, *labels, *keys, name]].n_unique()) > 1.3 * count:
            keys, count = [*keys, name], new_count
    return keys if count >= 0.99 * rows.height and len(keys) < len(numeric) + has_value else named


def _select_values(
    free: list[ColumnProfile],
    numeric: set[str],
    is_long: bool,
    time: list[str],
    settings: ReadSettings,
    log: ReadLog,
) -> list[str]:
    names = [column.name for column in free if column.name in numeric]
    if not names:
        last = [(c.name, c.distinct[0]) for c in free if c.value_count][-1:]
        example = "".join(" ({} holds {})".format(*map(format_value, pair)) for pair in last)
        raise InputError(f"has no column of numbers{example}. Name one with --value.", "value", "")
    if "y" in names and (is_long or time == ["ds"]) and settings.layout != "wide":
        return ["y"]
    if is_long and len(names) > 1:
        message = (
            f"columns {format_list(names)} could each be the value to forecast. Give --value "
            "COLUMN (and --id for keys), or --layout wide to forecast them all."
        )
        raise InputError(message, "value", "")
    if is_long:
        return names
    totals = [name for name in names if re.match(TOTAL_PATTERN, name)]
    for name in names:  # `North Total` is a subtotal beside `North Tea` and `North Ale`
        group, is_affixed = re.subn(SUBTOTAL_AFFIX, "", name)
        if is_affixed and sum(other.startswith(f"{group} ") for other in names) > 2:
            totals.append(name)
    if settings.totals == "drop" and 0 < len({*totals}) < len(names):
        log.add_note("total", f"Dropped column {format_list(totals)}; --totals keep forecasts it.")
        numeric = numeric - {*totals}
    # An empty column is also a series, which the results must account for.
    return [
        name
        for name, value_count in ((column.name, column.value_count) for column in free)
        if name in numeric
        or not (value_count or is_unnamed(name) or is_remark_name(name) or is_key_name(name))
    ]


def _validate_text_columns(columns: list[ColumnProfile]) -> None:
    """Raise for a partly numeric column of a wide table, which would be ignored as text."""
    for column in columns:
        has_units = column.is_mostly(re.compile(r"-?\d[\d.,]*\s*[a-zA-Z]+$").match, 0.51)
        has_numbers = 5 * column.number_count >= column.value_count and not column.padded_count
        if (has_numbers or has_units) and not is_remark_name(column.name):
            texts = format_list([c for c in column.distinct if re.search(r"[^\d.,-]", c)], 3)
            raise InputError(
                f"column {format_value(column.name)} has cells that are not numbers: {texts}. "
                "Correct them, give --missing TEXT if they mean no value, or remove the column."
            )
