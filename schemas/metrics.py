"""The accuracy metrics. Each function here becomes a column of `metrics` and `leaderboard`.

Its name is the column's name, and its docstring the column's description. It returns one value per
fold, and NaN where the metric is undefined. Point metrics score the mean; distribution metrics
score the quantiles, which fitted values lack.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

type Values = NDArray[np.float64]
type Metric = Callable[[ForecastErrors], Values]
type DistributionMetric = Callable[[QuantileErrors], Values]


class ForecastErrors(Protocol):
    """The scored points of K folds. Arrays are ragged, except scales and means: (K,)."""

    actual: Values
    forecast: Values
    error: Values  # actual minus forecast
    mase_scale: Values
    rmsse_scale: Values
    mean_error: Values
    mean_absolute_error: Values
    mean_squared_error: Values
    mean_absolute_actual: Values

    def mean(self, terms: Values) -> Values:
        """Return (K,): each fold's mean of the ragged `terms`, over points that have an error."""

    def compute_autocorrelation(self) -> Values: ...


class QuantileErrors(Protocol):
    """The predictive distributions of K folds of H steps, against their actuals."""

    mase_scale: Values  # (K,)

    def get_error(self, probability: float) -> Values:
        """Return (K, H): the actual minus the quantile, and 0 where there is no actual."""

    def mean(self, terms: Values | NDArray[np.bool_]) -> Values:
        """Return (K,): each fold's sum of `terms` (K, H), over its number of actuals."""


METRICS: dict[str, Metric] = {}
DISTRIBUTION_METRICS: dict[str, DistributionMetric] = {}


def register_metric(metric: Metric) -> Metric:
    METRICS[metric.__name__] = metric
    return metric


def register_distribution_metric(metric: DistributionMetric) -> DistributionMetric:
    DISTRIBUTION_METRICS[metric.__name__] = metric
    return metric


@register_metric
def me(errors: ForecastErrors) -> Values:
    """Mean error, actual minus forecast"""
    return errors.mean_error


@register_metric
def rmse(errors: ForecastErrors) -> Values:
    """Root mean squared error"""
    return errors.mean_squared_error**0.5


@register_metric
def mae(errors: ForecastErrors) -> Values:
    """Mean absolute error"""
    return errors.mean_absolute_error


@register_metric
def mpe(errors: ForecastErrors) -> Values:
    """Mean percentage error; null if an actual is 0"""
    return 100 * errors.mean(errors.error / errors.actual)


@register_metric
def mape(errors: ForecastErrors) -> Values:
    """Mean absolute percentage error; null if an actual is 0"""
    return 100 * errors.mean(abs(errors.error / errors.actual))


@register_metric
def smape(errors: ForecastErrors) -> Values:
    """Symmetric MAPE, 0 to 200"""
    return 200 * errors.mean(abs(errors.error) / (abs(errors.actual) + abs(errors.forecast)))


@register_metric
def mase(errors: ForecastErrors) -> Values:
    """MAE over the training data's mean absolute seasonal difference"""
    return mae(errors) / errors.mase_scale


@register_metric
def rmsse(errors: ForecastErrors) -> Values:
    """RMSE over the training data's root mean squared seasonal difference"""
    return rmse(errors) / errors.rmsse_scale


@register_metric
def acf1(errors: ForecastErrors) -> Values:
    """Lag-1 autocorrelation of the errors"""
    return errors.compute_autocorrelation()


@register_metric
def wape(errors: ForecastErrors) -> Values:
    """Sum of absolute errors, as a percentage of the sum of absolute actuals"""
    return 100 * errors.mean_absolute_error / errors.mean_absolute_actual


@register_metric
def bias(errors: ForecastErrors) -> Values:
    """Sum of forecasts minus actuals, as a percentage of the sum of absolute actuals"""
    return -100 * errors.mean_error / errors.mean_absolute_actual


@register_distribution_metric
def sql(errors: QuantileErrors) -> Values:
    """Scaled quantile loss: twice the mean pinball loss of the nine deciles, over the MASE scale"""
    losses = []
    for probability in (decile / 10 for decile in range(1, 10)):
        error = errors.get_error(probability)
        losses.append(errors.mean(abs(error) + (2 * probability - 1) * error))
    return sum(losses) / 9 / errors.mase_scale


@register_distribution_metric
def median_mase(errors: QuantileErrors) -> Values:
    """MASE of `median`"""
    return errors.mean(abs(errors.get_error(0.5))) / errors.mase_scale


@register_distribution_metric
def below_80(errors: QuantileErrors) -> Values:
    """Percent of actuals below `lo_80`"""
    return 100 * errors.mean(errors.get_error(0.1) < 0)


@register_distribution_metric
def above_80(errors: QuantileErrors) -> Values:
    """Percent of actuals above `hi_80`"""
    return 100 * errors.mean(errors.get_error(0.9) > 0)
