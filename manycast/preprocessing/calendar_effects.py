"""Period length, trading days and Easter in monthly and quarterly totals (Bell and Hillmer, 1983).

An effect is used only for a fold whose own history shows it.
"""

import numpy as np
from dateutil.easter import easter

from manycast.calendars import Calendar
from manycast.core.arrays import FloatArray, IntArray
from manycast.core.kernels import compile_kernel

# Double differencing inflates t statistics by about 1.5, so this is a true value near 4.
_MIN_T_STATISTIC = 6
_EASTER_WINDOW = 8  # days of shopping or travel that end on Easter Sunday


def has_calendar_effects(calendar: Calendar) -> bool:
    """Return whether periods are shorter than a year and differ in their days."""
    is_uneven = calendar.unit == "month" or calendar.scheme is not None
    return is_uneven and calendar.season_length == calendar.periods_per_year >= 4


def build_calendar_features(calendar: Calendar, periods: IntArray) -> FloatArray:
    """Return (4, n): log length, excess weekdays, Easter Sunday, and the share of Easter week."""
    first_days, day_counts = calendar.to_day_ranges(periods)
    starts, ends = first_days.astype("M8[D]"), (first_days + day_counts).astype("M8[D]")
    years = np.unique(starts.astype("M8[Y]").astype(np.int64) + 1970).clip(1, 9999)
    sundays = np.array([easter(year) for year in years.tolist()], "M8[D]")
    days = (sundays[:, None] + np.arange(1 - _EASTER_WINDOW, 1).astype("m8[D]")).ravel()
    features = [
        np.log(day_counts * calendar.periods_per_year / 365.25),
        np.busday_count(starts, ends) - 5 / 7 * day_counts,
        np.searchsorted(sundays, ends) - np.searchsorted(sundays, starts),
        (np.searchsorted(days, ends) - np.searchsorted(days, starts)) / _EASTER_WINDOW,
    ]
    return np.array(features)


@compile_kernel
def estimate_calendar_coefficients(
    values: FloatArray,
    starts: IntArray,
    lengths: IntArray,
    features: FloatArray,
    feature_starts: IntArray,
    season_length: int,
) -> FloatArray:
    """Return (K, 4): each feature's effect on the logarithm of each segment of `values`.

    Segment `k` begins at column `feature_starts[k]` of `features`. Forward selection on seasonal
    and first differences; the effect of period length is either 0 or exactly 1.
    """
    m, coefficients = season_length, np.zeros((len(starts), len(features)))
    differenced = np.zeros(features.shape)
    for row in range(len(features)):
        for t in range(m + 1, features.shape[1]):
            x = features[row]
            differenced[row, t] = x[t] - x[t - 1] - x[t - m] + x[t - m - 1]
    for fold in range(len(starts)):
        n, first = lengths[fold], feature_starts[fold]
        z, residuals, is_positive = np.zeros(n), np.zeros(n), True
        for t in range(n):
            is_positive &= not values[starts[fold] + t] <= 0
            z[t] = np.log(values[starts[fold] + t])
        if not is_positive or n < m:
            continue
        # Before any leap year, the evidence is that daily rates are much smoother than totals.
        raw, per_day = 0.0, 0.0
        for t in range(2, n):
            x, curvature = features[0, first + t - 2 :], z[t] - 2 * z[t - 1] + z[t - 2]
            if not np.isnan(curvature):
                raw += curvature**2
                per_day += (curvature - x[2] + 2 * x[1] - x[0]) ** 2
        coefficients[fold, 0] = per_day < raw / (2 if n >= 3 * m else 4) and m > 4
        for t in range(m + 1, n):
            residuals[t] = z[t] - z[t - 1] - z[t - m] + z[t - m - 1]
            residuals[t] -= coefficients[fold, 0] * differenced[0, first + t]
        for _ in range(3 if n >= 3 * m else 0):
            best_row, best_slope, best_t_squared = -1, 0.0, float(_MIN_T_STATISTIC**2)
            for row in range(len(features)):
                xx, xy, yy, count = 0.0, 0.0, 0.0, 0
                for t in range(m + 1, n):
                    if not np.isnan(residuals[t]):
                        xx += differenced[row, first + t] ** 2
                        xy += differenced[row, first + t] * residuals[t]
                        yy += residuals[t] ** 2
                        count += 1
                slope = xy / xx
                t_squared = slope * xy / max(yy - slope * xy, 1e-20) * (count - 2)
                if row == 0:  # a test of 1 against 0, which needs less evidence than any slope
                    is_plausible = 0.5 < slope < 1.5 and not coefficients[fold, 0]
                    slope, t_squared = 1.0, 2 * t_squared * is_plausible
                if xx > 1e-12 and count >= 8 and t_squared > best_t_squared:
                    best_row, best_slope, best_t_squared = row, slope, t_squared
            if best_row < 0:
                break
            coefficients[fold, best_row] += best_slope
            for t in range(m + 1, n):
                residuals[t] -= best_slope * differenced[best_row, first + t]
    return coefficients
