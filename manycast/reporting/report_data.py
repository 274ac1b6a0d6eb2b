"""Queries on a stored run that the figures and the HTML report share."""

import datetime
import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import polars as pl

from manycast.core.arrays import FloatArray
from manycast.reporting.extension import ReportExtension
from manycast.reporting.formatting import format_period, truncate_text
from manycast.storage.run_reader import RunReader
from schemas.tables import TABLES

MAX_MODELS = 12
MIN_ACTUALS_PER_STEP = 20
MAX_KEY_LENGTH = 60
BLANK_KEY = "(blank)"
_TABLES_WITH_KEYS = ("series", "forecasts", "totals", "period_totals")


class ReportData:
    """One run's tables, with the choices of split, baseline and models to show."""

    def __init__(self, reader: RunReader, extension: ReportExtension | None = None) -> None:
        self._reader = reader
        self.manifest = reader.manifest
        self.extension = extension or ReportExtension()
        self.selected_model = self.manifest.published
        self.periods_per_year = self.manifest.calendar.per_year
        self.season_lengths = [length for length in self.manifest.calendar.seasons if length > 1]
        columns = reader.scan("forecasts").collect_schema().names()
        # `scan` renames the user's key columns to `key_columns`: a user's name could collide
        # with a derived column, and polars would read a name such as `*` as a pattern.
        self.key_names = columns[columns.index("unique_id") + 1 : columns.index("ds")]
        self.key_columns = [f"key:{index}" for index in range(len(self.key_names))]
        levels = (match[1] for name in columns if (match := re.fullmatch(r"lo_([\d.]+)", name)))
        self.levels = sorted(levels, key=float)  # as the column names spell them
        self.bound_columns = [f"{side}_{level}" for level in self.levels for side in ("lo", "hi")]

    def scan(self, table: str) -> pl.LazyFrame:
        """Scan `table` without `run_id`, and with its key columns named `key_columns`."""
        rows = self._reader.scan(table).drop("run_id", strict=False)
        if table in _TABLES_WITH_KEYS:
            names = TABLES[table].get_key_names(self.key_names)
            rows = rows.rename(dict(zip(names, self.key_columns, strict=True)))
        elif table in ("predictions", "metrics"):  # format 1 has no key columns here
            rows = rows.drop(pl.selectors.by_name(self.key_names, require_all=False))
        return rows

    def read(self, table: str, *predicates: pl.Expr) -> pl.DataFrame:
        """Collect the rows that satisfy `predicates`, streaming past the others."""
        rows = self.scan(table)
        return (rows.filter(*predicates) if predicates else rows).collect(engine="streaming")

    def has_rows(self, table: str) -> bool:
        """Return False if `table` is empty or, as in older formats, has no file."""
        return bool(self._reader.scan(table).select(pl.len()).collect().item())

    def get_columns(self, table: str, candidates: Iterable[str]) -> list[str]:
        """Return those of `candidates` that `table` has."""
        schema = self.scan(table).collect_schema()
        return [name for name in candidates if name in schema]

    @cached_property
    def series(self) -> pl.DataFrame:
        """The `series` table."""
        return self.read("series")

    @property
    def series_count(self) -> int:
        """The number of input series, including failed ones."""
        return len(self.series)

    @cached_property
    def leaderboard(self) -> pl.DataFrame:
        """The `leaderboard` table."""
        return self.read("leaderboard")

    @cached_property
    def evaluation_split(self) -> str | None:
        """The test split if there is one, else validation, else None."""
        splits = set(self.leaderboard["split"])
        return next((split for split in ("test", "validation") if split in splits), None)

    def get_ranking(self, split: str | None) -> pl.DataFrame:
        """Return the leaderboard rows of `split`, best first."""
        rows = self.leaderboard.filter(pl.col("split").eq_missing(split))
        return rows.sort("rank", "mase", nulls_last=True, maintain_order=True)

    @cached_property
    def selected_scores(self) -> dict[str, Any] | None:
        """The selected model's leaderboard row on `evaluation_split`."""
        rows = self.get_ranking(self.evaluation_split).filter(model=self.selected_model)
        return rows.row(0, named=True) if len(rows) else None

    @cached_property
    def baseline_model(self) -> str | None:
        """Seasonal naive; for non-seasonal data naive, which is equivalent."""
        names = ["seasonal_naive"] if self.season_lengths else ["naive", "seasonal_naive"]
        return next((name for name in names if name in self.leaderboard["model"]), None)

    @cached_property
    def models(self) -> list[str]:
        """The models to plot: selected, baseline, then requested ones by rank."""
        ranked = self.get_ranking(self.evaluation_split or "train")["model"].to_list()
        # A user's model is requested as `module:name` and shown as `name`.
        requested = {str(name).rpartition(":")[2] for name in self.manifest.settings["models"]}
        names = [self.selected_model, self.baseline_model, *(m for m in ranked if m in requested)]
        models = list(dict.fromkeys(filter(None, names)))
        return models if self.extension.shows_all_models else models[:MAX_MODELS]

    @cached_property
    def steps(self) -> pl.DataFrame:
        """The `steps` rows of `evaluation_split`."""
        return self.read("steps", pl.col("split").eq_missing(self.evaluation_split)).sort("step")

    @cached_property
    def scored_actual_count(self) -> int:
        """The number of actuals behind `selected_scores`."""
        return int(self.steps.filter(model=self.selected_model)["points"].sum())

    @property
    def has_cumulative_steps(self) -> bool:
        """Whether every step has under `MIN_ACTUALS_PER_STEP` actuals, too few to score alone."""
        return not (self.steps["points"] >= MIN_ACTUALS_PER_STEP).any()

    @property
    def step_label(self) -> str:
        """The x-axis label for `get_step_scores`."""
        return "Periods ahead (cumulative)" if self.has_cumulative_steps else "Periods ahead"

    def get_step_scores(self) -> pl.DataFrame:
        """Return each model's scores by step, as running means if `has_cumulative_steps`."""
        if not self.has_cumulative_steps:
            return self.steps
        return self.steps.with_columns(
            ((pl.col(name) * pl.col("points")).cum_sum() / pl.col("points").cum_sum())
            .over("model")
            .fill_nan(None)
            for name in ("mase", "coverage_80", "coverage_95")
        )

    @cached_property
    def forecast_dates(self) -> pl.Series:
        """The most common first and last forecast dates of the series that are not stale.

        Empty if there are no such forecasts.
        """
        stale_ids = self.series.filter(status="stale")["unique_id"].implode()
        counts = (
            self.scan("forecasts")
            .filter(pl.col("step").is_in([1, self.manifest.horizon]))
            .filter(~pl.col("unique_id").is_in(stale_ids))
            .group_by("step", "ds")
            .len()
            .collect(engine="streaming")
        )
        return counts.sort("step", "len", "ds").unique("step", keep="last", maintain_order=True)[
            "ds"
        ]

    @property
    def in_forecast_range(self) -> pl.Expr:
        """True for a `ds` within `forecast_dates`, which keeps a stale series out of totals."""
        dates = self.forecast_dates
        return pl.col("ds").is_between(
            pl.lit(dates.min(), dates.dtype), pl.lit(dates.max(), dates.dtype)
        )

    def get_labels(self, ids: Iterable[str]) -> dict[str, str]:
        """Map each id to a short label that names its keys, such as "product: 7, store: 3"."""
        labels = {unique_id: truncate_text(unique_id, MAX_KEY_LENGTH) for unique_id in ids}
        if self.key_names and labels:
            rows = self.series.filter(pl.col("unique_id").is_in(list(labels)))
            for unique_id, *values in rows.select("unique_id", *self.key_columns).iter_rows():
                labels[unique_id] = ", ".join(
                    truncate_text(f"{name}: {value or BLANK_KEY}", MAX_KEY_LENGTH)
                    for name, value in zip(self.key_names, values, strict=True)
                )
        return labels

    def format_date_range(self, dates: pl.Series) -> str:
        """Format the minimum and maximum of the non-empty `dates`."""
        start, end = dates.min(), dates.max()
        assert isinstance(start, datetime.date) and isinstance(end, datetime.date)
        periods = (format_period(date, self.periods_per_year) for date in (start, end))
        return " to ".join(dict.fromkeys(periods))


def get_top_ids(series: pl.DataFrame, column: str, count: int) -> list[str]:
    """Return the `count` ids with the highest non-null `column`, in descending order."""
    by = [column, "unique_id"]
    rows = series.select(by).drop_nulls().top_k(count, by=by, reverse=[False, True])
    return rows.sort(by, descending=[True, False])["unique_id"].to_list()


def sample_ids(series: pl.DataFrame, count: int) -> list[str]:
    """Return a deterministic pseudo-random sample of at most `count` ids, ordered by hash."""
    return get_top_ids(series.select("unique_id", hash=pl.col("unique_id").hash(0)), "hash", count)


def to_local_seconds(column: str, dtype: pl.DataType) -> pl.Expr:
    """Convert a date or datetime column to seconds since 1970 in wall-clock time."""
    dates = pl.col(column)
    return (dates if dtype == pl.Date else dates.dt.replace_time_zone(None)).dt.epoch("s")


def to_epoch_days(dates: pl.Series) -> FloatArray:
    """Convert to days since 1970 in wall-clock time, the unit of date axes. Shape (n,)."""
    seconds = dates.to_frame().select(to_local_seconds(dates.name, dates.dtype)).to_series()
    return to_float_array(seconds) / 86400


def to_float_array(values: pl.Series) -> FloatArray:
    """Convert to shape (n,), with NaN for null."""
    return values.cast(pl.Float64).to_numpy()
