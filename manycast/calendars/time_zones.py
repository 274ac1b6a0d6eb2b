"""Time zones and clock changes, inferred from timestamps and UTC offsets."""

from collections.abc import Iterable
from datetime import datetime
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from manycast.calendars.epoch import DAY, to_months, to_weekdays
from manycast.core.arrays import BoolArray, IntArray

# Many zones share their offsets over any given span, so the most populous are tried first.
_COMMON_ZONES = (
    *("Europe/London", "Europe/Berlin", "Europe/Athens", "Europe/Moscow", "America/New_York"),
    *("America/Chicago", "America/Denver", "America/Los_Angeles", "America/Sao_Paulo"),
    *("Asia/Dubai", "Asia/Karachi", "Asia/Kolkata", "Asia/Dhaka", "Asia/Jakarta", "Asia/Shanghai"),
    *("Asia/Tokyo", "Australia/Sydney", "Australia/Brisbane", "Pacific/Auckland"),
)
_HOUR = 3600


def infer_time_zone(utc: IntArray, offsets: IntArray) -> str:
    """Return a zone that is `offsets` (n,) seconds ahead at the timestamps `utc` (n,), or ""."""
    return _find_zone(utc, offsets, _COMMON_ZONES) or _find_zone(
        utc, offsets, sorted(available_timezones(), key=lambda name: ("/" not in name, name))
    )


def is_local_midnight(timestamps: IntArray, is_explicit_utc: bool) -> bool:
    """Return whether `timestamps` are midnights east of Greenwich, written in UTC.

    Such timestamps fall on the day before their local date.
    """
    timestamps = np.unique(timestamps)
    times = np.unique(timestamps % DAY)
    if len(timestamps) < 2 or len(times) > 2 or np.diff(timestamps).min() < DAY - _HOUR:
        return False
    offsets = -timestamps % DAY
    if not 0 < offsets.max() <= 13 * _HOUR:
        return False
    if len(times) == 2:  # a clock change identifies the zone
        is_european = offsets.max() <= 2 * _HOUR and np.ptp(offsets) == _HOUR
        return bool(is_european or infer_time_zone(timestamps, offsets))
    # A constant time may be a real one, such as noon or the close of a Monday-to-Friday market.
    is_business_week = np.unique(to_weekdays(timestamps // DAY)).tolist() == [0, 1, 2, 3, 4]
    if not is_explicit_utc or is_business_week or offsets[0] == 12 * _HOUR:
        return False
    return bool(_find_zone(timestamps, offsets, _COMMON_ZONES))


def _find_zone(utc: IntArray, offsets: IntArray, names: Iterable[str]) -> str:
    order = np.argsort(utc)
    changes = np.flatnonzero(np.diff(offsets[order]))[:200]
    spaced = np.linspace(0, len(utc) - 1, 100).astype(np.int64)
    sample = order[np.concatenate([changes, changes + 1, spaced])]
    pairs = list(zip(utc[sample].tolist(), offsets[sample].tolist(), strict=True))
    if not 0 <= utc.min() <= utc.max() < 2**35:
        return ""
    for name in names:
        zone = ZoneInfo(name)
        deltas = (
            (datetime.fromtimestamp(time, zone).utcoffset(), offset) for time, offset in pairs
        )
        if all(delta is not None and delta.total_seconds() == offset for delta, offset in deltas):
            return name
    return ""


def is_repeated_hour(timestamps: IntArray) -> BoolArray:
    """Return which of the ascending, zoneless `timestamps` occur twice when summer time ends.

    The dates are those of Europe, North America and Australasia.
    """
    if len(timestamps) < 2 or np.median(np.diff(timestamps)) > _HOUR:
        return np.zeros(len(timestamps), dtype=bool)
    is_night = (to_weekdays(timestamps // DAY) == 6) & np.isin(timestamps % DAY // _HOUR, (1, 2, 3))
    month, next_week, last_week = (to_months(timestamps + d * DAY) % 12 + 1 for d in (0, 7, -7))
    is_last_of_october = (month == 10) & (next_week == 11)
    is_first_of_month = np.isin(month, (4, 11)) & (last_week != month)
    return np.asarray(is_night & (is_last_of_october | is_first_of_month))
