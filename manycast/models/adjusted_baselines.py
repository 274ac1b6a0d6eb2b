"""Baselines on the adjusted history, so that `auto` inherits no anomaly from its simple members."""

from dataclasses import replace

from manycast.models.baselines import Drift, Naive, SeasonalNaive
from manycast.models.registry import register_model


@register_model
class AdjustedNaive(Naive):
    """The last value, adjusted for anomalies and regressors."""

    name: str = "adjusted_naive"
    tags = replace(Naive.tags, uses_adjusted_history=True)


@register_model
class AdjustedSeasonalNaive(SeasonalNaive):
    """The value one season earlier, adjusted for anomalies and regressors."""

    name: str = "adjusted_seasonal_naive"
    tags = replace(SeasonalNaive.tags, uses_adjusted_history=True)


@register_model
class AdjustedDrift(Drift):
    """The last value plus the average change, adjusted for anomalies and regressors."""

    name: str = "adjusted_drift"
    tags = replace(Drift.tags, uses_adjusted_history=True)
