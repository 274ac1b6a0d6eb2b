"""The data that the report's script reads, of bounded size for any run.

| Part | Content |
|---|---|
| `run` | Settings, flags, and scores by step |
| `index` | One row per series. The other parts refer to a series by its row index here |
| `forecasts` | The forecasts of every series, if they fit |
| `details` | History, backtests and explanations, for as many series as fit |
| `groups` | History and forecasts summed by key |
"""

import json
from dataclasses import dataclass

import polars as pl

from manycast.reporting import colors
from manycast.reporting.html.attention import SeriesFlag
from manycast.reporting.html.payload.encoding import compress_json, convert_for_json
from manycast.reporting.html.payload.groups import encode_groups
from manycast.reporting.html.payload.series_details import encode_series_details
from manycast.reporting.html.payload.series_index import encode_forecasts, encode_series_index
from manycast.reporting.plots import scatter
from manycast.reporting.report_data import ReportData, get_top_ids, sample_ids

MAX_PAYLOAD_BYTES = 11_000_000
SCATTER_SAMPLE_SIZE = 2000


@dataclass(frozen=True)
class Payload:
    """The encoded parts by name, and what the template must say about them."""

    parts: dict[str, str]
    detailed_series_count: int
    forecast_columns: list[str]  # those embedded for every series; empty if none fit
    has_total: bool
    is_scatter_sampled: bool


def build_payload(data: ReportData, flags: list[SeriesFlag], changes: pl.DataFrame) -> Payload:
    """Encode the run. `changes` is the result of `sum_changes_by_series`."""
    indices = data.series.select("unique_id").with_row_index()
    details, detailed_count = encode_series_details(data, flags, indices)
    has_total = (
        data.extension.has_common_unit and data.series_count > 1 and len(data.forecast_dates) > 0
    )
    parts = {
        "run": _encode_run(data, flags, indices),
        "index": encode_series_index(data, changes),
        "details": details,
        "groups": encode_groups(data) if has_total else compress_json("[]"),
    }
    max_bytes = MAX_PAYLOAD_BYTES - sum(map(len, parts.values()))
    parts["forecasts"], columns = encode_forecasts(data, max_bytes)
    is_sampled = data.series_count > SCATTER_SAMPLE_SIZE
    return Payload(parts, detailed_count, columns, has_total, is_sampled)


def _encode_run(data: ReportData, flags: list[SeriesFlag], indices: pl.DataFrame) -> str:
    is_plotted = pl.col("model").is_in(data.models)
    scores = pl.col("mase", "coverage_80", "coverage_95").round_sig_figs(4)
    steps = (
        data.get_step_scores()
        .filter(is_plotted)
        .group_by("model")
        .agg("step", scores)
        .sort("model")
    )
    scatter_ids = sample_ids(data.series, SCATTER_SAMPLE_SIZE)
    scatter_ids += get_top_ids(data.series, "validation_mase", scatter.LABELED_POINT_COUNT)
    pairs = data.read("pairs", is_plotted, pl.col("unique_id").is_in(scatter_ids))
    pairs = pairs.join(indices, on="unique_id", maintain_order="left").drop("unique_id")
    events = []
    if data.has_rows("events"):
        rows = data.read("events", pl.col("unique_id").is_null()).select("ds", "kind", "name")
        events = convert_for_json(rows).to_dicts()
    run = {
        "runId": data.manifest.run_id,
        "hasTime": data.forecast_dates.dtype != pl.Date,
        "forecastRange": convert_for_json(data.forecast_dates.to_frame())["ds"].to_list(),
        "periodsPerYear": data.periods_per_year,
        "keyNames": data.key_names,
        "levels": {level: colors.get_interval_color(float(level)) for level in data.levels},
        "selectedModel": data.selected_model,
        "models": data.models,
        "categoricalColors": colors.CATEGORICAL,
        "eventColors": colors.EVENT_COLORS,
        "events": events,
        "flags": {flag.name: _get_indices(indices, flag.ids) for flag in flags},
        "stepLabel": data.step_label,
        "stepScores": {row["model"]: row for row in steps.to_dicts()},
        "axisQuantiles": scatter.AXIS_QUANTILES,
        "axisMargins": scatter.AXIS_MARGINS,
        "pairs": pairs.with_columns(pl.col(pl.Float64).round_sig_figs(4)).to_dict(as_series=False),
    }
    return compress_json(json.dumps(run, separators=(",", ":")))


def _get_indices(indices: pl.DataFrame, ids: pl.Series) -> list[int]:
    return indices.filter(pl.col("unique_id").is_in(ids.implode()))["index"].to_list()
