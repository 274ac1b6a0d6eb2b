"""The scale by which errors of different series and steps become comparable."""

import numpy as np

from manycast.core.arrays import BoolArray, FloatArray, divide_or_nan
from manycast.intervals.fold_profiles import SMOOTH, FoldProfiles
from manycast.models.formulas import get_steps
from manycast.panel.forecast_batch import ForecastBatch
from manycast.panel.partition import Partition

# The error grows as this power of the forecast's level: 0.5 for Poisson noise, 1 for log-normal.
_LEVEL_EXPONENT = 0.7


def get_standard_errors(partition: Partition, forecasts: ForecastBatch) -> FloatArray:
    """Return (K, H): the model's standard errors, or a random walk's where it has none."""
    statistics = partition.statistics
    latest = np.abs(statistics.interpolated[statistics.offsets[1:] - 1])
    mae = np.where(np.isnan(statistics.naive_scale), latest / 2, statistics.naive_scale)
    random_walk = 1.25 * mae[:, None] * np.sqrt(get_steps(partition.max_horizon))
    return np.where(np.isnan(forecasts.standard_error), random_walk, forecasts.standard_error)


def get_closed_flags(forecasts: ForecastBatch) -> BoolArray:
    """Return (K, H): whether the model is certain that a step is zero, as on a closed day."""
    is_closed: BoolArray = (forecasts.point == 0) & (forecasts.standard_error == 0)
    return is_closed


def widen_new_series(partition: Partition, point: FloatArray, scale: FloatArray) -> FloatArray:
    """Return `scale` (K, H), plus the uncertain level of series whose history is borrowed."""
    is_new = partition.panel.get_new_flags()[partition.folds.series, None]
    return np.where(is_new, np.hypot(1.5 * scale, 0.5 * point), scale) if is_new.any() else scale


def compute_error_scale(
    partition: Partition, forecasts: ForecastBatch, profiles: FoldProfiles
) -> tuple[FloatArray, FloatArray]:
    """Return the scale at the folds' recent level, and its factor for the forecast's level.

    Both are (K, H). The first does not decrease with the step, and the second is 0 on closed steps.
    A model's standard error is too small after a lucky fit and too large after one shock, so the
    scale is its weighted geometric mean with a robust scale that does not depend on the model.
    The exponents were tuned on validation folds.
    """
    statistics, steps = partition.statistics, get_steps(partition.max_horizon)
    season_length, is_closed = partition.panel.calendar.season_length, get_closed_flags(forecasts)
    minimum = 0.25 * np.nan_to_num(statistics.naive_scale)[:, None]
    extent = np.fmax(
        (statistics.train_max - statistics.train_min)[:, None], np.abs(forecasts.point)
    )
    own, level_factor = get_standard_errors(partition, forecasts), np.where(is_closed, 0.0, 1.0)
    if season_length > 1:
        ratio = divide_or_nan(np.maximum(forecasts.point, 0), profiles.recent_level[:, None])
        log_level = np.log((np.minimum(np.where(np.isnan(ratio), 1, ratio), 10) + 0.05) / 1.05)
        own = own * np.exp(-_estimate_elasticity(own, log_level) * log_level)
        level_factor *= np.exp(_LEVEL_EXPONENT * log_level)
    own = np.clip(own, minimum, extent * np.sqrt(steps))
    robust = statistics.robust_scale[:, None] * np.sqrt(np.ceil(steps / season_length))
    # Clipped, for series whose differences are nearly all zero or all trend.
    correction = np.clip(np.nan_to_num(divide_or_nan(robust, own), nan=1), 0.25, 4) ** 0.4
    # Inflate the scale for short series, and for volatility clustering.
    exponent = np.where(profiles.noise_class == SMOOTH, 0.5, 0.25)
    short_history_factor = np.exp(exponent * np.minimum(season_length / partition.lengths, 1))
    volatility_ratio = np.nan_to_num(statistics.compute_volatility_ratio(forecasts.fitted), nan=1)
    volatility_factor = np.clip(volatility_ratio, 0.2, 5) ** 0.4
    scale = own * correction * (short_history_factor * volatility_factor)[:, None]
    scale[is_closed] = 0
    return np.maximum.accumulate(scale, axis=1), level_factor


def _estimate_elasticity(standard_errors: FloatArray, log_level: FloatArray) -> FloatArray:
    """Return (K, 1): the power of the level that the standard errors already follow, 0 to 1.

    This is a ridge regression of step-to-step changes, with a prior of 0.5.
    """
    with np.errstate(all="ignore"):
        changes = np.diff(np.log(standard_errors))
    is_known = np.isfinite(changes)
    x, y = np.where(is_known, np.diff(log_level), 0), np.where(is_known, changes, 0)
    slope: FloatArray = ((x * y).sum(axis=1) + 0.01) / ((x * x).sum(axis=1) + 0.02)
    return np.clip(slope, 0, 1)[:, None]
