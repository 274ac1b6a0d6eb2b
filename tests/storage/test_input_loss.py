from contextlib import nullcontext
from datetime import date, timedelta

import polars as pl
import pytest

from manycast import RunFailedError
from manycast.storage.input_loss import check_input_loss
from manycast.storage.run_reader import RunReader
from schemas.manifest import CalendarInfo, RunManifest


def make_run(directory, ids=range(10), first=0, last=99, step=1, stale_ids=()):
    """Return a run whose series cover the days `first` to `last`."""
    directory.mkdir()
    pl.DataFrame({"unique_id": list(map(str, ids))}).with_columns(
        status=pl.Series(["stale" if index in stale_ids else "ok" for index in ids]),
        first_ds=date(2024, 1, 1) + timedelta(first),
        last_ds=date(2024, 1, 1) + timedelta(last),
        length=(last - first) // step + 1,
        filled=0,
    ).write_parquet(directory / "series.parquet")
    calendar = CalendarInfo(name=f"{step} days", seasons=[], per_year=365 / step)
    return RunReader(RunManifest.model_construct(run_id="r", calendar=calendar), directory.joinpath)


@pytest.mark.parametrize(
    ("before", "now", "expected"),
    [
        ({}, {"ids": range(7)}, "3 of 10 series are missing"),
        ({}, {"ids": range(10, 20)}, "10 of 10 series are missing"),
        ({}, {"first": 30}, "700 values instead of 1,000"),
        ({}, {"last": 95}, "10 series end by 2024-04-05 instead of 2024-04-09"),
        ({}, {"ids": range(8)}, None),
        ({}, {"ids": range(4, 14)}, None),  # product turnover
        ({}, {"first": 30, "last": 129}, None),  # a rolling export
        ({}, {"last": 98}, None),  # an incomplete last period is withdrawn
        ({}, {"last": 91, "step": 7}, None),  # another frequency
        ({"stale_ids": range(4, 10)}, {"ids": range(4)}, None),
    ],
    ids=str,
)
def test_only_a_large_loss_fails(tmp_path, before, now, expected):
    runs = make_run(tmp_path / "before", **before), make_run(tmp_path / "now", **now)
    with pytest.raises(RunFailedError, match=expected) if expected else nullcontext():
        check_input_loss(*runs, max_loss=0.2)
    check_input_loss(*runs, max_loss=1)
