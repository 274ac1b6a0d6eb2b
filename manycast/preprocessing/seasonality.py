"""Classical seasonal decomposition, for seasonal adjustment before a non-seasonal fit."""

from math import sqrt, tanh

import numpy as np

from manycast.core.arrays import FloatArray
from manycast.core.kernels import compile_kernel


@compile_kernel
def is_seasonal(y: FloatArray, season_length: int) -> bool:
    """The Theta method's test: is the seasonal autocorrelation of `y` (n,) significant at 90%?

    With under four seasons that test misses even a sine wave, so a series also passes if its
    detrended seasons are strongly correlated.
    """
    m, n = season_length, len(y)
    if m < 2 or n < 2 * m:
        return False
    mean, covariances = 0.0, np.zeros(m + 1)
    for t in range(n):
        mean += y[t] / n
    for t in range(n):
        centred, later = y[t] - mean, y[t : t + m + 1]
        for lag in range(len(later)):
            covariances[lag] += centred * (later[lag] - mean)
    variance = 1 / n
    for lag in range(1, m):
        variance += 2 * (covariances[lag] / covariances[0]) ** 2 / n
    if abs(covariances[m] / covariances[0]) > 1.645 * sqrt(variance):
        return True
    count, early_mean, late_mean = n - m, 0.0, 0.0
    for t in range(count):
        early_mean += y[t] / count
        late_mean += y[t + m] / count
    product = early_squares = late_squares = 0.0
    for t in range(count):
        trend = (late_mean - early_mean) / m * (t - (count - 1) / 2)
        early, late = y[t] - early_mean - trend, y[t + m] - late_mean - trend
        product += early * late
        early_squares += early * early
        late_squares += late * late
    correlation = product / (sqrt(early_squares) * sqrt(late_squares))
    return correlation > max(0.7, tanh(2.5 / sqrt(max(count - 3, 1))))


@compile_kernel
def compute_seasonal_indices(y: FloatArray, season_length: int, multiplicative: bool) -> FloatArray:
    """Return (season_length,) indices, in phase with `y[0]`. `y` must span two seasons."""
    m, radius = season_length, season_length // 2
    indices, counts = np.zeros(m), np.zeros(m)
    for t in range(radius, len(y) - radius):
        total = 0.0 if m % 2 else -(y[t - radius] + y[t + radius]) / 2
        for value in y[t - radius : t + radius + 1]:
            total += value
        indices[t % m] += y[t] / (total / m) if multiplicative else y[t] - total / m
        counts[t % m] += 1
    mean = 0.0
    for phase in range(m):
        indices[phase] /= counts[phase]
        mean += indices[phase] / m
    for phase in range(m):
        indices[phase] = indices[phase] / mean if multiplicative else indices[phase] - mean
    return indices
