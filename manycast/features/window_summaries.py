"""Summaries of a lag window for trees, which cannot combine lags linearly as a network does."""

import numpy as np

from manycast.core.arrays import Float32Array, FloatArray, IntArray
from manycast.core.kernels import compile_kernel


def summarize_windows(
    inputs: Float32Array,
    rows: IntArray,
    steps: IntArray,
    lag_count: int,
    season_lengths: tuple[int, int],
) -> Float32Array:
    """Return (len(rows), features) for pairs of a row of `Windows.inputs` and a zero-based step.

    `season_lengths` are the shortest and the longest.
    """
    shortest, m = season_lengths
    if m == 1:
        return np.column_stack([inputs[rows], steps]).astype(np.float32)
    feature_count = 23 + lag_count // m + 6 * (shortest < m)
    summaries = np.empty((len(rows), feature_count), np.float32)
    _fill_summaries(inputs, rows, steps, lag_count, shortest, m, summaries)
    return summaries


@compile_kernel
def _compute_median(values: FloatArray) -> float:
    """Sort a few `values` in place, by insertion, and return their median."""
    for end in range(1, len(values)):
        for index in range(end, 0, -1):
            left, right = values[index - 1], values[index]
            values[index - 1], values[index] = min(left, right), max(left, right)
    return float((values[len(values) // 2] + values[(len(values) - 1) // 2]) / 2)


@compile_kernel
def _fill_summaries(
    inputs: Float32Array,
    rows: IntArray,
    steps: IntArray,
    lag_count: int,
    shortest: int,
    m: int,
    summaries: Float32Array,
) -> None:
    cycle_count = lag_count // m
    work = np.zeros(cycle_count + 14)
    for pair in range(len(rows)):
        window, summary, phase = inputs[rows[pair]], summaries[pair], steps[pair] % m
        lags, profile = window[:lag_count], window[len(window) - m :]
        for column in range(11):  # the last four lags and differences, and the static features
            summary[column] = window[lag_count - 4 + column]
        variation = last_variation = amplitude = 0.0
        for cycle in range(cycle_count):
            values, total, last_variation = lags[cycle * m : (cycle + 1) * m], 0.0, 0.0
            previous = lags[max(cycle * m - 1, 0)]
            for value in values:
                total, last_variation = total + value, last_variation + abs(value - previous)
                previous = value
            variation += last_variation
            summary[11 + cycle] = total / m  # the next column replaces the last, which is near 0
            work[cycle] = values[phase] - total / m
        rest = summary[10 + cycle_count :]
        for column, span in enumerate((2, min(3, m), m // 2)):
            total = 0.0
            for value in lags[lag_count - span :]:
                total += value
            rest[column] = total / span
        for value in profile:
            amplitude += abs(value)
        rest[3], rest[4], rest[5] = variation / (lag_count - 1), last_variation / m, amplitude / m
        rest[6], rest[7] = profile[m - 1], steps[pair]
        rest[8], rest[9] = work[cycle_count - 2], work[cycle_count - 1]
        rest[10], rest[11] = _compute_median(work[:cycle_count]), profile[phase]
        rest[12] = profile[phase - 1] + profile[(phase + 1) % m]
        if shortest == m:
            continue
        # For a season nested in a longer one: the same hour on the last seven days. These reveal
        # a change sooner than the previous week does, if the days are similar.
        count = min(m // shortest, 7)
        deviations, adjusted = work[:count], work[7 : 7 + count]
        for index in range(count):
            back = (count - index) * shortest - phase % shortest
            dissimilarity = profile[m - back] - profile[phase]
            deviations[index] = lags[lag_count - back]
            adjusted[index], rest[18] = deviations[index] + dissimilarity, abs(dissimilarity)
        rest[13], rest[15] = deviations[count - 1], adjusted[count - 1]
        rest[14], rest[16] = _compute_median(deviations[-3:]), _compute_median(adjusted[-3:])
        rest[17] = _compute_median(adjusted)
