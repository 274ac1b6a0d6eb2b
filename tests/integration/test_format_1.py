"""Runs of release 0.1.0 beside one of this release. test_docs.py runs the documented queries."""

import shutil
from dataclasses import replace
from datetime import date

import polars as pl
import pytest

from manycast.storage.factory import open_store, open_stored_run
from schemas.tables import TABLES
from tests.integration.support import read_table


@pytest.fixture
def runs(mixed_runs):
    directories = sorted((mixed_runs / "runs").iterdir())
    assert len(directories) == 3
    return directories


def test_series_ids_and_keys_are_unchanged(runs):
    old, _, new = (
        sorted(pl.read_parquet(run / "series.parquet")["unique_id", "store", "product"].rows())
        for run in runs
    )
    assert new == old
    assert len(new) == 5


def test_changes_compare_with_a_format_1_run(mixed_runs, runs):
    changes = read_table(mixed_runs, "changes")
    assert set(changes["previous_run_id", "kind"].rows()) == {(runs[1].name, "revised_forecast")}
    # Each series grows by 1 a month, so its naive forecast does too, on the two shared dates.
    assert (changes["current"] - changes["previous"]).to_list() == [1] * 10


def test_track_record_scores_format_1_runs(mixed_runs, runs):
    record = read_table(mixed_runs, "track_record").group_by("forecast_run_id", "ds", "error").len()
    assert sorted(record.rows()) == [
        (runs[0].name, date(2022, 7, 1), 1, 5),
        (runs[0].name, date(2022, 8, 1), 2, 5),
        (runs[1].name, date(2022, 8, 1), 1, 5),
    ]


def test_prune_deletes_format_1_runs(mixed_runs, runs, tmp_path):
    copy = shutil.copytree(mixed_runs, tmp_path / "copy", symlinks=True)
    assert open_store(str(copy)).prune_runs(1) == [run.name for run in runs[:2]]
    assert [run.name for run in (copy / "runs").iterdir()] == [runs[2].name]


def test_format_1_run_opens_with_every_current_table_and_column(runs, tmp_path, monkeypatch):
    # A table and a column from a future release.
    column = replace(TABLES["forecasts"].columns[-1], name="future_column")
    columns = (*TABLES["forecasts"].columns, column)
    monkeypatch.setitem(TABLES, "forecasts", replace(TABLES["forecasts"], columns=columns))
    monkeypatch.setitem(TABLES, "future_table", TABLES["observations"])
    run = open_stored_run(str(runs[0]), tmp_path)
    for name, table in TABLES.items():
        assert {column.name for column in table.columns} <= set(run.scan(name).collect().columns)
    assert run.scan("forecasts").collect()["future_column"].to_list() == [None] * 15
    assert run.scan("future_table").collect_schema() == run.scan("observations").collect_schema()
    assert run.scan("future_table").collect().is_empty()
