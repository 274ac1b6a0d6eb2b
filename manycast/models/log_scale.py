"""Fit a model on a Box-Cox scale, and transform its forecast back."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from manycast.core.arrays import BoolArray, FloatArray, IntArray
from manycast.models.inputs import ModelInput
from manycast.panel.forecast_batch import Forecast
from manycast.preprocessing.boxcox import (
    adjust_boxcox_bias,
    apply_boxcox,
    invert_boxcox,
    is_log_suitable,
)


def back_transform_forecast(
    forecast: Forecast, lambda_: float, statistic: str
) -> tuple[Forecast, FloatArray]:
    """Return `forecast` in the data's units as the `mean` or `median`, and its medians (h,)."""
    median, fitted = invert_boxcox(forecast.point, lambda_), invert_boxcox(forecast.fitted, lambda_)
    point, variance = median, np.nan_to_num(forecast.standard_error) ** 2
    if statistic == "mean":
        point = adjust_boxcox_bias(median, variance, lambda_)
        fitted = adjust_boxcox_bias(fitted, variance[:1], lambda_)
    scale = "logs" if lambda_ == 0 else f"Box-Cox({lambda_:.2f})"
    restored = replace(
        forecast,
        point=point,
        fitted=fitted,
        standard_error=forecast.standard_error * median ** (1 - lambda_),  # the delta method
        form=f"{forecast.form} on {scale}, {statistic}",
        coefficients=forecast.coefficients | {"lambda": lambda_},
    )
    return restored, median


def forecast_on_logs(forecast: Callable[[ModelInput], Forecast], data: ModelInput) -> Forecast:
    """Return the median forecast from the logarithms of `data.y`, if they are suitable."""
    if not is_log_suitable(data.y):
        return forecast(data)
    on_logs = forecast(replace(data, y=apply_boxcox(data.y, 0)))
    return back_transform_forecast(on_logs, 0, "median")[0]


def flag_log_suitable(y: FloatArray, offsets: IntArray) -> BoolArray:
    """Return (K,): `is_log_suitable` for each fold of ragged `y`."""
    return np.array([is_log_suitable(y[start:end]) for start, end in pairwise(offsets)], bool)
