"""A seasonal component made of medians, which tolerates gaps and anomalies.

Numba invalidates its cache by the caller's file: after an edit here, touch `anomalies.py` and
`imputation.py` too.
"""

import numpy as np

from manycast.core.arrays import FloatArray
from manycast.core.kernels import compile_kernel


@compile_kernel
def compute_quantile(values: FloatArray, probability: float, buffer: FloatArray) -> float:
    """Return the quantile of `values` without its NaN; NaN if none is left.

    `buffer` is scratch space, and may be `values` itself. `np.nanquantile` allocates on every call.
    """
    count = 0
    for index in range(len(values)):
        if not np.isnan(values[index]):
            buffer[count] = values[index]
            count += 1
    if count == 0:
        return np.nan
    position = probability * (count - 1)
    rank, low, high = int(position), 0, count - 1
    while low < high:  # Hoare's selection
        pivot, left, right = buffer[rank], low, high
        while left <= right:
            while buffer[left] < pivot:
                left += 1
            while buffer[right] > pivot:
                right -= 1
            if left <= right:
                buffer[left], buffer[right] = buffer[right], buffer[left]
                left, right = left + 1, right - 1
        if right < rank:
            low = left
        if rank < left:
            high = right
    successor = buffer[count - 1]
    for index in range(rank + 1, count):
        successor = min(successor, buffer[index])
    return float(buffer[rank] + (position - rank) * (successor - buffer[rank]))


@compile_kernel
def interpolate_in_place(values: FloatArray) -> None:
    """Interpolate NaN linearly. Leading and trailing NaN repeat the nearest value."""
    previous = -1
    for index in range(len(values)):
        if not np.isnan(values[index]):
            for gap in range(previous + 1, index):
                values[gap] = values[index]
                if previous >= 0:
                    share = (index - gap) / (index - previous)
                    values[gap] += share * (values[previous] - values[index])
            previous = index
    for gap in range(previous + 1, len(values)):
        values[gap] = values[previous]


@compile_kernel
def estimate_season(
    y: FloatArray, season_length: int, is_refined: bool
) -> tuple[FloatArray, float]:
    """Return the additive season (season_length,) in phase with `y[0]`, and its adjusted R².

    The trend joins the medians of consecutive seasons. `y` (n,) must span two, and may hold NaN.
    Gaps bias those medians, so with `is_refined` they are iterated on seasonally adjusted values.
    """
    n, m = len(y), season_length
    block_count, first = n // m, n % m
    season, levels, work, buffer = np.zeros(m), np.zeros(block_count), np.zeros(n), np.zeros(n)
    for _ in range(3 if is_refined else 1):
        for t in range(n):
            work[t] = y[t] - season[t % m]
        for block in range(block_count):
            start, observed_count = first + block * m, 0
            for t in range(start, start + m):
                observed_count += not np.isnan(y[t])
            level = compute_quantile(work[start : start + m], 0.5, buffer)
            levels[block] = level if 3 * observed_count > m else np.nan
        interpolate_in_place(levels)
        for t in range(n):
            position = (t - first - (m - 1) / 2) / m
            block = min(max(int(position), 0), block_count - 2)
            slope = levels[block + 1] - levels[block]
            work[t] = y[t] - levels[block] - (position - block) * slope
        for phase in range(m):
            count = (n - phase + m - 1) // m
            for index in range(count):
                buffer[index] = work[phase + index * m]
            season[phase] = compute_quantile(buffer[:count], 0.5, buffer)
        interpolate_in_place(season)
        if np.isnan(season[0]):
            return np.zeros(m), 0.0
    total, residual, count, mean = 0.0, 0.0, 0, 0.0
    for t in range(n):
        if not np.isnan(y[t]):
            total += work[t] ** 2
            residual += (work[t] - season[t % m]) ** 2
            count += 1
    for phase in range(m):
        mean += season[phase] / m
    for phase in range(m):
        season[phase] -= mean
    if count < m + 3 or total == 0:
        return season, 0.0
    return season, 1 - residual / total * count / (count - m)
