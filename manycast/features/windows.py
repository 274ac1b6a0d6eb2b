"""Standardized lag windows, from which one model can learn across series of any level and scale."""

from dataclasses import dataclass
from math import log

import numpy as np

from manycast.core.arrays import (
    BoolArray,
    Float32Array,
    FloatArray,
    IntArray,
    compute_offsets,
    concatenate_ranges,
    sum_segments,
)
from manycast.core.kernels import compile_kernel

MIN_WINDOW_LENGTH = 3
_PROFILE_DECAY = 0.75  # per cycle, in the seasonal profile


@dataclass(frozen=True)
class WindowConfig:
    """How lags are represented. The errors of different representations partly cancel."""

    use_logs: bool
    is_short: bool  # fewer lags, from which the seasonal profile is not subtracted

    def count_lags(self, season_lengths: tuple[int, ...]) -> int:
        cycle_length = season_lengths[-1]
        if cycle_length == 1:
            return 6 if self.is_short else 8
        long, short = (8, 4) if 4 < cycle_length < 12 else (4, 3) if cycle_length <= 24 else (2, 1)
        return cycle_length * (short if self.is_short else long)


def list_windows(lengths: IntArray, season_length: int) -> tuple[IntArray, IntArray]:
    """Return the series of every window, and the history length at which it ends.

    A window covers more than a season if its series, of `lengths[series]` points, has two.
    """
    first = np.maximum(MIN_WINDOW_LENGTH, (season_length + 1) * (lengths >= 2 * season_length))
    counts = np.maximum(lengths - first + 1, 0)
    return np.arange(len(lengths)).repeat(counts), concatenate_ranges(first, counts)


class Windows:
    """W windows of ragged `y`: each is the first `ends[w]` points of the series `series[w]`.

    `series` is ascending, and `is_log` flags the series whose logarithms are used. A row of
    `inputs` is the lags, the last four differences, three static features and the profile.
    """

    def __init__(
        self,
        y: FloatArray,
        offsets: IntArray,
        is_log: BoolArray,
        series: IntArray,
        ends: IntArray,
        season_lengths: tuple[int, ...],
        config: WindowConfig,
    ) -> None:
        lengths, lag_count = np.diff(offsets), config.count_lags(season_lengths)
        units = sum_segments(np.abs(y), offsets) / lengths
        units[is_log | (units == 0)] = 1
        self._z = y / units.repeat(lengths)
        np.log(y, out=self._z, where=is_log.repeat(lengths))
        self._next_points, self._series_ends = offsets[series] + ends, offsets[series + 1]
        self.is_log, self.unit = is_log[series], units[series]
        self.offsets = compute_offsets(np.bincount(series, minlength=len(lengths)))  # of windows
        has_profile = not config.is_short and season_lengths[-1] > 1
        self._profile_length = season_lengths[-1] * has_profile
        shape = (len(ends), lag_count + 7 + self._profile_length)
        self.inputs: Float32Array = np.empty(shape, np.float32)
        self._level, self.scale = np.empty(len(ends)), np.empty(len(ends))
        layout = (lag_count, season_lengths[0], self._profile_length)
        outputs = (self.inputs, self._level, self.scale)
        _fill_inputs(self._z, offsets, is_log, self.offsets, ends, *layout, *outputs)

    def _compute_baseline(self, rows: IntArray, steps: IntArray) -> FloatArray:
        if not self._profile_length:
            return self._level[rows]
        columns = steps % self._profile_length - self._profile_length
        return self._level[rows] + 2 * self.scale[rows] * self.inputs[rows, columns]

    def compute_targets(self, horizon: int) -> Float32Array:
        """Return (W, horizon), with NaN past the end of a series."""
        rows, steps = np.arange(len(self.inputs))[:, None], np.arange(horizon)
        points = self._next_points[rows] + steps
        future = np.where(
            points < self._series_ends[rows], self._z.take(points, mode="clip"), np.nan
        )
        targets = (future - self._compute_baseline(rows, steps)) / (2 * self.scale[rows])
        return targets.astype(np.float32)

    def invert_scaling(self, outputs: Float32Array, rows: IntArray, steps: IntArray) -> FloatArray:
        """Return a model's outputs for these windows and steps, in the units of the series."""
        z = self._compute_baseline(rows, steps) + 2 * self.scale[rows] * outputs
        values: FloatArray = np.exp(z, out=z * self.unit[rows], where=self.is_log[rows])
        return values


@compile_kernel
def _fill_inputs(
    z: FloatArray,
    offsets: IntArray,
    is_log: BoolArray,
    window_offsets: IntArray,
    ends: IntArray,
    lag_count: int,
    m: int,
    profile_length: int,
    inputs: Float32Array,
    levels: FloatArray,
    scales: FloatArray,
) -> None:
    lags, profile = np.zeros(lag_count), np.zeros(profile_length)
    for series in range(len(is_log)):
        values = z[offsets[series] : offsets[series + 1]]
        # Cumulative absolute values, differences and seasonal differences.
        sums, lowest, highest = np.zeros((3, len(values) + 1)), values[0], values[0]
        for t, value in enumerate(values):
            sums[0, t + 1] = sums[0, t] + abs(value)
            sums[1, t + 1] = sums[1, t] + abs(value - values[t - 1 if t >= 1 else t])
            sums[2, t + 1] = sums[2, t] + abs(value - values[t - m if t >= m else t])
            lowest, highest = min(lowest, value), max(highest, value)
        min_scale = 1e-4 * (highest - lowest if 0 < highest - lowest < 1 else 1.0)
        for window in range(window_offsets[series], window_offsets[series + 1]):
            end, row = ends[window], inputs[window]
            count = min(end, lag_count)
            start, padding, level = end - count, lag_count - count, 0.0
            size, phase = sums[0, end] - sums[0, start], -padding % m
            for lag in range(padding):  # lags before the start repeat the first season
                lags[lag] = values[min(phase, end - 1)]
                size, phase = size + abs(lags[lag]), phase + 1 if phase + 1 < m else 0
            observed, source = lags[padding:], values[start:end]
            for lag in range(count):
                observed[lag] = source[lag]
            for value in lags[lag_count - m :]:
                level += value
            level, scale = level / m, (sums[1, end] - sums[1, start + 1]) / (count - 1)
            if profile_length and 1 < m < count:
                scale = 0.8 * (sums[2, end] - sums[2, start + m]) / (count - m) + 0.2 * scale
            levels[window], scales[window] = level, (scale := max(scale, min_scale))
            for lag in range(lag_count):
                lags[lag] = (lags[lag] - level) * (1 / scale)
            if profile_length:
                _remove_seasonal_profile(lags, count, profile)
            for lag in range(lag_count):
                row[lag] = 10.0 if lags[lag] > 20 else -10.0 if lags[lag] < -20 else lags[lag] / 2
            for column in range(lag_count, lag_count + 4):
                row[column] = 2 * (row[column - 4] - row[column - 5])
            size = 1.0 if is_log[series] else size / lag_count + 1e-9
            row[lag_count + 4] = log(scale / size + 1e-4) / 2 + 1
            row[lag_count + 5], row[lag_count + 6] = count / lag_count, is_log[series]
            for phase in range(profile_length):
                row[lag_count + 7 + phase] = profile[phase] / 2


@compile_kernel
def _remove_seasonal_profile(lags: FloatArray, count: int, profile: FloatArray) -> None:
    """Fill `profile` with a detrended, exponentially weighted mean of the cycles of `lags`, of
    which the last `count` are observed, and subtract it from them."""
    m, total_weight, first_mean, mean = len(profile), 0.0, 0.0, 0.0
    for start in range(0, len(lags), m):
        cycle, mean = lags[start : start + m], 0.0
        for value in cycle:
            mean += value
        mean /= m
        first_mean = first_mean if start else mean
        total_weight = _PROFILE_DECAY * total_weight + 1
        for phase in range(m):
            profile[phase] = (
                (_PROFILE_DECAY * profile[phase] if start else 0.0) + cycle[phase] - mean
            )
    slope = (mean - first_mean) / max(count - m, m)
    for phase in range(m):
        profile[phase] = profile[phase] / total_weight - slope * (phase - (m - 1) / 2)
    for start in range(0, len(lags), m):
        cycle = lags[start : start + m]
        for phase in range(m):
            cycle[phase] -= profile[phase]
