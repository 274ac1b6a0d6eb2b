"""Give each new product a history: that of its most similar series, at its expected level."""

from dataclasses import replace

import numpy as np
import polars as pl

from manycast.core.arrays import FloatArray, IntArray, compute_offsets, concatenate_ranges
from manycast.panel.panel import Panel

_MAX_DONOR_COUNT = 10_000
_NUMERIC_BIN_COUNT = 8
_BACKFIT_ITERATION_COUNT = 10
_PRIOR_SERIES_COUNT = 0.5  # shrinks the effect of an attribute value that few series have


def append_new_series(panel: Panel, new: Panel, donors: IntArray, origin: int) -> Panel:
    """Return `panel` followed by the `new` series, whose histories end at the period `origin`.

    `donors` are the indices of the series in `panel` that are current at `origin`.
    """
    donors = donors[:: len(donors) // _MAX_DONOR_COUNT + 1]
    levels = _compute_levels(panel, donors)
    codes = _encode_attributes(panel.select(donors), new)
    donor_codes, new_codes = codes[:, : len(donors)], codes[:, len(donors) :]
    offset = 0.05 * levels.mean() + 1e-300
    log_levels = np.log(levels + offset)
    expected = _predict_main_effects(log_levels, donor_codes, new_codes)
    nearest = _find_nearest_donors(
        donor_codes, new_codes, log_levels, expected, panel.lengths[donors]
    )
    expected_levels = np.maximum(np.exp(expected) - offset, 0)
    factors = np.where(levels[nearest] > 0, expected_levels / (levels[nearest] + 1e-300), 1)

    series = donors[nearest]
    history = panel.select(series)
    row_counts = origin - history.first_period + 1
    past_rows = concatenate_ranges(panel.regressor_offsets[series], row_counts)
    past_rows = np.minimum(
        past_rows, np.repeat(panel.regressor_offsets[series + 1] - 1, row_counts)
    )
    # Periods before the launch repeat the first row of regressors.
    future_counts = np.maximum(new.first_period + np.diff(new.regressor_offsets) - origin - 1, 0)
    future_rows = concatenate_ranges(origin + 1 - new.first_period, future_counts).clip(0)
    future_rows += np.repeat(new.regressor_offsets[:-1], future_counts)
    offsets = compute_offsets(row_counts + future_counts)
    regressors = np.zeros((offsets[-1], len(panel.regressor_names)))
    if panel.regressor_names:
        regressors[concatenate_ranges(offsets[:-1], row_counts)] = panel.regressors[past_rows]
        future = concatenate_ranges(offsets[1:] - future_counts, future_counts)
        regressors[future] = new.regressors[future_rows]
    analogues = replace(
        history,
        keys=new.keys,
        static=new.static,
        countries=new.countries,
        values=history.values * np.repeat(factors, history.lengths),
        regressors=regressors,
        regressor_offsets=offsets,
    )
    return replace(
        panel.concatenate(analogues),
        is_new=np.arange(len(panel) + len(new)) >= len(panel),
        launch_periods=np.r_[panel.first_period, new.first_period],
    )


def _compute_levels(panel: Panel, series: IntArray) -> FloatArray:
    """Return the mean absolute value of each of `series` over its last year."""
    counts = np.minimum(panel.lengths[series], max(round(panel.calendar.periods_per_year), 1))
    values = np.abs(panel.values[concatenate_ranges(panel.offsets[series + 1] - counts, counts)])
    starts = compute_offsets(counts)[:-1]
    known_counts = np.add.reduceat(~np.isnan(values), starts, dtype=np.int64)
    levels: FloatArray = np.add.reduceat(np.nan_to_num(values), starts) / np.maximum(
        known_counts, 1
    )
    return levels


def _encode_attributes(donors: Panel, new: Panel) -> IntArray:
    """Return (attributes, donors + new series) codes. A numeric attribute is binned by rank."""
    attributes = pl.concat([donors.get_attributes(), new.get_attributes()], how="vertical_relaxed")
    numeric = pl.col(pl.Float64)
    bins = attributes.with_columns(numeric.rank() * _NUMERIC_BIN_COUNT // (numeric.count() + 1))
    codes = [column.rank("dense").fill_null(0).to_numpy() for column in bins]
    return np.array(codes, np.int64).reshape(len(codes), len(donors) + len(new))


def _predict_main_effects(y: FloatArray, codes: IntArray, new_codes: IntArray) -> FloatArray:
    """Fit one additive effect per attribute value to `y` by backfitting, and predict new series."""
    size = max(codes.max(initial=0), new_codes.max(initial=0)) + 1
    effects, residuals = np.zeros((len(codes), size)), y - y.mean()
    for _ in range(_BACKFIT_ITERATION_COUNT):
        for effect, column in zip(effects, codes, strict=True):
            counts = np.bincount(column, minlength=size)
            if counts.max() == 1:  # an identifier would absorb what the other attributes explain
                continue
            residuals += effect[column]
            effect[:] = np.bincount(column, residuals, size) / (counts + _PRIOR_SERIES_COUNT)
            residuals -= effect[column]
    predictions: FloatArray = y.mean() + np.take_along_axis(effects, new_codes, axis=1).sum(axis=0)
    # Duan's smearing estimate, for a mean and not a geometric mean.
    return predictions + float(np.log(np.exp(residuals).mean()))


def _find_nearest_donors(
    codes: IntArray,
    new_codes: IntArray,
    levels: FloatArray,
    expected: FloatArray,
    lengths: IntArray,
) -> IntArray:
    """Prefer rare shared attribute values, then a long history and a similar log level."""
    rarity = np.array([np.log(len(levels) / np.bincount(c)[c]) + 1 for c in codes]).reshape(
        codes.shape
    )
    completeness = lengths / lengths.max()
    nearest = []
    for own, level in zip(new_codes.T, expected, strict=True):
        similarity = (rarity * (codes == own[:, None])).sum(axis=0)
        nearest.append(np.argmax(similarity + completeness - 0.2 * np.abs(levels - level)))
    return np.array(nearest, np.int64)
