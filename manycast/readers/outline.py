"""Flatten reports and pivot tables: stacked blocks, totals, labels written once, parent rows."""

from dataclasses import replace

import numpy as np
import polars as pl

from manycast.calendars.date_formats import is_part_of_year, parse_date_candidates
from manycast.core.arrays import BoolArray, FloatArray, IntArray
from manycast.core.errors import InputError
from manycast.readers.cells import Cells
from manycast.readers.encoded import EncodedColumn, count_combinations, find_previous_rows
from manycast.readers.log import ReadLog, format_list
from manycast.readers.profiles import SUBTOTAL_AFFIX, TOTAL_PATTERN, is_remark_name, is_unnamed
from manycast.readers.roles import ColumnRoles
from schemas.read_settings import ReadSettings

_MAX_OUTLINE_DEPTH = 3
_SUM_TOLERANCE = 1e-3  # relative; exported subtotals are rounded


def flatten_outline(
    cells: Cells, roles: ColumnRoles, title: str, settings: ReadSettings, log: ReadLog
) -> tuple[Cells, ColumnRoles]:
    """Return only the data rows, each with all of its labels, and the roles of any new labels."""
    names = [n for n in (*roles.time, *roles.counter, *roles.labels) if not is_remark_name(n)]
    is_total = _find_total_rows(cells, names, roles, settings)
    cells = cells.drop_rows(is_total, "total", "totals, which --totals keep retains", log)
    if not names or not len(cells) or not (roles.time or roles.counter or roles.layout == "across"):
        return cells, roles
    sections = None
    if not cells.has_value.all() or roles.value[0].isdigit():
        cells, sections = _split_sections(cells, names, roles, title, log)
    else:
        cells = _fill_labels_down(cells, names, log)
    groups: dict[str, EncodedColumn] = {}
    if len(cells) and len(roles.time) == 1:
        cells, roles = _carry_years_down(cells, roles)
    if len(cells) and settings.totals == "drop":
        cells, groups = _drop_parent_rows(cells, names, roles, log)
    if sections:
        columns = [cells.labels[name] for name in (*names, *roles.time, *groups)]
        if count_combinations([*columns, cells.labels[sections]]) > count_combinations(columns):
            groups = {sections: cells.labels[sections], **groups}
    ids = [*groups, *roles.id] if roles.id else []
    return cells, replace(roles, labels=[*groups, *roles.labels], id=ids)


def _find_total_rows(
    cells: Cells, names: list[str], roles: ColumnRoles, settings: ReadSettings
) -> BoolArray:
    """Return rows labelled `Total` or `North Total`, and an unlabelled last row of sums."""
    is_total = np.zeros(len(cells), dtype=bool)
    for name in names if settings.totals == "drop" else roles.time:
        column = cells.labels[name]
        flags = column.texts.str.contains(TOTAL_PATTERN)
        if (is_affixed := column.texts.str.contains(SUBTOTAL_AFFIX)).any():
            groups = column.texts.str.replace(SUBTOTAL_AFFIX, "")
            flags |= is_affixed & groups.is_in(column.texts.implode())
            if name != names[-1]:  # a subtotal row has no label in the innermost column
                is_total |= column.broadcast(is_affixed) & cells.labels[names[-1]].is_blank
        if flags.any():
            rows = column.broadcast(flags)
            # A column that is Total throughout describes the data, and sums nothing.
            is_total |= rows & ((~rows & ~column.is_blank).any() or 2 * rows.sum() < len(rows))
    if names and len(cells) > 2 and not cells.labels[names[0]].get_text(-1):
        last = len(cells) - 1 - int(cells.has_value[::-1].argmax())
        if not any(cells.labels[name].get_text(last) for name in names):
            sums = np.nansum(cells.values[:last][~is_total[:last]], axis=0)
            is_total[last] = np.allclose(np.nan_to_num(cells.values[last]), sums, _SUM_TOLERANCE)
    return is_total & ~is_total.all()


def _split_sections(
    cells: Cells, names: list[str], roles: ColumnRoles, title: str, log: ReadLog
) -> tuple[Cells, str | None]:
    """Drop repeated headers and section headings, and return the label that holds the headings."""
    columns, is_header = (
        [cells.labels[n] for n in names],
        _find_repeated_headers(cells, names, roles),
    )
    is_empty = ~cells.has_value & ~is_header
    is_empty[cells.text_cells.filter(pl.col("kind") == "invalid")["row"].to_numpy()] = False
    label_counts = np.sum([~column.is_blank for column in columns], axis=0, dtype=np.int16)
    is_heading, is_blank = is_empty & (label_counts == 1), is_empty & (label_counts == 0)
    for column in (cells.labels[name] for name in (*roles.time, *roles.counter)):
        codes = np.unique(column.codes[is_heading])
        is_heading &= ~np.isin(column.codes, [c for c in codes if _is_date(column.texts[int(c)])])
    has_sections = is_header.any() or is_heading[(~is_blank).argmax()]
    is_heading &= has_sections or bool(roles.time)
    section = None
    if has_sections:
        rows = np.flatnonzero(is_heading)
        texts = pl.Series([title, *("".join(c.get_text(row) for c in columns) for row in rows)])
        headings = EncodedColumn(is_heading.cumsum(dtype=np.int32), texts).replace_texts(texts)
        cells = cells.with_labels({(section := _create_name("section", cells)): headings})
        if is_header.any():
            _validate_blocks(cells, [*columns, headings], is_header)
    is_kept = ~is_blank & ~is_header
    cells = _fill_labels_down(cells.select(is_kept), names, log)
    return cells.drop_rows(is_heading[is_kept], "skipped_rows", "headings or remarks", log), section


def _find_repeated_headers(cells: Cells, names: list[str], roles: ColumnRoles) -> BoolArray:
    """Return the rows that repeat the header, and raise for a header with other value names."""
    texts = cells.text_cells.filter(pl.col("column") < len(roles.value), kind="invalid")
    rows = texts["row"].to_numpy()
    is_same = (texts["text"] == pl.Series(roles.value).gather(texts["column"])).to_numpy()
    is_header, has_label_name, is_other = np.zeros((3, len(cells)), dtype=bool)
    is_header[rows[is_same]] = True
    for name in names:
        has_label_name |= cells.labels[name].broadcast(cells.labels[name].texts == name)
    is_other[rows[~is_same]] = (is_header | has_label_name)[rows[~is_same]]
    is_other |= is_header & ~has_label_name & (not any(map(is_unnamed, names)))
    if len(roles.value) > 1 and all(name.isdecimal() for name in roles.value):
        is_header |= (cells.values == np.array(roles.value, dtype=float)).all(axis=1)
        is_other |= has_label_name & ~is_header & (roles.layout == "across")
    if is_other.any():
        raise _create_second_header_error(cells, is_other)
    return is_header


def _validate_blocks(cells: Cells, columns: list[EncodedColumn], is_header: BoolArray) -> None:
    """Raise if the blocks under repeated headers have different values for the same labels."""
    frame = pl.DataFrame([column.codes for column in columns]).with_columns(
        block=is_header.cumsum(), total=np.nansum(cells.values, axis=1)
    )
    frame = frame.filter(cells.has_value & ~is_header)
    has_conflict = frame.drop("block").n_unique() > frame.drop("block", "total").n_unique()
    if has_conflict and frame.drop("total").n_unique() == frame.height:
        raise _create_second_header_error(cells, is_header)


def _create_second_header_error(cells: Cells, mask: BoolArray) -> InputError:
    return InputError(
        f"row {cells.row_numbers[mask.argmax()]} is a second header, which starts another table. "
        "Save each table in its own file."
    )


def _fill_labels_down(cells: Cells, names: list[str], log: ReadLog) -> Cells:
    """Fill labels that are written only on the first row of their group."""
    columns = {name: cells.labels[name] for name in names}
    # The first rows rule out most tables without a pass over all of them.
    candidates = [
        n for n, c in columns.items() if c.select(np.arange(min(len(cells), 9999))).is_blank.any()
    ]
    is_written = {name: ~columns[name].is_blank for name in candidates}
    sparse = [
        n for n in candidates if is_written[n].mean() <= 0.7 and is_written[n][: len(names)].any()
    ]
    if not sparse or len(names) == 1:
        return cells
    filled, is_group_start, is_once = {}, np.zeros(len(cells), dtype=bool), True
    for name in sorted(sparse, key=lambda name: is_written[name].sum()):  # outermost first
        is_group_start |= is_written[name]
        column = columns[name].select(find_previous_rows(is_group_start))
        if (column.codes != columns[name].codes).any():
            # A pivot table never writes a label twice in succession.
            is_once &= bool(np.diff(column.codes[is_written[name]]).all() and name != names[-1])
            filled[name] = column
    is_unique = count_combinations(list((columns | filled).values())) == len(cells)
    if not (
        filled and is_unique and (is_once or count_combinations([*columns.values()]) < len(cells))
    ):
        return cells
    log.add_note("filled_keys", f"Empty cells in {format_list([*filled])} take the text above.")
    return cells.with_labels(filled)


def _carry_years_down(cells: Cells, roles: ColumnRoles) -> tuple[Cells, ColumnRoles]:
    """Give a month or quarter without a year, such as `Feb`, the year of the last date above."""
    column = cells.labels[roles.time[0]]
    if len(column.texts) > 10_000 or not any(flags := [is_part_of_year(t) for t in column.texts]):
        return cells, roles
    parsed = [parse_date_candidates(text) for text in column.texts]
    years = pl.Series([str(min(p.days.values()).year) if p else "" for p in parsed])
    rows = find_previous_rows(column.broadcast(years != ""))
    rows = np.where(column.broadcast(pl.Series(flags)), rows, -1)
    codes = np.append(column.codes, np.int32(len(years)))[rows]
    years, name = years.extend_constant("", 1), _create_name("year", cells)
    cells = cells.with_labels({name: EncodedColumn(codes, years).replace_texts(years)})
    return cells, replace(roles, time=[name, *roles.time])


def _drop_parent_rows(
    cells: Cells, names: list[str], roles: ColumnRoles, log: ReadLog
) -> tuple[Cells, dict[str, EncodedColumn]]:
    """Drop rows that sum the rows below them, and return new labels for a compact outline."""
    column = cells.labels[roles.time[-1] if roles.time else names[0]]
    if _is_date(column.get_text(0)) if roles.time else roles.layout != "across":
        return cells, {}
    heights = _find_outline_heights(np.where(np.isfinite(cells.values), cells.values, 0))
    is_complete = np.isfinite(cells.values).all(axis=0)
    if not heights.any() and 3 <= is_complete.sum() < len(is_complete):
        heights = _find_outline_heights(cells.values[:, is_complete])  # sums of suppressed cells
    if roles.time:  # a parent row that is a date is dropped later, as an aggregate period
        heights *= ~column.broadcast(pl.Series([_is_date(text) for text in column.texts]))
    groups = {}
    for height in range(heights.max() if len(names) == 1 else 0, 0, -1):
        if (heights == height).sum() > 1:
            name = _create_name("group", cells)
            cells = cells.with_labels({name: column.select(find_previous_rows(heights == height))})
            groups[name] = cells.labels[name]
    return cells.drop_rows(
        heights > 0, "total", "subtotals, which --totals keep retains", log
    ), groups


def _find_outline_heights(values: FloatArray) -> IntArray:
    """Return each row's height in a tree whose parents precede and sum their children, or zeros."""
    totals = values.sum(axis=1)
    cumulative, heights = totals.cumsum(), np.zeros(len(values), dtype=np.int64)

    def assign_heights(start: int, stop: int, height: int) -> bool:
        """Partition `start:stop` into subtrees. A parent's descendants sum to `height` times it."""
        while height and start < stop:
            tolerance = _SUM_TOLERANCE * height * np.abs(values[start])
            for limit in (min(start + 100, stop), stop):
                errors = np.abs(
                    cumulative[start + 1 : limit] - cumulative[start] - height * totals[start]
                )
                if (
                    len(errors)
                    and errors.min() <= tolerance.sum()
                    and (errors[-1] > errors.min() or limit == stop)
                ):
                    break
            else:
                return False
            end = start + 2 + int(np.flatnonzero(errors == errors.min())[-1])  # with zero rows
            is_sum = (
                np.abs(values[start + 1 : end].sum(axis=0) - height * values[start])
                <= tolerance + 1e-9
            )
            if not is_sum.all() or not assign_heights(start + 1, end, height - 1):
                return False
            heights[start], start = height, end
        return True

    for height in range(_MAX_OUTLINE_DEPTH, 0, -1):
        heights[:] = 0
        is_tree = values.size >= 12 and assign_heights(0, len(values), height)
        # Equal adjacent rows are not an outline: some parent must have two non-zero children.
        has_siblings = np.count_nonzero(totals[heights == 0]) > (heights == 1).sum()
        if is_tree and has_siblings and len(np.unique(values)) > 4:
            return heights
    return heights * 0


def _is_date(text: str) -> bool:
    return text.isdigit() or is_part_of_year(text) or parse_date_candidates(text) is not None


def _create_name(name: str, cells: Cells) -> str:
    return next(n for n in (name, *(f"{name} {i}" for i in range(2, 99))) if n not in cells.labels)
