"""`changes` and `track_record`, across real runs into one directory."""

import json
import shutil
from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from manycast import InputError, RunFailedError
from manycast.storage import history
from manycast.storage.factory import open_store
from manycast.storage.manifest import read_manifest
from tests.integration.support import (
    make_sales,
    read_run_json,
    read_table,
    run_manycast,
    write_sales,
)

RESTATED, WITHDRAWN = date(2021, 3, 1), date(2021, 7, 1)


def is_at(series, day):
    return (pl.col("unique_id") == series) & (pl.col("ds") == day)


@pytest.fixture(scope="module")
def runs(run_flow, tmp_path_factory):
    """Two runs on one file. Two months later, `d` replaces `c`, and `a` and `b` are restated."""
    directory = tmp_path_factory.mktemp("history")
    later = (
        make_sales(["a", "b", "d"], months=32)
        .with_columns(y=pl.when(is_at("a", RESTATED)).then(7.0).otherwise("y"))
        .filter(~is_at("b", WITHDRAWN), ~is_at("b", date(2020, 1, 1)))
    )
    for frame in (make_sales(["a", "b", "c"]), make_sales(["a", "b", "c"]), later):
        frame.write_csv(directory / "a.csv")
        run_flow(file=directory / "a.csv", out=directory / "out")
    return sorted((directory / "out/runs").iterdir())


def test_first_run_and_rerun_have_empty_history_tables(runs):
    for run in runs[:2]:
        assert pl.read_parquet(run / "changes.parquet").is_empty()
        assert pl.read_parquet(run / "track_record.parquet").is_empty()


def test_changes_lists_every_difference(runs):
    changes = pl.read_parquet(runs[2] / "changes.parquet")
    assert set(changes["previous_run_id"]) == {runs[1].name}
    assert changes.select("kind", "unique_id", "ds", "previous", "current").rows() == [
        ("new_series", "d", None, None, None),
        ("vanished_series", "c", None, None, None),
        ("restated_history", "a", RESTATED, 116, 7),
        ("restated_history", "b", WITHDRAWN, 218, None),
        ("revised_forecast", "a", date(2022, 9, 1), 131, 132),
        ("revised_forecast", "b", date(2022, 9, 1), 231, 232),
    ]


def test_track_record_scores_an_earlier_forecast_once(runs):
    record = pl.read_parquet(runs[2] / "track_record.parquet")
    assert set(record["forecast_run_id"]) == {runs[1].name}
    assert record.select("unique_id", "step", "y", "forecast", "error").rows() == [
        ("a", 1, 130, 131, -1),
        ("a", 2, 132, 131, 1),
        ("b", 1, 230, 231, -1),
        ("b", 2, 232, 231, 1),
    ]
    intervals = record.join(pl.read_parquet(runs[1] / "forecasts.parquet"), on=["unique_id", "ds"])
    for row in intervals.iter_rows(named=True):
        assert row["in_80"] == (row["lo_80"] <= row["y"] <= row["hi_80"])


@pytest.fixture
def output_directory(runs, tmp_path):
    """A copy of the results, for a test to modify."""
    return shutil.copytree(runs[0].parents[1], tmp_path / "out", symlinks=True)


def test_prune_command_keeps_the_newest_runs(runs, output_directory):
    run_manycast("prune", output_directory, "--keep", 1)
    assert [run.name for run in (output_directory / "runs").iterdir()] == [runs[2].name]


def test_history_is_independent_of_the_partition_size(output_directory, monkeypatch):
    expected = {name: read_table(output_directory, name) for name in ("changes", "track_record")}
    monkeypatch.setattr(history, "MAX_ROWS_IN_MEMORY", 10)
    latest, store = output_directory / "latest", open_store(str(output_directory))
    manifest = read_manifest(latest / "run.json")
    assert history.write_history(latest, manifest, store, output_directory) == []
    for name, frame in expected.items():
        assert_frame_equal(read_table(output_directory, name), frame, check_row_order=False)


def test_damaged_earlier_run_adds_a_note(run_flow, output_directory):
    (output_directory / "latest/forecasts.parquet").write_bytes(b"damaged")
    file = write_sales(output_directory / "a.csv", ["a", "b", "d"], months=33)
    outcome = run_flow(file=file, out=output_directory, keep_runs=2)
    assert "changes table is incomplete" in str(outcome.manifest.notes)
    record = read_table(output_directory, "track_record")
    assert record.filter(unique_id="a")["step"].to_list() == [1, 2, 3]
    assert len(list((output_directory / "runs").iterdir())) == 2


def test_truncated_input_fails_and_keeps_latest_unless_allowed(run_flow, runs, output_directory):
    file = output_directory / "a.csv"
    make_sales(["a", "b", "d"], months=33).head(45).write_csv(file)
    with pytest.raises(RunFailedError, match=r"1 of 3 series are missing.*max_loss=1"):
        run_flow(file=file, out=output_directory)
    assert open_store(str(output_directory)).list_run_ids() == [run.name for run in runs]
    assert read_run_json(output_directory)["run_id"] == runs[-1].name
    run_flow(file=file, out=output_directory, max_loss=1)
    assert set(read_table(output_directory, "series")["unique_id"]) == {"a", "b"}


def test_directory_of_a_newer_format_is_refused(run_flow, output_directory):
    newer = read_run_json(output_directory) | {"format_version": 99}
    (output_directory / "latest/run.json").write_text(json.dumps(newer))
    with pytest.raises(InputError, match=r"format version 99.*Upgrade Manycast"):
        run_flow(file=write_sales(output_directory / "a.csv"), out=output_directory)


def test_files_of_one_name_have_separate_default_directories(run_flow, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for region in ("east", "west"):
        run_flow(file=write_sales(tmp_path / region / "units.csv", [region]), keep_runs=1)
    assert read_table("results/units", "series")["unique_id"].to_list() == ["east"]
    assert read_table("results/units-west", "series")["unique_id"].to_list() == ["west"]
