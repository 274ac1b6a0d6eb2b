"""The tables of totals over series and over time."""

from typing import get_args

from schemas.columns import ColumnSpec, TableSpec
from schemas.total_settings import SpanName

_GROUPING = "`total`, or the key columns that define the group, joined by commas"
_DISTRIBUTION = (
    ColumnSpec("median", "number", "The median; medians do not add up"),
    *(
        ColumnSpec(f"{side}_{level}", "number", f"{word} bound of the {level}% interval")
        for level in (80, 95)
        for side, word in (("lo", "Lower"), ("hi", "Upper"))
    ),
)
_FAILED_SERIES = ColumnSpec(
    "failed_series", "integer", "Series of the group that have no forecast, and are not in the sum"
)

TOTAL_TABLES = (
    TableSpec(
        "totals",
        "group and future date; a key column is null where it is summed over",
        (
            ColumnSpec("grouping", "text", _GROUPING),
            ColumnSpec("ds", "date", "The period's date"),
            ColumnSpec("step", "integer", "Periods after the cutoff, from 1"),
            ColumnSpec("forecast", "number", "The mean: the sum of the group's `forecasts`"),
            *_DISTRIBUTION,
            _FAILED_SERIES,
        ),
        has_keys=True,
        has_levels=True,
    ),
    TableSpec(
        "period_totals",
        "series or group, and span; with `--lead-time` or `--total-by`",
        (
            ColumnSpec("unique_id", "text", "The series; null for a group", nullable=True),
            ColumnSpec("grouping", "text", f"{_GROUPING}; null for a series", nullable=True),
            ColumnSpec(
                "span", "text", "The kind of span", values=("lead_time", *get_args(SpanName))
            ),
            ColumnSpec("start", "date", "The date of its first period"),
            ColumnSpec("end", "date", "The date of its last period"),
            ColumnSpec("actual", "number", "The sum of its actuals so far"),
            ColumnSpec(
                "imputed", "number", "The estimate for its past periods that have no actual"
            ),
            ColumnSpec("forecast", "number", "The mean: `actual`, `imputed` and the forecasts"),
            *_DISTRIBUTION,
            ColumnSpec(
                "last_year",
                "number",
                "The sum of the actuals in the same span a year earlier; null if the history "
                "does not cover that span",
                nullable=True,
            ),
            ColumnSpec(
                "last_year_gaps", "integer", "Missing values that `last_year` lacks", nullable=True
            ),
            _FAILED_SERIES,
        ),
        has_keys=True,
        has_levels=True,
        key_index=2,
    ),
    TableSpec(
        "total_scores",
        "grouping, span and split: the backtests of `totals` and of lead times",
        (
            ColumnSpec("grouping", "text", f"{_GROUPING}; null for the series", nullable=True),
            ColumnSpec("span", "text", "What is summed over time", values=("period", "lead_time")),
            ColumnSpec("split", "text", "Which part of the data", values=("validation", "test")),
            ColumnSpec("points", "integer", "Actual totals scored"),
            *(
                ColumnSpec(name, "number", description, nullable=True)
                for name, description in {
                    "wape": "Absolute error as a percent of the absolute actuals",
                    "unreconciled_wape": "`wape` of the series' summed forecasts before "
                    "reconciliation; null without `--total`",
                    "percent_bias": "Forecast minus actual, as a percent of the absolute actuals",
                    "coverage_80": "Percent of actuals inside the 80% interval",
                    "below_80": "Percent of actuals below `lo_80`",
                    "above_80": "Percent of actuals above `hi_80`",
                }.items()
            ),
        ),
    ),
)
