"""Constant growth and linear trends: the members of Lee Baker's winning tourism forecast."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from manycast.core.arrays import FloatArray
from manycast.models.base import LocalModel, ModelTags
from manycast.models.baselines import CLOSED_FORM_TAGS
from manycast.models.formulas import estimate_residual_sd, get_steps
from manycast.models.inputs import ModelInput
from manycast.models.least_squares import forecast_by_least_squares
from manycast.models.registry import register_model
from manycast.panel.forecast_batch import Forecast

_Rate = Annotated[float, Field(ge=-0.99, le=1, description="Yearly growth; 0.06 is 6%")]
_TREND_TAGS = ModelTags(min_length=3, uses_regressors=True, is_cacheable=False, cost_ms=0.1)


@register_model
class GrowthNaive(LocalModel):
    """The last value, grown at a fixed yearly rate."""

    name: str = "growth_naive"
    rate: _Rate = 0.06
    tags = replace(CLOSED_FORM_TAGS, supports_transform=False)  # the rate is in the data's units

    def forecast(self, data: ModelInput) -> Forecast:
        y, steps = data.y, get_steps(data.horizon)
        factor = (1 + self.rate) ** (1 / data.context.periods_per_year)
        fitted = np.concatenate([[np.nan], y[:-1] * factor])
        growth = np.sqrt(np.cumsum(factor ** (2 * steps - 2)))
        return Forecast(
            y[-1] * factor**steps,
            fitted,
            estimate_residual_sd(y[1:], fitted[1:]) * growth,
            f"growth of {self.rate * 100:g}% a year",
            coefficients={"rate": self.rate},
        )


@register_model
class BakerGrowth(GrowthNaive):
    """growth_naive at the 5.5% that baker uses."""

    name: str = "baker_growth"
    rate: _Rate = 0.055


def _forecast_trend(data: ModelInput, form: str, weights: FloatArray | None = None) -> Forecast:
    x = get_steps(len(data.y) + data.horizon)[:, None]
    if data.regressors is not None:
        x = np.hstack([x, data.regressors])
    return forecast_by_least_squares(data.y, x, ["slope", *data.regressor_names], form, weights)


@register_model
class LinearTrend(LocalModel):
    """A least-squares line on time."""

    name: str = "linear_trend"
    tags = _TREND_TAGS

    def forecast(self, data: ModelInput) -> Forecast:
        return _forecast_trend(data, "linear trend")


@register_model
class WeightedTrend(LocalModel):
    """A least-squares line whose weights decay exponentially into the past."""

    name: str = "weighted_trend"
    decay: float = Field(default=0.7, ge=0.01, le=1, description="Weight factor per year of age")
    tags = _TREND_TAGS

    def forecast(self, data: ModelInput) -> Forecast:
        weights = self.decay ** (np.arange(len(data.y))[::-1] / data.context.periods_per_year)
        forecast = _forecast_trend(data, f"linear trend, weights × {self.decay:g} a year", weights)
        # The weights express relevance, not precision, so recent residuals bound the error.
        recent_variance = np.average((data.y - forecast.fitted) ** 2, weights=weights)
        forecast.standard_error = np.maximum(forecast.standard_error, np.sqrt(recent_variance))
        return forecast
