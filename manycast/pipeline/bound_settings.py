"""The settings `lower` and `upper`, and the bounds that the value column's name implies."""

import re

from manycast.core.errors import InputError
from manycast.panel.bounds import BoundSettings
from manycast.panel.panel import Dataset
from schemas.settings import Settings

_PERCENTAGE = re.compile(r"%|\b(pct|perc|per ?cent\w*|prozent|pourcent\w*|porcent\w*)\b")
# A change, or a share of a target, is in percent too, but may exceed 100.
_UNBOUNDED_PERCENTAGE = re.compile(r"\b(change|chg|growth|yoy|target|plan|budget|quota|gdp)\b")
_RUNNING_TOTAL = re.compile(r"\b(cum|cumul\w*|running total)\b")


def resolve_bound_settings(dataset: Dataset, settings: Settings) -> BoundSettings:
    """Raises InputError if `lower` exceeds `upper`."""
    lower, upper = settings.lower, settings.upper
    if lower is not None and upper is not None and lower > upper:
        raise InputError(f"--lower {lower:g} is above --upper {upper:g}.", "lower", lower)
    name = str(dataset.input_metadata.get("value", ""))
    words = re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", name).lower()
    is_percentage = bool(_PERCENTAGE.search(words)) and not _UNBOUNDED_PERCENTAGE.search(words)
    return BoundSettings(lower, upper, is_percentage, bool(_RUNNING_TOTAL.search(words)))
