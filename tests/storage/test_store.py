import json
import random
import sys
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import fsspec
import polars as pl
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal

from manycast.core.errors import InputError
from manycast.storage.base import generate_run_id
from manycast.storage.factory import open_store
from manycast.storage.writer import ROW_GROUP_ROWS, TableWriter
from tests.processes import ROOT, start_process
from tests.storage.commit_loop import FILES, commit_run


@pytest.fixture(params=["local", "s3"])
def store(request, tmp_path):
    root = request.getfixturevalue("bucket") if request.param == "s3" else tmp_path
    return open_store(f"{root}/out")


def test_every_commit_is_kept_and_the_last_is_latest(store, tmp_path):
    assert (store.list_run_ids(), store.get_latest_run_id()) == ([], None)
    ids = [commit_run(store), commit_run(store)]
    assert (store.list_run_ids(), store.get_latest_run_id()) == (ids, ids[1])
    assert store.fetch_file(ids[0], "forecasts.parquet", tmp_path).read_text() == ids[0]


def test_superseded_run_does_not_become_latest(store):
    earlier_id = generate_run_id()
    time.sleep(0.002)
    later_id = commit_run(store)
    commit_run(store, earlier_id, has_seen_latest=False)
    assert (store.list_run_ids(), store.get_latest_run_id()) == ([earlier_id, later_id], later_id)


def test_latest_advances_and_is_not_pruned_after_a_clock_correction(store):
    future = commit_run(store, "20991231T000000000Z-0000")
    present = commit_run(store)
    assert store.prune_runs(1) == []
    assert (store.list_run_ids(), store.get_latest_run_id()) == ([present, future], present)


def test_prune_keeps_the_newest_runs(store):
    ids = [commit_run(store) for _ in range(4)]
    assert store.prune_runs(2) == ids[:2]
    assert store.list_run_ids() == ids[2:]


def test_active_staging_directory_is_not_deleted(tmp_path):
    store = open_store(str(tmp_path))
    with store.open_staging_directory() as active_directory:
        commit_run(open_store(str(tmp_path)))
        assert active_directory.exists()
    assert not active_directory.exists()


def test_foreign_latest_directory_is_refused_and_kept(tmp_path):
    (tmp_path / "latest").mkdir()
    with pytest.raises(InputError, match="is not Manycast"):
        commit_run(open_store(str(tmp_path)))
    assert (tmp_path / "latest").is_dir()


def test_latest_link_survives_a_move_of_the_directory(tmp_path):
    run_id = commit_run(open_store(str(tmp_path / "a")))
    (tmp_path / "a").rename(tmp_path / "b")
    assert (tmp_path / "b/latest/forecasts.parquet").read_text() == run_id


def test_killed_concurrent_commits_leave_only_complete_runs(tmp_path):
    generator = random.Random(0)
    command = (sys.executable, "-m", "tests.storage.commit_loop", tmp_path)
    for _ in range(10):
        with start_process(*command, cwd=ROOT) as one, start_process(*command, cwd=ROOT) as two:
            assert one.stdout.readline() and two.stdout.readline()
            for process in (one, two):
                time.sleep(generator.uniform(0, 0.03))
                assert process.poll() is None, process.stderr.read()
                process.kill()
        for run in (tmp_path / "latest", *(tmp_path / "runs").iterdir()):
            run_id = json.loads((run / "run.json").read_text())["run_id"]
            assert [(run / name).read_text() for name in FILES] == [run_id] * len(FILES)
    commit_run(open_store(str(tmp_path)))
    assert not list(tmp_path.glob(".staging/*/"))


def test_writer_output_is_the_concatenation_of_its_frames(tmp_path):
    noon = datetime(2024, 1, 1, 12, tzinfo=ZoneInfo("Europe/Paris"))
    frame = pl.select(n=pl.int_range(3 * ROW_GROUP_ROWS)).select(
        unique_id=pl.col("n").cast(pl.String), ds=pl.lit(noon), y=pl.col("n") / 7
    )
    with TableWriter(tmp_path, "r") as writer:
        for part in frame.iter_slices(70_000):
            writer.write("big", part)
        writer.write("empty", frame.clear())
    expected = frame.select(pl.lit("r").alias("run_id"), pl.all())
    assert_frame_equal(pl.read_parquet(tmp_path / "big.parquet"), expected)
    assert_frame_equal(pl.read_parquet(tmp_path / "empty.parquet"), expected.clear())
    assert pq.read_metadata(tmp_path / "big.parquet").num_row_groups == 3


def test_prune_deletes_only_the_files_that_a_manifest_lists(store):
    file_system, root = fsspec.url_to_fs(store.location)
    old_id, new_id = commit_run(store), commit_run(store)
    user_files = [f"runs/{old_id}/notes.txt", f"runs/{old_id}/plots/mine.png", "runs/mine.csv"]
    for name in user_files:
        file_system.pipe_file(f"{root}/{name}", b"mine")
    assert store.prune_runs(1) == [old_id]
    file_system.invalidate_cache()
    remaining = {path.removeprefix(f"{root}/") for path in file_system.find(f"{root}/runs")}
    assert remaining == {*user_files, *(f"runs/{new_id}/{name}" for name in (*FILES, "run.json"))}
    assert store.list_run_ids() == [new_id]


def test_run_of_a_newer_format_is_neither_opened_nor_pruned(store, tmp_path):
    run_ids = [commit_run(store), commit_run(store)]
    file_system, root = fsspec.url_to_fs(store.location)
    file_system.pipe_file(f"{root}/runs/{run_ids[0]}/run.json", b'{"format_version": 99}')
    with pytest.raises(InputError, match="format version 99"):
        store.open_run(run_ids[0], tmp_path)
    with pytest.raises(InputError, match="format version 99"):
        store.prune_runs(1)
    assert store.list_run_ids() == run_ids


def test_foreign_latest_link_is_refused_and_kept(tmp_path):
    (tmp_path / "latest").symlink_to("exports-2024")
    with pytest.raises(InputError, match="is not Manycast"):
        commit_run(open_store(str(tmp_path)))
    assert (tmp_path / "latest").readlink().name == "exports-2024"
