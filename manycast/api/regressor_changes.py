"""Apply a what-if's changes to the future rows of a dataset's regressors."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from manycast.core.arrays import concatenate_ranges
from manycast.core.errors import InputError
from manycast.panel.panel import Dataset, Panel

_ROW, _IS_FUTURE, _CHANGE = "\0row", "\0is_future", "\0change"  # no user's column has such a name


def apply_changes(dataset: Dataset, changes: Any) -> Dataset:
    """`changes` is as `Results.what_if` describes. Raises InputError if any cannot be applied."""
    panels = {"panel": dataset.panel, "new_series": dataset.new_series}
    present = {name: panel for name, panel in panels.items() if panel is not None}
    regressors = np.concatenate([panel.regressors for panel in present.values()])
    rows = pl.concat(map(_label_rows, present.values())).with_row_index(_ROW)
    if isinstance(changes, Mapping):
        updates = _evaluate_mapping(dataset.panel, changes, rows.filter(_IS_FUTURE), regressors)
    elif type(changes).__module__.startswith(("pandas", "polars")) and hasattr(changes, "columns"):
        updates = _match_frame(dataset, pl.DataFrame(changes), rows)
    else:
        message = f"changes must be a dictionary or a data frame; got {type(changes).__name__}."
        raise InputError(message, "changes")
    for column, name in enumerate(dataset.panel.regressor_names):
        if name not in updates:
            continue
        given = updates.with_columns(_encode_values(dataset.panel, updates[name]))
        given = given.filter(given[name].is_not_null())
        indices, values = given[_ROW].to_numpy(), given[name].to_numpy()
        is_changed = ~np.isclose(regressors[indices, column], values, rtol=1e-6, atol=0)
        if len(past := given.filter(is_changed & ~given[_IS_FUTURE].to_numpy())):
            raise InputError(
                f"changes alters {name!r} on {past['ds'][0]} for series {past['unique_id'][0]!r}, "
                "which is in its history. A what-if changes future values only.",
                "changes",
            )
        # Filling a missing value could lengthen the horizon that the models were trained for.
        is_missing = np.isnan(regressors[indices, column])
        if is_missing.any() and not isinstance(changes, Mapping):
            row = given.filter(is_missing).row(0, named=True)
            message = f"The input has no {name!r} on {row['ds']} for series {row['unique_id']!r}."
            raise InputError(message, "changes")
        regressors[indices[is_changed & ~is_missing], column] = values[is_changed & ~is_missing]
    parts = np.split(regressors, [len(dataset.panel.regressors)])
    changed: dict[str, Any] = {
        name: replace(panel, regressors=part)
        for (name, panel), part in zip(present.items(), parts, strict=False)
    }
    return replace(dataset, **changed)


def _label_rows(panel: Panel) -> pl.DataFrame:
    """Return the keys and the date of each row of `panel.regressors`."""
    counts = np.diff(panel.regressor_offsets)
    series = np.repeat(np.arange(len(panel)), counts)
    periods = concatenate_ranges(panel.first_period, counts)
    return panel.keys[series].with_columns(
        pl.Series(_IS_FUTURE, periods > panel.last_period[series]),
        ds=panel.to_dates(series, periods),
    )


def _evaluate_mapping(
    panel: Panel, changes: Mapping[str, Any], future: pl.DataFrame, regressors: Any
) -> pl.DataFrame:
    for name, change in changes.items():
        if name not in panel.regressor_names:
            raise _make_column_error(panel, f"{name!r} is not a regressor")
        current = regressors[future[_ROW].to_numpy(), panel.regressor_names.index(name)]
        if callable(change) and name in panel.regressor_categories:
            raise InputError(f"{name!r} is categorical: give a label, not a function.", "changes")
        values = np.asarray(change(current) if callable(change) else change)
        if values.shape != (current.shape if callable(change) else ()) or change is None:
            message = f"The change of {name!r} must be one value, or a function of an array."
            raise InputError(message, "changes")
        future = future.with_columns(pl.Series(name, np.broadcast_to(values, current.shape)))
    return future


def _match_frame(dataset: Dataset, changes: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Join `changes` to `rows` on whichever of the key and date columns it has."""
    panel, metadata = dataset.panel, dict[str, Any](dataset.input_metadata)
    # The reader appends `_key` to a key column that has the name of a result column.
    renamed = {name.removesuffix("_key"): name for name in panel.keys.columns}
    renamed |= {metadata["time"][0]: "ds"} if len(metadata["time"]) == 1 else {}
    names = [name for name in changes.columns if name in panel.regressor_names]
    labels = {name: renamed.get(name, name) for name in changes.columns if name not in names}
    known = {*rows.columns, metadata["value"], *metadata["ignored"], *metadata.get("static", ())}
    known |= {*metadata.get("country_column", ()), *metadata.get("exclude_column", ())}
    if unknown := [name for name, label in labels.items() if label not in known]:
        raise _make_column_error(panel, f"{unknown[0]!r} is not a key, the date or a regressor")
    if not names:
        raise _make_column_error(panel, "changes has no regressor column")
    keys = [
        _cast_label(changes[name], rows.schema[label]).alias(label)
        for name, label in labels.items()
        if label in rows.columns
    ]
    on = [key.name for key in keys]
    changes = pl.DataFrame([*keys, *(changes[name] for name in names)]).with_row_index(_CHANGE)
    rows = rows if "ds" in on else rows.filter(_IS_FUTURE)
    joined = rows.join(changes, on=on, nulls_equal=True) if on else rows.join(changes, how="cross")
    if len(unmatched := changes.join(joined, on=_CHANGE, how="anti")):
        label = ", ".join(f"{name}={unmatched[name][0]}" for name in on)
        raise InputError(f"No series and date of the input matches {label}.", "changes")
    if len(repeated := joined.filter(pl.col(_ROW).is_duplicated())):
        raise InputError(
            f"changes has several rows for series {repeated['unique_id'][0]!r} on "
            f"{repeated['ds'][0]}.",
            "changes",
        )
    return joined


def _cast_label(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    try:
        if dtype.is_temporal() and values.dtype == pl.String:
            values = values.str.to_datetime("%Y-%m-%d" if dtype == pl.Date else "%Y-%m-%d %H:%M:%S")
        zone = getattr(dtype, "time_zone", None)
        if zone and isinstance(values.dtype, pl.Datetime) and not values.dtype.time_zone:
            values = values.dt.replace_time_zone(zone)
        return values.cast(dtype)
    except pl.exceptions.PolarsError:
        message = f"Column {values.name!r} of changes must hold dates, or ISO 8601 text."
        raise InputError(message, "changes") from None


def _encode_values(panel: Panel, values: pl.Series) -> pl.Series:
    """Return `values` as `panel.regressors` holds them, with null for NaN."""
    if labels := panel.regressor_categories.get(values.name):
        codes = {label: float(index) for index, label in enumerate(labels)}
        encoded = values.cast(pl.String).replace_strict(codes, default=None)
        requirement = f"one of {', '.join(map(repr, labels[:20]))}"
    else:
        encoded, requirement = values.cast(pl.Float64, strict=False), "a finite number"
    if len(
        invalid := values.filter((encoded.is_null() & values.is_not_null()) | encoded.is_infinite())
    ):
        raise InputError(f"{values.name!r} must be {requirement}; got {invalid[0]!r}.", "changes")
    return encoded.fill_nan(None)


def _make_column_error(panel: Panel, cause: str) -> InputError:
    return InputError(f"{cause}. The regressors: {', '.join(panel.regressor_names)}.", "changes")
