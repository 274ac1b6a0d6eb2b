"""Public holidays by country and subdivision, from the `holidays` package."""

import warnings
from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from functools import cache

import numpy as np
from dateutil.easter import EASTER_ORTHODOX, EASTER_WESTERN, easter

from manycast.calendars.epoch import EPOCH_ORDINAL
from manycast.core.arrays import IntArray
from manycast.core.errors import InputError

NO_COUNTRY = "none"
EASTER = "Easter Sunday"
_MIN_YEAR, _MAX_YEAR = 1900, 2200
_MAX_DAYS_PER_NAME = 20  # in a year; some calendars list every Sunday


@dataclass(frozen=True)
class Holidays:
    days: IntArray  # (n,) ascending day numbers
    names: tuple[str, ...]


def normalize_country(code: str, parameter: str) -> str:
    """Return the canonical spelling of a code such as `DE-BY`, or raise InputError."""
    if code.strip().lower() == NO_COUNTRY:
        return NO_COUNTRY
    import holidays

    country, _, subdivision = code.strip().upper().replace("_", "-").partition("-")
    try:
        calendar = holidays.country_holidays(country)
    except NotImplementedError:
        raise InputError(
            f"--{parameter.replace('_', '-')}: {code!r} is not a holiday calendar. Give an ISO "
            "3166 code, such as US or DE-BY, or none.",
            parameter,
            code,
        ) from None
    known = {name.upper(): name for name in calendar.subdivisions}
    if subdivision and subdivision not in known:
        raise InputError(
            f"--{parameter.replace('_', '-')}: {country} has no subdivision {subdivision!r}. "
            f"It has: {', '.join(known.values()) or 'none'}.",
            parameter,
            code,
        )
    return f"{calendar.country}-{known[subdivision]}" if subdivision else str(calendar.country)


def get_holidays(country: str, first_day: int, last_day: int) -> Holidays:
    """Return the holidays of the years that span these day numbers, with Easter Sunday.

    Easter moves demand even where it is no public holiday.
    """
    first, last = np.array([first_day, last_day], "M8[D]").astype("M8[Y]").astype(int) + 1970
    years = range(max(first, _MIN_YEAR), min(last, _MAX_YEAR) + 1)
    items = [item for year in years if country != NO_COUNTRY for item in _list_year(country, year)]
    return Holidays(np.array([day for day, _ in items], np.int64), tuple(n for _, n in items))


@cache
def _list_year(country: str, year: int) -> list[tuple[int, str]]:
    import holidays

    code, _, subdivision = country.partition("-")
    with warnings.catch_warnings(action="ignore"):  # of years that a calendar only estimates
        names = dict(holidays.country_holidays(code, subdivision or None, year, language="en_US"))
    counts = Counter(names.values())
    names = {day: name for day, name in names.items() if counts[name] <= _MAX_DAYS_PER_NAME}
    sunday = easter(year, EASTER_ORTHODOX)
    if "Easter" not in names.get(sunday + timedelta(1), ""):
        sunday = easter(year, EASTER_WESTERN)
    names[sunday] = EASTER
    return sorted((day.toordinal() - EPOCH_ORDINAL, name) for day, name in names.items())
