"""The leaderboard, one table per split."""

from collections.abc import Iterator

from manycast.reporting.html.table import (
    BIAS_COLUMN,
    COVERAGE_COLUMNS,
    MEAN_ERROR_COLUMN,
    MODEL_COLUMN,
    WAPE_COLUMN,
    HtmlColumn,
    HtmlTable,
    format_percent,
    make_decimal_formatter,
    make_table,
)
from manycast.reporting.report_data import ReportData

_SPLIT_TITLES = {"test": "Test", "validation": "Validation", "train": "Training"}
_format_score = make_decimal_formatter(3)
_METRIC_COLUMNS = (
    HtmlColumn("mase", "MASE", _format_score, "Mean absolute scaled error"),
    HtmlColumn("mape", "MAPE", make_decimal_formatter(2, "%"), "Mean absolute percentage error"),
    WAPE_COLUMN,
    BIAS_COLUMN,
    HtmlColumn("skill", "Skill", format_percent, "Error reduction against the baseline"),
    HtmlColumn("median_mase", "MASE of median", _format_score, "MASE of the median forecast"),
    HtmlColumn("sql", "SQL", _format_score, "Scaled quantile loss"),
    HtmlColumn("rmse", "RMSE", tooltip="Root mean squared error"),
    MEAN_ERROR_COLUMN,
    *COVERAGE_COLUMNS,
    *(
        HtmlColumn(
            f"{side}_80",
            f"{side.capitalize()} 80%",
            make_decimal_formatter(0, "%"),
            f"Actuals {side} the 80% prediction interval; nominally 10%",
        )
        for side in ("below", "above")
    ),
)


def make_leaderboard_tables(data: ReportData) -> Iterator[HtmlTable]:
    """Yield a table for each split that has scores, the evaluation split first."""
    for split, title in _SPLIT_TITLES.items():
        rows = data.get_ranking(split)
        note = "In-sample fit, which does not measure accuracy." if split == "train" else ""
        columns = [HtmlColumn("rank", "Rank"), MODEL_COLUMN]
        ranked = rows.drop_nulls("rank")
        if rows["series"].n_unique() > 1 and len(ranked):
            note += (
                " Some models were not scored on every series, so their means are not comparable. "
                f"The rank is by the error on the {ranked['common_series'][0]:,} series "
                "common to all ranked models."
            )
            columns.append(HtmlColumn("common_error", "Common error", _format_score))
        yield from make_table(
            title,
            rows,
            *columns,
            *_METRIC_COLUMNS,
            *([HtmlColumn("series", "Series")] if data.series_count > 1 else []),
            HtmlColumn("seconds", "Seconds", make_decimal_formatter(2), "Time spent fitting"),
            note=note,
            highlight_column="is_published",
        )
