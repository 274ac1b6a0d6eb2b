"""Format numbers, dates and names for display."""

import datetime
import math

MAGNITUDE_SUFFIXES = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))


def format_number(value: float | None, decimals: int | None = None) -> str:
    """Format with thousands separators, and four significant digits unless `decimals` is set."""
    if value is None:
        return "–"
    if abs(value) >= 1e15 or (decimals is None and 0 < abs(value) < 1e-4):
        text = f"{value:.3g}"
    elif decimals is not None:
        text = f"{value:z,.{decimals}f}"
    else:
        text = f"{value:z,.0f}" if abs(value) >= 1000 else f"{value:z,.4g}"
    return text.replace("-", "−")


def format_tick(value: float, step: float) -> str:
    """Return a short axis label with enough digits to distinguish values `step` apart."""
    if value == 0:
        return "0"
    if not 1e-4 <= step < 1e15 or abs(value) >= 1e15:
        digits = max(1, math.ceil(math.log10(abs(value) / step)) + 1)
        return f"{value:.{digits}g}".replace("-", "−")
    divisor, suffix = next(
        (entry for entry in MAGNITUDE_SUFFIXES if abs(value) >= entry[0] <= step * 100), (1, "")
    )
    if suffix == "k" and step < 10_000 and abs(value) < 100_000:
        divisor, suffix = 1, ""
    return f"{value / divisor:,.12g}{suffix}".replace("-", "−")


def format_count(count: int, noun: str) -> str:
    """Return, for example, "1 row" or "1,200 rows". A noun that ends in "s" is unchanged."""
    plural = noun if count == 1 or noun.endswith("s") else f"{noun}s"
    return f"{count:,} {plural}"


def format_p_value(value: float) -> str:
    """Format to three decimals, or as "< 0.001"."""
    return "< 0.001" if value < 0.001 else f"{value:.3f}"


def format_period(date: datetime.date, periods_per_year: float) -> str:
    """Format `date` at the coarsest resolution that identifies a period."""
    if isinstance(date, datetime.datetime):
        return f"{date.day} {date:%b} {date.year} {date:%H:%M}"
    if periods_per_year <= 1:
        return str(date.year)
    if periods_per_year == 4:
        return f"{date.year} Q{(date.month + 2) // 3}"
    month = f"{date:%b} {date.year}"
    return month if periods_per_year <= 12 else f"{date.day} {month}"


def truncate_text(text: str, max_length: int) -> str:
    """Return one printable line. The middle is elided, since ids tend to differ at either end."""
    if len(text) > 4 * max_length:
        text = text[: 2 * max_length] + text[-2 * max_length :]
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    if len(text) <= max_length:
        return text
    suffix_length = (max_length - 1) // 2
    return f"{text[: max_length - 1 - suffix_length]}…{text[-suffix_length:]}"
