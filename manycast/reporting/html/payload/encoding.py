"""Encode frames as the compressed JSON that the report's script reads."""

import base64
import gzip
from collections.abc import Sequence

import polars as pl

from manycast.reporting.report_data import ReportData, to_local_seconds

SIGNIFICANT_DIGITS = 6


def compress_json(text: str) -> str:
    """Return `text` as gzip in Base64, whose alphabet is safe inside a script element."""
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=2, mtime=0)).decode()


def to_columnar_json(rows: pl.DataFrame) -> str:
    """Return a JSON object with one array per column."""
    return rows.select(pl.all().implode()).write_ndjson().strip()


def convert_for_json(rows: pl.DataFrame) -> pl.DataFrame:
    """Convert dates to wall-clock seconds, and round floats to `SIGNIFICANT_DIGITS`.

    A value of 10,000 or more keeps two decimals instead.
    """
    values = pl.col(pl.Float64)
    return rows.with_columns(
        *(
            to_local_seconds(name, dtype)
            for name, dtype in rows.schema.items()
            if dtype.is_temporal()
        ),
        pl.when(values.abs() < 1e4)
        .then(values.round_sig_figs(SIGNIFICANT_DIGITS))
        .when(values.abs() < 1e15)
        .then(values.round(2))
        .otherwise(values),
    )


def nest_columns(rows: pl.DataFrame, keys: Sequence[str], name: str) -> pl.DataFrame:
    """Return one row per value of `keys`, with the other columns as a struct of lists, `name`.

    `ds` becomes `ds_deltas`: the first time, then the differences, which compress far better.
    """
    rows = convert_for_json(rows)
    is_first = pl.any_horizontal(pl.col(keys).ne_missing(pl.col(keys).shift()))
    lists = (
        rows.sort(*keys, "ds")
        .with_columns(ds=pl.when(is_first).then("ds").otherwise(pl.col("ds").diff()))
        .rename({"ds": "ds_deltas"})
        .group_by(keys, maintain_order=True)
        .agg(pl.all())
    )
    return lists.select(*keys, pl.struct(pl.exclude(keys)).alias(name))


def nest_rows(rows: pl.DataFrame, keys: Sequence[str], name: str) -> pl.DataFrame:
    """Return one row per value of `keys`, with the other columns as a list of structs, `name`."""
    groups = convert_for_json(rows).group_by(keys, maintain_order=True)
    return groups.agg(pl.struct(pl.exclude(keys)).alias(name))


def get_forecast_columns(data: ReportData, table: str) -> list[str]:
    """Return the point forecast and interval columns of `table`."""
    return data.get_columns(table, ["forecast", "median", *data.bound_columns])


def get_period_total_columns(data: ReportData) -> list[str]:
    """Return the columns of `period_totals` that the report shows."""
    columns = data.get_columns("period_totals", ["span", "start", "end", "actual", "last_year"])
    return columns + get_forecast_columns(data, "period_totals")
