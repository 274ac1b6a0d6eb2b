"""Pivot tables, reports and the files of statistical offices."""

import re
from datetime import date

import numpy as np
import pytest

from manycast.core.errors import InputError
from tests.readers.helpers import (
    get_error_message,
    get_ids,
    get_notes,
    get_rows,
    make_months,
    read_input,
)

MONTHS = make_months(24, 2021)


def make_groups(rng):
    """Return region → item → 24 values. Regions differ in size, and may share items."""
    items = ["Bolt", "Nut", "Rivet", "Screw"]
    return {
        region: {str(item): rng.integers(1, 400, 24) for item in rng.choice(items, size, False)}
        for region, size in zip(["East", "Mid", "West"], rng.permutation([1, 2, 3]), strict=True)
    }


def make_across_rows(groups, rng):
    style = rng.choice(
        ["flat", "once", "subtotals", "outline", "headings", "compact", "sections", "stacked"]
    )
    width = 1 if style in ("compact", "sections", "stacked") else 2
    names = ["Row Labels"] if width == 1 else ["Region", "Item"]
    header = [[*names, *(f"{month:%b-%y}" for month in MONTHS)]]
    if rng.random() < 0.3 and style != "stacked":
        years = [month.year if month.month == 1 else "" for month in MONTHS]
        header = [[*[""] * width, *years], [*names, *(f"{month:%b}" for month in MONTHS)]]
    rows = [] if style == "stacked" else header
    for region, items in groups.items():
        total = sum(items.values())
        if style in ("outline", "compact"):
            rows.append([region, *[""] * (width - 1), *total])
        elif style in ("headings", "sections", "stacked"):
            rows += [[region], *header] if style == "stacked" else [[region]]
        for index, (item, values) in enumerate(items.items()):
            is_written = style == "flat" or (style in ("once", "subtotals") and not index)
            rows.append([*[region * is_written] * (width - 1), item, *values])
        if style == "subtotals":
            rows.append([f"{region} Total", "", *total])
    if rng.random() < 0.5:
        total = sum(sum(items.values()) for items in groups.values())
        rows.append(["Grand Total", *[""] * (width - 1), *total])
    return rows


def make_long_rows(groups, rng):
    style = rng.choice(["flat", "once", "year once", "quarters", "compact", "pages", "prices"])
    header = ["Region", "Item", *["Year"] * (style == "year once"), "Month", "Units"]
    rows = [["Row Labels", "Sum of Units"] if style == "compact" else header]
    if style == "prices":
        header.append("Price")
    for region, items in groups.items():
        if style == "compact":
            rows.append([region, sum(items.values()).sum()])
        for item, values in items.items():
            if style == "compact":
                rows.append([item, values.sum()])
            for index, (month, value) in enumerate(zip(MONTHS, values, strict=True)):
                keys = [region, item]
                if style == "once":
                    keys = [region * (item == next(iter(items)) and not index), item * (not index)]
                if style == "year once":
                    rows.append(
                        [*keys, month.year if month.month == 1 else "", f"{month:%b}", value]
                    )
                elif style == "compact":
                    rows += [[month.year, values[index : index + 12].sum()]] * (month.month == 1)
                    rows.append([f"{month:%b}", value])
                else:
                    rows.append(
                        [*keys, f"{month:%Y-%m}", value, *[index / 8] * (style == "prices")]
                    )
                if style == "quarters" and index % 3 == 2:
                    quarter = f"{month.year} Q{month.month // 3}"
                    rows.append([*keys, quarter, values[index - 2 : index + 1].sum()])
        if style == "pages":
            rows.append(header)
    return rows


@pytest.mark.parametrize("seed", range(90))
def test_any_layout_gives_the_panel_or_advice_that_leads_to_it(write_csv, seed):
    rng = np.random.default_rng(seed)
    groups = make_groups(rng)
    rows = (make_across_rows, make_long_rows)[seed % 2](groups, rng)
    if rng.random() < 0.5:
        rows = [["Units sold"], [], *rows]
    if rng.random() < 0.5:
        rows += [[], ["Source: our ledger"]]
    separator, width = rng.choice([",", ";", "\t"]), max(map(len, rows))
    path = write_csv(*(separator.join(map(str, [*row, *[""] * width][:width])) for row in rows))
    try:
        dataset = read_input(path)
    except InputError as error:
        assert error.parameter == "value", error
        dataset = read_input(path, value=re.search(r"columns '(\w+)'", str(error))[1])
    actual = {}
    for unique_id, month, value in get_rows(dataset):
        actual.setdefault(frozenset(unique_id.split("/")), []).append((month, value))
    assert dataset.rejected_series.is_empty()
    assert actual == {
        frozenset([region, item]): list(zip(MONTHS, values, strict=True))
        for region, items in groups.items()
        for item, values in items.items()
    }


def test_series_that_only_resemble_totals_are_kept(write_csv):
    lines = ["Total Wine,5,6,7,8", "Twin,5,6,7,8", "Acme,9,1,2,3", "Acme copy,9,1,2,3"]
    assert len(get_ids(read_input(write_csv("Customer,2019,2020,2021,2022", *lines)))) == 4


def test_totals_keep_retains_subtotals(write_csv):
    path = write_csv("Name,2019,2020,2021,2022", "All,6,8,10,12", "A,1,2,3,4", "B,5,6,7,8")
    assert get_ids(read_input(path)) == ["A", "B"]
    assert get_ids(read_input(path, totals="keep")) == ["A", "All", "B"]


@pytest.mark.parametrize("second_header", ["month,revenue", "month,units"])
def test_second_table_without_a_title_is_named_and_never_summed(write_csv, second_header):
    tables = [[f"{month},{scale * month.month}" for month in MONTHS] for scale in (1, 99)]
    message = get_error_message(write_csv("month,units", *tables[0], "", second_header, *tables[1]))
    assert "row 27 is a second header" in message and "--duplicates" not in message


def test_stacked_frequencies_give_the_shortest_or_the_requested(write_csv):
    lines = ['"Title","Index"', '"CDID","AB12"', '"Release date","03-02-2023"', '"Notes",']
    lines += [f'"{year}","9"' for year in range(2015, 2023)]
    lines += [f'"{2021 + i // 4} Q{i % 4 + 1}","5"' for i in range(8)]
    path = write_csv(*lines, *(f'"{month:%Y %b}","1"'.upper() for month in MONTHS))
    assert get_rows(read_input(path)) == [("AB12", month, 1) for month in MONTHS]
    assert read_input(path, freq="quarterly").panel.values.tolist() == [5] * 8


def test_status_flags_and_compound_keys(write_csv):
    lines = [
        "unit,age,geo\\time\t2022 \t2021 \t2020 ",
        "N,Y5,AT\t7.5 ep\t6.5 b\t: c",
        "N,Y5,BE\t3 \t2 \t1 ",
    ]
    dataset = read_input(write_csv(*lines))
    assert dataset.panel.values.tolist() == [6.5, 7.5, 1, 2, 3]
    assert "status flag" in get_notes(dataset)


def test_value_below_a_bound_is_half_the_bound(write_csv):
    lines = [f"{month},{'<1' if month.month < 4 else 2}" for month in MONTHS[:4]]
    assert read_input(write_csv("Month,tuba", *lines)).panel.values.tolist() == [0.5, 0.5, 0.5, 2]


def test_label_row_between_header_and_data(write_csv):
    lines = [f"{year},{year - 2000}.5,2.5" for year in range(2010, 2022)]
    dataset = read_input(write_csv("GEO,a,b", "TIME,,", *lines, ",,", "Legend,,", ":,not known,"))
    assert (len(get_rows(dataset)), get_rows(dataset)[0]) == (24, ("a", date(2010, 1, 1), 10.5))


def test_year_written_only_for_january(write_csv):
    expected = [("a", month, index) for index, month in enumerate(MONTHS)]
    names = [f"{month:%b %Y}" if month.month == 1 else f"{month:%b}" for month in MONTHS]
    across = write_csv(",".join(["Item", *names]), ",".join(["a", *map(str, range(24))]))
    assert get_rows(read_input(across)) == expected
    lines = [f"{m.year if m.month == 1 else ''},{m:%b},{i}" for i, m in enumerate(MONTHS)]
    for header in (",Month,a", "Years,Order Date,a"):
        assert get_rows(read_input(write_csv(header, *lines))) == expected


def test_titled_wide_tables_become_sections(write_csv):
    tables = [[f"{m},{scale * (i + 1)}.5,{i}.5" for i, m in enumerate(MONTHS)] for scale in (1, 9)]
    path = write_csv("Units", "Month,a,b", *tables[0], "", "Revenue", "Month,a,b", *tables[1])
    assert get_ids(read_input(path)) == ["Revenue/a", "Revenue/b", "Units/a", "Units/b"]


def test_second_table_with_other_labels_is_named(write_csv):
    lines = [*(f"{month},5" for month in MONTHS), "", "Channel,Users", "Direct,50"]
    assert "row 27 is a second header" in get_error_message(write_csv("Month,Users", *lines))
