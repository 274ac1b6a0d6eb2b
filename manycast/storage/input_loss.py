"""Detect an input that lacks much of the previous run's data, such as a partly written export."""

import polars as pl

from manycast.core.errors import RunFailedError
from manycast.storage.run_reader import RunReader

# Replaced series and earlier end dates are normal for a minority of a panel.
_MAJORITY = 0.5
# A last period may be withdrawn as incomplete, so an end date may move back by one period.
_MAX_PERIODS_WITHDRAWN = 1.5


def check_input_loss(previous: RunReader, current: RunReader, max_loss: float) -> None:
    """Raise RunFailedError if `current` lacks more than the share `max_loss` of `previous`.

    New series and new periods offset lost ones, so product turnover and a rolling export pass.
    """
    if loss := _describe_loss(previous, current, max_loss):
        raise RunFailedError(
            f"The input may be incomplete: compared with run {previous.manifest.run_id}, {loss}. "
            "Nothing was committed. If the change is intended, run once with --max-loss 1, or "
            "choose another --out."
        )


def _describe_loss(previous: RunReader, current: RunReader, max_loss: float) -> str:
    columns = ("unique_id", "status", "first_ds", "last_ds", "length", "filled")
    before, now = (
        run.scan("series")
        .select(columns)
        .with_columns(observed=pl.col("length") - pl.col("filled"))
        .collect()
        for run in (previous, current)
    )
    new_count = now.join(before, on="unique_id", how="anti").height
    # An export may drop the series that had already ended.
    before = before.filter(pl.col("status").is_in(["ok", "fallback"]))
    shared = before.join(now, on="unique_id", suffix="_now")
    missing_count, majority = before.height - shared.height, max(max_loss, _MAJORITY)
    if (
        missing_count - new_count > max_loss * before.height
        or missing_count > majority * before.height
    ):
        return f"{missing_count:,} of {before.height:,} series are missing"
    if previous.manifest.calendar.name != current.manifest.calendar.name:
        return ""

    count_before, count_now = shared.select(pl.sum("observed"), pl.sum("observed_now")).row(0)
    if count_before - count_now > max_loss * count_before:
        return f"its series have {count_now:,} values instead of {count_before:,}"
    first, last, last_now = (
        pl.col(name).dt.epoch("s") for name in ("first_ds", "last_ds", "last_ds_now")
    )
    period_seconds = (last - first) / (pl.col("length") - 1)
    shortened = shared.filter(last - last_now > _MAX_PERIODS_WITHDRAWN * period_seconds)
    if shortened.height > majority * before.height:
        end_before, end_now = shortened.select(pl.max("last_ds"), pl.max("last_ds_now")).row(0)
        return f"{shortened.height:,} series end by {end_now} instead of {end_before}"
    return ""
