"""A panel's past and future periods as flat arrays, with their calendar and their regressors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from manycast.calendars.holidays import NO_COUNTRY
from manycast.core.arrays import FloatArray, IntArray, compute_offsets, concatenate_ranges
from manycast.features.calendar_table import CalendarTable, build_calendar_table
from manycast.panel.events import get_event_flags
from manycast.panel.panel import Panel

EVENTS = "events"
_MAX_CATEGORY_COUNT = 24


@dataclass(frozen=True)
class Covariate:
    """A column of the design matrix: a regressor, one of its categories, or an event."""

    name: str
    driver: str  # its name in `contributions`
    values: FloatArray  # (T,), NaN where missing


class Timeline:
    """T points: each of N series' history, followed by `horizons` (N,) future periods."""

    def __init__(self, panel: Panel, horizons: IntArray) -> None:
        self.panel, self.calendar = panel, panel.calendar
        self.lengths = panel.lengths + horizons
        self.offsets = compute_offsets(self.lengths)
        self.series = np.repeat(np.arange(len(panel)), self.lengths)
        self.periods = concatenate_ranges(panel.first_period, self.lengths)
        self.y = np.full(self.offsets[-1], np.nan)
        self.y[concatenate_ranges(self.offsets[:-1], panel.lengths)] = panel.values
        # The seasons shorter than a year, such as the week. The annual season is aligned by date.
        year = self.calendar.periods_per_year
        self.cycles = tuple(m for m in self.calendar.season_lengths if 1 < m < 0.9 * year) or (1,)
        self._table, self._table_rows = self._build_calendar_tables()
        self.holiday_ids = self._table.holiday_ids[self._table_rows]
        self.year_lags = self._table.year_lags[self._table_rows]
        self.clock_shifts = self._table.clock_shifts[self._table_rows]

    def get_calendar_features(self, points: IntArray) -> dict[str, FloatArray]:
        rows = self._table_rows[points]
        return {name: values[rows] for name, values in self._table.features.items()}

    def get_date_lags(self, points: IntArray) -> IntArray:
        return self._table.date_lags[self._table_rows[points]]

    @cached_property
    def phases(self) -> IntArray:
        """(T,) the position within the shortest cycle, in local time."""
        return (self.periods + self.clock_shifts) % self.cycles[0]

    @cached_property
    def covariates(self) -> list[Covariate]:
        panel, covariates = self.panel, []
        counts = np.minimum(np.diff(panel.regressor_offsets), self.lengths)
        points = concatenate_ranges(self.offsets[:-1], counts)
        rows = concatenate_ranges(panel.regressor_offsets[:-1], counts)
        for index, name in enumerate(panel.regressor_names):
            values = np.full(len(self.y), np.nan)
            values[points] = panel.regressors[rows, index]
            if labels := panel.regressor_categories.get(name):
                covariates += [
                    Covariate(f"{name}={label}", name, (values == code).astype(float))
                    for code, label in enumerate(labels[:_MAX_CATEGORY_COUNT])
                ]
            else:
                covariates.append(Covariate(name, name, values))
        flags = get_event_flags(panel, self.series, self.periods, _MAX_CATEGORY_COUNT)
        return covariates + [
            Covariate(f"event={name}", EVENTS, x.astype(float)) for name, x in flags.items()
        ]

    def sum_by_series(self, values: FloatArray) -> FloatArray:
        """Return (N,) from (T,). NaN counts as 0."""
        return np.add.reduceat(np.where(np.isnan(values), 0, values), self.offsets[:-1])

    def average_by_series(self, values: FloatArray) -> FloatArray:
        """Return (N,) from (T,), skipping NaN. It is 0 for a series without a value."""
        counts = np.add.reduceat(~np.isnan(values), self.offsets[:-1], dtype=np.int64)
        return self.sum_by_series(values) / np.maximum(counts, 1)

    def _build_calendar_tables(self) -> tuple[CalendarTable, IntArray]:
        """Return one table per country and anchor, concatenated, and (T,) each point's row."""
        panel, tables, row_count = self.panel, [], 0
        groups = pl.DataFrame({"series": np.arange(len(panel))}).with_columns(
            country=pl.lit(NO_COUNTRY) if panel.countries is None else panel.countries,
            anchor=self.calendar.anchor if panel.anchors is None else panel.anchors,
        )
        shifts = np.zeros(len(panel), np.int64)
        for (country, anchor), group in groups.group_by("country", "anchor", maintain_order=True):
            series = group["series"].to_numpy()
            starts = panel.first_period[series]
            periods = np.arange(starts.min(), (starts + self.lengths[series]).max())
            tables.append(build_calendar_table(self.calendar, periods, anchor, country))
            shifts[series] = row_count - periods[0]
            row_count += len(periods)
        features = {n: np.concatenate([t.features[n] for t in tables]) for n in tables[0].features}
        arrays = zip(*(list(vars(table).values())[1:] for table in tables), strict=True)
        table = CalendarTable(features, *map(np.concatenate, arrays))
        return table, self.periods + shifts[self.series]
