"""The named features of direct multi-step forecasts. docs/models.md lists them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from manycast.calendars.holidays import NO_COUNTRY
from manycast.core.arrays import FloatArray, IntArray
from manycast.features.calendar_table import HOLIDAY_FEATURES
from manycast.features.closures import BY_HOLIDAY, OPEN, find_closures, learn_closing_values
from manycast.features.groups import GroupCurves
from manycast.features.lags import ANNUAL_PEAK_FEATURES, Features, LagFeatures, WindowMeans
from manycast.features.multipliers import (
    CovariateRegression,
    CovariateScaling,
    compute_log_effects,
    estimate_cycle_indices,
)
from manycast.features.spikes import find_spikes
from manycast.features.timeline import Timeline

HOLIDAYS = "holidays"
_DETAILED_COVARIATE_COUNT = 8  # these also get their neighbours as features


@dataclass(frozen=True)
class FeatureRows:
    """n rows. A forecast is a prediction from `features`, times `units`."""

    features: Features
    units: FloatArray  # NaN where the series has no usable history
    is_closed: NDArray[np.bool_]


class FeatureBuilder:
    """Without a `state`, the panel-wide parameters are learned into `self.state`."""

    def __init__(self, timeline: Timeline, state: Mapping[str, NDArray[Any]] | None = None) -> None:
        self.timeline, self.state = timeline, dict(state or {})
        if state is None:
            self.state |= vars(CovariateScaling.learn(timeline))
            self.state["closing_values"] = learn_closing_values(timeline)
        self.closures = find_closures(timeline, self.state["closing_values"])
        y = np.where(self.closures == OPEN, timeline.y, np.nan)
        y[find_spikes(timeline, y)] = np.nan
        regular = np.where(timeline.holiday_ids < 0, y, np.nan)

        scaling = CovariateScaling(self.state["use_log"], self.state["is_flag"])
        self._design = scaling.build_design(timeline)
        self._coefficients = np.zeros((len(timeline.panel), 0))
        if len(self._design):
            regression = CovariateRegression(timeline, regular, self._design)
            if state is None:
                self.state["coefficient_prior"] = regression.estimate_panel_prior()
            self._coefficients = regression.estimate_coefficients(self.state["coefficient_prior"])
        log_effects = compute_log_effects(self._coefficients[timeline.series], self._design)
        effects = np.exp(log_effects)
        self._cycle_indices = estimate_cycle_indices(timeline, regular / effects)
        adjusted = y / (effects * self._cycle_indices)
        self._magnitudes = timeline.average_by_series(np.abs(adjusted))
        adjusted /= np.where(self._magnitudes > 0, self._magnitudes, 1)[timeline.series]

        self._lags = LagFeatures(timeline, adjusted, log_effects)
        if state is None:
            self.state |= GroupCurves.learn(timeline, adjusted).to_state()
            sizes = np.abs(self._design).mean(axis=1)
            self.state["design_units"] = 1 / np.where(sizes > 0, sizes, 1)
        self._groups = GroupCurves.from_state(self.state)
        self._recent_covariates = [
            WindowMeans(timeline, row * unit)
            for row, unit in zip(self._design, self.state["design_units"], strict=True)
        ]

    @property
    def drivers(self) -> list[str]:
        """The names that `build` can neutralize."""
        countries = self.timeline.panel.countries
        has_holidays = countries is not None and (countries != NO_COUNTRY).any()
        names = [covariate.driver for covariate in self.timeline.covariates]
        return list(dict.fromkeys([*names, *[HOLIDAYS] * bool(has_holidays)]))

    def build(
        self, cutoffs: IntArray, targets: IntArray, neutral_drivers: tuple[str, ...] = ()
    ) -> FeatureRows:
        """Return the rows that forecast the points `targets` from the points `cutoffs`.

        At the targets, `neutral_drivers` are at their baseline: no holiday, a flag off (or open),
        and any other regressor at its recent mean.
        """
        timeline, rows = self.timeline, self._lags.make_rows(cutoffs, targets)
        features = self._lags.compute(rows) | timeline.get_calendar_features(targets)
        sources = self._lags.find_year_sources(rows)
        features |= self._groups.compute_features(timeline, rows, sources, self._lags.level_span)
        before = np.maximum(targets - 1, timeline.offsets[rows.series])
        after = np.minimum(targets + 1, timeline.offsets[rows.series + 1] - 1)
        causes, design = self.closures[targets], self._design[:, targets]
        for index, covariate in enumerate(timeline.covariates):
            values, unit = covariate.values, self.state["design_units"][index]
            recent = self._recent_covariates[index].average_latest(
                rows.series, cutoffs, 2 * self._lags.level_span
            )
            columns = {"": values[targets], "_before": values[before], "_after": values[after]}
            if covariate.driver in neutral_drivers:
                causes = np.where(causes == index, OPEN, causes)
                if self.state["is_flag"][index]:
                    baseline = float(self.state["closing_values"][index] == 0)
                    design[index] += baseline - np.nan_to_num(columns[""], nan=baseline)
                    columns = dict.fromkeys(columns, np.full(len(targets), baseline))
                else:
                    design[index] = recent / unit
            if not self.state["is_flag"][index]:  # series differ in its level, such as a price
                near = {"": design[index], "_before": self._design[index, before]}
                columns = {suffix: x * unit - recent for suffix, x in near.items()}
                columns["_level"] = values[
                    cutoffs if covariate.driver in neutral_drivers else targets
                ]
            if index >= _DETAILED_COVARIATE_COUNT:
                columns = {"": columns[""]}
            features |= {f"x:{covariate.name}{suffix}": x for suffix, x in columns.items()}
        if HOLIDAYS in neutral_drivers:
            causes = np.where(causes == BY_HOLIDAY, OPEN, causes)
            _remove_holidays(features)
        # Last year's values already hold the annual season. A calendar effect that was learned on
        # rows without them would count it twice, so those rows have calendar features of their own.
        for name in ("day_of_year", "holiday_id", "days_from_holiday"):
            features[f"{name}_first_year"] = np.where(sources[0] < 0, features[name], np.nan)
            features[name] = np.where(sources[0] < 0, np.nan, features[name])
        log_effects = compute_log_effects(self._coefficients[rows.series], design)
        features |= {
            "covariate_effect": log_effects,
            "cycle_index": self._cycle_indices[targets],
            "is_closed_before": (self.closures[before] != OPEN).astype(float),
            "is_closed_after": (self.closures[after] != OPEN).astype(float),
        }
        units = rows.scales * self._magnitudes[rows.series] * self._cycle_indices[targets]
        return FeatureRows(features, units * np.exp(log_effects), causes != OPEN)


def _remove_holidays(features: Features) -> None:
    """Give rows near a holiday the features of a regular period in the same season."""
    is_near = ~np.isnan(features["days_from_holiday"])
    peaks = [
        name for name in features if name.startswith("group_year:") or name in ANNUAL_PEAK_FEATURES
    ]
    for name in peaks:
        features[name] = np.where(is_near, features["year_wide"], features[name])
    for name, value in zip(HOLIDAY_FEATURES, (np.nan, np.nan, 0), strict=True):
        features[name] = np.full(len(is_near), value)
