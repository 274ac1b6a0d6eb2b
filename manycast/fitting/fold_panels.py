"""Histories as a panel, for models that use gaps, dates, keys and regressors."""

from dataclasses import replace

import numpy as np
import polars as pl

from manycast.core.arrays import IntArray
from manycast.fitting.cache import compute_digest
from manycast.models.inputs import ForecastContext, ModelInputBatch
from manycast.panel.folds import FUTURE
from manycast.panel.panel import Panel
from manycast.panel.partition import Partition

_HISTORY_YEARS, _MIN_HISTORY_LENGTH, _MAX_HISTORY_LENGTH = 3.3, 400, 20_000
_MAX_TRAINING_POINT_COUNT = 1_200_000


def get_max_panel_length(panel: Panel) -> int:
    """Return the number of latest periods that such a model receives."""
    length = round(_HISTORY_YEARS * panel.calendar.periods_per_year)
    return min(max(length, _MIN_HISTORY_LENGTH), _MAX_HISTORY_LENGTH)


def truncate_panel(
    panel: Panel, series: IntArray, cutoffs: IntArray, horizons: IntArray, country: str
) -> Panel:
    """Return `series` up to the periods `cutoffs`, with regressors for `horizons` more periods.

    `country` is the holiday calendar of the series that have none of their own.
    """
    ends = cutoffs - panel.first_period[series] + 1
    lengths = np.minimum(ends, get_max_panel_length(panel))
    truncated = panel.select_ranges(series, ends - lengths, lengths, lengths + horizons)
    countries = truncated.countries
    if countries is None:
        countries = pl.repeat(country, len(series), eager=True)
    return replace(truncated, countries=countries.fill_null(country))


def build_panel_batch(
    partition: Partition, folds: IntArray, context: ForecastContext, timeout: float
) -> ModelInputBatch:
    """`folds` must share one refit cutoff."""
    selected, country = (
        partition.folds[folds],
        partition.get_country(partition.refit_index[folds[0]]),
    )
    panel = truncate_panel(
        partition.panel, selected.series, selected.cutoff, selected.horizon, country
    )
    return ModelInputBatch(
        panel.values,
        panel.offsets,
        selected.horizon,
        context,
        timeout,
        panel=panel,
        is_final=selected.split == FUTURE,
    )


def sample_training_panel(run: Partition, refit_index: int) -> Panel:
    """Take the latest history up to a refit cutoff of a random sample of the series."""
    panel = run.panel
    cutoffs = np.minimum(panel.last_period, run.refit_cutoffs[refit_index])
    lengths = np.minimum(cutoffs - panel.first_period + 1, get_max_panel_length(panel))
    candidates = np.flatnonzero((lengths > 0) & ~panel.get_new_flags())
    shuffled = np.random.default_rng(0).permutation(candidates)
    series = np.sort(shuffled[np.cumsum(lengths[shuffled]) <= _MAX_TRAINING_POINT_COUNT])
    country = run.get_country(refit_index)
    return truncate_panel(panel, series, cutoffs[series], np.zeros_like(series), country)


def compute_panel_digest(panel: Panel) -> bytes:
    arrays = (panel.first_period, panel.offsets, panel.values, panel.regressors, panel.anchors)
    frames = (panel.keys, panel.static, pl.DataFrame(panel.countries), panel.events)
    return compute_digest(
        repr((vars(panel.calendar), panel.regressor_categories)),
        *(b"" if array is None else array.tobytes() for array in arrays),
        *("" if frame is None else frame.write_csv() for frame in frames),
    )
