"""Find installed fonts for characters that matplotlib's default font lacks."""

import logging
from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

DEFAULT_FAMILY = "DejaVu Sans"

# A fallback font often has no bold weight, and matplotlib logs a warning for each substitution.
logging.getLogger(font_manager.__name__).setLevel(logging.ERROR)


def get_font_families(text: str) -> list[str]:
    """Return the default family, then an installed family for each character that it lacks."""
    fallbacks = (_find_family(character) for character in text if not character.isascii())
    return list(dict.fromkeys([DEFAULT_FAMILY, *filter(None, fallbacks)]))


@cache
def _find_family(character: str) -> str | None:
    if ord(character) in _get_code_points(font_manager.findfont(DEFAULT_FAMILY)):
        return None
    fonts = _list_installed_fonts()
    return next((f.name for f in fonts if ord(character) in _get_code_points(f.fname)), None)


@cache
def _list_installed_fonts() -> list[font_manager.FontEntry]:
    """Return one font per family, sans-serif families first."""
    manager = font_manager.fontManager
    # Matplotlib's cached list lacks the fonts that were installed after its first import.
    for path in sorted(set(font_manager.findSystemFonts()) - {f.fname for f in manager.ttflist}):
        with suppress(OSError, RuntimeError):  # unreadable or bitmap-only
            manager.addfont(path)
    # "Last Resort" maps every character to a placeholder.
    fonts = {f.name: f for f in manager.ttflist if not f.name.startswith("Last Resort")}
    return sorted(fonts.values(), key=lambda font: ("Sans" not in font.name, font.name))


@cache
def _get_code_points(path: str) -> frozenset[int]:
    try:
        return frozenset(FT2Font(path).get_charmap())
    except OSError, RuntimeError:  # uninstalled since matplotlib cached its list
        return frozenset()
