"""A linear regression, a regression tree and a neural network on date features."""

from abc import abstractmethod
from dataclasses import replace
from itertools import product
from typing import Annotated

import numpy as np
from pydantic import Field

from manycast.core.arrays import FloatArray
from manycast.features.date_parts import DateFeatures, build_date_features
from manycast.models.base import COMMA_SEPARATED, LocalModel, ModelTags
from manycast.models.inputs import ModelInput
from manycast.models.least_squares import forecast_by_least_squares
from manycast.models.nnar import fit_single_layer_mlp, standardize
from manycast.models.registry import register_model
from manycast.panel.forecast_batch import Forecast, TuningTrial

type Hyperparameters = dict[str, float]


class _CalendarModel(LocalModel):
    """A grid search over the parameters, by RMSE on the end of the training data, then a refit."""

    tags = ModelTags(min_length=8, min_season_count=2, uses_regressors=True, uses_dates=True)

    @abstractmethod
    def _fit(
        self, y: FloatArray, features: DateFeatures, seed: int, values: Hyperparameters
    ) -> Forecast:
        """Fit to `y`, and forecast the remaining rows of `features`."""

    def forecast(self, data: ModelInput) -> Forecast:
        assert data.dates is not None
        y, context = data.y, data.context
        features = build_date_features(data.dates, len(y), context.periods_per_year)
        if data.regressors is not None:
            features.numeric.update(zip(data.regressor_names, data.regressors.T, strict=True))
        holdout = min(max(context.season_lengths[0], data.horizon), len(y) // 4)
        grid = {name: getattr(self, name) for name in self.get_parameter_fields()}
        candidates = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
        errors = [
            y[-holdout:] - self._fit(y[:-holdout], features, context.seed, values).point[:holdout]
            for values in candidates
        ]
        rmse = [float(np.sqrt(np.mean(error**2))) for error in errors]
        best = int(np.argmin(rmse))
        forecast = self._fit(y, features, context.seed, candidates[best])
        forecast.coefficients |= candidates[best]
        for index, values in enumerate(candidates):
            label = ", ".join(f"{name}={value:g}" for name, value in values.items()) or "default"
            mape = float(100 * np.mean(np.abs(errors[index] / y[-holdout:])))
            forecast.trials.append(TuningTrial(label, rmse[index], mape, index == best))
        if grid:  # the residuals of trees and networks underestimate their forecast errors
            forecast.standard_error = np.maximum(forecast.standard_error, rmse[best])
        return forecast


def _invert_standardization(y: FloatArray, predictions: FloatArray, form: str) -> Forecast:
    values, n = predictions * y.std() + y.mean(), len(y)
    return Forecast(values[n:], values[:n], np.full(len(values) - n, np.std(y - values[:n])), form)


@register_model
class CalendarLinear(_CalendarModel):
    """Linear regression on time, year and calendar dummies."""

    name: str = "calendar_linear"

    def _fit(
        self, y: FloatArray, features: DateFeatures, seed: int, values: Hyperparameters
    ) -> Forecast:
        columns = features.encode_one_hot(len(y))
        x = np.column_stack(list(columns.values()))
        return forecast_by_least_squares(y, x, list(columns), "linear regression on the calendar")


@register_model
class CalendarTree(_CalendarModel):
    """A regression tree on the calendar, pruned by validation."""

    name: str = "calendar_tree"
    cp: Annotated[tuple[Annotated[float, Field(ge=0, le=1)], ...], COMMA_SEPARATED] = Field(
        default=(0.001, 0.005, 0.01, 0.02, 0.05),
        min_length=1,
        description="Complexity parameters to try",
    )
    tags = replace(_CalendarModel.tags, cost_ms=6)

    def _fit(
        self, y: FloatArray, features: DateFeatures, seed: int, values: Hyperparameters
    ) -> Forecast:
        from sklearn.tree import DecisionTreeRegressor

        # With target encoding, one split can separate the optimal subset of the categories.
        n, columns = len(y), list(features.numeric.values())
        for codes in features.categorical.values():
            counts = np.bincount(codes[:n], minlength=codes.max() + 1)
            sums = np.bincount(codes[:n], y, codes.max() + 1)
            columns.append(np.where(counts > 0, sums / np.maximum(counts, 1), y.mean())[codes])
        x = standardize(np.column_stack(columns), n)  # the tree works in single precision
        tree = DecisionTreeRegressor(
            min_samples_split=8, min_samples_leaf=3, ccp_alpha=values["cp"], random_state=0
        ).fit(x[:n], standardize(y, n))
        return _invert_standardization(
            y, tree.predict(x), f"tree with {tree.get_n_leaves()} leaves"
        )


@register_model
class CalendarMlp(_CalendarModel):
    """A one-layer neural network on the calendar, sized by validation."""

    name: str = "calendar_net"
    size: Annotated[tuple[Annotated[int, Field(ge=1, le=200)], ...], COMMA_SEPARATED] = Field(
        default=(1, 3, 5), min_length=1, description="Hidden units to try"
    )
    decay: Annotated[tuple[Annotated[float, Field(ge=0, le=100)], ...], COMMA_SEPARATED] = Field(
        default=(0, 0.001, 0.01), min_length=1, description="Weight decays to try"
    )
    tags = replace(_CalendarModel.tags, cost_ms=150)

    def _fit(
        self, y: FloatArray, features: DateFeatures, seed: int, values: Hyperparameters
    ) -> Forecast:
        n, size = len(y), int(values["size"])
        x = standardize(np.column_stack(list(features.encode_one_hot(n).values())), n)
        mlp = fit_single_layer_mlp(x[:n], standardize(y, n), size, values["decay"], seed)
        return _invert_standardization(y, mlp.predict(x), f"{x.shape[1]}-{size}-1 net")
