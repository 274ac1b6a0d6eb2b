"""Number formats and missing-value markers."""

import re
import unicodedata
from collections.abc import Sequence

import polars as pl

from manycast.core.errors import InputError

MISSING_MARKERS = (
    *("", "na", "n/a", "n.a.", "nan", "null", "none", "nil", "missing", "#n/a", "<na>", "\\n"),
    *("*", ".", "..", "...", "-", "--", "–", "—", "?", ":", "[x]", "[c]", "[z]"),
)
UNCALCULATED = "#UNCALCULATED"  # stands for a workbook formula that has no stored result
# A statistical office's status flag after a value, such as p for provisional.
STATUS_FLAG = r"(?: [bcdefnprsuz]{1,3}| ?\[[a-z]\])"
_CURRENCY_CODES = "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|INR|CNY|BRL|MXN|ZAR"
_UNITS = rf"(?:US|[ACR])?\$|[€£¥₹₩₽₺%]|{_CURRENCY_CODES}|kr\.?|zł|Kč"
_PADDING = r"^[\s\x00\"'=]+|[\s\x00\"]+$"
# These two patterns are valid in both `re`, for single cells, and polars, for columns.
_NUMERIC = (
    rf"^[\s\"'=(<+−–-]*(?:{_UNITS})?[\s(+−–-]*[.,]?\d(?:[\d.,'’]|\s\d{{3}})*(?:[eE][+-]?\d+)?"
    rf"{STATUS_FLAG}?[\s)]*(?:{_UNITS})?[\s\x00\")−-]*$"
)
_DOTTED_DATE = r"^\s*\d+\.\d\d?\.\d+\.?\s*$"
# Digits are grouped in threes, or in India in twos before the last three.
_FORMATS = {
    decimal: rf"^[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+"
    rf"[{group}]\d{{3}})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?$"
    for decimal, group, mark in (("point", ",", "."), ("comma", ".", ","))
}


def is_missing(cell: str) -> bool:
    """Return whether `cell` is empty or a missing-value marker."""
    return cell.strip().lower() in MISSING_MARKERS


def is_number(cell: str) -> bool:
    """Return whether `cell` resembles a number with either decimal mark."""
    cell = unicodedata.normalize("NFKC", cell)
    return bool(re.match(_NUMERIC, cell)) and not re.match(_DOTTED_DATE, cell)


def match_numbers(cells: pl.Expr) -> pl.Expr:
    """Vectorize `is_number`."""
    return cells.str.normalize("NFKC").str.contains(_NUMERIC) & ~cells.str.contains(_DOTTED_DATE)


def match_missing(cells: pl.Expr, extra_markers: Sequence[str]) -> pl.Expr:
    """Vectorize `is_missing`, also accepting `extra_markers`."""
    markers = [*MISSING_MARKERS, *(text.strip().lower() for text in extra_markers)]
    stripped = cells.str.replace_all(_PADDING, "").str.to_lowercase()
    return stripped.is_in(markers) | stripped.str.contains(r"^[$€£]\s*-$|^: ?@?[a-z]{1,3}$")


def _strip_number(cells: pl.Series) -> pl.Series:
    """Remove units, status flags and `<`, and move any minus sign to the front."""
    return (
        cells.str.normalize("NFKC")
        .str.replace_all(_UNITS, "")
        .str.replace_all(_PADDING, "")
        .str.replace_all(f"^< ?|{STATUS_FLAG}$", "")
        .str.replace_all("[−–]", "-")
        .str.replace(r"^\(\s*(.*?)\s*\)$|^([^-]*?)\s*-$", "-$1$2")
        .str.replace(r"^([+-])\s+", "$1")
    )


def parse_numbers(cells: pl.Series, decimal: str) -> pl.Series:
    """Return null where a cell is not a number with this `decimal` mark. `<x` is x / 2."""
    stripped = _strip_number(cells)
    digits = stripped.str.replace_all("[, '’]" if decimal == "point" else "[. '’]", "")
    numbers = digits.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    is_valid = stripped.str.contains(rf"{_FORMATS[decimal]}|(?i)^[+-]?inf(inity)?$")
    return numbers.set(~is_valid.fill_null(False), None) / (
        1 + cells.str.contains(r"^\s*<").cast(int)
    )


def infer_decimal(cells: pl.Series, separator: object) -> str:
    """Return "point" or "comma". Cells such as `1,234` and `1.234` are valid with both."""
    marked = cells.filter(cells.str.contains_any([".", ","]))
    # The first cells usually decide, and any later cell that disagrees is rejected when parsed.
    for sample in (marked.head(2000), marked):
        fits_point, fits_comma = map(_strip_number(sample).str.contains, _FORMATS.values())
        votes = (fits_point & ~fits_comma).sum(), (fits_comma & ~fits_point).sum()
        if any(votes):
            return "point" if votes[0] >= votes[1] else "comma"
    ambiguous = marked.filter(fits_point & fits_comma)
    has_comma = ambiguous.str.contains(",", literal=True)
    # 987 beside 1.234 suggests a thousands mark, and semicolons suggest a decimal comma.
    has_hundreds = cells.str.contains(r"^\s*-?[1-9]\d\d\s*$").any()
    is_thousands_comma = has_comma.all() and (separator == "," or has_hundreds)
    is_decimal_point = not has_comma.any() and not has_hundreds
    if ambiguous.is_empty() or (separator != ";" and (is_thousands_comma or is_decimal_point)):
        return "point"
    message = (
        f"numbers such as {ambiguous[0]!r} could have a decimal mark or a thousands mark, and no "
        "other value decides. Give --decimal point (1,234.5) or --decimal comma (1.234,5)."
    )
    raise InputError(message, "decimal", "auto")
