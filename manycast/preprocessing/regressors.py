"""Regressors known in advance: their coverage of the horizon, and their missing values."""

import re

import numpy as np

from manycast.core.arrays import FloatArray, IntArray, concatenate_ranges, interpolate_gaps
from manycast.panel.panel import Panel

_MODEL_TERMS = re.compile(
    r"intercept|slope|drift|time|year|lambda|cp|size|decay|s?(ar|ma)\d+|[a-z]+_\d+"
)


def get_term_names(panel: Panel) -> tuple[str, ...]:
    """Return the regressors' names in `coefficients`, distinct from the models' own terms."""
    names = []
    for column, label_index in get_encoded_columns(panel):
        name = panel.regressor_names[column]
        if label_index is not None:
            name = f"{name}={panel.regressor_categories[name][label_index]}"
        names.append(f"{name} (regressor)" if _MODEL_TERMS.fullmatch(name) else name)
    return tuple(names)


def get_encoded_columns(panel: Panel) -> list[tuple[int, int | None]]:
    """Return the source column of each column of `encode_regressors`, and a dummy's label index.

    The first label of a categorical regressor is the reference, and has a dummy only if it is the
    only label.
    """
    columns: list[tuple[int, int | None]] = []
    for column, name in enumerate(panel.regressor_names):
        label_count = len(panel.regressor_categories.get(name, ()))
        indices = range(label_count > 1, label_count) if label_count else [None]
        columns += [(column, index) for index in indices]
    return columns


def encode_regressors(panel: Panel, rows: FloatArray) -> FloatArray:
    """Return `rows` of `panel.regressors` with dummies for categorical columns. NaN is kept."""
    if not panel.regressor_categories:
        return rows
    columns, label_indices = zip(*get_encoded_columns(panel), strict=True)
    values, labels = rows[:, columns], np.array(label_indices, float)
    return np.where(np.isnan(labels) | np.isnan(values), values, values == labels)


def count_known_future_periods(panel: Panel, cutoffs: IntArray) -> IntArray:
    """Return (N, regressors): the consecutive periods after `cutoffs` (N,) that have a value."""
    ends = panel.regressor_offsets[1:]
    starts = np.minimum(panel.regressor_offsets[:-1] + cutoffs - panel.first_period + 1, ends)
    counts = []
    for column in panel.regressors.T:
        missing_rows = np.append(np.flatnonzero(np.isnan(column)), len(column))
        counts.append(
            np.minimum(missing_rows[np.searchsorted(missing_rows, starts)], ends) - starts
        )
    return np.column_stack(counts)


def find_series_with_missing_regressors(panel: Panel) -> IntArray:
    """Return the indices of the series that lack a regressor on a date with a target value."""
    rows = concatenate_ranges(panel.regressor_offsets[:-1], panel.lengths)
    is_observed = ~np.isnan(panel.values)
    is_missing = np.isnan(panel.regressors[rows[is_observed]]).any(axis=1)
    return np.unique(np.repeat(np.arange(len(panel)), panel.lengths)[is_observed][is_missing])


def impute_regressors(regressors: FloatArray) -> FloatArray:
    """Return `regressors` (rows, columns) with each column interpolated; 0 if it is all NaN."""
    return np.column_stack(
        [np.zeros(len(x)) if np.isnan(x).all() else interpolate_gaps(x) for x in regressors.T]
    )
