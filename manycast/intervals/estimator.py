"""Turn one model's point forecasts and standard errors into predictive distributions."""

import numpy as np

from manycast.core.arrays import BoolArray
from manycast.intervals.conformal import ConformalCalibration
from manycast.intervals.error_scale import get_closed_flags
from manycast.intervals.fold_profiles import FoldProfiles
from manycast.intervals.model_based import compute_model_quantiles
from manycast.models.base import BatchModel, Model
from manycast.panel.distribution import DECILES, PredictiveDistribution
from manycast.panel.folds import INNER, VALIDATION
from manycast.panel.forecast_batch import ForecastBatch
from manycast.panel.partition import Partition
from schemas.settings import Settings


class DistributionEstimator:
    """Calibrated on the model's `forecasts` for the calibration `sample`.

    `is_point_mean` (K,) flags the folds whose point forecast estimates the mean. The mean of the
    others is the point forecast plus a calibrated shift, whichever `intervals` are set.
    """

    def __init__(
        self,
        settings: Settings,
        model: Model,
        sample: Partition,
        profiles: FoldProfiles,
        forecasts: ForecastBatch,
        is_point_mean: BoolArray,
    ) -> None:
        tails = 0.5 - np.array(settings.levels) / 200
        self.probabilities = np.unique(np.r_[DECILES, tails, 1 - tails].round(12))
        self._keeps_medians = settings.transform != "none" and settings.back_transform == "median"
        self._method, self._seed = settings.intervals, settings.seed
        self._calibration, is_base_model = None, isinstance(model, BatchModel)
        if self._method == "calibrated" or not (is_base_model and is_point_mean.all()):
            # A base model has inner folds only if an ensemble needs them, so it may not use them.
            splits = (VALIDATION,) if is_base_model else (INNER, VALIDATION)
            is_eligible = np.isin(sample.folds.split, splits) & forecasts.is_fitted
            is_eligible &= ~sample.panel.get_new_flags()[sample.folds.series]
            is_point_mean = is_point_mean & (not self._keeps_medians)
            self._calibration = ConformalCalibration(
                sample, profiles, forecasts, is_point_mean, is_eligible, self.probabilities
            )

    def estimate(
        self,
        partition: Partition,
        profiles: FoldProfiles,
        forecasts: ForecastBatch,
        is_point_mean: BoolArray,
    ) -> PredictiveDistribution:
        mean = point = forecasts.point
        if self._calibration:
            shifted, quantiles = self._calibration.predict(
                partition, profiles, forecasts, is_point_mean & (not self._keeps_medians)
            )
            has_ended = profiles.is_dormant & ~(point > 0).any(axis=1)
            keeps_point = is_point_mean | has_ended | self._keeps_medians
            mean = np.where(keeps_point[:, None], point, shifted)
        if self._method == "calibrated":
            np.rint(quantiles, out=quantiles, where=profiles.is_integer[:, None])
            quantiles += 0.0  # rounding can give -0.0
        else:
            seed = self._seed if self._method == "bootstrap" else None
            quantiles = compute_model_quantiles(partition, forecasts, self.probabilities, seed)
        quantiles[:, get_closed_flags(forecasts)] = 0
        # A study may leave backtests below the bound.
        lower_bound = np.minimum(partition.bounds.lower, point)
        np.maximum(quantiles, lower_bound, out=quantiles)
        return PredictiveDistribution(np.maximum(mean, lower_bound), self.probabilities, quantiles)
