"""What each model reports about its fits: `fits`, `coefficients`, `tuning`, and its `issues`."""

import numpy as np
import polars as pl

from manycast.panel.forecast_batch import Failure, ForecastBatch, TuningTrial
from manycast.pipeline.tables.fold_labels import FoldLabels


def build_fits(labels: FoldLabels, model: str, forecasts: ForecastBatch) -> pl.DataFrame:
    folds = np.flatnonzero(forecasts.is_fitted & labels.is_reported)
    statistics = {name: values[folds] for name, values in forecasts.statistics.items()}
    forms = pl.Series(forecasts.forms[folds].tolist(), dtype=pl.String).replace("", model)
    return labels.label_columns(folds, model, **statistics).with_columns(form=forms)


def build_coefficients(labels: FoldLabels, model: str, forecasts: ForecastBatch) -> pl.DataFrame:
    if not (terms := sorted(forecasts.coefficients)):
        return pl.DataFrame()
    values = np.column_stack([forecasts.coefficients[term] for term in terms])
    folds, columns = np.nonzero(np.isfinite(values) & labels.is_reported[:, None])
    frame = labels.label_columns(folds, model, value=values[folds, columns])
    return frame.with_columns(term=pl.Series(terms).gather(columns))


def build_tuning(labels: FoldLabels, model: str, forecasts: ForecastBatch) -> pl.DataFrame:
    return labels.label_records(forecasts.trials, model, TuningTrial._fields)


def build_failures(labels: FoldLabels, model: str, forecasts: ForecastBatch) -> pl.DataFrame:
    records = {
        k: [(kind, f"{model} {message}")] for k, (kind, message) in forecasts.failures.items()
    }
    return labels.label_records(records, model, Failure._fields)


FIT_TABLE_BUILDERS = {
    "fits": build_fits,
    "coefficients": build_coefficients,
    "tuning": build_tuning,
    "issues": build_failures,
}
