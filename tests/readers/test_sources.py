import bz2
import gzip
import zipfile
from datetime import date

import fsspec
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from manycast.core.errors import InputError
from manycast.readers import describe_dataset, to_long_table
from tests.readers.helpers import (
    get_error_message,
    get_ids,
    get_rows,
    make_days,
    make_frame,
    make_hours,
    make_months,
    read_input,
)

SMALL = make_frame(a=make_months(8), b=make_months(8))


def make_random_panel(seed):
    rng = np.random.default_rng(seed)
    dates = [
        make_months(30),
        make_days(40),
        make_days(30, step=7),
        make_hours(80),
        make_months(20, 1990, 12),
    ][seed % 5]
    names = sorted(rng.choice(["007", "NA", "Zürich", "a,b", 'say "hi"', "x y", "7"], 4, False))
    table = make_frame(
        **{str(name): dates[rng.integers(5) * (i > 0) :] for i, name in enumerate(names)}
    )
    return table.with_columns(y=rng.normal(0, 3000, table.height).round(2))


def write_table(table, file_format, directory):
    path = directory / "panel[1]"
    if file_format == "csv":
        table.write_csv(path)
    elif file_format == "european":
        table.write_csv(path, separator=";", decimal_comma=True, line_terminator="\r\n")
    elif file_format == "utf-16":
        path.write_bytes(table.write_csv(separator="\t").encode("utf-16"))
    elif file_format in ("gzip", "bzip2"):
        path.write_bytes(
            (gzip if file_format == "gzip" else bz2).compress(table.write_csv().encode())
        )
    elif file_format == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("data.csv", table.write_csv())
    elif file_format == "parquet":
        table.write_parquet(path)
    elif file_format == "xlsx":
        table.write_excel(path := directory / "panel.xlsx")
    else:
        return table.to_pandas() if file_format == "pandas" else table
    return path


FORMATS = [
    "csv",
    "european",
    "utf-16",
    "gzip",
    "bzip2",
    "zip",
    "parquet",
    "xlsx",
    "pandas",
    "polars",
]


@pytest.mark.parametrize("layout", ["long", "wide", "across"])
@pytest.mark.parametrize("file_format", FORMATS)
def test_when_a_shuffled_panel_is_written_in_any_form_then_it_reads_back(
    tmp_path, file_format, layout
):
    for seed in range(FORMATS.index(file_format), 20, 7):
        panel = make_random_panel(seed)
        table = panel.sample(fraction=1, shuffle=True, seed=seed)
        if layout == "wide":
            table = table.pivot("unique_id", index="ds")
        elif layout == "across":
            table = table.with_columns(pl.col("ds").cast(pl.String)).pivot("ds", index="unique_id")
        order = np.random.default_rng(seed).permutation(table.columns).tolist()
        dataset = read_input(write_table(table[order], file_format, tmp_path))
        assert get_rows(dataset) == panel.rows(), seed
        assert dataset.input_hash == read_input(panel).input_hash


def test_when_bytes_are_arbitrary_or_corrupt_then_there_is_a_result_or_a_message(tmp_path):
    rng = np.random.default_rng(0)
    valid = [write_table(SMALL, file_format, tmp_path).read_bytes() for file_format in FORMATS[:8]]
    valid += [SMALL.pivot("unique_id", index="ds").write_csv().encode()] * 4
    path = tmp_path / "fuzz.csv"
    for trial in range(240):
        data = bytearray(valid[trial % 12] if trial % 7 else rng.bytes(rng.integers(1, 300)))
        for at in rng.integers(len(data), size=rng.integers(1, 6)):
            data[at : at + rng.integers(3)] = bytes([rng.choice(list(b'\n,";-.09 a\0\xff'))])
        path.write_bytes(data[: rng.integers(len(data))] if trial % 5 == 0 else data)
        try:
            assert describe_dataset(read_input(path))
        except InputError as error:
            assert str(error).startswith(str(path))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16-le", "cp1252"])
def test_when_the_encoding_is_not_plain_utf8_then_names_are_preserved(write_csv, encoding):
    lines = [f"{city};{day};1,5" for city in ("München", "Köln") for day in make_months(8)]
    assert get_ids(read_input(write_csv("Stadt;Datum;Umsätze", *lines, encoding=encoding))) == [
        "Köln",
        "München",
    ]


def test_when_a_file_spans_many_blocks_then_rows_are_whole_and_keep_their_numbers(write_csv):
    remark = '"' + "two\r\nlines " * 30 + '"'
    lines = [f"s{i // 50},{1950 + i % 50},{i},{remark}" for i in range(30_000)]
    dataset = read_input(write_csv("id,year,v,note", *lines, end="\r\n"))
    assert to_long_table(dataset)["y"].sort().to_list() == list(range(30_000))
    assert "row 30002" in get_error_message(
        write_csv("id,year,v,note", *lines, "z,1950,oops,", end="\r\n")
    )


def test_when_a_name_has_a_stray_quote_then_it_is_kept(write_csv):
    lines = [f"{name},{day},1" for name in ('12" pipe', "tap") for day in make_months(5)]
    assert get_ids(read_input(write_csv("item,date,v", *lines))) == ['12" pipe', "tap"]


def test_when_parquet_is_partitioned_then_directory_names_are_keys(tmp_path):
    for name, part in SMALL.partition_by("unique_id", as_dict=True, include_key=False).items():
        (directory := tmp_path / f"shop={name[0]}").mkdir()
        part.write_parquet(directory / "part-0.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert get_rows(read_input(tmp_path)) == SMALL.rows()


def test_when_the_source_is_a_url_then_fsspec_opens_it():
    with fsspec.open("memory://reading/small.csv", "wb") as file:
        file.write(SMALL.write_csv().encode())
    assert get_rows(read_input("memory://reading/small.csv")) == SMALL.rows()


def test_when_pandas_has_a_period_or_multi_index_then_it_is_used():
    series = pd.Series([1.0, 2, 3], pd.period_range("2020Q1", periods=3, freq="Q"), name="gdp")
    assert get_rows(read_input(series))[1] == ("gdp", date(2020, 4, 1), 2)
    assert get_rows(read_input(SMALL.to_pandas().set_index(["unique_id", "ds"]))) == SMALL.rows()


def write_workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "mmm-yy"}) as book:
        for name, lines in sheets.items():
            sheet = book.add_worksheet(name)
            for row, cells in enumerate(lines):
                sheet.write_row(row + 1, 1, cells)
    return path


def test_when_a_workbook_has_several_sheets_then_one_with_data_is_needed(tmp_path):
    table = [("date", "v"), *((day, 1e-12 * (i + 1)) for i, day in enumerate(make_months(6)))]
    path = write_workbook(tmp_path / "a.xlsx", notes=[["Read me"]], data=table)
    assert get_rows(read_input(path)) == [
        ("v", day, pytest.approx(y, abs=0)) for day, y in table[1:]
    ]
    path = write_workbook(tmp_path / "b.xlsx", north=table, south=table[:-1])
    assert all(part in get_error_message(path) for part in ("--sheet", "'north'", "'south'"))
    assert len(get_rows(read_input(path, sheet="south"))) == 5


def test_when_a_formula_failed_then_its_cell_is_cited(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(2, 1, ["year", 2019, 2020, 2021])
        sheet.write_column(2, 2, ["v", 1, 2])
        sheet.write_formula(5, 2, "=1/0", None, "#DIV/0!")
    assert "row 6, column 'v' holds '#DIV/0!'" in get_error_message(path)


def test_when_a_file_decompresses_past_the_limit_then_it_is_rejected(tmp_path):
    path = tmp_path / "bomb.csv.gz"
    path.write_bytes(gzip.compress(b"2020-01-01,1\n" * 1_000_000) * 100)
    assert "decompresses to more than" in get_error_message(path)


def test_when_there_is_nothing_to_read_then_the_file_and_cause_are_named(tmp_path, write_csv):
    assert "gone.csv: no such file" in get_error_message(tmp_path / "gone.csv")
    assert "input.csv: is empty" in get_error_message(write_csv())
    assert "no rows" in get_error_message(write_csv("date,v"))
    assert "no rows" in get_error_message(SMALL.clear())
    assert "'input.csv' is not Parquet" in get_error_message(tmp_path)


def test_when_a_sheet_has_a_cell_in_its_far_corner_then_it_is_rejected(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "year")
        sheet.write("XFD100000", "x")
    assert "XFD100000" in get_error_message(path)


def test_when_a_sparse_sheet_is_far_larger_than_its_data_then_it_is_rejected(tmp_path):
    for cell in ("XFD5001", "IV1048576"):
        with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_column("A1", ["year", 2019, 2020])
            sheet.write(cell, "x")
        assert cell in get_error_message(path)


def test_when_percentages_are_text_among_fractions_then_they_share_one_scale(tmp_path):
    table = [("year", "v"), (2019, 0.21), (2020, "23%"), (2021, 0.25), (2022, 0.2)]
    values = read_input(write_workbook(tmp_path / "a.xlsx", data=table)).panel.values
    assert values.tolist() == [0.21, 0.23, 0.25, 0.2]


@pytest.mark.parametrize("cached_value", ["", 0])
def test_when_a_formula_has_no_result_then_its_cell_is_cited(tmp_path, cached_value):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["year", 2019, 2020, 2021])
        sheet.write_column("B1", ["v", 1, 2])
        sheet.write_formula("B4", "=B3+1", None, cached_value)
    assert all(part in get_error_message(path) for part in ("row 4", "formula without a result"))


def test_when_a_notes_sheet_has_a_numbered_list_then_it_is_ignored(tmp_path):
    notes = [(number, "A footnote") for number in range(1, 10)]
    table = [("date", "v"), *((day, 5.5) for day in make_months(6))]
    assert (
        len(get_rows(read_input(write_workbook(tmp_path / "a.xlsx", notes=notes, data=table)))) == 6
    )


def test_when_bzip2_has_a_low_level_then_it_is_read(tmp_path):
    (path := tmp_path / "a.bz2").write_bytes(bz2.compress(SMALL.write_csv().encode(), 1))
    assert get_rows(read_input(path)) == SMALL.rows()


def test_when_a_parquet_file_has_no_extension_then_it_is_read(tmp_path):
    SMALL[:8].write_parquet(tmp_path / "a.parquet")
    SMALL[8:].write_parquet(tmp_path / "000001_0")
    assert get_rows(read_input(tmp_path)) == SMALL.rows()


def test_when_a_file_is_cut_in_its_last_row_then_that_is_reported(tmp_path):
    text = SMALL.with_columns(y=pl.col("y").cast(int) + 4000).write_csv()
    path = tmp_path / "a.csv"
    for cut in (3, 4, *range(6, 17)):
        path.write_text(text[:-cut])
        assert "row 17" in get_error_message(path), cut
    for cut in (2, 5):  # a shorter or empty last cell can be genuine
        path.write_text(text[:-cut])
        assert read_input(path).repairs["kind"].to_list() == ["last_line"]
    path.write_text(text[:-1])
    assert read_input(path).repairs.is_empty()


def test_when_a_relative_path_is_missing_then_the_directory_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert f"no such file in {tmp_path}" in get_error_message("sales.csv")
