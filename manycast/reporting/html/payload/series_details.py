"""The history, backtests and explanations of as many series as fit in the report."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

import polars as pl

from manycast.reporting.html.attention import SeriesFlag
from manycast.reporting.html.payload.encoding import (
    compress_json,
    get_forecast_columns,
    get_period_total_columns,
    nest_columns,
    nest_rows,
)
from manycast.reporting.report_data import ReportData, get_top_ids, sample_ids

MAX_SERIES = 2000
MAX_SERIES_PER_FLAG = 100
MAX_BACKTESTS = 4
MAX_EARLIER_RUNS = 4
MAX_VALUES = 750_000
MAX_BYTES = 4_500_000
MIN_HISTORY_LENGTH = 500
_ID = ["unique_id"]


@dataclass(frozen=True)
class DetailLimits:
    """How much to embed."""

    series_count: int
    history_length: int  # the last periods of each series
    models: list[str]  # those whose backtests and forecasts are embedded


def encode_series_details(
    data: ReportData, flags: list[SeriesFlag], indices: pl.DataFrame
) -> tuple[str, int]:
    """Return the encoded details and the number of series in them.

    `indices` has `index` and `unique_id` for every series.
    """
    limits = _choose_limits(data)
    ids = _choose_series(data, flags, limits.series_count)
    rows = pl.DataFrame({"unique_id": ids}, schema={"unique_id": pl.String})
    for part in (indices, *_read_parts(data, ids, limits)):
        rows = rows.join(part, on="unique_id", how="left", maintain_order="left")
    rows = rows.drop("unique_id")
    # `limits` is an estimate. This loop enforces the size.
    while len(encoded := compress_json(rows.write_json())) > MAX_BYTES:
        rows = rows.head(int(0.9 * len(rows) * MAX_BYTES / len(encoded)))
    return encoded, len(rows)


def _choose_limits(data: ReportData) -> DetailLimits:
    """Spend `MAX_VALUES` on series first, then on models, then on longer histories."""
    horizon = data.manifest.horizon
    max_length = data.series.select(pl.max("length")).item() or 1
    steps = data.scan("steps").group_by("split").agg(pl.max("step")).collect()
    validation_count = max(1, min(data.manifest.settings["windows"], MAX_BACKTESTS))
    backtest_values = sum(
        step_count * (validation_count if split == "validation" else 1)
        for split, step_count in steps.rows()
    )
    values_per_model = len(get_forecast_columns(data, "forecasts")) * horizon + backtest_values + 4
    history_length = min(max_length, max(MIN_HISTORY_LENGTH, 3 * horizon))
    min_values = history_length + values_per_model * min(len(data.models), 3)
    series_count = max(1, min(data.series_count, MAX_SERIES, MAX_VALUES // min_values))
    values_per_series = MAX_VALUES // series_count
    models = data.models[: max(1, (values_per_series - history_length) // values_per_model)]
    history_length = max(history_length, (values_per_series - values_per_model * len(models)) // 2)
    return DetailLimits(series_count, history_length, models)


def _choose_series(data: ReportData, flags: list[SeriesFlag], count: int) -> list[str]:
    """Return the plotted series, then round-robin: largest, highest error, flagged, sampled."""
    series = data.series
    flagged = (series.filter(pl.col("unique_id").is_in(flag.ids.implode())) for flag in flags)
    queues = (
        get_top_ids(series, "size", count),
        get_top_ids(series, "validation_mase", count),
        *(
            get_top_ids(rows.with_columns(pl.col("size").fill_null(0)), "size", MAX_SERIES_PER_FLAG)
            for rows in flagged
        ),
        sample_ids(series, count),
    )
    interleaved = (name for names in zip_longest(*queues) for name in names if name is not None)
    return list(dict.fromkeys([*data.manifest.focus, *interleaved]))[:count]


def _read_parts(data: ReportData, ids: list[str], limits: DetailLimits) -> Iterator[pl.DataFrame]:
    """Yield frames of `unique_id` and one nested column."""
    is_chosen = pl.col("unique_id").is_in(ids)
    is_embedded_model = pl.col("model").is_in(limits.models)
    history = _read_recent_history(data, is_chosen, limits.history_length)
    is_imputed = pl.col("is_filled")
    yield nest_columns(
        history.select(
            "unique_id",
            "ds",
            y=pl.when(~is_imputed).then("y"),
            imputed=pl.when(is_imputed).then("y"),
        ),
        _ID,
        "history",
    )

    predictions = data.read("predictions", is_chosen, is_embedded_model)
    backtests = predictions.filter(pl.col("split") != "future").filter(
        pl.col("cutoff").rank("dense", descending=True).over("unique_id") <= MAX_BACKTESTS
    )
    yield _nest_lines(backtests, ["model", "cutoff", "split"], ["forecast"], "backtests")
    # `forecasts` takes precedence: it includes fallback models and reconciliation.
    columns = get_forecast_columns(data, "forecasts")
    selected = data.read("forecasts", is_chosen)
    others = predictions.filter(split="future").join(
        selected, on=["unique_id", "model"], how="anti", maintain_order="left"
    )
    forecasts = pl.concat([selected, others], how="diagonal_relaxed")
    yield _nest_lines(forecasts, ["model"], columns, "forecasts")
    yield nest_rows(data.read("pairs", is_chosen, is_embedded_model), _ID, "pairs")
    earlier = _read_earlier_forecasts(data, is_chosen)
    yield _nest_lines(earlier, ["run_id"], ["forecast"], "earlier_forecasts")

    if data.has_rows("contributions"):
        rows = data.read("contributions", is_chosen)
        rows = rows.cast({"driver": pl.Enum(rows["driver"].unique(maintain_order=True))})
        yield _nest_lines(rows, ["driver"], ["value"], "contributions")
    if data.has_rows("period_totals"):
        rows = data.read("period_totals", is_chosen).sort("span", "start")
        yield nest_rows(rows.select(*_ID, *get_period_total_columns(data)), _ID, "period_totals")
    starts = history.group_by("unique_id").agg(start=pl.min("ds"))
    for table in ("events", "anomalies"):
        if data.has_rows(table):
            rows = data.read(table, is_chosen).join(starts, on="unique_id", how="left")
            rows = rows.filter((pl.col("ds") >= pl.col("start")).fill_null(True))
            rows = rows.drop("start")
            if table == "events":
                yield _nest_lines(rows, ["kind", "name"], [], table)
            else:
                yield nest_rows(rows.sort("ds"), _ID, table)


def _nest_lines(rows: pl.DataFrame, keys: list[str], columns: list[str], name: str) -> pl.DataFrame:
    """Return, per series, a list with one struct per value of `keys`: its dates and `columns`."""
    lines = nest_columns(rows.select(*_ID, *keys, "ds", *columns), [*_ID, *keys], "line")
    return nest_rows(lines.unnest("line"), _ID, name)


def _read_recent_history(data: ReportData, is_chosen: pl.Expr, length: int) -> pl.DataFrame:
    """Return the last `length` observations of each series, without loading whole histories."""
    start, end = (pl.col(name).cast(pl.Int64) for name in ("first_ds", "last_ds"))
    # The factor 2 allows for uneven spacing, as with business days and hours.
    min_dates = data.series.filter(is_chosen).select(
        "unique_id", min_date=end - (end - start) * 2.0 * length / pl.col("length")
    )
    rows = (
        data.scan("observations")
        .filter(is_chosen)
        .join(min_dates.lazy(), on="unique_id")
        .filter(pl.col("ds").cast(pl.Int64) >= pl.col("min_date"))
        .collect(engine="streaming")
    )
    return rows.filter(pl.col("ds").rank("ordinal", descending=True).over("unique_id") <= length)


def _read_earlier_forecasts(data: ReportData, is_chosen: pl.Expr) -> pl.DataFrame:
    """Return the latest earlier runs' forecasts: the scored ones, and those revised since."""
    scored = data.read("track_record", is_chosen).select(
        "unique_id", "ds", "forecast", run_id="forecast_run_id"
    )
    revised = data.read("changes", is_chosen, pl.col("kind") == "revised_forecast").select(
        "unique_id", "ds", forecast="previous", run_id="previous_run_id"
    )
    rows = pl.concat([scored, revised]).unique(["unique_id", "run_id", "ds"])
    is_recent = pl.col("run_id").rank("dense", descending=True) <= MAX_EARLIER_RUNS
    return rows.filter(is_recent)
