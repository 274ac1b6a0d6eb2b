"""The pandera schema of the input, once it is melted and before it becomes a panel."""

import pandera.polars as pa
import polars as pl


def _is_ascending(data: pa.PolarsData) -> pl.LazyFrame:
    # Comparing adjacent rows proves uniqueness at a hundredth of the cost of hashing the rows.
    series, period = pl.col("unique_id"), pl.col("ds")
    in_order = (series > series.shift()) | ((series == series.shift()) & (period > period.shift()))
    return data.lazyframe.select(in_order.all())


def _is_finite(data: pa.PolarsData) -> pl.LazyFrame:
    return data.lazyframe.select(pl.col("y").is_finite().all())


# `unique_id` is a series index and `ds` a period number, which keeps rows small.
LONG_INPUT = pa.DataFrameSchema(
    {"unique_id": pa.Column(pl.Int32), "ds": pa.Column(pl.Int64), "y": pa.Column(pl.Float64)},
    checks=[
        pa.Check(_is_finite, error="values are finite"),
        pa.Check(_is_ascending, error="one row per series and date, in order"),
    ],
    strict=True,
)
