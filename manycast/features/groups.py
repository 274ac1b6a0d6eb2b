"""Features from keys and static columns, and the annual season of the series that share one."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from manycast.core.arrays import FloatArray, IntArray, divide_or_nan
from manycast.features.lags import Features, LagRows
from manycast.features.timeline import Timeline
from manycast.panel.panel import Panel

_MAX_COLUMN_COUNT = 6
_MIN_GROUP_SIZE = 2  # the mean number of series per value of a column
_MAX_CURVE_CELLS = 1_000_000  # per column
_TOTAL = "(all)"


def _get_columns(panel: Panel) -> pl.DataFrame:
    """Return N rows: the attributes, and a constant that groups all series."""
    return panel.keys.select(*panel.get_attributes(), pl.repeat("", pl.len()).alias(_TOTAL))


@dataclass(frozen=True)
class GroupCurves:
    """For each text column, its sorted labels and each label's mean adjusted series."""

    first_period: int
    labels: dict[str, NDArray[np.str_]]
    curves: dict[str, FloatArray]  # each (labels, periods)

    @classmethod
    def learn(cls, timeline: Timeline, values: FloatArray) -> Self:
        last_period, year = int(timeline.periods.max()), timeline.calendar.periods_per_year
        first_period = max(int(timeline.periods.min()), last_period - round(4 * year))
        period_count = last_period - first_period + 1
        points = np.flatnonzero(~np.isnan(values) & (timeline.periods >= first_period))
        limit = min(len(timeline.panel) / _MIN_GROUP_SIZE, _MAX_CURVE_CELLS / period_count)
        labels, curves = dict[str, NDArray[np.str_]](), dict[str, FloatArray]()
        for column in _get_columns(timeline.panel).select(pl.col(pl.String)):
            names, codes = np.unique(_to_texts(column), return_inverse=True)
            if len(names) > limit or (len(labels) >= _MAX_COLUMN_COUNT and len(names) > 1):
                continue
            cells = codes[timeline.series[points]] * period_count
            cells += timeline.periods[points] - first_period
            sums, counts = (
                np.bincount(cells, weights, len(names) * period_count).reshape(len(names), -1)
                for weights in (values[points].clip(-10, 10), None)
            )
            labels[column.name], curves[column.name] = names, divide_or_nan(sums, counts)
        return cls(first_period, labels, curves)

    def to_state(self) -> dict[str, NDArray[Any]]:
        state = {"group_names": np.array(list(self.labels), str)}
        for index, name in enumerate(self.labels):
            state |= {f"labels_{index}": self.labels[name], f"curves_{index}": self.curves[name]}
        return state | {"group_first_period": np.array(self.first_period)}

    @classmethod
    def from_state(cls, state: Any) -> Self:
        labels, curves = (
            {name: state[f"{kind}_{i}"] for i, name in enumerate(state["group_names"].tolist())}
            for kind in ("labels", "curves")
        )
        return cls(int(state["group_first_period"]), labels, curves)

    def compute_features(
        self, timeline: Timeline, rows: LagRows, sources: list[IntArray], level_span: int
    ) -> Features:
        """`sources` are the points one and more years before each target, or -1."""
        attributes, year = _get_columns(timeline.panel), timeline.calendar.periods_per_year
        features = {
            f"static:{column.name}": column.to_numpy()[rows.series]
            for column in attributes.select(pl.col(pl.Float64))
        }
        targets, origins = (timeline.periods[x] for x in (rows.targets, rows.origins))
        for name, labels in self.labels.items():
            texts = _to_texts(attributes[name])
            codes = np.searchsorted(labels, texts).clip(max=len(labels) - 1)
            codes = np.where(labels[codes] == texts, codes, -1)[rows.series]
            # Padded, so that an unknown label or period indexes NaN.
            curves = np.pad(self.curves[name], ((0, 1), (0, 1)), constant_values=np.nan)
            sums, counts = (np.cumsum(x, 1) for x in (np.nan_to_num(curves), ~np.isnan(curves)))
            ratios = []
            for index, points in enumerate(sources[:2], 1):
                # A young series has no point of its own a year earlier, but its group may.
                lag = round(index * year)
                periods = np.where(points >= 0, timeline.periods[points], targets - lag)
                columns = np.where(periods <= origins, periods - self.first_period, -1)
                high, low = (
                    (origins - lag - self.first_period - span).clip(0, curves.shape[1] - 1)
                    for span in (0, level_span)
                )
                level = divide_or_nan(
                    sums[codes, high] - sums[codes, low], counts[codes, high] - counts[codes, low]
                )
                value = curves[codes, columns.clip(-1, curves.shape[1] - 1)]
                ratios.append(value / np.maximum(level, 0.05))
            is_known = ~np.isnan(ratios)
            mean = divide_or_nan(np.nansum(ratios, axis=0), is_known.sum(axis=0))
            features[f"group_year:{name}"] = mean.clip(-10, 10)
            if len(labels) > 1:
                features[f"group:{name}"] = np.where(codes >= 0, codes, np.nan)
        return features


def _to_texts(column: pl.Series) -> NDArray[np.str_]:
    return np.array(column.fill_null("").to_list(), str)
