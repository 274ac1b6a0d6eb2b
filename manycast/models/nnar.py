"""Neural network autoregression, NNAR(p,1,k) (Hyndman and Athanasopoulos, 2021, section 12.4)."""

from typing import Any

import numpy as np
from pydantic import Field

from manycast.core.arrays import FloatArray
from manycast.models.base import LocalModel, ModelTags
from manycast.models.inputs import ModelInput
from manycast.models.registry import register_model
from manycast.panel.forecast_batch import Forecast
from manycast.preprocessing.seasonality import compute_seasonal_indices

_PATH_COUNT = 200


def fit_single_layer_mlp(x: FloatArray, y: FloatArray, size: int, decay: float, seed: int) -> Any:
    """One logistic hidden layer, stopped after 100 quasi-Newton iterations as in R's nnet."""
    from sklearn.neural_network import MLPRegressor

    mlp = MLPRegressor(
        hidden_layer_sizes=(size,),
        activation="logistic",
        solver="lbfgs",
        alpha=decay,
        max_iter=100,
        tol=1e-8,
        random_state=seed,
    )
    return mlp.fit(x, y)


def standardize(x: FloatArray, row_count: int) -> FloatArray:
    """Standardize `x` by its first `row_count` rows. A column that is constant there becomes 0."""
    train = x[:row_count]
    scaled: FloatArray = (x - train.mean(0)) / np.where(np.ptp(train, 0) > 0, train.std(0), np.inf)
    return scaled


def select_ar_order(y: FloatArray) -> int:
    """Return the order, at least 1, whose Yule-Walker fit has the lowest AIC."""
    from statsmodels.tsa.stattools import levinson_durbin

    max_order = min(int(10 * np.log10(len(y))), len(y) // 2 - 1)
    pacf = levinson_durbin(y, max_order)[2][1:]
    aic = len(y) * np.cumsum(np.log(1 - pacf**2)) + 2 * np.arange(max_order)
    return int(np.argmin(aic)) + 1


@register_model
class Nnar(LocalModel):
    """Neural network autoregression: the mean of small networks on lagged values."""

    name: str = "nnar"
    lags: int = Field(default=0, ge=0, le=200, description="Lags; 0 selects by AIC")
    size: int = Field(default=0, ge=0, le=200, description="Hidden units; 0 for half the inputs")
    repeats: int = Field(default=20, ge=1, le=200, description="Networks to average")
    tags = ModelTags(min_length=8, max_history_length=1000, uses_regressors=True, cost_ms=300)

    def forecast(self, data: ModelInput) -> Forecast:
        y, n, horizon, m = data.y, len(data.y), data.horizon, data.season_length
        seasonal = np.resize(compute_seasonal_indices(y, m, False), n) if m > 1 else 0
        order = self.lags or select_ar_order(y - seasonal)
        lags = np.array(sorted({*range(1, order + 1), m}))
        size = self.size or round((len(lags) + len(data.regressor_names) + 1) / 2)
        z = standardize(y, n)
        x = (
            np.zeros((n + horizon, 0))
            if data.regressors is None
            else standardize(data.regressors, n)
        )
        rows = np.arange(lags[-1], n)
        inputs = np.hstack([z[rows[:, None] - lags], x[rows]])
        rng = np.random.default_rng(data.context.seed)
        seeds = rng.integers(2**31, size=self.repeats).tolist()
        networks = [fit_single_layer_mlp(inputs, z[rows], size, 0, seed) for seed in seeds]

        # The mean of the networks is one wide network, which is much faster to run recursively.
        hidden = np.hstack([network.coefs_[0] for network in networks])
        hidden_bias = np.concatenate([network.intercepts_[0] for network in networks])
        output = np.concatenate([network.coefs_[1][:, 0] for network in networks]) / self.repeats
        output_bias = np.mean([network.intercepts_[1] for network in networks])

        def predict(x: FloatArray) -> FloatArray:
            values: FloatArray = (
                1 / (1 + np.exp(-(x @ hidden + hidden_bias))) @ output + output_bias
            )
            return values

        fitted = np.full(n, np.nan)
        fitted[rows] = predict(inputs)
        # With nearly one weight per point, residuals greatly underestimate forecast errors.
        residual_df = max(len(rows) - size * (inputs.shape[1] + 2), len(rows) / 10)
        sd = np.sqrt(np.sum((z[rows] - fitted[rows]) ** 2) / residual_df)
        innovations = rng.normal(0, sd, (_PATH_COUNT + 1, horizon))
        innovations[0] = 0  # the first path is the point forecast
        paths = np.hstack([np.tile(z[-lags[-1] :], (_PATH_COUNT + 1, 1)), innovations])
        for step in range(horizon):
            t, regressors = lags[-1] + step, np.tile(x[n + step], (_PATH_COUNT + 1, 1))
            paths[:, t] += predict(np.hstack([paths[:, t - lags], regressors]))
        future = paths[:, lags[-1] :] * y.std() + y.mean()
        form = f"NNAR({order},1,{size})[{m}]" if m > 1 else f"NNAR({order},{size})"
        return Forecast(future[0], fitted * y.std() + y.mean(), future[1:].std(axis=0), form)
