"""Prepare folds for models with the tag `uses_adjusted_history`, and restore their forecasts.

The steps are: regressors' effects, anomalies, calendar effects and imputation. Together they give
an adjusted history, for which `actual = adjusted * factor + shift`.
"""

from dataclasses import dataclass, field

import numpy as np

from manycast.calendars import Calendar
from manycast.core.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    compute_offsets,
    concatenate_ranges,
)
from manycast.panel.forecast_batch import EFFECT_PREFIX, ForecastBatch
from manycast.panel.panel import Panel
from manycast.preprocessing import anomalies, calendar_effects, local_time
from manycast.preprocessing.imputation import impute_segments
from manycast.preprocessing.regressor_effects import estimate_regressor_effects
from manycast.preprocessing.regressors import encode_regressors, get_encoded_columns

_MAX_HISTORY_LENGTH, _MIN_HISTORY_SEASONS = 3000, 6


@dataclass
class AdjustedFolds:
    """K folds. The ragged arrays hold each fold's latest `lengths` points, then its horizon."""

    offsets: IntArray  # (K + 1,)
    lengths: IntArray  # (K,)
    y: FloatArray  # the adjusted history, without gaps
    factor: FloatArray
    shift: FloatArray
    kinds: IntArray  # from `anomalies`
    level_shifts: dict[int, tuple[float, float]] = field(default_factory=dict)  # by point
    # By fold, (horizon, regressors): each regressor's effect is `adjusted * slope + intercept`.
    effects: dict[int, tuple[FloatArray, FloatArray]] = field(default_factory=dict)

    @property
    def cutoff_ends(self) -> IntArray:
        """(K,) the index after each fold's last training point."""
        return self.offsets[:-1] + self.lengths

    def get_history(self, fold: int) -> FloatArray:
        """Return a view of the fold's adjusted training data."""
        return self.y[self.offsets[fold] :][: self.lengths[fold]]

    def restore_forecasts(
        self, forecasts: ForecastBatch, folds: IntArray, skipped: IntArray, names: tuple[str, ...]
    ) -> None:
        """Undo the adjustments in the `forecasts` of `folds`, in place, and output the effects.

        The forecasts start `skipped` (len(folds),) periods before each cutoff. `names` are the
        regressors'.
        """
        origins, step_count = self.cutoff_ends[folds] - skipped, forecasts.point.shape[1]
        points = np.minimum(origins[:, None] + np.arange(step_count), len(self.y) - 1)
        factor, shift, adjusted = self.factor[points], self.shift[points], forecasts.point.copy()
        for values in (forecasts.point, *forecasts.outputs.values()):
            values[:] = values * factor + shift
        forecasts.standard_error[:] = np.where(factor == 0, 0, forecasts.standard_error * factor)
        lengths = np.diff(forecasts.offsets)
        past = concatenate_ranges(origins - lengths, lengths)
        forecasts.fitted[:] = forecasts.fitted * self.factor[past] + self.shift[past]
        for row, fold in enumerate(folds.tolist() if self.effects else ()):
            future = adjusted[row, skipped[row] :, None]
            slopes, intercepts = (x[: len(future)] for x in self.effects[fold])
            effects = future[: len(slopes)] * slopes + intercepts
            for name, effect in zip(names, effects.T, strict=True):
                output = forecasts.get_output(EFFECT_PREFIX + name)
                output[row, skipped[row] :][: len(effect)] = effect


@np.errstate(all="ignore")
def adjust_folds(
    panel: Panel, series: IntArray, train_lengths: IntArray, horizon: int
) -> AdjustedFolds:
    """Adjust the first `train_lengths` (K,) points of the panel's `series` (K,).

    No target value after those points is read.
    """
    calendar, season_lengths = panel.calendar, np.array(panel.calendar.season_lengths)
    first_points = _find_window_starts(panel, series, train_lengths)
    lengths = train_lengths - first_points
    offsets = compute_offsets(lengths + horizon)
    starts, y = offsets[:-1].copy(), np.full(offsets[-1], np.nan)
    source = concatenate_ranges(panel.offsets[series] + first_points, lengths)
    y[concatenate_ranges(starts, lengths)] = panel.values[source]
    y[~np.isfinite(y)] = np.nan
    folds = AdjustedFolds(
        offsets, lengths, y, np.ones(len(y)), np.zeros(len(y)), np.zeros(0, np.int64)
    )
    is_protected = np.zeros(len(y), bool)
    if panel.regressor_names:
        _remove_regressor_effects(folds, panel, series, first_points, is_protected)
    first_periods, year = (
        panel.first_period[series] + first_points,
        float(calendar.periods_per_year),
    )
    to_local, to_utc = _index_local_time(folds, calendar, first_periods)
    detected = anomalies.detect_anomalies(
        y[to_local], starts, lengths, is_protected[to_local], season_lengths, year
    )
    folds.kinds, before, after = detected[0][to_utc], detected[1][to_utc], detected[2][to_utc]
    folds.kinds[np.isnan(y)] = anomalies.NORMAL
    _remove_anomalies(folds, before, after)
    if calendar_effects.has_calendar_effects(calendar) and len(series):
        _remove_calendar_effects(folds, calendar, first_periods)
    imputed = y[to_local]
    impute_segments(imputed, starts, lengths, season_lengths)
    np.copyto(y, imputed[to_utc], where=np.isnan(y))
    return folds


def _index_local_time(
    folds: AdjustedFolds, calendar: Calendar, first_periods: IntArray
) -> tuple[IntArray, IntArray] | tuple[slice, slice]:
    """Return the index that aligns the ragged arrays on local time, and its inverse."""
    if not local_time.has_clock_changes(calendar):
        return slice(None), slice(None)
    to_local, to_utc = np.arange(len(folds.y)), np.arange(len(folds.y))
    periods = concatenate_ranges(first_periods, np.diff(folds.offsets))
    utc_offsets = local_time.compute_utc_offsets(calendar, periods)
    for fold, start in enumerate(folds.offsets[:-1].tolist()):
        past = slice(start, start + folds.lengths[fold])
        if changes := local_time.find_clock_changes(folds.y[past], utc_offsets[past], calendar):
            to_local[past] = start + changes.get_positions(-1)
            to_utc[past] = start + changes.get_positions(1)
    return to_local, to_utc


def _find_window_starts(panel: Panel, series: IntArray, train_lengths: IntArray) -> IntArray:
    """Return (K,): the first point of each series to adjust, counted from its last observation."""
    limit = max(_MAX_HISTORY_LENGTH, _MIN_HISTORY_SEASONS * panel.calendar.season_lengths[-1])
    if not (train_lengths > limit).any():
        return np.zeros_like(train_lengths)
    observed, starts = np.flatnonzero(~np.isnan(panel.values)), panel.offsets[series]
    last = observed[np.searchsorted(observed, starts + train_lengths) - 1]
    return np.maximum(last + 1 - starts - limit, 0)


def _remove_regressor_effects(
    folds: AdjustedFolds,
    panel: Panel,
    series: IntArray,
    first_points: IntArray,
    is_protected: BoolArray,
) -> None:
    columns = [column for column, _ in get_encoded_columns(panel)]
    sums_by_regressor = np.eye(len(panel.regressor_names))[columns]
    for fold, index in enumerate(series.tolist()):
        points, n = slice(*folds.offsets[fold : fold + 2]), folds.lengths[fold]
        y, factor, shift = folds.y[points], folds.factor[points], folds.shift[points]
        start, end = panel.regressor_offsets[index : index + 2]
        known = panel.regressors[start + first_points[fold] : end][: len(y)]
        regressors = np.full((len(y), len(columns)), np.nan)
        regressors[: len(known)] = encode_regressors(panel, known)
        fit = estimate_regressor_effects(y[:n], regressors, panel.calendar.season_lengths)
        total, is_closed = fit.terms.sum(axis=1), fit.closing_columns.any(axis=1)
        slopes, intercepts = np.zeros_like(fit.terms[n:]), fit.terms[n:]
        if fit.is_log:  # the joint effect is shared in proportion to the terms
            factor[:] = np.exp(total)
            ratio = np.where(total == 0, 1, np.expm1(total) / total)
            slopes, intercepts = fit.terms[n:] * ratio[n:, None], slopes
        else:
            shift[:] = total
        y[:] = np.where(is_closed, np.nan, (y - shift) / factor)
        factor[is_closed] = shift[is_closed] = 0
        is_closed, closing = is_closed[n:], fit.closing_columns[n:][is_closed[n:]]
        slopes[is_closed] = -(closing / closing.sum(axis=1, keepdims=True))
        intercepts[is_closed] = 0
        folds.effects[fold] = slopes @ sums_by_regressor, intercepts @ sums_by_regressor
        is_protected[points][:n] = fit.is_rare


def _remove_anomalies(folds: AdjustedFolds, before: FloatArray, after: FloatArray) -> None:
    """Mask outliers and temporary shifts, and move the history before a shift to the new level."""
    kinds = folds.kinds
    flagged = np.flatnonzero(kinds)
    shifts = flagged[kinds[flagged] >= anomalies.LEVEL_SHIFT]
    shifted_folds = np.searchsorted(folds.offsets, shifts, "right") - 1
    # Adjusting for only one of two opposite shifts would misplace the history before both.
    is_adjustable = ~np.isin(shifted_folds, shifted_folds[kinds[shifts] > anomalies.LEVEL_SHIFT])
    kinds[shifts[~is_adjustable]] = anomalies.UNADJUSTED_SHIFT
    for point, fold in zip(shifts.tolist(), shifted_folds.tolist(), strict=True):
        folds.level_shifts[point] = before[point], after[point]
        if kinds[point] != anomalies.LEVEL_SHIFT:
            continue
        past = slice(folds.offsets[fold], point)
        if np.nanmin(folds.get_history(fold)) >= 0 and min(before[point], after[point]) > 0:
            folds.y[past] *= after[point] / before[point]
            folds.factor[past] *= before[point] / after[point]
        else:
            folds.y[past] += after[point] - before[point]
            folds.shift[past] -= (after[point] - before[point]) * folds.factor[past]
    folds.y[flagged[kinds[flagged] < anomalies.LEVEL_SHIFT]] = np.nan


def _remove_calendar_effects(
    folds: AdjustedFolds, calendar: Calendar, first_periods: IntArray
) -> None:
    sizes, columns = np.diff(folds.offsets), first_periods - first_periods.min()
    periods = first_periods.min() + np.arange((columns + sizes).max())
    features = calendar_effects.build_calendar_features(calendar, periods)
    starts, season_length = folds.offsets[:-1].copy(), calendar.season_length
    coefficients = calendar_effects.estimate_calendar_coefficients(
        folds.y, starts, folds.lengths, features, columns, season_length
    )
    used = np.flatnonzero(coefficients.any(axis=1))
    points = concatenate_ranges(starts[used], sizes[used])
    terms = features.T[concatenate_ranges(columns[used], sizes[used])]
    factor = np.exp((terms * np.repeat(coefficients[used], sizes[used], axis=0)).sum(axis=1))
    folds.y[points] /= factor
    folds.factor[points] *= factor
    for fold in used.tolist() if folds.effects else ():
        future = folds.factor[folds.cutoff_ends[fold] : folds.offsets[fold + 1]]
        rows = features[:, columns[fold] + folds.lengths[fold] :][:, : len(future)]
        folds.effects[fold][0][:] *= np.exp(coefficients[fold] @ rows)[:, None]
