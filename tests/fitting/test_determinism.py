"""The same input gives the same tables, however the work is split or reused."""

import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import manycast
from manycast.splitting import partitioning
from tests.panels import BASELINES, assert_same_tables, make_monthly_frame, make_panel

SERIES = make_panel(22, 61)
FRAME = make_monthly_frame({name: y[:60] for name, y in SERIES.items()})


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="module")
def cold(cache):
    return manycast.forecast(FRAME, 12, cache=cache, workers=2)


def test_when_workers_batches_and_row_order_differ_then_tables_are_identical(cold):
    shuffled = FRAME.sample(fraction=1, shuffle=True, seed=0)
    assert_same_tables(manycast.forecast(shuffled, 12, workers=1, batch_size=1), cold)


def test_when_nothing_changed_then_every_cacheable_fit_is_reused(cold, cache):
    warm = manycast.forecast(FRAME, 12, cache=cache)
    assert_same_tables(warm, cold)
    assert warm.summary.counts["fits"] == 22 * 4  # seasonal naive, which is quicker to refit


def test_when_a_month_is_appended_then_backtests_are_reused_and_equal_a_cold_run(cold, cache):
    warm = manycast.forecast(make_monthly_frame(SERIES), 12, cache=cache)
    assert_same_tables(warm, manycast.forecast(make_monthly_frame(SERIES), 12))
    assert warm.summary.counts["fits_reused"] == 22 * 3 * 7


def test_when_data_or_settings_change_then_only_those_fits_are_made_again(tmp_path):
    def count_cache_hits(frame=FRAME, **options):
        results = manycast.forecast(frame, 12, cache=tmp_path, models="ets", **options)
        return results.summary.counts["fits_reused"]

    simple = {"param": "ets.form=ANN"}
    restated = FRAME.with_columns(y=pl.when(pl.int_range(pl.len()) == 0).then(1.0).otherwise("y"))
    assert count_cache_hits(**simple) == 0
    assert count_cache_hits(restated, **simple) == 21 * 4
    assert (
        count_cache_hits(param="ets.form=MNN") == count_cache_hits(transform="log", **simple) == 0
    )


def test_when_code_in_a_nested_package_changes_then_the_cache_is_invalidated(tmp_path):
    package = shutil.copytree(Path(manycast.__file__).parent, tmp_path / "manycast")
    nested = package / "models" / "nested" / "helper.py"
    nested.parent.mkdir()
    FRAME.write_csv(tmp_path / "sales.csv")
    script = (
        "import manycast; results = manycast.forecast('sales.csv', models='holt', cache='cache');"
        "print(results.summary.counts['fits_reused'])"
    )

    def count_cache_hits(source):
        nested.write_text(source)
        return int(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path))

    assert [count_cache_hits(source) for source in ("x = 1", "x = 1", "x = 2")] == [0, 22 * 4, 0]


@pytest.mark.parametrize("damage", ["header", "middle", "truncated", "one number"])
def test_when_the_cache_is_corrupt_then_results_are_unchanged(tmp_path, damage):
    expected = manycast.forecast(FRAME, 12, cache=tmp_path, models="theta")
    file = tmp_path / "fits.sqlite"
    data = bytearray(file.read_bytes())
    number = data.index(expected.forecasts["forecast"].to_numpy()[:1].tobytes())
    where = {
        "header": slice(64),
        "middle": slice(len(data) // 3, len(data) // 2),
        "one number": slice(number, number + 8),
    }.get(damage)
    if where:
        data[where] = b"\x41" * len(data[where])
    file.write_bytes(data if where else data[: len(data) // 2])
    assert_same_tables(manycast.forecast(FRAME, 12, cache=tmp_path, models="theta"), expected)
    manycast.forecast(FRAME, 12, cache=tmp_path, models="theta")
    repaired = manycast.forecast(FRAME, 12, cache=tmp_path, models="theta")
    assert repaired.summary.counts["fits_reused"] == 22 * 4


def test_when_the_cache_is_full_then_it_stays_within_its_size(tmp_path):
    manycast.forecast(
        make_monthly_frame(make_panel(500, 120)), 12, cache=tmp_path, cache_mb=1, models="imapa"
    )
    assert 0.2 < (tmp_path / "fits.sqlite").stat().st_size / 2**20 <= 1


@pytest.fixture
def small_partitions(monkeypatch):
    monkeypatch.setattr(partitioning, "SAMPLE_CELLS", 3000)
    monkeypatch.setattr(partitioning, "PARTITION_CELLS", 2000)


def test_when_a_panel_has_many_partitions_then_no_row_is_lost_or_changed(request):
    options = {"models": [*BASELINES, "best"], "intervals": "model", "test": 6}
    whole = manycast.forecast(FRAME, 6, **options)
    request.getfixturevalue("small_partitions")
    partitioned = manycast.forecast(FRAME, 6, **options)
    assert not partitioned.series["unique_id"].is_sorted()
    for name in whole.tables:
        left, right = (r[name].drop("seconds", strict=False) for r in (whole, partitioned))
        keys = pl.selectors.exclude(pl.Float64)
        assert_frame_equal(left.sort(keys), right.sort(keys))


def test_when_auto_runs_on_many_partitions_then_workers_and_batches_change_nothing(
    small_partitions, cold, cache
):
    expected = manycast.forecast(FRAME, 12, cache=cache, workers=2)
    assert not expected.series["unique_id"].is_sorted()
    assert_same_tables(manycast.forecast(FRAME, 12, workers=1, batch_size=2), expected)


@pytest.mark.parametrize("others", [["drift", "mean"], ["best", "drift"], ["baker"]])
def test_when_other_models_join_then_a_models_intervals_are_unchanged(small_partitions, others):
    frame = make_monthly_frame(
        {name: y[: 60 - i % 5] for i, (name, y) in enumerate(SERIES.items())}
    )
    alone, joined = (
        manycast.forecast(frame, 6, models=["naive", *added], publish="naive")
        for added in ([], others)
    )
    assert_frame_equal(
        alone.predictions, joined.predictions.filter(model="naive"), check_exact=True
    )


def test_when_a_long_series_has_many_folds_then_memory_stays_near_the_size_of_the_data():
    script = """
import resource, numpy as np, polars as pl, manycast
from concurrent.futures import ThreadPoolExecutor
from manycast.core.sink import MemorySink
from manycast.pipeline.stages import run_pipeline
from manycast.readers import read_dataset
from schemas.settings import Settings

class InProcess:
    slots, threads = 1, ThreadPoolExecutor(1)
    def submit(self, name, job):
        return self.threads.submit(job)

hours = np.arange(200_000)
frame = pl.DataFrame({"ds": hours.astype("M8[h]").astype("M8[us]"), "y": hours % 24 + hours / 9})
settings = Settings(horizon=24, windows=100, models=["naive", "drift"], season=[1])
run_pipeline(read_dataset(frame, settings), settings, InProcess(), MemorySink())
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""
    # Through a shell that forks, because on Linux a direct child inherits this process's peak.
    peak = int(subprocess.check_output(["sh", "-c", '"$0" -c "$1"; exit', sys.executable, script]))
    assert peak / (1e9 if sys.platform == "darwin" else 1e6) < 0.8  # gigabytes


def test_when_a_script_has_no_main_guard_then_it_runs_once(tmp_path):
    FRAME.write_csv(tmp_path / "sales.csv")
    script = (
        "import manycast\nprint(len(manycast.forecast('sales.csv', 2, models='naive').forecasts))"
    )
    (tmp_path / "script.py").write_text(script)
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("44\n", "")
