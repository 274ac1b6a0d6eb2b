"""History and forecasts summed over the whole run: the grand total, and the groups of each key."""

import json
from collections.abc import Iterator
from itertools import chain, combinations, islice

import numpy as np
import polars as pl

from manycast.core.arrays import IntArray
from manycast.reporting.html.payload.encoding import (
    compress_json,
    get_forecast_columns,
    get_period_total_columns,
    nest_columns,
    nest_rows,
)
from manycast.reporting.report_data import ReportData, to_float_array

MAX_VALUES = 300_000
MAX_CANDIDATE_GROUPINGS = 64
# Past this many observations times groupings, combinations of keys are skipped. Single keys and
# the groupings of `totals` never are.
MAX_SUMMED_ROWS = 50_000_000
MIN_HISTORY_LENGTH = 800  # over two years of daily data
BATCH_ROWS = 500_000

type Grouping = tuple[str, ...]  # a subset of `ReportData.key_columns`; () is the grand total


def encode_groups(data: ReportData) -> str:
    """Encode a list of {keys, groups}, the grand total first. `keys` are key column names."""
    stored_names = {
        table: _get_stored_groupings(data, table) for table in ("totals", "period_totals")
    }
    required = list(dict.fromkeys(chain([()], *stored_names.values())))
    history_length = max(MIN_HISTORY_LENGTH, 3 * data.manifest.horizon)
    start_date = pl.lit(data.forecast_dates.min(), data.forecast_dates.dtype)
    observations = data.scan("observations").filter(pl.col("ds") < start_date)
    history_dates = _list_dates(observations).tail(history_length)
    values_per_group = len(history_dates) + (2 + len(data.bound_columns)) * data.manifest.horizon

    groups_by_grouping: dict[Grouping, pl.DataFrame] = {}
    remaining_count = max(1, MAX_VALUES // values_per_group)
    for grouping in _choose_groupings(data, required):
        row_count = len(groups_by_grouping) * data.series_count * len(history_dates)
        is_required = len(grouping) <= 1 or grouping in required
        if remaining_count and (is_required or row_count <= MAX_SUMMED_ROWS):
            groups_by_grouping[grouping] = _list_groups(data, grouping).head(remaining_count)
            remaining_count -= len(groups_by_grouping[grouping])

    group_indices = [_get_group_indices(data, groups) for groups in groups_by_grouping.values()]
    is_imputed = pl.col("is_filled")
    observations = observations.select(
        "unique_id", "ds", y=pl.col("y") * ~is_imputed, imputed="y", imputed_count=is_imputed
    )
    histories = _sum_by_group(data, observations, history_dates, group_indices)
    forecasts = data.scan("forecasts").filter(data.in_forecast_range)
    forecasts = forecasts.select("unique_id", "ds", "forecast")  # bounds are not additive
    forecast_sums = _sum_by_group(data, forecasts, _list_dates(forecasts), group_indices)

    parts = []
    for (grouping, groups), history, forecast in zip(
        groups_by_grouping.items(), histories, forecast_sums, strict=True
    ):
        # `y` sums the actuals alone. `imputed` adds the imputed values, where there are any.
        history = history.with_columns(
            pl.when(pl.col("imputed_count") < pl.col("series_count")).then("y"),
            pl.when(pl.col("imputed_count") > 0).then("imputed"),
        )
        nested = [nest_columns(history.drop("imputed_count"), ["group"], "history")]
        if name := stored_names["totals"].get(grouping):
            rows = _read_stored_rows(data, "totals", name, groups, grouping)
            forecast = rows.select("group", "ds", *get_forecast_columns(data, "totals"))
        nested.append(nest_columns(forecast, ["group"], "forecast"))
        if name := stored_names["period_totals"].get(grouping):
            rows = _read_stored_rows(data, "period_totals", name, groups, grouping)
            rows = rows.sort("span", "start").select("group", *get_period_total_columns(data))
            nested.append(nest_rows(rows, ["group"], "period_totals"))
        for part in nested:
            groups = groups.join(part, on="group", how="left", maintain_order="left")
        groups_json = groups.drop("group", "members").write_json()
        parts.append(f'{{"keys":{json.dumps(grouping)},"groups":{groups_json}}}')
    return compress_json(f"[{','.join(parts)}]")


def _get_stored_groupings(data: ReportData, table: str) -> dict[Grouping, str]:
    """Map each grouping in `table` to its value in the `grouping` column."""
    if not data.has_rows(table):
        return {}
    names = data.scan(table).select("grouping").drop_nulls().unique().collect()["grouping"]
    # `grouping` lists the input's column names; a reserved name gets "_key" in result tables.
    return {
        tuple(
            column
            for column, key in zip(data.key_columns, data.key_names, strict=True)
            if name != "total"
            and (f",{key}," in f",{name}," or f",{key.removesuffix('_key')}," in f",{name},")
        ): name
        for name in sorted(names, key=lambda name: (name == "total", name))
    }


def _choose_groupings(data: ReportData, required: list[Grouping]) -> Iterator[Grouping]:
    """Yield `required` and the single keys by ascending group count, then combinations of keys.

    Skips a grouping with one series per group, and an optional one that repeats an earlier
    partition of the series, as (state, region) repeats (region).
    """
    keys = data.key_columns
    subsets = chain.from_iterable(combinations(keys, size) for size in range(1, len(keys)))
    candidates = []
    series = data.series.with_row_index("row")
    for grouping in dict.fromkeys([*required, *islice(subsets, MAX_CANDIDATE_GROUPINGS)]):
        first_rows = series.select(pl.min("row").over(grouping or pl.lit(0))).to_series()
        is_optional = len(grouping) > 1 and grouping not in required
        signature = hash(first_rows.to_numpy().tobytes())
        candidates.append((is_optional, first_rows.n_unique(), signature, grouping))
    seen = set()
    for _, group_count, signature, grouping in sorted(candidates, key=lambda entry: entry[:2]):
        if group_count < data.series_count and (grouping in required or signature not in seen):
            seen.add(signature)
            yield grouping


def _list_groups(data: ReportData, grouping: Grouping) -> pl.DataFrame:
    """Return `group`, the keys, `series_count` and the row indices `members`, largest first."""
    return (
        data.series.with_row_index("members")
        .with_columns(pl.col(grouping).fill_null(""), constant=0)
        .group_by("constant", *grouping, maintain_order=True)
        .agg("members", series_count=pl.len(), size=pl.sum("size"))
        .sort("size", descending=True, maintain_order=True)
        .drop("constant", "size")
        .with_row_index("group")
    )


def _get_group_indices(data: ReportData, groups: pl.DataFrame) -> IntArray:
    """Return each series' `group`, or -1 if it is in none of `groups`. Shape (series,)."""
    members = groups.select("group", "members").explode("members")
    indices = np.full(data.series_count, -1)
    indices[members["members"].to_numpy()] = members["group"].to_numpy()
    return indices


def _list_dates(rows: pl.LazyFrame) -> pl.Series:
    return rows.select(pl.col("ds").unique()).collect(engine="streaming")["ds"].sort()


def _sum_by_group(
    data: ReportData, rows: pl.LazyFrame, dates: pl.Series, group_indices: list[IntArray]
) -> Iterator[pl.DataFrame]:
    """Sum the value columns of `rows` by group and date, for every grouping in one pass.

    `rows` has `unique_id`, `ds` and the value columns; rows before `dates[0]` are ignored. Yields,
    per entry of `group_indices`, a frame of `group`, `ds`, the sums and `series_count`.
    """
    columns = rows.collect_schema().names()[2:]
    # Group -1 maps to the first len(dates) cells, which are discarded.
    sums = [
        np.zeros((len(columns) + 1, (indices.max() + 2) * len(dates))) for indices in group_indices
    ]
    series_type = pl.Enum(data.series["unique_id"])
    rows = rows.filter(pl.col("ds") >= pl.lit(dates.min(), dates.dtype))
    for batch in rows.collect_batches(chunk_size=BATCH_ROWS):
        runs = batch["unique_id"].rle().struct.unnest()
        run_series = runs["value"].cast(series_type).to_physical().to_numpy()
        date_indices = np.searchsorted(dates.to_physical(), batch["ds"].to_physical())
        values = [*(to_float_array(batch[column]) for column in columns), None]
        for indices, totals in zip(group_indices, sums, strict=True):
            cells = np.repeat((indices[run_series] + 1) * len(dates), runs["len"]) + date_indices
            for total, weights in zip(totals, values, strict=True):
                total += np.bincount(cells, weights, len(total))
    for totals in sums:
        (cells,) = np.nonzero(totals[-1, len(dates) :])
        groups, date_indices = np.divmod(cells, len(dates))
        frame = pl.DataFrame(
            totals[:, cells + len(dates)], [*columns, "series_count"], orient="col"
        )
        yield frame.with_columns(
            group=pl.Series(groups, dtype=pl.UInt32), ds=dates.gather(date_indices)
        )


def _read_stored_rows(
    data: ReportData, table: str, name: str, groups: pl.DataFrame, grouping: Grouping
) -> pl.DataFrame:
    """Return the rows of `table` whose `grouping` column is `name`, with their `group` number."""
    summed_keys = (pl.col(key).is_null() for key in data.key_columns if key not in grouping)
    rows = data.read(table, pl.col("grouping") == name, *summed_keys)
    if not grouping:
        return rows.with_columns(group=pl.lit(0, pl.UInt32))
    rows = rows.with_columns(pl.col(grouping).fill_null(""))
    return rows.join(groups.select("group", *grouping), on=grouping)
