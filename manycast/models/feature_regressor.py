"""The base of global models that regress each step on named features (direct forecasting)."""

from abc import abstractmethod

import numpy as np

from manycast.core.arrays import Float32Array, FloatArray, IntArray, concatenate_ranges
from manycast.features.closures import OPEN
from manycast.features.feature_builder import FeatureBuilder, FeatureRows
from manycast.features.linear_stage import LEVEL_PREFIXES, build_predictors, fit_linear_stage
from manycast.features.timeline import Timeline
from manycast.models.base import (
    INSUFFICIENT_TRAINING_DATA,
    GlobalModel,
    ModelNotApplicableError,
    ModelTags,
)
from manycast.models.inputs import GlobalTrainingSet, ModelInputBatch, ModelState
from manycast.panel.forecast_batch import EFFECT_PREFIX, IS_CLOSED, Failure, ForecastBatch

_MAX_ROW_COUNT, _MIN_ROW_COUNT = 90_000, 50
_ROWS_PER_POINT, _ROWS_PER_ROOT_POINT = 4, 200  # tuned: further rows gain little
_BLOCK_ROW_COUNT = 50_000
_MAX_TARGET = 15  # in multiples of the level; a larger one follows a level of nearly zero
_FITTED_ROW_COUNT = 20_000  # one-step fitted values per cutoff, over all series
_NOISE_EXPONENT = 0.6  # between shared relative effects (0) and errors in units of noise (1)
_REGRESSOR_PREFIX = "regressor:"


class FeatureRegressor(GlobalModel):
    """The regressor corrects a linear combination of the lags, in units of the series' level."""

    tags = ModelTags(
        point_statistic="median",
        min_length=4,
        requires_variation=False,
        uses_regressors=True,
        uses_panel=True,
        supports_transform=False,
        is_cacheable=False,
        cost_ms=0.3,
    )

    @abstractmethod
    def fit_regressor(self, x: Float32Array, y: FloatArray, seed: int) -> ModelState:
        """`x` is (rows, features), with NaN for missing values."""

    @abstractmethod
    def predict(self, state: ModelState, x: Float32Array) -> FloatArray:
        """Return (rows,)."""

    def train(self, training_set: GlobalTrainingSet) -> ModelState:
        panel, context = training_set.panel, training_set.context
        if panel is None or not len(panel):
            raise ModelNotApplicableError(*INSUFFICIENT_TRAINING_DATA)
        timeline = Timeline(panel, np.zeros(len(panel), np.int64))
        builder, rng = FeatureBuilder(timeline), np.random.default_rng(context.seed)
        cutoffs, targets = _sample_rows(builder, context.max_horizon, rng)
        rows = builder.build(cutoffs, targets)
        y = timeline.y[targets] / rows.units - 1
        is_usable = np.abs(y) < _MAX_TARGET
        if is_usable.sum() < _MIN_ROW_COUNT:
            raise ModelNotApplicableError(*INSUFFICIENT_TRAINING_DATA)
        features, y = {n: x[is_usable] for n, x in rows.features.items()}, y[is_usable]
        predictors, prior = build_predictors(features, _get_decay_length(timeline))
        noise = _get_noise(features)
        coefficients = fit_linear_stage(predictors / noise, prior, y / noise)
        linear, units = _add_linear_stage(features, coefficients, predictors)
        if timeline.lengths.max() < timeline.calendar.periods_per_year:
            del features["day_of_year_first_year"]  # no date recurs, so it could only identify rows
        names = [name for name, x in features.items() if np.fmax.reduce(x) > np.fmin.reduce(x)]
        x = np.column_stack([features[name].astype(np.float32) for name in names])
        regressor = self.fit_regressor(x, (y - linear) / units, context.seed)
        errors = (y - linear)[::7] - units[::7] * self.predict(regressor, x[::7])
        spreads = _compute_spreads(features)[::7]
        growth = np.polynomial.polynomial.polyfit(
            np.sqrt(features["step"][::7]), np.minimum(np.abs(errors) / spreads, 10), 1, full=True
        )[0]
        return {
            **builder.state,
            **{_REGRESSOR_PREFIX + name: values for name, values in regressor.items()},
            "feature_names": np.array(names, str),
            "linear_coefficients": coefficients,
            "error_growth": np.maximum(growth, [0.1, 0]),
            "fitted_count": np.array(np.clip(_FITTED_ROW_COUNT // len(panel), 4, 2000)),
        }

    def forecast_batch(self, batch: ModelInputBatch) -> ForecastBatch:
        assert batch.panel is not None and batch.state is not None and batch.is_final is not None
        timeline, state = Timeline(batch.panel, batch.horizons), batch.state
        builder, forecasts = FeatureBuilder(timeline, state), batch.allocate_forecasts()
        ends = timeline.offsets[:-1] + batch.panel.lengths
        targets = concatenate_ranges(ends, batch.horizons)
        cutoffs = np.repeat(ends - 1, batch.horizons)
        cells = (timeline.series[targets], targets - cutoffs - 1)
        point, standard_error = self._forecast_rows(builder, cutoffs, targets)
        forecasts.point[cells], forecasts.standard_error[cells] = point, standard_error
        forecasts.get_output(IS_CLOSED)[cells] = builder.closures[targets] != OPEN

        # Drivers are removed in turn, so that their effects and the remainder sum to the forecast.
        rows = np.flatnonzero(batch.is_final[cells[0]])
        drivers, remainder = builder.drivers if len(rows) else [], point[rows]
        for count, driver in enumerate(drivers, 1):
            neutral = tuple(drivers[:count])
            without, _ = self._forecast_rows(builder, cutoffs[rows], targets[rows], neutral)
            output = forecasts.get_output(EFFECT_PREFIX + driver)
            output[cells[0][rows], cells[1][rows]], remainder = remainder - without, without

        counts = np.minimum(batch.lengths - 1, state["fitted_count"])
        targets = concatenate_ranges(ends - counts, counts)
        points = concatenate_ranges(batch.offsets[1:] - counts, counts)
        forecasts.fitted[points], _ = self._forecast_rows(builder, targets - 1, targets)
        forecasts.is_fitted[:] = True
        forecasts.forms[:] = f"global, {len(state['feature_names'])} features"
        for fold in np.unique(cells[0][np.isnan(point)]).tolist():
            forecasts.set_failure(fold, Failure("too_short", "requires a value on an open day"))
        return forecasts

    def _forecast_rows(
        self,
        builder: FeatureBuilder,
        cutoffs: IntArray,
        targets: IntArray,
        neutral_drivers: tuple[str, ...] = (),
    ) -> FloatArray:
        """Return (2, n): the points and their standard errors."""
        results = np.zeros((2, len(targets)))
        for start in range(0, len(targets), _BLOCK_ROW_COUNT):
            block = slice(start, start + _BLOCK_ROW_COUNT)
            rows = builder.build(cutoffs[block], targets[block], neutral_drivers)
            results[:, block] = np.where(rows.is_closed, 0, self._predict_rows(builder, rows))
        return results

    def _predict_rows(self, builder: FeatureBuilder, rows: FeatureRows) -> FloatArray:
        state, features = builder.state, rows.features
        predictors, _ = build_predictors(features, _get_decay_length(builder.timeline))
        linear, units = _add_linear_stage(features, state["linear_coefficients"], predictors)
        x = np.column_stack([features[n].astype(np.float32) for n in state["feature_names"]])
        regressor = {
            name.removeprefix(_REGRESSOR_PREFIX): values
            for name, values in state.items()
            if name.startswith(_REGRESSOR_PREFIX)
        }
        intercept, slope = state["error_growth"]
        errors = _compute_spreads(features) * (intercept + slope * np.sqrt(features["step"]))
        # For a normal distribution, the standard deviation is 1.25 mean absolute errors.
        return rows.units * np.array(
            [1 + linear + units * self.predict(regressor, x), 1.25 * errors]
        )


def _sample_rows(
    builder: FeatureBuilder, max_horizon: int, rng: np.random.Generator
) -> tuple[IntArray, IntArray]:
    """Return the cutoffs and targets of random training rows. Recent targets are more likely."""
    timeline = builder.timeline
    positions = np.arange(len(timeline.y)) - timeline.offsets[timeline.series]
    min_history = min(2 * timeline.cycles[0] + 2, int(timeline.lengths.max()) // 3) + 1
    is_target = ~np.isnan(timeline.y) & (builder.closures == OPEN) & (positions >= min_history)
    points = np.flatnonzero(is_target)
    if not len(points):
        raise ModelNotApplicableError(*INSUFFICIENT_TRAINING_DATA)
    lengths = timeline.lengths[timeline.series[points]]
    weights = 0.3 + positions[points] / lengths
    count = min(_ROWS_PER_POINT, max_horizon) * len(points)
    count = min(count, round(_ROWS_PER_ROOT_POINT * len(points) ** 0.5), _MAX_ROW_COUNT)
    targets = rng.choice(points, count, p=weights / weights.sum())
    steps = rng.integers(np.minimum(max_horizon, positions[targets] - min_history + 1)) + 1
    order = np.argsort(targets, kind="stable")  # for locality of memory access
    return (targets - steps)[order], targets[order]


def _get_decay_length(timeline: Timeline) -> int:
    """The steps over which the latest values lose most of their relevance."""
    return max(timeline.cycles[0], 4)


def _add_linear_stage(
    features: dict[str, FloatArray], coefficients: FloatArray, predictors: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Restate the lag features as departures from the linear forecast. Returns that forecast, and
    the units of the features and of the regressor's target."""
    linear = features["linear"] = np.einsum("p,pn->n", coefficients, predictors)
    units = _get_noise(features) ** _NOISE_EXPONENT
    for name, values in features.items():
        if name.startswith(LEVEL_PREFIXES):
            features[name] = (values - 1 - linear) / units
        elif name.startswith("change_"):
            features[name] = values / units
    return linear, units


def _get_noise(features: dict[str, FloatArray]) -> FloatArray:
    noise: FloatArray = np.nan_to_num(features["noise"], nan=0.3) + 1e-3
    return noise


def _compute_spreads(features: dict[str, FloatArray]) -> FloatArray:
    spreads: FloatArray = _get_noise(features) * (1 + np.abs(features["linear"]))
    return spreads
