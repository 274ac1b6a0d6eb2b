"""Recent and annual lag features of adjusted series. None reads a value after its origin."""

from dataclasses import dataclass

import numpy as np

from manycast.core.arrays import FloatArray, IntArray, divide_or_nan
from manycast.features.timeline import Timeline

type Features = dict[str, FloatArray]

ANNUAL_PEAK_FEATURES = (
    "year_1_absolute",
    "year_1",
    "year_mean",
    "year_median",
    "same_date",
)  # unsmoothed
_YEAR_COUNT = 3
_PHASE_COUNT = 12
_MAX_RATIO = 12


class WindowMeans:
    """Constant-time means of the non-NaN `values` (T,) in windows within one series."""

    def __init__(self, timeline: Timeline, values: FloatArray) -> None:
        is_known = ~np.isnan(values)
        self.known_points = np.flatnonzero(is_known)
        self.ranks = np.r_[0, np.cumsum(is_known)]  # the known values before each point
        # Integers, so that no sum depends by rounding on the series that precede it.
        fixed_point = (values[is_known].clip(-1e5, 1e5) * 2**24).astype(np.int64)
        self._sums = np.r_[0, np.cumsum(fixed_point)]
        self._first_ranks = self.ranks[timeline.offsets[:-1]]

    def average_latest(self, series: IntArray, ends: IntArray, count: int) -> FloatArray:
        """Average the last `count` known values up to the points `ends`, across any gap."""
        high = self.ranks[ends + 1]
        return self._average(series, high - count, high)

    def average_range(self, series: IntArray, starts: IntArray, ends: IntArray) -> FloatArray:
        return self._average(series, self.ranks[starts.clip(0)], self.ranks[ends + 1])

    def _average(self, series: IntArray, low: IntArray, high: IntArray) -> FloatArray:
        low = np.minimum(np.maximum(low, self._first_ranks[series]), high)
        return divide_or_nan((self._sums[high] - self._sums[low]) / 2**24, high - low)


@dataclass(frozen=True)
class LagRows:
    """n forecasts to make. Points index the timeline, and ratios are to `scales`."""

    series: IntArray
    origins: IntArray  # the last regular point at or before the cutoff
    targets: IntArray
    scales: FloatArray


class LagFeatures:
    """`values` (T,) are adjusted, about 1 in size, and NaN where missing or closed."""

    def __init__(self, timeline: Timeline, values: FloatArray, log_effects: FloatArray) -> None:
        self._timeline, self._values, self._log_effects = timeline, values, log_effects
        self._is_holiday = timeline.holiday_ids >= 0
        self._regular = regular = np.where(self._is_holiday, np.nan, values)
        cycle = timeline.cycles[0]
        self._spans = (
            (1, 2, 3, 5, 8, 13, 26, 52)
            if cycle == 1
            else (1, cycle // 2, *(cycle * k for k in (1, 2, 4, 8, 16, 52)))
        )
        self.level_span = self._spans[4]
        self._radii = (1, 2) if cycle == 1 else (cycle // 2, cycle + cycle // 2)
        self._levels = WindowMeans(timeline, regular)
        self._magnitudes = WindowMeans(timeline, np.abs(regular))
        self._zeros = WindowMeans(timeline, np.where(np.isnan(regular), np.nan, regular == 0))

        points, series = np.arange(len(values)), timeline.series
        starts = timeline.offsets[series]
        previous = self._levels.average_range(series, points - self.level_span, points - 1)
        deviations = (divide_or_nan(values, np.maximum(np.abs(previous), 0.05)) - 1).clip(-3, 3)
        self._changes = {
            lag: np.where(points - lag >= starts, regular - np.roll(regular, lag), np.nan)
            for lag in sorted({1, *timeline.cycles})
        }
        self._noise = {lag: WindowMeans(timeline, np.abs(x)) for lag, x in self._changes.items()}
        self._mean_changes = {lag: WindowMeans(timeline, x) for lag, x in self._changes.items()}
        self._spread = WindowMeans(timeline, np.abs(regular - previous))
        self._holiday_effects = WindowMeans(
            timeline, np.where(self._is_holiday, deviations, np.nan)
        )
        sources = points - timeline.year_lags
        earlier = np.where(sources >= starts, deviations[sources.clip(0)], np.nan)
        self._annual_covariance = WindowMeans(timeline, deviations * earlier)
        self._annual_variance = WindowMeans(timeline, (deviations**2 + earlier**2) / 2)

    def make_rows(self, cutoffs: IntArray, targets: IntArray) -> LagRows:
        """A row's scale is NaN if its series has no regular value up to the point `cutoffs`."""
        series = self._timeline.series[targets]
        known = np.r_[-1, self._levels.known_points][self._levels.ranks[cutoffs + 1]]
        origins = np.maximum(known, self._timeline.offsets[series])
        recent, overall = (
            self._magnitudes.average_latest(series, origins, span)
            for span in (self.level_span, self._spans[-1])
        )
        return LagRows(series, origins, targets, np.maximum(recent, 0.15 * overall + 1e-3))

    def compute(self, rows: LagRows) -> Features:
        series, origins, scales = rows.series, rows.origins, rows.scales
        features = {
            f"mean_{span}": self._levels.average_latest(series, origins, span) / scales
            for span in self._spans
        }
        features |= self._compute_change_features(rows)
        features["zero_share"] = self._zeros.average_latest(series, origins, 2 * self.level_span)
        features["holiday_effect"] = self._holiday_effects.average_latest(series, origins, 10**6)
        features["step"] = (rows.targets - origins).astype(float)
        for cycle in self._timeline.cycles:
            features |= self._compute_phase_features(rows, cycle)
        return features | self._compute_annual_features(rows)

    def find_year_sources(self, rows: LagRows) -> list[IntArray]:
        """Return the points one, two and three years before each target; -1 if not observable."""
        starts, sources = self._timeline.offsets[rows.series], [rows.targets]
        for _ in range(_YEAR_COUNT):
            previous = sources[-1] - self._timeline.year_lags[sources[-1]]
            sources.append(np.where((sources[-1] >= 0) & (previous >= starts), previous, -1))
        return [np.where(points <= rows.origins, points, -1) for points in sources[1:]]

    def _compute_change_features(self, rows: LagRows) -> Features:
        """The size of differences at each cycle's lag, and their latest values."""

        def average(means: WindowMeans, count: int) -> FloatArray:
            return means.average_latest(rows.series, rows.origins, count) / rows.scales

        span = 4 * self.level_span
        noise = {lag: average(means, span) for lag, means in self._noise.items()}
        spread, smallest = average(self._spread, span), np.fmin.reduce(list(noise.values()))
        features = {
            "noise": smallest,
            "recent_noise": divide_or_nan(average(self._noise[1], self.level_span // 2), noise[1]),
        }
        for lag, means in self._mean_changes.items():
            features[f"persistence_{lag}"] = 1 - divide_or_nan(noise[lag], spread)
            for count in (1, self._spans[1], self._spans[2]) if lag > 1 else (self._spans[-2],):
                features[f"change_{lag}_over_{count}"] = average(means, count)
        return features

    def _compute_phase_features(self, rows: LagRows, cycle: int) -> Features:
        """Summarize the latest values at the target's phase of the cycle, in local time."""
        shifts, targets = self._timeline.clock_shifts, rows.targets[:, None]
        first = (rows.targets - rows.origins + cycle - 1) // cycle
        points = targets - cycle * (first[:, None] + np.arange(_PHASE_COUNT))
        if self._timeline.calendar.time_zone:
            points += shifts[targets] - shifts[points.clip(0)]
        starts = self._timeline.offsets[rows.series, None]
        points[(points < starts) | (points > rows.origins[:, None])] = -1
        values = np.where(points >= 0, self._regular[points], np.nan) / rows.scales[:, None]
        is_similar = np.abs(self._log_effects[points] - self._log_effects[targets]) < 0.1
        return {
            f"phase_{cycle}_lag_1": values[:, 0],
            f"phase_{cycle}_lag_2": values[:, 1],
            f"phase_{cycle}_median_4": _compute_medians(values[:, :4]),
            f"phase_{cycle}_median_12": _compute_medians(values),
            f"phase_{cycle}_similar": _compute_medians(np.where(is_similar, values, np.nan)),
        }

    def _compute_annual_features(self, rows: LagRows) -> Features:
        """Earlier years' values at the target, relative to those years' level at the origin."""
        series, origins, targets = rows.series, rows.origins, rows.targets
        starts, year = self._timeline.offsets[series], self._timeline.calendar.periods_per_year
        peaks, narrow, wide, levels = (list[FloatArray]() for _ in range(4))
        for index, sources in enumerate(self.find_year_sources(rows), 1):
            ends = origins - round(index * year)
            level = self._magnitudes.average_latest(series, ends.clip(0), self.level_span)
            # Where the history is too short for that level, the current one stands in for it.
            level = np.where((ends < starts) | np.isnan(level), rows.scales, level)
            levels.append(np.where(sources >= 0, np.maximum(level, 0.2 * rows.scales), np.nan))
            # Last year's holiday says nothing about a regular day.
            is_comparable = self._is_holiday[sources] <= self._is_holiday[targets]
            peaks.append(np.where(is_comparable, self._values[sources], np.nan) / levels[-1])
            for smoothed, radius in zip((narrow, wide), self._radii, strict=True):
                ends = np.minimum(sources + radius, origins)
                smoothed.append(
                    self._levels.average_range(series, sources - radius, ends) / levels[-1]
                )
        dates, same_dates = targets, []
        for level in levels:
            dates = dates - self._timeline.get_date_lags(dates.clip(0))
            is_known = (dates >= starts) & (dates <= origins)
            same_dates.append(np.where(is_known, self._values[dates.clip(0)], np.nan) / level)
        covariance, variance = (
            means.average_latest(series, origins, round(2 * year))
            for means in (self._annual_covariance, self._annual_variance)
        )
        features = {
            "year_1": peaks[0],
            "year_mean": _compute_means(peaks),
            "year_median": _compute_medians(np.column_stack(peaks)),
            "same_date": _compute_medians(np.column_stack(same_dates)),
            "year_1_narrow": narrow[0],
            "year_2_narrow": narrow[1],
            "year_narrow": _compute_means(narrow),
            "year_wide": _compute_means(wide),
            "year_1_absolute": peaks[0] * levels[0] / rows.scales,
            "year_1_level": levels[0] / rows.scales,
            "year_absolute": _compute_means([x * y for x, y in zip(narrow, levels, strict=True)])
            / rows.scales,
        }
        features = {name: x.clip(-_MAX_RATIO, _MAX_RATIO) for name, x in features.items()}
        return features | {"annual_correlation": divide_or_nan(covariance, variance)}


def _compute_means(columns: list[FloatArray]) -> FloatArray:
    return divide_or_nan(np.nansum(columns, axis=0), (~np.isnan(columns)).sum(axis=0))


def _compute_medians(values: FloatArray) -> FloatArray:
    """`np.nanmedian` over the last axis of (n, k), which is ten times slower for a small k."""
    ordered, rows = np.sort(values, axis=1), np.arange(len(values))
    counts = values.shape[1] - np.isnan(values).sum(axis=1)
    medians: FloatArray = (ordered[rows, (counts - 1) // 2] + ordered[rows, counts // 2]) / 2
    return medians
