"""Exponential smoothing (Hyndman and others, 2008): fixed forms and AICc selection."""

import re
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, Field

from manycast.core.arrays import BoolArray, FloatArray, compute_offsets, concatenate_ranges
from manycast.models.base import BatchModel, ModelTags
from manycast.models.ets_estimation import EtsFits, EtsForm
from manycast.models.inputs import ModelInputBatch
from manycast.models.log_scale import flag_log_suitable
from manycast.models.registry import register_model
from manycast.panel.forecast_batch import Failure, ForecastBatch

MAX_SEASON_LENGTH = 24  # beyond this, a state per phase overfits; `mstl` is the model to use
_CANDIDATE_FORMS = [
    EtsForm(error, trend, season)
    for error, season in ("AN", "MN", "AA", "MA", "MM")  # (A,_,M) is numerically unstable
    for trend in ("N", "A", "Ad")
]


def parse_form(text: str) -> EtsForm:
    match = re.fullmatch(r"(?:ETS)?([AM])(N|AD|A)([NAM])", re.sub(r"[(), ]", "", text.upper()))
    if not match:
        raise ValueError(
            "Input should be error (A, M), trend (N, A, Ad) and season (N, A, M), such as MAM"
        )
    return EtsForm(match[1], match[2].capitalize(), match[3])


def _get_requirements(
    form: EtsForm, batch: ModelInputBatch, min_residual_df: int
) -> list[tuple[BoolArray, Failure]]:
    """Return (K,) flags of the folds that meet each requirement, and the failure of the others."""
    m, has_season = batch.context.season_lengths[0], form.season != "N"
    min_length = max(form.count_parameters(m) + min_residual_df, 2 * m * has_season)
    is_positive = np.minimum.reduceat(batch.y, batch.offsets[:-1]) > 0
    limits = f"a season length of 2 to {MAX_SEASON_LENGTH}; got {m}"
    return [
        (
            np.full(len(batch), not has_season or 1 < m <= MAX_SEASON_LENGTH),
            Failure("unsuitable", f"{form} requires {limits}"),
        ),
        (
            batch.lengths >= min_length,
            Failure("too_short", f"{form} requires {min_length} points; got {{}}"),
        ),
        (
            is_positive | ("M" not in (form.error, form.season)),
            Failure("unsuitable", f"{form} requires positive values"),
        ),
    ]


def _flag_applicable(form: EtsForm, batch: ModelInputBatch, min_residual_df: int) -> BoolArray:
    flags = [is_met for is_met, _ in _get_requirements(form, batch, min_residual_df)]
    is_applicable: BoolArray = np.logical_and.reduce(flags)
    return is_applicable


def _forecast_forms(batch: ModelInputBatch, candidates: dict[EtsForm, BoolArray]) -> ForecastBatch:
    """Fit each form to the folds that it flags, and forecast each fold by its form of least AICc.

    A fold without a form fails for the reason that the first form does not apply.
    """
    forecasts, best_aicc = batch.allocate_forecasts(), np.full(len(batch), np.inf)
    for form, is_candidate in candidates.items():
        if not len(folds := np.flatnonzero(is_candidate)):
            continue
        lengths, m = batch.lengths[folds], batch.context.season_lengths[0]
        y = batch.y[concatenate_ranges(batch.offsets[folds], lengths)]
        fits = EtsFits(y, compute_offsets(lengths), m, form)
        aicc = np.nan_to_num(fits.criteria["aicc"], nan=np.inf)
        if len(better := np.flatnonzero((aicc < best_aicc[folds]) | ~forecasts.is_fitted[folds])):
            best_aicc[folds[better]] = aicc[better]
            for values in forecasts.coefficients.values():
                values[folds[better]] = np.nan
            forecasts.merge_batch(folds[better], fits.forecast(forecasts.point.shape[1]), better)
    for is_met, (kind, message) in _get_requirements(next(iter(candidates)), batch, 2):
        for fold in np.flatnonzero(~is_met & ~forecasts.is_fitted).tolist():
            forecasts.failures.setdefault(fold, Failure(kind, message.format(batch.lengths[fold])))
    return forecasts


def forecast_ets(batch: ModelInputBatch, form: EtsForm | None = None) -> ForecastBatch:
    """Fit `form`, or else every applicable form, and forecast with the one of least AICc."""
    if form is not None:
        return _forecast_forms(batch, {form: _flag_applicable(form, batch, 2)})
    # The first form is the simplest, and is fitted even if its AICc is undefined.
    candidates = {
        form: _flag_applicable(form, batch, 3 if index else 2)
        for index, form in enumerate(_CANDIDATE_FORMS)
    }
    return _forecast_forms(batch, candidates)


def compute_ets_components(y: FloatArray, season_length: int, form: str) -> dict[str, FloatArray]:
    """Return the level, slope, season and remainder, each (n,), of a form named in `fits`."""
    parsed = parse_form(form.partition(")")[0])
    fits = EtsFits(y, np.array([0, len(y)]), season_length, parsed)
    (level, slope, season, _), scale = fits.components.T, fits.scales[0]
    components = {"level": level * scale}
    if parsed.trend != "N":
        components["slope"] = slope * scale
    if parsed.season != "N":
        components["season"] = season * (scale if parsed.season == "A" else 1)
    return components | {"remainder": fits.compute_errors() * (scale if parsed.error == "A" else 1)}


@register_model
class Holt(BatchModel):
    """Holt's linear trend, ETS(A,A,N)."""

    name: str = "holt"
    tags = ModelTags(min_length=6)

    def forecast_batch(self, batch: ModelInputBatch) -> ForecastBatch:
        return forecast_ets(batch, EtsForm("A", "A", "N"))


@register_model
class DampedTrend(BatchModel):
    """Damped trend, ETS(A,Ad,N)."""

    name: str = "damped"
    tags = ModelTags(min_length=7)

    def forecast_batch(self, batch: ModelInputBatch) -> ForecastBatch:
        return forecast_ets(batch, EtsForm("A", "Ad", "N"))


@register_model
class Ets(BatchModel):
    """Exponential smoothing, with the form selected by AICc."""

    name: str = "ets"
    form: Annotated[EtsForm | None, BeforeValidator(parse_form)] = Field(
        default=None, description="A fixed form, such as MAM or AAdN"
    )
    tags = ModelTags(min_length=5, max_history_length=2000, cost_ms=2)

    def forecast_batch(self, batch: ModelInputBatch) -> ForecastBatch:
        return forecast_ets(batch, self.form)


@register_model
class LogEts(BatchModel):
    """Damped additive ETS, on logarithms if the series is positive."""

    name: str = "log_ets"
    tags = ModelTags(
        uses_adjusted_history=True,
        point_statistic="median",
        min_length=7,
        max_history_length=500,
        supports_transform=False,
        cost_ms=0.3,
    )

    def forecast_batch(self, batch: ModelInputBatch) -> ForecastBatch:
        is_log = flag_log_suitable(batch.y, batch.offsets)
        is_log_point = is_log.repeat(batch.lengths)
        batch = replace(batch, y=np.log(batch.y, out=batch.y.copy(), where=is_log_point))
        plain, seasonal = EtsForm("A", "Ad", "N"), EtsForm("A", "Ad", "A")
        has_season = _flag_applicable(seasonal, batch, 3)
        is_plain = _flag_applicable(plain, batch, 2) & ~has_season
        forecasts = _forecast_forms(batch, {plain: is_plain, seasonal: has_season})
        is_log &= forecasts.is_fitted
        np.exp(forecasts.fitted, out=forecasts.fitted, where=is_log_point)
        forecasts.point[is_log] = np.exp(forecasts.point[is_log])
        forecasts.standard_error[is_log] *= forecasts.point[is_log]  # the delta method
        forecasts.forms[is_log] += " on logs, median"
        forecasts.get_coefficient("lambda")[is_log] = 0
        return forecasts
