"""StatsForecast's seasonal ARIMA, by the Hyndman-Khandakar (2008) search or of a fixed order."""

import re
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from manycast.models.base import LocalModel, ModelTags
from manycast.models.ets import MAX_SEASON_LENGTH
from manycast.models.formulas import estimate_residual_sd
from manycast.models.inputs import ModelInput
from manycast.models.log_scale import forecast_on_logs
from manycast.models.registry import register_model
from manycast.panel.forecast_batch import Forecast

_Z_95 = 1.959963984540054
_SEARCH_TAGS = ModelTags(min_length=6, max_history_length=1000, uses_regressors=True, cost_ms=200)


def _parse_order(value: object) -> tuple[int, ...]:
    orders = [int(number) for number in re.findall(r"\d+", str(value))]
    if not re.fullmatch(r"[\d(), ]+", str(value)) or len(orders) not in (3, 6) or max(orders) > 24:
        raise ValueError("Input should be p,d,q or p,d,q,P,D,Q, such as 0,1,1,0,1,1")
    return (*orders, 0, 0, 0)[:6]


def _fit_and_forecast(estimator: Any, data: ModelInput) -> Forecast:
    from statsforecast.arima import arima_string

    y, n = data.y, len(data.y)
    x, names = None, []
    if data.regressors is not None:
        varies = np.ptp(data.regressors[:n], axis=0) > 0  # a constant column is not identifiable
        names = [
            name for name, is_used in zip(data.regressor_names, varies, strict=True) if is_used
        ]
        x = np.ascontiguousarray(data.regressors[:, varies]) if names else None
    estimator.fit(y, None if x is None else x[:n])
    result = estimator.predict(data.horizon, None if x is None else x[n:], level=[95])
    fit, point = estimator.model_, np.asarray(result["mean"], dtype=float)
    fitted = y - fit["residuals"]
    # Differencing consumes the first points, whose residuals are not forecast errors.
    *_, season_length, difference_order, seasonal_difference_order = fit["arma"]
    start = difference_order + season_length * seasonal_difference_order
    fitted[:start] = np.nan
    # StatsForecast includes them in its variance, which then grows with the level of the series.
    residual_sd = estimate_residual_sd(y[start:], fitted[start:], len(fit["coef"]))
    correction = residual_sd / np.sqrt(fit["sigma2"])
    terms = {f"ex_{index}": name for index, name in enumerate(names, 1)}
    return Forecast(
        point,
        fitted,
        correction * (np.asarray(result["hi-95"]) - point) / _Z_95,
        " ".join(arima_string(fit).split()),
        {name: fit[name] for name in ("aic", "aicc", "bic") if fit.get(name) is not None},
        {terms.get(term, term): value for term, value in fit["coef"].items()},
    )


def _get_season_length(data: ModelInput) -> int:
    return data.season_length if data.season_length <= MAX_SEASON_LENGTH else 1


def _search_orders(data: ModelInput, stepwise: bool) -> Forecast:
    from statsforecast.models import AutoARIMA

    # Candidates are ranked by conditional sums of squares, 8 times faster, and the winner is
    # refitted by exact likelihood. A short series would lose too many points that way.
    season_length = _get_season_length(data)
    approximation = len(data.y) >= max(5 * season_length, 60)
    search = AutoARIMA(season_length=season_length, stepwise=stepwise, approximation=approximation)
    return _fit_and_forecast(search, data)


@register_model
class StepwiseArima(LocalModel):
    """Seasonal ARIMA, by stepwise search."""

    name: str = "arima"
    order: Annotated[tuple[int, ...] | None, BeforeValidator(_parse_order)] = Field(
        default=None, description="A fixed p,d,q or p,d,q,P,D,Q"
    )
    tags = _SEARCH_TAGS

    def forecast(self, data: ModelInput) -> Forecast:
        from statsforecast.models import ARIMA

        if self.order is None:
            return _search_orders(data, stepwise=True)
        season_length = data.context.season_lengths[0]
        return _fit_and_forecast(ARIMA(self.order[:3], season_length, self.order[3:]), data)


@register_model
class ExhaustiveArima(LocalModel):
    """Seasonal ARIMA, by exhaustive search."""

    name: str = "arima_full"
    tags = replace(_SEARCH_TAGS, cost_ms=400)

    def forecast(self, data: ModelInput) -> Forecast:
        return _search_orders(data, stepwise=False)


@register_model
class Airline(LocalModel):
    """ARIMA(0,1,1)(0,1,1), on logarithms if the series is positive."""

    name: str = "airline"
    tags = ModelTags(
        point_statistic="median",
        min_length=8,
        min_season_count=2,
        max_history_length=500,
        uses_regressors=True,
        supports_transform=False,
        cost_ms=15,
    )

    def forecast(self, data: ModelInput) -> Forecast:
        from statsforecast.models import ARIMA

        season_length = _get_season_length(data)
        estimator = ARIMA((0, 1, 1), season_length, (0, 1, 1) if season_length > 1 else (0, 0, 0))
        return forecast_on_logs(lambda logs: _fit_and_forecast(estimator, logs), data)
