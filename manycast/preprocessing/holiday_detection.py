"""Choose a holiday calendar from the data: the one whose holidays are its unusual days."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import ndtri

from manycast.calendars.epoch import DAY, to_first_days, to_months
from manycast.calendars.holidays import EASTER, NO_COUNTRY, get_holidays
from manycast.core.arrays import FloatArray, IntArray, concatenate_ranges, divide_or_nan
from manycast.panel.panel import Panel

# The largest economies, in order of preference among equally supported calendars.
CANDIDATE_COUNTRIES = (
    *("US", "GB-ENG", "DE", "FR", "IT", "ES", "CA", "AU", "JP", "CN", "IN", "BR", "MX", "KR", "NL"),
    *("BE", "CH-ZH", "AT", "SE", "NO", "DK", "FI", "IE", "PT", "PL", "CZ", "HU", "RO", "GR", "TR"),
    *("RU", "UA", "IL", "SA", "AE", "ZA", "ID", "TH", "SG", "NZ", "AR", "CL", "CO", "EC", "PE"),
)
_MIN_Z_SCORE = 4.5  # among 45 calendars, chance exceeds this in about one panel in 5,000
_MIN_HOLIDAY_COUNT = 4
_MAX_SERIES_COUNT, _MAX_DAY_COUNT, _MIN_DAY_COUNT = 100, 1500, 180
_NEIGHBOUR_WEEKS = 3


def detect_country(panel: Panel, cutoff: int) -> str:
    """Return the calendar that daily or finer data up to the period `cutoff` clearly supports."""
    if panel.calendar.periods_per_year < 200:
        return NO_COUNTRY
    days, scores = _score_days(panel, cutoff)
    day_of_year = days - to_first_days(to_months(days * DAY) // 12 * 12)
    # Christmas and New Year are shared by too many calendars to tell them apart.
    is_used = ~np.isnan(scores) & (day_of_year > 1) & (day_of_year < 355)
    days, scores = days[is_used], scores[is_used]
    if len(days) < _MIN_DAY_COUNT:
        return NO_COUNTRY
    ordered = np.sort(scores)
    ranks = (np.searchsorted(ordered, scores) + np.searchsorted(ordered, scores, "right")) / 2
    normal_scores = ndtri(ranks / len(days))
    # Without many unusual days there is nothing to explain, and no calendar needs loading.
    median, upper = np.quantile(scores, [0.5, 0.9])
    if np.count_nonzero(scores > upper + 0.7 * (upper - median) + 1e-9) < _MIN_HOLIDAY_COUNT:
        return NO_COUNTRY
    z_scores = []
    for country in CANDIDATE_COUNTRIES:
        holidays = get_holidays(country, int(days[0]), int(days[-1]))
        is_holiday = np.isin(days, holidays.days[np.array(holidays.names) != EASTER])
        count = int(is_holiday.sum())
        total = (normal_scores - normal_scores.mean())[is_holiday].sum()
        z_scores.append(total / np.sqrt(count) if count >= _MIN_HOLIDAY_COUNT else 0)
    best = int(np.argmax(z_scores))
    return CANDIDATE_COUNTRIES[best] if z_scores[best] >= _MIN_Z_SCORE else NO_COUNTRY


def _score_days(panel: Panel, cutoff: int) -> tuple[IntArray, FloatArray]:
    """Return day numbers, and how far a sample of series is from that weekday's usual value."""
    periods_per_day = panel.calendar.periods_per_year / 365
    first = np.maximum(panel.first_period, cutoff - round(_MAX_DAY_COUNT * periods_per_day))
    lengths = np.minimum(panel.last_period, cutoff) - first + 1
    series = np.flatnonzero((lengths > 0) & ~panel.get_new_flags())
    series = series[:: len(series) // _MAX_SERIES_COUNT + 1]
    if not len(series):
        return np.zeros(0, np.int64), np.zeros(0)
    first, lengths = first[series], lengths[series]
    starts = panel.offsets[series] + first - panel.first_period[series]
    values = panel.values[concatenate_ranges(starts, lengths)]
    days, _ = panel.calendar.to_day_ranges(concatenate_ranges(first, lengths))
    day_count = (days.max() - days.min()) // 7 * 7 + 7
    cells = np.repeat(np.arange(len(series)), lengths) * day_count + days - days.min()
    # A missing day counts as zero, since a closed shop often has no row.
    sums, counts = (
        np.bincount(cells, w, len(series) * day_count) for w in (np.nan_to_num(values), None)
    )
    weeks = divide_or_nan(sums, counts).reshape(len(series), -1, 7)
    padded = np.pad(weeks, ((0, 0), (_NEIGHBOUR_WEEKS,) * 2, (0, 0)), mode="reflect")
    usual = np.median(sliding_window_view(padded, 2 * _NEIGHBOUR_WEEKS + 1, axis=1), axis=-1)
    deviations = np.abs(weeks - usual).reshape(len(series), -1)
    is_known = ~np.isnan(deviations)
    typical = divide_or_nan(np.nansum(deviations, axis=1), is_known.sum(axis=1))
    relative = np.minimum(divide_or_nan(deviations, typical[:, None]), 8)
    scores = divide_or_nan(np.nansum(relative, axis=0), (~np.isnan(relative)).sum(axis=0))
    return days.min() + np.arange(day_count), scores
