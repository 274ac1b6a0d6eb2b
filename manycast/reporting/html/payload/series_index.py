"""The parts of the payload that cover every series: the search index and the forecasts."""

import polars as pl

from manycast.reporting.html.payload.encoding import (
    compress_json,
    convert_for_json,
    get_forecast_columns,
    nest_columns,
    to_columnar_json,
)
from manycast.reporting.html.table import MAX_CELL_LENGTH
from manycast.reporting.report_data import ReportData

MAX_INDEX_BYTES = 6_000_000
MAX_WORKSHEET_ROWS = 1_048_575  # Excel's limit, less the header
MIN_BYTES_PER_VALUE = 3  # an estimate, which avoids encoding forecasts that will not fit


def encode_series_index(data: ReportData, changes: pl.DataFrame) -> str:
    """Encode each series' id, keys and status, and its summary figures if they fit."""
    forecast_sums = (
        data.scan("forecasts")
        .filter(data.in_forecast_range)
        .group_by("unique_id")
        .agg(forecast_sum=pl.sum("forecast"))
        .collect(engine="streaming")
    )
    revisions = changes.filter(kind="revised_forecast").select(
        "unique_id", revision="percent_change"
    )
    rows = data.series
    for part in (convert_for_json(forecast_sums), revisions):
        rows = rows.join(part, on="unique_id", how="left", maintain_order="left")
    required = [
        pl.col("unique_id", "status", "model"),
        *(pl.col(column).fill_null("") for column in data.key_columns),
    ]
    size = pl.col("size")
    optional = [
        pl.col("forecast_sum"),
        pl.when(size < 1000).then(size.round_sig_figs(4)).otherwise(size.round()),
        pl.col("validation_mase", "revision").round_sig_figs(4),
        pl.col("length"),
        pl.col("reason").str.head(MAX_CELL_LENGTH),
    ]
    for optional_count in (len(optional), 1, 0):
        encoded = compress_json(
            to_columnar_json(rows.select(*required, *optional[:optional_count]))
        )
        if len(encoded) <= MAX_INDEX_BYTES:
            break
    return encoded


def encode_forecasts(data: ReportData, max_bytes: int) -> tuple[str, list[str]]:
    """Encode `forecasts` with one list per series, in index order. Also returns the columns.

    To fit in `max_bytes` and in one worksheet, drops all but the point forecast, then everything.
    """
    row_count = data.scan("forecasts").select(pl.len()).collect().item()
    for columns in (get_forecast_columns(data, "forecasts"), ["forecast"]):
        estimated_bytes = MIN_BYTES_PER_VALUE * row_count * len(columns)
        if row_count > MAX_WORKSHEET_ROWS or estimated_bytes > max_bytes:
            continue
        rows = data.scan("forecasts").select("unique_id", "ds", *columns).collect()
        indices = data.series.select("unique_id").with_row_index()
        rows = rows.join(indices, on="unique_id", maintain_order="left").drop("unique_id")
        lists = nest_columns(rows, ["index"], "lists").unnest("lists")
        lists = indices.join(lists, on="index", how="left", maintain_order="left")
        encoded = compress_json(to_columnar_json(lists.drop("index", "unique_id")))
        if len(encoded) <= max_bytes:
            return encoded, columns
    return compress_json("null"), []
