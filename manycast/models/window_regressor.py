"""Global models that regress every step of the horizon on a standardized lag window."""

from abc import abstractmethod
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import numpy as np

from manycast.core.arrays import (
    Float32Array,
    FloatArray,
    IntArray,
    compute_offsets,
    concatenate_ranges,
)
from manycast.features.windows import MIN_WINDOW_LENGTH, WindowConfig, Windows, list_windows
from manycast.models.base import (
    INSUFFICIENT_TRAINING_DATA,
    GlobalModel,
    ModelNotApplicableError,
    ModelTags,
)
from manycast.models.inputs import ForecastContext, GlobalTrainingSet, ModelInputBatch, ModelState
from manycast.models.log_scale import flag_log_suitable
from manycast.panel.forecast_batch import ForecastBatch

MAX_HORIZON = 1000
MAX_LAG_COUNT = 2100
MIN_WINDOW_COUNT = 100
_MAX_TRAINING_CELLS = 20_000_000  # of inputs and targets together
_MAX_BLOCK_CELLS = 500_000  # of the windows that are forecast at once


@dataclass(frozen=True)
class TrainingWindows:
    inputs: Float32Array  # (windows, features)
    targets: Float32Array  # (windows, horizon), NaN after the end of a series
    probabilities: FloatArray  # (windows,) of being sampled

    def sample_targets(self, count: int, seed: int) -> tuple[IntArray, IntArray]:
        """Return the rows and steps of up to `count` random targets that are not NaN."""
        rng = np.random.default_rng(seed)
        rows = rng.choice(len(self.inputs), count, p=self.probabilities)
        steps = rng.integers(self.targets.shape[1], size=count)
        is_known = np.isfinite(self.targets[rows, steps])
        return rows[is_known], steps[is_known]


class WindowRegressor(GlobalModel):
    """Trained on absolute error, with the direct multi-step strategy."""

    window_config: ClassVar[WindowConfig]
    tags = ModelTags(
        uses_adjusted_history=True,
        point_statistic="median",
        min_length=MIN_WINDOW_LENGTH,
        max_history_length=500,
        cost_ms=0.15,
    )

    @abstractmethod
    def fit_regressor(self, windows: TrainingWindows, context: ForecastContext) -> ModelState: ...

    @abstractmethod
    def predict(
        self,
        state: ModelState,
        inputs: Float32Array,
        offsets: IntArray,
        rows: IntArray,
        steps: IntArray,
    ) -> Float32Array:
        """Return the output for each pair of a row of `inputs` and a zero-based step.

        `offsets` divide the rows into folds, whose outputs may not depend on each other.
        """

    @abstractmethod
    def describe_form(self, state: ModelState) -> str: ...

    def train(self, training_set: GlobalTrainingSet) -> ModelState:
        context, windows = training_set.context, self._build_training_windows(training_set)
        state, horizon = self.fit_regressor(windows, context), context.max_horizon
        # The in-sample standard error at each step, on the standardized scale.
        rows, steps = windows.sample_targets(10_000, context.seed)
        offsets = np.array([0, len(rows)])
        outputs = self.predict(state, windows.inputs[rows], offsets, np.arange(len(rows)), steps)
        errors = np.abs(windows.targets[rows, steps] - outputs)
        bins = np.array_split(np.argsort(steps, kind="stable"), min(horizon, 12))
        centres = [steps[indices].mean() for indices in bins]
        deviations = [np.quantile(errors[indices], 0.68) for indices in bins]
        return {**state, "standard_error": np.interp(np.arange(horizon), centres, deviations)}

    def _build_training_windows(self, training_set: GlobalTrainingSet) -> TrainingWindows:
        context, config = training_set.context, self.window_config
        horizon, season_lengths = context.max_horizon, context.season_lengths
        lag_count = config.count_lags(season_lengths)
        if horizon > MAX_HORIZON or lag_count > MAX_LAG_COUNT:
            raise ModelNotApplicableError(
                "unsuitable",
                f"requires horizon <= {MAX_HORIZON} and lag_count <= {MAX_LAG_COUNT}; "
                f"got horizon={horizon}, lag_count={lag_count}",
            )
        series = [y for y in training_set.series if len(y) > MIN_WINDOW_LENGTH and np.ptp(y) > 0]
        lengths = np.array([len(y) for y in series], np.int64)
        sampling_rate = _MAX_TRAINING_CELLS / (lag_count + horizon) / max(int(lengths.sum()), 1)
        owners, ends = list_windows(lengths, season_lengths[0])
        kept = np.flatnonzero(ends < lengths[owners])
        kept = kept[np.random.default_rng(context.seed).random(len(kept)) < sampling_rate]
        owners, ends = owners[kept], ends[kept]
        if (ends + horizon <= lengths[owners]).sum() < MIN_WINDOW_COUNT:
            raise ModelNotApplicableError(*INSUFFICIENT_TRAINING_DATA)
        y, offsets = np.concatenate(series), compute_offsets(lengths)
        windows = self._make_windows(y, offsets, owners, ends, season_lengths)
        # A series' total weight grows with the square root of its length.
        weights = np.bincount(owners)[owners] ** -0.5
        targets = windows.compute_targets(horizon)
        return TrainingWindows(windows.inputs, targets, weights / weights.sum())

    def _make_windows(
        self,
        y: FloatArray,
        offsets: IntArray,
        series: IntArray,
        ends: IntArray,
        season_lengths: tuple[int, ...],
    ) -> Windows:
        config = self.window_config
        is_log = (
            flag_log_suitable(y, offsets) if config.use_logs else np.zeros(len(offsets) - 1, bool)
        )
        return Windows(y, offsets, is_log, series, ends, season_lengths, config)

    def forecast_batch(self, batch: ModelInputBatch) -> ForecastBatch:
        forecasts = batch.allocate_forecasts()
        horizon = forecasts.point.shape[1]
        row_size = self.window_config.count_lags(batch.context.season_lengths) + horizon
        blocks = np.cumsum(batch.lengths + horizon) * row_size // _MAX_BLOCK_CELLS
        for start, end in pairwise([0, *(np.flatnonzero(np.diff(blocks)) + 1), len(batch)]):
            self._forecast_block(batch, slice(start, end), forecasts)
        return forecasts

    def _forecast_block(
        self, batch: ModelInputBatch, folds: slice, forecasts: ForecastBatch
    ) -> None:
        state, season_lengths = batch.state, batch.context.season_lengths
        assert state is not None
        offsets, horizon = batch.offsets[folds.start : folds.stop + 1], forecasts.point.shape[1]
        series, ends = list_windows(batch.lengths[folds], season_lengths[0])
        y = batch.y[offsets[0] : offsets[-1]]
        windows = self._make_windows(y, offsets - offsets[0], series, ends, season_lengths)
        # One step from every earlier window for the fitted values, then every step from the last.
        last = windows.offsets[1:] - 1
        earlier = concatenate_ranges(windows.offsets[:-1], last - windows.offsets[:-1])
        rows = np.concatenate([earlier, last.repeat(horizon)])
        steps = np.concatenate([np.zeros_like(earlier), np.tile(np.arange(horizon), len(last))])
        outputs = self.predict(state, windows.inputs, windows.offsets, rows, steps)
        values = windows.invert_scaling(outputs, rows, steps)
        forecasts.fitted[offsets[series[earlier]] + ends[earlier]] = values[: len(earlier)]
        forecasts.point[folds] = point = values[len(earlier) :].reshape(-1, horizon)
        size = np.where(windows.is_log[last, None], point, windows.unit[last, None])
        deviations = 2 * windows.scale[last, None] * state["standard_error"][:horizon]
        forecasts.standard_error[folds] = deviations * size
        form = self.describe_form(state)
        forms = np.array([form, f"{form} on logs"], object)
        forecasts.forms[folds] = forms[windows.is_log[last].astype(int)]
        forecasts.is_fitted[folds] = True
