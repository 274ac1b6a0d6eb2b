"""Parse one date in any supported format."""

import re
import unicodedata
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import lru_cache

from manycast.calendars.epoch import DAY, EPOCH_ORDINAL, to_timestamp
from manycast.core.errors import InputError

_SERIAL_EPOCH = date(1899, 12, 30).toordinal()  # day 0 of spreadsheet serial numbers
_MONTH_NAMES = (
    "january jan januar janvier janv enero ene gennaio gen januari janeiro",
    "february feb februar fevrier fevr fev febrero febbraio februari fevereiro",
    "march mar marz mrz mars marzo maart mrt marco",
    "april apr avril avr abril abr aprile",
    "may mai mayo maggio mag mei maio",
    "june jun juni juin junio giugno giu junho",
    "july jul juli juillet juil julio luglio lug julho",
    "august aug aout agosto ago augustus",
    "september sep sept septembre septiembre settembre set setembro",
    "october oct oktober okt octobre octubre ottobre ott outubro out",
    "november nov novembre noviembre novembro",
    "december dec dezember dez decembre diciembre dic dicembre dezembro",
)
_MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_MARKERS = {"q": "q", "qtr": "q", "quarter": "q", "w": "w", "wk": "w", "week": "w", "kw": "w"}
_MARKERS |= {"m": "m", "h": "h", "s": "h", "p": "p", "period": "p"}
_IGNORED_TOKEN = re.compile(
    r"(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?|st|nd|rd|th|of|de|x|fy|[年月日]"
)
_UTC_OFFSETS = {"z": 0, "utc": 0, "gmt": 0, "bst": 1, "cet": 1, "cest": 2, "est": -5, "edt": -4}
_UTC_OFFSETS |= {"cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_TIME = re.compile(
    r"(?:^|(?<=\d)t|[\s,_]+)(\d\d?)(?::(\d\d)(?::(\d\d(?:\.\d+)?))?|(?=\s*[ap]m))\s*([ap]m)?"
    rf"\s*(?:({'|'.join(_UTC_OFFSETS)})|([+-])(\d\d):?(\d\d)?)?$",
    re.ASCII,
)
# A key has one letter per token: Y is four digits, n one or two, M a month name, and the others
# are `_MARKERS`. Its value names each token's field: y is the year, d the day, and - no field.
_FIELDS = {
    "Y": "y", "Yn": "ym", "nY": "my", "YM": "ym", "MY": "my", "Mn": "my", "nM": "ym",
    "Ymn": "y-m", "Yqn": "y-q", "qnY": "-qy", "nqY": "q-y", "Ynq": "yq-", "qnn": "-qy",
    "nqn": "q-y", "Yhn": "y-h", "hnY": "-hy", "Ywn": "y-w", "wnY": "-wy", "Ynn": "ymd",
    "nMY": "dmy", "MnY": "mdy", "YMn": "ymd", "nMn": "dmy", "Mnn": "mdy", "Ypn": "y-p",
    "pnY": "-py", "npn": "y-p", "pnn": "-py", "nwn": "y-w",
}  # fmt: skip
_AMBIGUOUS_FIELDS = {"nnY": ("dmy", "mdy"), "nnn": ("dmy", "mdy", "ymd")}
_IMPLIED_FREQUENCIES = {
    "d": "daily", "w": "weekly", "p": "period", "m": "monthly", "q": "quarterly", "h": "half-yearly"
}  # fmt: skip


@dataclass(frozen=True)
class DateCandidates:
    """The dates that a text can denote. Two-digit years are provisionally 2000 to 2099."""

    days: dict[str, date]  # by date order; the only key is "" if the order is irrelevant
    implied_frequency: str  # empty if the text has a time of day
    has_century: bool = True
    seconds: int = 0  # after midnight
    utc_offset: int | None = None  # seconds ahead of UTC
    # The number of a week or fiscal period. Its `days` hold 1 January, since the whole column
    # determines the numbering convention.
    period_number: int | None = None


@dataclass(frozen=True)
class DateSetting:
    """A date given as a setting."""

    timestamp: int
    implied_frequency: str


def parse_date_setting(text: str, order: str = "auto", parameter: str | None = None) -> DateSetting:
    """Parse `text`, the value of the setting `parameter`. A week number is an ISO week."""
    parsed = parse_date_candidates(text)
    if parsed is None or parsed.implied_frequency == "period":
        message = f"{text!r} is not a date. Write it as 2024, 2024-03 or 2024-03-31."
        raise InputError(message, parameter, text)
    days = {day for key, day in parsed.days.items() if key in ("", order) or order == "auto"}
    if len(days) != 1:
        message = f"{text!r} could be day first or month first. Write it as 2024-03-31."
        raise InputError(message, parameter, text)
    day = days.pop()
    if not parsed.has_century:
        day = day.replace(year=expand_years({day.year})[day.year])
    if parsed.period_number is not None:
        day = date.fromisocalendar(day.year, 1, 1) + timedelta(weeks=parsed.period_number - 1)
    return DateSetting(to_timestamp(day, parsed.seconds), parsed.implied_frequency)


def expand_years(years: set[int]) -> dict[int, int]:
    """Map two-digit `years` into the shortest span that ends at most ten years from today."""
    cycle = sorted(year % 100 for year in years)
    pairs = zip(cycle, cycle[1:] + cycle[:1], strict=True)
    last = max(pairs, key=lambda pair: (pair[1] - pair[0]) % 100)[0]
    latest = date.today().year + 10
    end = latest - (latest - last) % 100
    return {year: end - (last - year) % 100 for year in years}


def parse_date_candidates(text: str) -> DateCandidates | None:
    """Return the dates that `text` can denote, or None if it is not a date."""
    text = text.strip().lower()
    if len(text) > 60:
        return None
    if not text.isascii():
        letters = unicodedata.normalize("NFKD", text).replace("–", "-").replace("’", "'")
        text = "".join(letter for letter in letters if not unicodedata.combining(letter))
    time = _TIME.search(text)
    if time is None:
        return _parse_day(text)
    parsed = _parse_day(text[: time.start()])
    hour, minute, second = int(time[1]), int(time[2] or 0), round(float(time[3] or 0))
    if time[4]:
        hour = hour % 12 + 12 * (time[4] == "pm")
    if not parsed or parsed.implied_frequency != "daily" or hour > 24 or minute > 59 or second > 60:
        return None
    offset = _UTC_OFFSETS[time[5]] * 3600 if time[5] else None
    if time[6]:
        offset = int(f"{time[6]}1") * (int(time[7]) * 3600 + int(time[8] or 0) * 60)
    return DateCandidates(
        parsed.days, "", parsed.has_century, hour * 3600 + minute * 60 + second, offset
    )


def get_implied_frequency(text: str) -> str | None:
    """Return the frequency that the format of `text` implies, or None if it is not a date."""
    parsed = parse_date_candidates(text)
    return parsed.implied_frequency if parsed else None


def is_time_of_day(text: str) -> bool:
    """Return whether `text` is a time without a date."""
    return _TIME.fullmatch(text.strip().lower()) is not None


def is_part_of_year(text: str) -> bool:
    """Return whether `text` is a month, quarter, week or fiscal period without a year."""
    if text.isdigit() or (text[:1].isdigit() and text[-1:].isdigit()):
        return False
    return get_implied_frequency(f"{text} 2000") in ("monthly", "quarterly", "weekly", "period")


@lru_cache(maxsize=4096)
def _parse_day(text: str) -> DateCandidates | None:
    if re.fullmatch(r"[0-9]{5,}(\.[0-9]+)?", text):
        return _parse_numeric_date(text)
    if re.search(r"[^\w\s/.,:'-]|^-", text):
        return None
    tokens = re.findall(r"[0-9]+|[^\W_0-9]+", text.removesuffix(".0"))
    tokens = [token for token in tokens if not _IGNORED_TOKEN.fullmatch(token)]
    shape = "".join(map(_classify_token, tokens))
    numbers = [int(t) if _classify_token(t) in "Yn" else _MONTHS.get(t, 0) for t in tokens]
    if shape in ("Yn", "YY") and numbers[1] > 12 and (numbers[0] + 1 - numbers[1]) % 100 == 0:
        shape, tokens, numbers = "Y", tokens[:1], numbers[:1]  # a fiscal year, such as 2019/20
    if shape in ("npn", "pnn", "nwn") and "fy" not in text:
        return None  # more likely a product code
    layouts = {order: order for order in _AMBIGUOUS_FIELDS.get(shape, ())}
    if shape in _FIELDS:
        layouts = {"": "y-q" if shape == "nqn" and len(tokens[0]) == 2 else _FIELDS[shape]}
    days = {}
    for order, layout in layouts.items():
        fields = dict(zip(layout, numbers, strict=True))
        day = _create_date(fields, "Y" in shape)
        if day and len(tokens[layout.index("y")]) > 1:
            days[order] = day
    if not days:
        return None
    frequency = next(
        (name for key, name in _IMPLIED_FREQUENCIES.items() if key in layout), "yearly"
    )
    parsed = DateCandidates(days, frequency, "Y" in shape)
    number = fields.get("w", fields.get("p"))
    return (
        parsed
        if number is None
        else replace(parsed, period_number=number)
        if number <= 54
        else None
    )


def _classify_token(token: str) -> str:
    if token.isascii() and token.isdigit():
        return {1: "n", 2: "n", 4: "Y"}.get(len(token), "?")
    return "M" if token in _MONTHS else _MARKERS.get(token, "?")


def _create_date(fields: dict[str, int], has_century: bool) -> date | None:
    year = fields["y"] if has_century else 2000 + fields["y"]
    month = fields.get("m", 3 * fields.get("q", 2 * fields.get("h", 1) - 1) - 2)
    try:
        return date(year, month, fields.get("d", 1))
    except ValueError:
        return None


def _parse_numeric_date(text: str) -> DateCandidates | None:
    """Parse a spreadsheet serial number, 202401, 20240131, 202401310930 or Unix time."""
    digits = text.partition(".")[0]
    if len(digits) == 5:
        days, seconds = divmod(round(float(text) * DAY), DAY)
        day = date.fromordinal(_SERIAL_EPOCH + days)
        return DateCandidates({"": day}, "" if seconds else "daily", seconds=seconds)
    if float(text) % 1:
        return None
    if len(digits) in (6, 8, 10, 12, 14) and digits[:2] in ("18", "19", "20", "21"):
        pairs = re.findall("..", digits[4:])
        time = ":".join([*pairs[2:], "00"][:3]) if pairs[2:] else ""
        return parse_date_candidates(f"{digits[:4]}-{'-'.join(pairs[:2])} {time}")
    if len(digits) in (9, 10, 13):
        days, seconds = divmod(int(digits[:10]), DAY)
        day = date.fromordinal(EPOCH_ORDINAL + days)
        return DateCandidates({"": day}, "", seconds=seconds, utc_offset=0)
    return None
