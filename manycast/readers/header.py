"""Find the row of column names among titles, export metadata, group names and units."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

from manycast.calendars.date_formats import is_part_of_year, parse_date_candidates
from manycast.core.errors import InputError
from manycast.readers.log import ReadLog, format_count, format_list
from manycast.readers.numbers import is_missing, is_number

HEAD_ROW_COUNT = 60
_HEAD_COLUMN_COUNT = 600
_UNIT = re.compile(
    r"(?i)[(\[].*[)\]]|[-%$€£#]|in .*|yy.*|dd.*|mm\W.*|eur|usd|gbp|kg|[km]wh?|pcs|'?000s?"
)


def find_header(
    head: Sequence[Sequence[str]], header_row: int, log: ReadLog
) -> tuple[int, list[str], str]:
    """Return the number of rows above the data, the column names, and the title."""
    rows = [[cell.strip() for cell in row] for row in head]
    if not any(map(any, rows)):
        raise InputError("is empty, or begins with many empty rows. Give --header-row.")
    if header_row > len(rows):
        message = f"--header-row {header_row} is past the last row."
        raise InputError(message, "header_row", header_row)
    index = header_row - 1 if header_row else _find_names([r[:_HEAD_COLUMN_COUNT] for r in rows])
    if index < 0:
        log.add_note("no_header", "The first row is data, so columns are named by position.")
        return 0, normalize_names([""] * max(map(len, rows))), ""
    if titles := [next(filter(None, row)) for row in rows[:index] if any(row)]:
        log.add_note(
            "skipped_rows", f"Skipped {format_count(len(titles), 'row')} above the header."
        )
    log.metadata["header_row"] = index + 1
    names, groups = rows[index] or [""], rows[index - 1] if index else []
    year = ""
    for position, name in enumerate(names[:_HEAD_COLUMN_COUNT]):  # `Jan 2022, Feb, Mar`
        if year and is_part_of_year(name):
            names[position] = f"{name} {year}"
        else:
            parsed = parse_date_candidates(name)
            is_month = parsed and parsed.implied_frequency in ("monthly", "quarterly")
            year = str(parsed.days[""].year) if parsed and is_month else ""
    has_duplicates = len({*names} - {""}) < sum(map(bool, names))
    has_years = any(re.fullmatch(r"(19|20)\d\d", group) for group in groups[1:])
    if (has_duplicates and any(groups[1:])) or (has_years and any(map(is_part_of_year, names))):
        # `North, , South` above `Tea, Ale, Tea` gives `North Tea, North Ale, South Tea`.
        filled: Iterator[str] = itertools.accumulate(
            [*groups, *[""] * len(names)], lambda a, b: b or a
        )
        names = [f"{group} {name}".strip() for group, name in zip(filled, names, strict=False)]
    if names[0] == "CDID":  # the metadata continues below this row
        index = next(
            (i - 1 for i, r in enumerate(rows) if r and parse_date_candidates(r[0])), index
        )
    return index + 1, normalize_names(names), titles[-1] if titles else ""


def normalize_names(names: list[str]) -> list[str]:
    """Return valid column names, and raise if two are equal."""
    names = [unicodedata.normalize("NFC", name).strip() for name in names]
    names = [name or f"column {position}" for position, name in enumerate(names, 1)]
    # Polars would interpret these names as column selectors.
    names = [f"{name}_" if re.fullmatch(r"\*|\^.*\$", name, re.DOTALL) else name for name in names]
    if duplicates := [name for name, count in Counter(names).items() if count > 1]:
        positions = [position for position, name in enumerate(names, 1) if name == duplicates[0]]
        raise InputError(
            f"the header repeats {format_list(duplicates)}, first in columns "
            f"{format_list(positions)}. Give each column a unique name, or give --header-row."
        )
    return names


def select_date_names(names: list[str]) -> list[str]:
    """Return the names that are dates, or none unless `names` are mostly dates."""
    dates = [name for name in names if parse_date_candidates(name)]
    if len(dates) < 2 or 3 * len(dates) < len(names):
        return []
    if all(name.isdigit() for name in dates):
        # Product codes can parse as dates, but are not consecutive recent years.
        numbers = sorted(map(int, dates))
        steps = Counter(b - a for a, b in itertools.pairwise(numbers))
        if len(dates[0]) == 5:
            return dates if numbers[0] > 20_000 and {*steps} <= {1, 7, 28, 29, 30, 31} else []
        is_recent = all(1800 <= int(name[:4]) <= 2100 for name in dates)
        is_even = len(dates[0]) > 4 or steps[1] + steps[5] + steps[10] >= 0.7 * (len(dates) - 1)
        return dates if is_recent and is_even else []
    is_decimal = all(map(is_number, dates)) and not re.match(r"(19|20)\d\d\.\d\d$", dates[0])
    return [] if is_decimal else dates


def _classify_cell(cell: str) -> str:
    if is_missing(cell):
        return ""
    return "number" if is_number(cell) else "date" if parse_date_candidates(cell) else "text"


def _find_names(rows: list[list[str]]) -> int:
    """Return the index of the best row of names above the first data row, or -1."""
    width = max(map(len, rows))
    rows = [row + [""] * (width - len(row)) for row in rows]
    kinds = {i: [_classify_cell(cell) for cell in row] for i, row in enumerate(rows) if any(row)}
    first, *others = kinds
    if not others:
        return first
    # The ONS lists metadata above each series. Only its CDID code is the same in every release.
    if codes := [index for index in kinds if rows[index][0] == "CDID"]:
        return codes[0]
    data_rows = [index for index in others if "number" in kinds[index]] or others
    column_kinds = {}
    for column in range(width):
        cells = (kinds[index][column] for index in data_rows[len(data_rows) // 3 :])
        if counts := Counter(filter(None, cells)):
            column_kinds[column] = counts.most_common(1)[0][0]
    typed = {column: kind for column, kind in column_kinds.items() if kind != "text"}
    date_columns = [column for column, kind in column_kinds.items() if kind == "date"]

    candidates: list[int] = []
    for index in kinds:
        row = rows[index]
        is_full = 2 * sum(bool(row[column]) for column in column_kinds) > len(column_kinds)
        has_names = any(all(rows[i][column] for column in typed) for i in candidates)
        cells_typed = [row[column] for column in typed]
        is_date_header = (
            is_full and not date_columns and select_date_names([*filter(None, cells_typed)])
        )
        if is_date_header and not (has_names and all(map(is_number, cells_typed))):
            return index
        matches = [kinds[index][c] == kind for c, kind in typed.items() if kinds[index][c]]
        if any(kinds[index][c] == "date" for c in date_columns) and (is_full or has_names):
            break
        if not date_columns and any(matches) and (has_names or (all(matches) and is_full)):
            break
        candidates.append(index)
    else:
        candidates = [first]

    def score_row(index: int) -> tuple[int, bool, int, int]:
        names = [rows[index][column] for column in column_kinds if rows[index][column]]
        is_remark = any(_UNIT.fullmatch(name) or name.endswith(":") for name in names)
        has_data = any(kinds[index][column] == kind for column, kind in typed.items())
        return len(names), not (is_remark or has_data), len({*names}), index

    best = max(candidates, key=score_row, default=-1)
    # Under a row of group names, key columns may be named in the upper row only.
    return -1 if best >= 0 and 2 * score_row(best)[0] < len(column_kinds) else best
