from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import s3fs

from manycast.core.errors import InputError
from manycast.storage import remote
from manycast.storage.base import generate_run_id
from manycast.storage.factory import open_store
from tests.storage.commit_loop import FILES, commit_run


def test_concurrent_commits_leave_one_run_in_latest(s3, bucket):
    with ThreadPoolExecutor() as threads:
        ids = list(threads.map(lambda _: commit_run(open_store(bucket)), range(4)))
    latest = open_store(bucket).get_latest_run_id()
    assert latest in ids
    assert {s3.cat_file(f"{bucket}/latest/{name}").decode() for name in FILES} == {latest}


def test_latest_drops_files_that_the_new_run_lacks(s3, bucket):
    commit_run(open_store(bucket))
    commit_run(open_store(bucket), files=FILES[:1])
    assert not s3.exists(f"{bucket}/latest/{FILES[-1]}")


def test_interrupted_upload_is_not_a_run_and_expires(s3, bucket, monkeypatch):
    store, partial_id = open_store(bucket), generate_run_id()
    orphans = [
        f"{bucket}/{directory}/{partial_id}/forecasts.parquet" for directory in (".staging", "runs")
    ]
    s3.pipe(dict.fromkeys(orphans, b""))
    complete_id = commit_run(store)
    assert store.list_run_ids() == [complete_id]
    assert all(map(s3.exists, orphans))
    s3.pipe_file(f"{bucket}/.staging/{complete_id}/forecasts.parquet", b"")
    monkeypatch.setattr(remote, "UPLOAD_TIMEOUT", timedelta(0))
    commit_run(store)
    assert not any(map(s3.exists, orphans))
    assert complete_id in store.list_run_ids()


def test_missing_bucket_is_refused_before_fitting(bucket):
    with (
        pytest.raises(InputError, match="Cannot write results"),
        open_store(f"{bucket}x/out").open_staging_directory(),
    ):
        pass


def read_objects(s3, prefix):
    root = prefix.removeprefix("s3://")
    return {key.removeprefix(f"{root}/"): s3.cat_file(key) for key in s3.find(root)}


@pytest.fixture
def deny_request(monkeypatch):
    """Return a function that makes one S3 operation fail for the keys that end in `suffix`."""
    call_s3 = s3fs.S3FileSystem._call_s3

    def deny(operation, suffix):
        async def call_unless_denied(self, method, *args, **kwargs):
            if method == operation and kwargs["Key"].endswith(suffix):
                raise PermissionError("Access Denied")
            return await call_s3(self, method, *args, **kwargs)

        monkeypatch.setattr(s3fs.S3FileSystem, "_call_s3", call_unless_denied)

    return deny


@pytest.mark.parametrize("key", ["latest/orders.csv", "latest/run.json", "latest.json"])
def test_foreign_latest_objects_are_refused_and_kept(s3, bucket, key):
    s3.pipe_file(f"{bucket}/{key}", b"{}")
    with pytest.raises(InputError, match="choose another --out"):
        commit_run(open_store(bucket))
    assert read_objects(s3, bucket) == {key: b"{}"}


def test_object_added_to_latest_is_kept(s3, bucket):
    commit_run(open_store(bucket))
    s3.pipe_file(f"{bucket}/latest/plots/mine.png", b"mine")
    commit_run(open_store(bucket), files=FILES[:1])
    assert set(read_objects(s3, f"{bucket}/latest")) == {FILES[0], "run.json", "plots/mine.png"}


def test_glob_characters_in_the_url_are_literal(s3, bucket):
    commit_run(open_store(f"{bucket}/v2"))
    expected = read_objects(s3, f"{bucket}/v2")
    store = open_store(f"{bucket}/v[2]")
    commit_run(store)
    run_id = commit_run(store, files=FILES[:1])
    store.prune_runs(1)
    assert read_objects(s3, f"{bucket}/v2") == expected
    copies = {
        f"{run}/{file}" for run in ("latest", f"runs/{run_id}") for file in (FILES[0], "run.json")
    }
    assert set(read_objects(s3, f"{bucket}/v[2]")) == {"latest.json", *copies}


@pytest.mark.parametrize(
    ("operation", "suffix", "has_earlier_run"),
    [
        ("copy_object", "series.parquet", False),
        ("copy_object", "latest/series.parquet", True),
        ("copy_object", "latest/run.json", False),
        ("put_object", "latest.json", True),
    ],
)
def test_failed_commit_changes_nothing(
    s3, bucket, deny_request, operation, suffix, has_earlier_run
):
    store = open_store(bucket)
    if has_earlier_run:
        commit_run(store, files=FILES[:2])
    expected = read_objects(s3, bucket)
    deny_request(operation, suffix)
    with pytest.raises(OSError, match=f"Cannot write {bucket}/.*{suffix}: Access Denied"):
        commit_run(store)
    assert read_objects(s3, bucket) == expected


def test_failed_delete_is_reported_until_a_prune_succeeds(s3, bucket, deny_request):
    store = open_store(bucket)
    old_id, _ = commit_run(store), commit_run(store)
    deny_request("delete_object", f"runs/{old_id}/series.parquet")
    for _ in range(2):
        with pytest.raises(OSError, match=r"Cannot delete .*series\.parquet"):
            store.prune_runs(1)
    deny_request("none", "")
    store.prune_runs(1)
    assert not [key for key in read_objects(s3, bucket) if old_id in key]
