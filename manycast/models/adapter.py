"""A local model behind StatsForecast's model interface, for use in its own engine."""

from copy import copy
from statistics import NormalDist
from typing import Any, Self

import numpy as np

from manycast.core.arrays import FloatArray
from manycast.models.base import BatchModel, GlobalModel
from manycast.models.inputs import ForecastContext, ModelInputBatch
from manycast.models.registry import get_model_classes


class AsStatsForecast:
    """`StatsForecast([AsStatsForecast("growth_naive", season_length=12, rate=0.05)], "1mo")`

    A model that needs the length of a year takes it to be `season_length`.
    """

    uses_exog = False

    def __init__(self, name: str, season_length: int = 1, **parameters: Any) -> None:
        model_class = get_model_classes().get(name)
        model = model_class and model_class(**parameters)
        if (
            not isinstance(model, BatchModel)
            or isinstance(model, GlobalModel)
            or model.tags.uses_dates
        ):
            raise ValueError(f"name must be a local model that needs no dates; got {name!r}.")
        self.alias, self.season_length, self.model = name, season_length, model

    def __repr__(self) -> str:
        return self.alias

    def new(self) -> Self:
        return copy(self)

    def fit(self, y: FloatArray, X: object = None) -> Self:
        self.y = y
        return self

    def predict(
        self, h: int, X: object = None, level: list[float] | None = None
    ) -> dict[str, FloatArray]:
        return self.forecast(self.y, h, level=level)

    def forecast(
        self,
        y: FloatArray,
        h: int,
        X: object = None,
        X_future: object = None,
        level: list[float] | None = None,
        fitted: bool = False,
    ) -> dict[str, FloatArray]:
        context = ForecastContext((self.season_length,), self.season_length, max_horizon=h)
        batch = ModelInputBatch(y.astype(float), np.array([0, len(y)]), np.array([h]), context, 0)
        forecasts = self.model.forecast_batch(batch)
        if forecasts.failures:
            raise ValueError(f"{self.alias} {forecasts.failures[0].message}")
        point = forecasts.point[0]
        result = {"mean": point} | ({"fitted": forecasts.fitted} if fitted else {})
        for percent in level or ():
            margin = NormalDist().inv_cdf(0.5 + percent / 200) * forecasts.standard_error[0]
            result |= {f"lo-{percent}": point - margin, f"hi-{percent}": point + margin}
        return result
