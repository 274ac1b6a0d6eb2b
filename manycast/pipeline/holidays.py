"""The run's holiday calendars, and the `events` table that marks them in plots."""

from dataclasses import replace

import numpy as np
import polars as pl

from manycast.calendars.holidays import NO_COUNTRY, get_holidays, normalize_country
from manycast.core.arrays import IntArray, concatenate_ranges
from manycast.panel.events import get_event_flags
from manycast.panel.panel import Dataset, Panel
from manycast.preprocessing.holiday_detection import detect_country
from schemas.settings import Settings

_MAX_MARKED_SERIES = 2000  # only these get rows of their own in `events`
_MAX_FLAG_SHARE = 0.5  # a flag that is mostly on, such as "open", is not an event


def attach_calendars(dataset: Dataset, settings: Settings) -> Panel:
    """Return the dataset's panel with its events, and with its countries in canonical spelling."""
    countries = dataset.panel.countries
    if countries is not None:
        codes = countries.drop_nulls().unique(maintain_order=True)
        countries = countries.replace({c: normalize_country(c, "country_column") for c in codes})
    is_disabled = settings.country.lower() == NO_COUNTRY
    return replace(
        dataset.panel, countries=None if is_disabled else countries, events=dataset.events
    )


def resolve_countries(
    panel: Panel, settings: Settings, refit_cutoffs: IntArray, is_needed: bool
) -> tuple[str, ...]:
    """Return the default calendar at each refit cutoff, then that of any earlier fold."""
    if settings.country:
        return (normalize_country(settings.country, "country"),) * (len(refit_cutoffs) + 1)
    is_needed &= panel.countries is None or panel.countries.has_nulls()
    detected = (
        detect_country(panel, c) if is_needed else NO_COUNTRY for c in refit_cutoffs.tolist()
    )
    return (*detected, NO_COUNTRY)


def build_events(panel: Panel, country: str, ends: IntArray) -> pl.DataFrame:
    """Return the rows of `events` up to the periods `ends` (N,). `country` is the default one."""
    marked = np.arange(min(len(panel), _MAX_MARKED_SERIES))
    lengths = (ends - panel.first_period + 1)[marked]
    series, periods = (
        np.repeat(marked, lengths),
        concatenate_ranges(panel.first_period[marked], lengths),
    )
    flags = {("event", n): x for n, x in get_event_flags(panel, series, periods, 1000).items()}
    rows = concatenate_ranges(panel.regressor_offsets[marked], lengths)
    has_row = rows < panel.regressor_offsets[series + 1]
    for name, column in zip(panel.regressor_names, panel.regressors.T, strict=True):
        is_flag = np.isin(column[~np.isnan(column)], (0, 1)).all()
        if (
            is_flag
            and name not in panel.regressor_categories
            and np.nanmean(column) <= _MAX_FLAG_SHARE
        ):
            flags["regressor", name] = has_row & (column[rows * has_row] == 1)
    frames = [_build_holiday_rows(panel, country, ends)]
    for (kind, name), is_set in flags.items():
        frame = pl.DataFrame(
            {
                "unique_id": panel.keys["unique_id"].gather(series[is_set]),
                "ds": panel.to_dates(series[is_set], periods[is_set]),
            }
        )
        is_shared = pl.len().over("ds") == len(panel)
        frame = frame.with_columns(unique_id=pl.when(~is_shared).then("unique_id"))
        frames.append(
            frame.unique(maintain_order=True).with_columns(kind=pl.lit(kind), name=pl.lit(name))
        )
    return pl.concat(frames, how="diagonal_relaxed")


def _build_holiday_rows(panel: Panel, country: str, ends: IntArray) -> pl.DataFrame:
    calendar, frames = panel.calendar, []
    series = panel.keys.select(
        "unique_id", country=pl.lit(country) if panel.countries is None else panel.countries
    ).fill_null(country)
    periods = np.arange(panel.first_period.min(), ends.max() + 1)
    first_days, day_counts = calendar.to_day_ranges(periods)
    for (code,), group in series.group_by("country", maintain_order=True):
        holidays = get_holidays(code, int(first_days[0]), int(first_days[-1]))
        index = np.searchsorted(first_days + day_counts, holidays.days, "right").clip(
            max=len(periods) - 1
        )
        offsets = holidays.days - first_days[index]
        rows = pl.DataFrame(
            {
                "ds": calendar.to_dates(periods[index]),
                "name": pl.Series(holidays.names, dtype=pl.String),
            }
        ).filter((offsets >= 0) & (offsets < day_counts[index]))
        ids = group.select("unique_id").head(_MAX_MARKED_SERIES)
        ids = ids.clear(1) if len(group) == len(series) else ids
        frames.append(ids.join(rows, how="cross").with_columns(kind=pl.lit("holiday")))
    return pl.concat(frames)
