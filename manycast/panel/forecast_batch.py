"""One model's output: `Forecast` for a fold, and `ForecastBatch` for many."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from manycast.core.arrays import BoolArray, FloatArray, IntArray, concatenate_ranges

QUANTILE_PREFIX = "quantile "  # of an output that is a model's own quantile, such as 0.9
MAX_MAGNITUDE = 1e100  # squares and sums of smaller values cannot overflow
EFFECT_PREFIX = "effect of "  # of an output that is a driver's additive part of the forecast
IS_CLOSED = "is closed"  # an output that is 1 where the value is known to be zero


class Failure(NamedTuple):
    """Why a model has no forecast for a fold: a row of `issues`."""

    kind: str
    message: str


class TuningTrial(NamedTuple):
    """A row of `tuning`."""

    setting: str
    rmse: float
    mape: float
    is_chosen: bool


@dataclass(slots=True)
class Forecast:
    """For n training points and h steps. `ModelTags.point_statistic` says what `point` is."""

    point: FloatArray  # (h,)
    fitted: FloatArray  # (n,) one-step forecasts, NaN where there is none
    standard_error: FloatArray  # (h,), NaN if unknown
    form: str = ""  # what was fitted, such as ETS(M,A,M); empty for the model's name
    statistics: dict[str, float] = field(default_factory=dict)  # columns of `fits`
    coefficients: dict[str, float] = field(default_factory=dict)
    trials: list[TuningTrial] = field(default_factory=list)


@dataclass
class ForecastBatch:
    """The fields of `Forecast` for K folds of up to H steps. NaN stands for absent."""

    offsets: IntArray  # (K + 1,) into `fitted`
    is_fitted: BoolArray  # (K,) False for a fold that was skipped or failed
    point: FloatArray  # (K, H)
    standard_error: FloatArray  # (K, H)
    fitted: FloatArray  # ragged
    forms: NDArray[np.object_]  # (K,) strings
    statistics: dict[str, FloatArray] = field(default_factory=dict)  # each (K,)
    coefficients: dict[str, FloatArray] = field(default_factory=dict)  # each (K,)
    # Further named outputs, each (K, H), such as the median of a back-transformed forecast.
    outputs: dict[str, FloatArray] = field(default_factory=dict)
    trials: dict[int, list[TuningTrial]] = field(default_factory=dict)  # by fold
    failures: dict[int, Failure] = field(default_factory=dict)  # by fold
    seconds: float = 0

    @classmethod
    def allocate(cls, offsets: IntArray, max_horizon: int) -> Self:
        """Return a batch in which no fold is fitted yet."""
        fold_count = len(offsets) - 1
        point, standard_error = (np.full((fold_count, max_horizon), np.nan) for _ in range(2))
        fitted, forms = np.full(offsets[-1], np.nan), np.full(fold_count, "", object)
        return cls(offsets, np.zeros(fold_count, bool), point, standard_error, fitted, forms)

    def __len__(self) -> int:
        return len(self.is_fitted)

    def get_slice(self, fold: int) -> slice:
        """Return the fold's part of `fitted`."""
        return slice(self.offsets[fold], self.offsets[fold + 1])

    def get_output(self, name: str) -> FloatArray:
        """Return the writable (K, H) output `name`, which is created if it is absent."""
        return _get_or_create(self.outputs, name, self.point.shape)

    def get_effects(self) -> dict[str, FloatArray]:
        """Return each driver's additive part of `point`, (K, H) and NaN where it has none."""
        effects = (item for item in self.outputs.items() if item[0].startswith(EFFECT_PREFIX))
        return {name.removeprefix(EFFECT_PREFIX): values for name, values in effects}

    def get_coefficient(self, name: str) -> FloatArray:
        """Return the writable (K,) coefficient `name`, which is created if it is absent."""
        return _get_or_create(self.coefficients, name, (len(self),))

    def set_forecast(self, fold: int, forecast: Forecast) -> None:
        self.point[fold, : len(forecast.point)] = forecast.point
        self.standard_error[fold, : len(forecast.point)] = forecast.standard_error
        self.fitted[self.get_slice(fold)] = forecast.fitted
        self.is_fitted[fold], self.forms[fold] = True, forecast.form
        for name, value in forecast.statistics.items():
            _get_or_create(self.statistics, name, (len(self),))[fold] = value
        for name, value in forecast.coefficients.items():
            self.get_coefficient(name)[fold] = value
        if forecast.trials:
            self.trials[fold] = forecast.trials

    def set_zeros(self, is_zero: BoolArray) -> None:
        """Mark the steps `is_zero` (K, H) as certain to be zero."""
        for values in (self.point, self.standard_error, *self.get_effects().values()):
            values[is_zero] = 0

    def set_failure(self, fold: int, failure: Failure) -> None:
        self.is_fitted[fold], self.forms[fold] = False, ""
        self.fitted[self.get_slice(fold)] = np.nan
        named = (*self.statistics.values(), *self.coefficients.values(), *self.outputs.values())
        for values in (self.point, self.standard_error, *named):
            values[fold] = np.nan
        self.trials.pop(fold, None)
        self.failures[fold] = failure

    def copy_forecasts(self, folds: IntArray, source: Self, source_folds: IntArray) -> None:
        """Copy the arrays of `source_folds` to `folds`. Fitted values are aligned at their ends."""
        step_count = min(self.point.shape[1], source.point.shape[1])
        self.is_fitted[folds] = source.is_fitted[source_folds]
        pairs = [(self.point, source.point), (self.standard_error, source.standard_error)]
        pairs += [(self.get_output(name), values) for name, values in source.outputs.items()]
        for target, values in pairs:
            target[folds, :step_count] = values[source_folds, :step_count]
        ends, source_ends = self.offsets[folds + 1], source.offsets[source_folds + 1]
        counts = np.minimum(ends - self.offsets[folds], source_ends - source.offsets[source_folds])
        fitted = source.fitted[concatenate_ranges(source_ends - counts, counts)]
        self.fitted[concatenate_ranges(ends - counts, counts)] = fitted

    def merge_batch(self, folds: IntArray, source: Self, source_folds: IntArray) -> None:
        """`copy_forecasts`, with the folds' descriptions, failures and fitting time."""
        self.copy_forecasts(folds, source, source_folds)
        self.forms[folds] = source.forms[source_folds]
        for name, values in source.statistics.items():
            _get_or_create(self.statistics, name, (len(self),))[folds] = values[source_folds]
        for name, values in source.coefficients.items():
            self.get_coefficient(name)[folds] = values[source_folds]
        if source.trials or source.failures:
            target = dict(zip(source_folds.tolist(), folds.tolist(), strict=True))
            self.trials |= {target[k]: v for k, v in source.trials.items() if k in target}
            self.failures |= {target[k]: v for k, v in source.failures.items() if k in target}
        self.seconds += source.seconds


def _get_or_create(arrays: dict[str, FloatArray], name: str, shape: tuple[int, ...]) -> FloatArray:
    if name not in arrays:
        arrays[name] = np.full(shape, np.nan)
    return arrays[name]
