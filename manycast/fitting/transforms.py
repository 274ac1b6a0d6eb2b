"""The `--transform` setting, around any model."""

from dataclasses import replace

from manycast.core.arrays import FloatArray
from manycast.models.base import BatchModel
from manycast.models.inputs import ForecastContext, ModelInputBatch
from manycast.models.log_scale import back_transform_forecast
from manycast.panel.forecast_batch import Forecast, ForecastBatch
from manycast.preprocessing.boxcox import apply_boxcox, estimate_boxcox_lambda


def transform_history(
    model: BatchModel, y: FloatArray, context: ForecastContext
) -> tuple[FloatArray, float | None]:
    """Return `y` on the scale that the model is fitted on, and lambda; None if untransformed."""
    transform = context.transform if model.tags.supports_transform else "none"
    lambda_ = estimate_boxcox_lambda(y, context.season_lengths[0], transform)
    return (y if lambda_ is None else apply_boxcox(y, lambda_)), lambda_


def forecast_with_transform(model: BatchModel, batch: ModelInputBatch) -> ForecastBatch:
    """A transformed fold also gets the coefficient `lambda` and the output `median`."""
    if batch.context.transform == "none":
        return model.forecast_batch(batch)
    y, lambdas = batch.y.copy(), {}
    for fold in range(len(batch)):
        points = slice(batch.offsets[fold], batch.offsets[fold + 1])
        y[points], lambdas[fold] = transform_history(model, y[points], batch.context)
    forecasts = model.forecast_batch(replace(batch, y=y))
    for fold, lambda_ in lambdas.items():
        if lambda_ is not None and forecasts.is_fitted[fold]:
            transformed = Forecast(
                forecasts.point[fold],
                forecasts.fitted[forecasts.get_slice(fold)],
                forecasts.standard_error[fold],
                forecasts.forms[fold] or model.name,
            )
            restored, median = back_transform_forecast(
                transformed, lambda_, batch.context.back_transform
            )
            forecasts.set_forecast(fold, restored)
            forecasts.get_output("median")[fold] = median
    return forecasts
