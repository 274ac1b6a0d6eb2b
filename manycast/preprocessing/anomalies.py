"""Detect outliers, temporary level shifts and permanent level shifts in one forward pass.

A seasonally adjusted value far from the median of the values before it starts an episode, which is
classified by whether and when the series returns. Non-negative series are on a log scale.
"""

import numpy as np

from manycast.core.arrays import BoolArray, FloatArray, IntArray
from manycast.core.kernels import compile_kernel
from manycast.preprocessing.seasonal_profile import compute_quantile, estimate_season

# The kind of a point. A level shift is marked at its first point.
NORMAL, OUTLIER, TEMPORARY_SHIFT, LEVEL_SHIFT, UNADJUSTED_SHIFT = range(5)

_MIN_LENGTH = 10
_MAX_ZERO_SHARE = 0.3  # above it, demand is intermittent and a large value is normal
_THRESHOLD, _RETURN_BAND = 6, 3  # in standard deviations of the one-step errors
# Minimum absolute log ratios. The last value needs more, since it may start a level shift.
_MIN_OUTLIER_SIZE, _MIN_SHIFT_SIZE, _MIN_LAST_SIZE = np.log(1.3), np.log(1.35), np.log(2)
_MAX_ADJUSTED_RATIO = 10
_RECURRENCE_SHARE = 0.4  # of an episode's size, for another error to count as the same event


@compile_kernel
def detect_anomalies(
    values: FloatArray,
    starts: IntArray,
    lengths: IntArray,
    is_protected: BoolArray,
    season_lengths: IntArray,
    periods_per_year: float,
) -> tuple[IntArray, FloatArray, FloatArray]:
    """Examine the segments of `values` that `starts` and `lengths` (K,) describe.

    No episode starts where `is_protected` is set. Returns three arrays aligned with `values`: the
    kinds, and at each level shift the level before it and after it, seasonally adjusted.
    """
    kinds = np.zeros(len(values), np.int64)
    before, after = np.zeros(len(values)), np.zeros(len(values))
    for fold in range(len(starts)):
        start, end = starts[fold], starts[fold] + lengths[fold]
        while start < end and (values[start] == 0 or np.isnan(values[start])):  # before a launch
            start += 1
        if end - start >= _MIN_LENGTH:
            _detect_in_series(
                values[start:end],
                is_protected[start:end],
                season_lengths,
                periods_per_year,
                kinds[start:end],
                before[start:end],
                after[start:end],
            )
    return kinds, before, after


@compile_kernel
def _detect_in_series(
    y: FloatArray,
    is_protected: BoolArray,
    season_lengths: IntArray,
    periods_per_year: float,
    kinds: IntArray,
    before: FloatArray,
    after: FloatArray,
) -> None:
    n, observed_count, zero_count, is_log = len(y), 0, 0, True
    for value in y:
        observed_count += not np.isnan(value)
        zero_count += value == 0
        is_log &= not value < 0
    m = 1
    for length in season_lengths:
        m = length if n >= 3 * length else m
    is_annual = season_lengths[-1] > 0.9 * periods_per_year
    if observed_count < _MIN_LENGTH or zero_count > _MAX_ZERO_SHARE * observed_count:
        return
    if m < season_lengths[0] and not is_annual:
        return
    z, adjusted, buffer = np.zeros(n), np.zeros(n), np.zeros(n)
    offset = 0.1 * compute_quantile(y, 0.5, buffer)  # keeps the logarithm of 0 finite
    for t in range(n):
        z[t] = np.log(y[t] + offset) if is_log else y[t]
    for _ in range(2):  # the second pass estimates the season without the anomalies of the first
        for t in range(n):
            adjusted[t] = np.nan if OUTLIER <= kinds[t] <= TEMPORARY_SHIFT else z[t]
            kinds[t] = NORMAL
        season = estimate_season(adjusted, m, False)[0] if m > 1 else np.zeros(1)
        for t in range(n):
            adjusted[t] = z[t] - season[t % m]
        arguments = (is_protected, is_log, is_annual, periods_per_year, kinds, before, after)
        if not _scan_episodes(adjusted, season, *arguments) or m == 1:
            break
    for t in range(n if is_log else 0):
        if kinds[t] >= LEVEL_SHIFT:
            before[t], after[t] = np.exp(before[t]) - offset, np.exp(after[t]) - offset
            low, high = min(before[t], after[t]), max(before[t], after[t])
            if not high < _MAX_ADJUSTED_RATIO * low:
                kinds[t] = UNADJUSTED_SHIFT


@compile_kernel
def _scan_episodes(
    z: FloatArray,
    season: FloatArray,
    is_protected: BoolArray,
    is_log: bool,
    is_annual: bool,
    periods_per_year: float,
    kinds: IntArray,
    before: FloatArray,
    after: FloatArray,
) -> bool:
    """Classify the seasonally adjusted `z` (n,). Returns whether there is any anomaly."""
    n, buffer = len(z), np.zeros(len(z))
    window = 3 if periods_per_year < 30 else 5 if periods_per_year < 100 else 7
    errors, sizes, clean = np.zeros(n), np.zeros(n), np.zeros(n)
    for t in range(n):
        errors[t] = z[t] - compute_quantile(z[max(t - window, 0) : max(t, window)], 0.5, buffer)
        sizes[t], clean[t] = abs(errors[t]), z[t]
    sd = compute_quantile(sizes, 0.8, buffer) / 1.28
    if not (is_log or sd > 0):
        return False
    threshold = max(_THRESHOLD * sd, _MIN_OUTLIER_SIZE * is_log)
    min_shift_size = max(threshold, _MIN_SHIFT_SIZE * is_log)
    min_last_size = max(threshold, _MIN_LAST_SIZE) if is_log else 2 * threshold
    max_duration = int(1.5 * periods_per_year) + 2
    last = n - 1
    while np.isnan(z[last]):
        last -= 1
    t, regime_start, has_anomaly = -1, 0, False
    while (t := t + 1) <= last:
        level = z[t] - errors[t]
        if has_anomaly:
            first = max(t - window, regime_start)
            level = compute_quantile(clean[first : first + window], 0.5, buffer)
        deviation, seasonal = z[t] - level, season[t % len(season)]
        if not abs(deviation) > threshold or is_protected[t]:
            continue
        # A large ratio between small values, such as 0 for 5 on a quiet day, is only noise.
        if is_log and abs(np.exp(deviation) - 1) * np.exp(seasonal) < _RETURN_BAND * sd:
            continue
        # The end of a short peak is not a drop, although the latest values are all in the peak.
        first = max(t - max(5 * window, max_duration // 4), regime_start)
        established = compute_quantile(clean[first : max(t, first + 3 * window)], 0.5, buffer)
        if (z[t] - established) / deviation < 0.5:
            continue
        sign, stop = np.sign(deviation), min(t + max_duration, last + 1)
        end = _find_return(z, t, stop, level, _RETURN_BAND * sd, 0.15, window, buffer)
        is_partial = end < 0
        if is_partial:
            end = _find_return(z, t, stop, level, _RETURN_BAND * sd, 0.4, window, buffer)
        is_single = end == t + 1 or t == last
        if is_single and is_annual and _is_seasonal_peak(season, t, deviation):
            continue
        # The seasonal medians already exclude a long episode that recurs in most years.
        checks_years = periods_per_year > 2 and not (is_annual and len(season) > 1 and end > t + 2)
        requires_year = is_annual and t < last
        year = periods_per_year if checks_years else 0.0
        if _is_recurring(errors, t, max(end, t) + window, deviation, year, requires_year):
            continue
        if end > 0:
            depth = 0.0
            for u in range(t, end):
                depth = sign * (z[u] - level) if sign * (z[u] - level) > depth else depth
            if not is_single and depth < min_shift_size:
                continue
            start = t  # a gradual onset belongs to the episode
            while start > max(t - window, regime_start) and not is_single:
                if not sign * (clean[start - 1] - level) > max(_RETURN_BAND * sd, 0.05 * depth):
                    break
                start -= 1
            for u in range(start, end):
                if not np.isnan(z[u]):
                    kinds[u], clean[u] = OUTLIER if end - start < 3 else TEMPORARY_SHIFT, level
            t, regime_start = end - 1, end if is_partial else regime_start
        elif t == last and abs(deviation) > min_last_size:
            kinds[t] = OUTLIER
        else:
            new_level = compute_quantile(z[t : t + window], 0.5, buffer)
            size = abs(new_level - level)
            if size < min_shift_size:
                continue
            settled = min(t + max(max_duration // 3, window), last + 1)
            later = compute_quantile(z[max(settled - window, t) : settled], 0.5, buffer)
            is_step = t + 2 <= last and abs(later - new_level) < max(4 * sd, size / 4)
            kinds[t], regime_start = LEVEL_SHIFT if is_step else UNADJUSTED_SHIFT, t
            before[t], after[t] = level, new_level
        has_anomaly = True
    return has_anomaly


@compile_kernel
def _find_return(
    z: FloatArray,
    start: int,
    stop: int,
    level: float,
    min_band: float,
    depth_share: float,
    window: int,
    buffer: FloatArray,
) -> int:
    """Return the first index before `stop` from which `z` is back at `level`; -1 if none is.

    Back means within `min_band`, or within `depth_share` of the episode's largest deviation.
    """
    sign, depth = np.sign(z[start] - level), 0.0
    for t in range(start, stop):
        deviation, band = sign * (z[t] - level), max(min_band, depth_share * depth)
        depth = deviation if deviation > depth else depth
        if deviation < band and t > start:  # noqa: SIM102 - the median is the costly test
            if sign * (compute_quantile(z[t : t + window], 0.5, buffer) - level) < band:
                return t
    return -1


@compile_kernel
def _is_seasonal_peak(season: FloatArray, t: int, size: float) -> bool:
    """Return whether an error of `size` is an annual peak that is higher than usual, or moved."""
    m = len(season)
    tolerance, seasonal = max(m // 10, 1), season[t % m]
    for nearby in range(t - tolerance, t + tolerance + 1):
        if (season[nearby % m] - seasonal) / size > 0.7:
            return True
    return bool(seasonal / size > _RECURRENCE_SHARE)


@compile_kernel
def _is_recurring(
    errors: FloatArray, start: int, end: int, size: float, year: float, requires_year: bool
) -> bool:
    """Return whether errors like `size`, outside `start` to `end`, are a feature of the series.

    They are if they are frequent, or occur within five weeks of that date in another year, as a
    moving holiday does. `year` is in periods, or 0 to skip that test. With `requires_year`, a date
    that no other year covers is presumed to recur.
    """
    n, run_count, is_in_run = len(errors), 0, False
    tolerance, has_other_year = max(year / 10, 1.0), False
    for t in range(n):
        if start - 2 <= t <= end:
            continue
        is_large = errors[t] / size > 0.5
        run_count += is_large and not is_in_run
        is_in_run = is_large
        if run_count >= 2 + n // 150:
            return True
        if year and abs(t - start) >= year - tolerance:
            distance = abs((t - start + year / 2) % year - year / 2)
            has_other_year |= distance < 1
            if distance <= tolerance and errors[t] / size > _RECURRENCE_SHARE:
                return True
    return year > 0 and requires_year and not has_other_year
