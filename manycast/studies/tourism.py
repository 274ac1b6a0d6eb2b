"""The tourism study: 518 yearly series, with their linear trends and exploratory figures."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import batched
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from manycast.core.arrays import FloatArray
from manycast.reporting.colors import BLUE, DARK_GRAY, LIGHT_BLUE, ORANGE, SPLIT_COLORS, TEXT
from manycast.reporting.extension import ReportExtension
from manycast.reporting.formatting import format_count
from manycast.reporting.html.table import (
    REGRESSION_COLUMNS,
    SERIES_COLUMN,
    HtmlColumn,
    HtmlTable,
    make_decimal_formatter,
    make_table,
)
from manycast.reporting.plots.axes import set_axis, set_date_axis, set_linear_axis, set_log_axis
from manycast.reporting.plots.figure_spec import FigureSpec
from manycast.reporting.report_data import ReportData, sample_ids, to_epoch_days, to_float_array
from manycast.studies.study import DATA_DIRECTORY, ResultTables, Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from manycast.reporting.plots.style import Canvas

MAX_SERIES = 2000
MAX_SUBPLOTS = 30
GRID_COLUMNS = 5
LOG_AXIS_LABEL = "Value, in each series' own unit (log scale)"


def _compute_trends(tables: ResultTables) -> pl.DataFrame:
    fit_key = ["unique_id", "model", "cutoff"]
    folds = tables["metrics"].filter(model="linear_trend", split="validation").select(fit_key)
    slopes = tables["coefficients"].filter(term="slope").rename({"value": "slope"})
    trends = folds.join(tables["fits"], fit_key).join(slopes, fit_key)
    return trends.sort("unique_id", "cutoff").unique("unique_id", keep="last", maintain_order=True)


def _make_trend_table(data: ReportData) -> list[HtmlTable]:
    return make_table(
        "Each series' linear trend",
        data.read("trends").sort("r_squared", descending=True),
        SERIES_COLUMN,
        HtmlColumn("slope", "Slope per year"),
        *REGRESSION_COLUMNS,
        HtmlColumn("aicc", "AICc", make_decimal_formatter(1)),
        note="The least-squares line through the training data.",
        source_table="trends",
    )


def _make_panel_figures(data: ReportData) -> Iterator[FigureSpec]:
    is_sampled = pl.col("unique_id").is_in(sample_ids(data.series, MAX_SERIES))
    rows = data.read("observations", is_sampled).sort("unique_id", "ds")
    rows = rows.with_columns(x=to_epoch_days(rows["ds"]), year=pl.col("ds").dt.year())
    actuals = rows.filter(~pl.col("is_filled"))
    if actuals.is_empty():
        return
    series_count = actuals["unique_id"].n_unique()
    note = f" A sample of {data.series_count:,} series." if data.series_count > MAX_SERIES else ""
    counts = actuals.group_by("year").agg(pl.col("unique_id").n_unique()).sort("year")
    count_figure = FigureSpec(
        "series_by_year",
        "Series available in each year",
        f"How many of the {series_count:,} series have a value, "
        f"{data.format_date_range(actuals['ds'])}.{note}",
        "data",
        4.2,
        partial(_draw_counts, to_float_array(counts["year"]), to_float_array(counts["unique_id"])),
    )
    rows = rows.with_columns(
        y=pl.when(pl.col("y") > 0, ~pl.col("is_filled")).then(pl.col("y").log10())
    ).filter(pl.col("y").is_not_null().any().over("unique_id"))
    if rows.is_empty():
        yield count_figure
        return
    if omitted_count := len(actuals) - rows["y"].count():
        note += f" The log scale omits {format_count(omitted_count, 'value')} of 0 or less."

    starts = np.flatnonzero(rows["unique_id"].is_first_distinct().to_numpy())
    lines = np.split(rows.select("x", "y").to_numpy(), starts[1:])
    validation = data.scan("predictions").filter(split="validation").select("ds").unique()
    yield FigureSpec(
        "all_series",
        f"The history of {series_count:,} series",
        f"One line per series. On a log scale, equal slopes are equal growth rates.{note}",
        "data",
        6,
        partial(_draw_all_series, lines, to_epoch_days(validation.collect()["ds"])),
    )
    years = rows.drop_nulls("y").sort("year").partition_by("year", as_dict=True)
    yield FigureSpec(
        "boxplots_by_year",
        "The distribution of values in each year",
        "Boxes span the interquartile range (IQR), and whiskers up to 1.5 IQR beyond it. "
        f"The set of series changes by year.{note}",
        "data",
        5,
        partial(_draw_boxplots, {year: to_float_array(p["y"]) for (year,), p in years.items()}),
    )
    yield count_figure
    groups = _group_by_start_year(lines, rows["year"].gather(starts).to_list())
    yield FigureSpec(
        "by_starting_year",
        "The series, grouped by their first year",
        f"The subplots share one log scale, in each series' own unit.{note}",
        "data",
        1.1 + 2 * math.ceil(len(groups) / GRID_COLUMNS),
        partial(_draw_groups, groups),
    )


def _group_by_start_year(
    lines: list[FloatArray], start_years: list[int]
) -> dict[str, list[FloatArray]]:
    years = sorted(set(start_years))
    return {
        "–".join(dict.fromkeys([str(group[0]), str(group[-1])])): [
            line for line, year in zip(lines, start_years, strict=True) if year in group
        ]
        for group in batched(years, math.ceil(len(years) / MAX_SUBPLOTS), strict=False)
    }


def _get_limits(lines: list[FloatArray]) -> tuple[float, float, float, float]:
    """Return the x limits and the padded y limits of `lines`, each of shape (n, 2)."""
    points = np.concatenate(lines)
    (start, low), (end, high) = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    return start, end, low - 0.2, high + 0.2


def _set_year_axis(ax: Axes, years: FloatArray) -> None:
    start, end = int(years.min()), int(years.max())
    step = next((step for step in (1, 2, 5, 10, 20, 50) if end - start <= 12 * step), 500)
    ticks = [year for year in range(start, end + 1) if year % step == 0]
    set_axis(ax, "x", (start - 0.8, end + 0.8), ticks, [str(year) for year in ticks])


def _draw_all_series(lines: list[FloatArray], validation_days: FloatArray, canvas: Canvas) -> None:
    start, end, low, high = _get_limits(lines)
    (ax,) = canvas.add_subplots()
    set_date_axis(ax, start, end)
    set_log_axis(ax, low, high, max_ticks=10)
    canvas.set_axis_labels(ax, y=LOG_AXIS_LABEL)
    if len(validation_days):
        edges = validation_days.min(), validation_days.max()
        canvas.draw_rectangles(ax, edges, (low, high), color=SPLIT_COLORS["validation"], zorder=0)
        ax.text(sum(edges) / 2, high, "Validation", ha="center", va="bottom", color=DARK_GRAY)
    canvas.draw_lines(ax, lines, color=BLUE, alpha=0.3, linewidth=0.7)


def _draw_boxplots(values_by_year: dict[int, FloatArray], canvas: Canvas) -> None:
    years, samples = np.array(list(values_by_year), dtype=float), list(values_by_year.values())
    lower, median, upper = np.array([np.quantile(v, [0.25, 0.5, 0.75]) for v in samples]).T
    whiskers, outliers = [], []
    for year, values, q1, q3 in zip(years, samples, lower, upper, strict=True):
        is_inlier = np.abs(values - (q1 + q3) / 2) <= 2 * (q3 - q1) + 1e-12
        whiskers.append(
            np.array([[year, values[is_inlier].min()], [year, values[is_inlier].max()]])
        )
        outliers += [(year, value) for value in values[~is_inlier]]
    all_values = np.concatenate(samples)
    (ax,) = canvas.add_subplots()
    _set_year_axis(ax, years)
    set_log_axis(ax, all_values.min() - 0.2, all_values.max() + 0.2, max_ticks=10)
    canvas.set_axis_labels(ax, y=LOG_AXIS_LABEL)
    edges = years - 0.35, years + 0.35
    canvas.draw_lines(ax, whiskers, color=BLUE, linewidth=0.9, zorder=1)
    canvas.draw_rectangles(ax, edges, (lower, upper), color=LIGHT_BLUE, zorder=2)
    ax.hlines(median, *edges, color=TEXT, linewidth=1.5, zorder=3)
    ax.plot(*np.reshape(outliers, (-1, 2)).T, "o", color=ORANGE, ms=3, mew=0, alpha=0.6)


def _draw_counts(years: FloatArray, counts: FloatArray, canvas: Canvas) -> None:
    (ax,) = canvas.add_subplots()
    _set_year_axis(ax, years)
    set_linear_axis(ax, counts, from_zero=True, integer_ticks=True)
    canvas.set_axis_labels(ax, y="Series")
    canvas.draw_rectangles(ax, (years - 0.4, years + 0.4), (0, counts), color=BLUE)
    for index in {0, len(years) - 1}:
        label_y = counts[index] + 0.01 * counts.max()
        ax.text(years[index], label_y, f"{counts[index]:,.0f}", ha="center", va="bottom")


def _draw_groups(groups: dict[str, list[FloatArray]], canvas: Canvas) -> None:
    _, _, low, high = _get_limits([line for lines in groups.values() for line in lines])
    subplots = canvas.add_subplots(
        math.ceil(len(groups) / GRID_COLUMNS),
        (1,) * GRID_COLUMNS,
        count=len(groups),
        left=0.7,
        spacing=(0.3, 0.62),
    )
    for index, (ax, (label, lines)) in enumerate(zip(subplots, groups.items(), strict=True)):
        start, end, _, _ = _get_limits(lines)
        dates = np.array([start, end], dtype="int64").astype("datetime64[D]")
        years = [str(year) for year in dates.astype("datetime64[Y]")]
        padding = 0.1 * (end - start) or 1
        set_axis(ax, "x", (start - padding, end + padding), [start, end], years)
        set_log_axis(ax, low, high, max_ticks=5)
        ax.tick_params(labelleft=index % GRID_COLUMNS == 0, labelsize=8.5)
        ax.set_title(f"{label}: {len(lines):,} series", size=9.5)
        alpha = 0.8 if len(lines) < 20 else 0.5 if len(lines) < 100 else 0.25
        canvas.draw_lines(ax, lines, color=BLUE, alpha=alpha, linewidth=0.8)


TOURISM = Study(
    name="tourism",
    title="The tourism study",
    file=DATA_DIRECTORY / "tourism_yearly.csv",
    default_settings={
        "start": "1965",
        "horizon": 4,
        "windows": 1,
        "models": [
            *("naive", "growth_naive", "drift", "mean", "linear_trend", "weighted_trend"),
            *("holt", "damped", "baker", "auto"),
        ],
    },
    table_name="trends",
    compute_table=_compute_trends,
    allows_negative_backtests=True,
    report_extension=ReportExtension(
        has_common_unit=False,
        shows_all_models=True,
        make_figures=_make_panel_figures,
        make_tables=_make_trend_table,
    ),
)
