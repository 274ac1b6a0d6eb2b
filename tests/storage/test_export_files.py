import csv
from datetime import date, datetime
from zoneinfo import ZoneInfo

import openpyxl
import pytest

from manycast import InputError, RunFailedError
from manycast.storage.export import export_run, validate_target, workbook
from schemas.tables import TABLES
from tests.storage.stored_runs import KEY_COLUMN, KEYS, write_run


def read_columns(sheet):
    return {header.value: cells for header, *cells in sheet.iter_cols()}


def test_workbook_has_typed_cells_and_frozen_headers(tmp_path):
    export_run(write_run(tmp_path / "run", tables=["leaderboard"]), str(tmp_path / "new/a.xlsx"))
    book = openpyxl.load_workbook(tmp_path / "new/a.xlsx")
    assert book.sheetnames == ["forecasts", "leaderboard", "series", "about"]
    assert book["forecasts"].freeze_panes == "B2"
    columns = read_columns(book["forecasts"])
    assert [cell.value for cell in columns[KEY_COLUMN]] == KEYS
    assert {cell.value for cell in columns["ds"]} == {datetime(2025, 1, 1)}
    assert [cell.value for cell in columns["forecast"]] == [index + 0.5 for index in range(7)]
    assert columns["forecast"][0].number_format == "#,##0.00"
    assert "f" not in {cell.data_type for sheet in book for row in sheet for cell in row}


def test_workbook_includes_totals_that_have_rows(tmp_path, monkeypatch):
    for name in ("totals", "period_totals"):
        monkeypatch.setitem(TABLES, name, TABLES.get(name, TABLES["forecasts"]))
    export_run(write_run(tmp_path / "run", tables=["period_totals"]), str(tmp_path / "a.xlsx"))
    assert openpyxl.load_workbook(tmp_path / "a.xlsx").sheetnames[:2] == [
        "forecasts",
        "period_totals",
    ]


@pytest.mark.parametrize(
    ("ds", "expected"),
    [
        (datetime(2025, 7, 1, 6, 30, tzinfo=ZoneInfo("Europe/Paris")), datetime(2025, 7, 1, 6, 30)),
        (date(1850, 1, 1), "1850-01-01"),
    ],
)
def test_workbook_keeps_dates_that_excel_cannot_represent(tmp_path, ds, expected):
    export_run(write_run(tmp_path / "run", ds=ds), str(tmp_path / "a.xlsx"))
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx")["forecasts"]
    assert read_columns(sheet)["ds"][0].value == expected


def test_too_many_rows_are_refused_and_the_old_workbook_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_DATA_ROWS", 6)
    (tmp_path / "a.xlsx").write_text("old")
    with pytest.raises(RunFailedError, match=r"forecasts has 7 rows.*\.csv file or a database"):
        export_run(write_run(tmp_path / "run"), str(tmp_path / "a.xlsx"))
    assert (tmp_path / "a.xlsx").read_text() == "old"
    assert {path.name for path in tmp_path.iterdir()} == {"a.xlsx", "run"}


def test_csv_escapes_formulas_in_keys_and_headers(tmp_path):
    run = write_run(tmp_path / "run", key_column="=A1")
    for name in ("plan", "series"):
        export_run(run, str(tmp_path / f"{name}.csv"))
    rows = list(csv.DictReader((tmp_path / "plan.csv").read_text("utf-8-sig").splitlines()))
    expected = [f"'{key}" if key in ("=1+1", "@SUM(A1)") else key for key in KEYS]
    assert [row["'=A1"] for row in rows] == expected
    assert (rows[1]["ds"], rows[1]["forecast"]) == ("2025-01-01", "1.5")
    assert ",status," in (tmp_path / "series.csv").read_text()


def test_file_is_exported_to_s3(tmp_path, s3, bucket):
    export_run(write_run(tmp_path / "run"), f"{bucket}/finance/plan.csv")
    assert len(s3.cat_file(f"{bucket}/finance/plan.csv").splitlines()) == 1 + len(KEYS)


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("plan.pdf", r"must be a \.xlsx or \.csv path"),
        ("mysql://ann:secret@host/shop", "'mysql://host/shop'"),
        ("sqlite://", "names no file"),
        ("./data/../sales.csv", "would overwrite the input"),
    ],
)
def test_invalid_target_is_refused(target, expected):
    with pytest.raises(InputError, match=expected):
        validate_target(target, ["sales.csv"])
