"""Compute the rows of `changes` and `track_record` from the tables of two runs."""

import polars as pl

_KEY_COLUMNS = ["unique_id", "ds"]
# A smaller relative difference is rounding error, such as that between two processors.
_RELATIVE_TOLERANCE = 1e-9
_IS_DIFFERENT = ~pl.col("previous").is_close(pl.col("current"), rel_tol=_RELATIVE_TOLERANCE)


def find_new_and_vanished_series(previous: pl.DataFrame, current: pl.DataFrame) -> pl.DataFrame:
    """Compare the ids of two `series` tables."""
    sides = {"new_series": (current, previous), "vanished_series": (previous, current)}
    return pl.concat(
        one.join(other, on="unique_id", how="anti")
        .select("unique_id", kind=pl.lit(kind))
        .sort("unique_id")
        for kind, (one, other) in sides.items()
    )


def find_restated_history(previous: pl.DataFrame, current: pl.DataFrame) -> pl.DataFrame:
    """Compare two runs' actuals, and return the values that changed, were withdrawn or came late.

    Periods appended to a series, or dropped from its start by a rolling export, are excluded.
    """
    previous, current = _filter_changed_series(previous, current)
    differing = (
        previous.rename({"y": "previous"})
        .join(current.rename({"y": "current"}), on=_KEY_COLUMNS, how="full", coalesce=True)
        .filter(_IS_DIFFERENT.fill_null(True))
    )
    return (
        differing.join(previous.group_by("unique_id").agg(end=pl.max("ds")), on="unique_id")
        .join(current.group_by("unique_id").agg(start=pl.min("ds")), on="unique_id")
        .filter(pl.col("ds").is_between("start", "end"))
        .select(*_KEY_COLUMNS, "previous", "current", kind=pl.lit("restated_history"))
        .sort(_KEY_COLUMNS)
    )


def _filter_changed_series(previous: pl.DataFrame, current: pl.DataFrame) -> list[pl.DataFrame]:
    """Drop the series whose shared dates have equal checksums. That is faster than a join."""
    overlap = current.filter(pl.col("ds") <= pl.lit(previous["ds"].max(), previous["ds"].dtype))
    checksum = pl.struct("ds", "y").hash().sum()
    before, now = (frame.group_by("unique_id").agg(sum=checksum) for frame in (previous, overlap))
    changed = before.join(now, on=["unique_id", "sum"], how="anti")["unique_id"].implode()
    return [frame.filter(pl.col("unique_id").is_in(changed)) for frame in (previous, current)]


def find_revised_forecasts(previous: pl.DataFrame, current: pl.DataFrame) -> pl.DataFrame:
    """Compare two `forecasts` tables on their shared dates."""
    return (
        previous.select(*_KEY_COLUMNS, previous="forecast")
        .join(current.select(*_KEY_COLUMNS, current="forecast"), on=_KEY_COLUMNS)
        .filter(_IS_DIFFERENT)
        .with_columns(kind=pl.lit("revised_forecast"))
        .sort(_KEY_COLUMNS)
    )


def score_forecasts(forecasts: pl.DataFrame, actuals: pl.DataFrame) -> pl.DataFrame:
    """Score earlier runs' `forecasts` against the current run's `actuals`."""
    y = pl.col("y")
    return (
        forecasts.rename({"run_id": "forecast_run_id"})
        .join(actuals, on=_KEY_COLUMNS)
        .with_columns(
            error=y - pl.col("forecast"),
            in_80=y.is_between("lo_80", "hi_80"),
            in_95=y.is_between("lo_95", "hi_95"),
        )
        .sort("unique_id", "forecast_run_id", "ds")
    )
