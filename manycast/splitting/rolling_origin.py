"""Rolling-origin evaluation (Tashman, 2000): the cutoffs at which each series is forecast."""

import numpy as np

from manycast.core.arrays import IntArray
from manycast.core.errors import InputError
from manycast.panel.folds import FUTURE, INNER, TEST, VALIDATION, Folds
from manycast.panel.panel import Panel
from schemas.settings import MAX_HORIZON, Settings

MIN_TRAIN_LENGTH = 2
MAX_REFIT_CUTOFFS = 12
MIN_SEASONAL_WINDOW_FREQUENCY = 24  # periods per year; coarser windows span a year anyway
# A panel of few series gets further inner folds, to make up for its small sample of errors.
SMALL_PANEL_SIZE, SMALL_PANEL_INNER_FOLDS = 100, 6
_SPLIT_WEIGHTS = np.array([0.1, 1, 3, 3])  # the importance of each split's accuracy

type _Window = tuple[IntArray, IntArray, int]  # cutoff and horizon per series, and the split


def make_rolling_origin_folds(
    panel: Panel, settings: Settings, horizon: int, origins: IntArray
) -> Folds:
    """Return the inner, validation, test and future folds. The last are cut at `origins` (N,)."""
    end, horizons = panel.last_period, np.full(len(panel), horizon)
    windows: list[_Window] = [(origins, horizons, FUTURE)]
    if holdout := _parse_holdout(panel, end, settings.test, "test"):
        windows.append((*holdout, TEST))
        end = np.minimum(end, holdout[0])
    spacing = _compute_window_spacing(horizon, panel.calendar.season_length)

    def get_cutoff_before(period: IntArray) -> IntArray:
        # Cutoffs lie on a fixed grid, so that appending a period does not move them.
        return (period - horizon + 1) // spacing * spacing - 1

    if holdout := _parse_holdout(panel, end, settings.validation, "validation"):
        windows.append((*holdout, VALIDATION))
    else:
        latest = get_cutoff_before(end)
        windows += [(latest - i * spacing, horizons, VALIDATION) for i in range(settings.windows)]
    window_count = sum(split == VALIDATION for *_, split in windows)
    inner_count = SMALL_PANEL_INNER_FOLDS if len(panel) <= SMALL_PANEL_SIZE else window_count == 1
    for index in range(inner_count if window_count else 0):
        cutoff = get_cutoff_before(windows[-1][0])
        # A fit to less than half of the history does not represent the final fit.
        is_representative = 2 * (cutoff - panel.first_period) >= end - panel.first_period
        is_required = index == 0 and window_count == 1
        windows.append((cutoff, horizon * (is_representative | is_required), INNER))
    if window_count > 1 and panel.calendar.periods_per_year >= MIN_SEASONAL_WINDOW_FREQUENCY:
        index = next(i for i, window in enumerate(windows) if window[2] == VALIDATION)
        index += window_count - 1
        windows[index] = _move_to_previous_year(panel, windows[index], end)
    folds = _assemble_folds(panel, windows)
    _validate_folds(panel, folds, settings)
    return folds


def _compute_window_spacing(horizon: int, season_length: int) -> int:
    """Half a horizon, or one period for short non-seasonal horizons, where data is scarce."""
    return 1 if season_length == 1 and horizon <= 6 else max(horizon // 2, 1)


def _move_to_previous_year(panel: Panel, window: _Window, origins: IntArray) -> _Window:
    """Move the oldest validation window to a year before `origins`, where the history allows it,
    so that the backtests include the season that is being forecast."""
    cutoffs, horizons, split = window
    calendar = panel.calendar
    year = round(calendar.periods_per_year * (1 if calendar.scheme else 364 / 365.25))
    earlier = origins - year
    has_history = earlier - panel.first_period >= np.maximum(year // 2, horizons)
    return np.where(has_history & (earlier < cutoffs), earlier, cutoffs), horizons, split


def _assemble_folds(panel: Panel, windows: list[_Window]) -> Folds:
    cutoffs, horizons, splits = zip(*reversed(windows), strict=True)
    folds = Folds(
        np.repeat(np.arange(len(panel)), len(windows)),
        np.column_stack(cutoffs).ravel(),
        np.column_stack(horizons).ravel(),
        np.tile(splits, len(panel)),
    )
    is_long_enough = folds.cutoff - panel.first_period[folds.series] + 1 >= MIN_TRAIN_LENGTH
    is_backtest = is_long_enough & (folds.horizon > 0) & ~panel.get_new_flags()[folds.series]
    folds = folds[is_backtest | (folds.split == FUTURE)]
    return folds[np.lexsort((folds.split, folds.cutoff, folds.series))]


def _validate_folds(panel: Panel, folds: Folds, settings: Settings) -> None:
    for parameter, split in (("test", TEST), ("validation", VALIDATION)):
        value = getattr(settings, parameter)
        if value not in ("", "0") and split not in folds.split:
            raise InputError(
                f"--{parameter} {value} leaves no series with both {parameter} data and "
                f"{MIN_TRAIN_LENGTH} training points. The longest has {panel.lengths.max()}.",
                parameter,
                value,
            )
    if folds.horizon.max() > MAX_HORIZON:
        raise InputError(f"A test or validation period may have at most {MAX_HORIZON:,} points.")


def _parse_holdout(
    panel: Panel, end: IntArray, value: str, parameter: str
) -> tuple[IntArray, IntArray] | None:
    """Return the cutoff and length of the period up to `end` that a count or a date describes."""
    if value in ("", "0"):
        return None
    # A year such as 2022 is a date, unless the series are long enough for it to be a count.
    if value.isdecimal() and int(value) < max(1000, int(panel.lengths.max())):
        cutoff = end - int(value)
    else:
        try:
            cutoff = np.full(len(panel), panel.calendar.parse_period(value) - 1)
        except InputError as error:
            message = f"--{parameter} takes a number of points or a date. {error}"
            raise InputError(message, parameter, value) from None
    return cutoff, end - cutoff


def select_refit_cutoffs(folds: Folds, first_period: int) -> IntArray:
    """Return the ascending periods at which global models, ensembles and intervals are trained.

    A fold uses the last one at or before its cutoff, so it never sees later data of any series.
    If all series end together, these are the cutoffs. Otherwise they are selected greedily, to
    minimize the share of the panel's history, which begins at `first_period`, that folds lose.
    """
    weights = _SPLIT_WEIGHTS[folds.split]
    cutoffs, index = np.unique(folds.cutoff, return_inverse=True)
    share = np.bincount(index, weights) / weights.sum()
    span = cutoffs - first_period + 1.0
    is_selected = share >= 0.1
    while is_selected.sum() < MAX_REFIT_CUTOFFS:
        latest = np.maximum.accumulate(np.where(is_selected, cutoffs, -np.inf))
        # A fold without any refit cutoff has no global model, which costs more than any loss.
        loss = np.where(np.isfinite(latest), (cutoffs - latest) / span, 4)
        candidates = np.flatnonzero(~is_selected)
        candidates = candidates[:: len(candidates) // 200 + 1]
        gains = [
            float(share[i:] @ np.maximum(loss[i:] - (cutoffs[i:] - cutoffs[i]) / span[i:], 0))
            for i in candidates
        ]
        if not gains or max(gains) < 0.005:
            break
        is_selected[candidates[np.argmax(gains)]] = True
    selected: IntArray = cutoffs[is_selected]
    return selected
