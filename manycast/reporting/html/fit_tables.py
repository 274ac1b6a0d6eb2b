"""Tables about what was fitted: ensemble weights, and the fits of the plotted series."""

from collections.abc import Iterator

import polars as pl

from manycast.reporting.formatting import format_number, format_p_value
from manycast.reporting.html.table import (
    MODEL_COLUMN,
    REGRESSION_COLUMNS,
    SERIES_COLUMN,
    HtmlColumn,
    HtmlTable,
    make_date_column,
    make_decimal_formatter,
    make_table,
)
from manycast.reporting.report_data import ReportData

MAX_FIT_ROWS = 200
MAX_COEFFICIENTS = 40
MIN_WEIGHT = 0.005  # smaller weights round to 0%
FIT_KEY = ["unique_id", "model", "cutoff"]


def make_fit_tables(data: ReportData) -> Iterator[HtmlTable]:
    """Yield the extension's tables, the ensemble weights, then the plotted series' fits."""
    if data.extension.make_tables:
        yield from data.extension.make_tables(data)
    yield from _make_weight_table(data)
    if data.manifest.focus:
        yield from _make_selected_series_tables(data)


def _make_weight_table(data: ReportData) -> list[HtmlTable]:
    rows = data.read("weights").filter(pl.col("cutoff") == pl.col("cutoff").max().over("model"))
    member = pl.format("{}\u00a0{}%", "member", (100 * pl.col("weight")).round().cast(pl.Int64))
    ensembles = (
        rows.filter(pl.col("weight") >= MIN_WEIGHT)
        .sort("weight", "member", descending=[True, False])
        .group_by("model", "group")
        .agg(pl.col("windows").max(), members=member.str.join(", "))
    )
    return make_table(
        "Ensemble weights",
        ensembles.sort("model", "group"),
        HtmlColumn("model", "Ensemble"),
        HtmlColumn("group", "Series group"),
        HtmlColumn("members", "Members"),
        HtmlColumn("windows", "Folds"),
        note="The weights of the final forecast, fitted on the folds before its cutoff.",
        source_table="weights",
    )


def _make_selected_series_tables(data: ReportData) -> Iterator[HtmlTable]:
    is_selected = pl.col("unique_id").is_in(data.manifest.focus)
    # Show the test fit and the final fit. The validation fits would nearly repeat them.
    predictions = data.read("predictions", is_selected, pl.col("split") != "validation")
    cutoffs = predictions.select("unique_id", "cutoff").unique()
    fits, tuning, diagnostics = (
        data.read(table, is_selected).join(cutoffs, on=["unique_id", "cutoff"], how="semi")
        for table in ("fits", "tuning", "diagnostics")
    )
    coefficients = data.read("coefficients", is_selected)
    values = pl.Series(map(format_number, coefficients["value"]), dtype=pl.String)
    terms = (
        coefficients.with_columns(text=values)
        .group_by(FIT_KEY)
        .agg(
            terms=pl.format("{}\u00a0{}", "term", "text").head(MAX_COEFFICIENTS).str.join(", ")
            + pl.when(pl.len() > MAX_COEFFICIENTS).then(pl.lit(", …")).otherwise(pl.lit(""))
        )
    )
    key_columns = (
        *([SERIES_COLUMN] if data.series_count > 1 else []),
        MODEL_COLUMN,
        make_date_column(data, "cutoff", "Cutoff"),
    )
    yield from make_table(
        "Hyperparameter search",
        tuning.sort("unique_id", "cutoff", "rmse", nulls_last=True),
        *key_columns,
        HtmlColumn("setting", "Setting"),
        HtmlColumn("rmse", "RMSE", make_decimal_formatter(2)),
        HtmlColumn("mape", "MAPE", make_decimal_formatter(2, "%")),
        note="Scored on the last periods of the training data. The chosen ones are highlighted.",
        highlight_column="is_chosen",
        source_table="tuning",
        max_rows=MAX_FIT_ROWS,
    )
    fits = fits.join(terms, on=FIT_KEY, how="left").filter(pl.col("form") != pl.col("model"))
    yield from make_table(
        "Fitted models",
        fits.sort(FIT_KEY),
        *key_columns,
        HtmlColumn("form", "Form"),
        *(HtmlColumn(n.lower(), n, make_decimal_formatter(1)) for n in ("AIC", "AICc", "BIC")),
        *REGRESSION_COLUMNS,
        HtmlColumn("terms", "Coefficients", str),
        note="Information criteria are comparable only within one model family.",
        source_table="fits",
        max_rows=MAX_FIT_ROWS,
    )
    yield from make_table(
        "Residual tests",
        diagnostics.sort(FIT_KEY),
        *key_columns,
        HtmlColumn("points", "Residuals"),
        HtmlColumn("mean", "Mean"),
        HtmlColumn("mean_p", "Zero mean", format_p_value, "t test"),
        HtmlColumn("ljung_box_p", "Uncorrelated", format_p_value, "Ljung-Box test"),
        HtmlColumn("variance_p", "Constant variance", format_p_value, "Breusch-Pagan test"),
        HtmlColumn("normality_p", "Normal", format_p_value, "Jarque-Bera test"),
        note="A p-value under 0.05 is evidence against the property in the column header.",
        source_table="diagnostics",
        max_rows=MAX_FIT_ROWS,
    )
