"""Forecast again with other future values of the regressors, without training again."""

import shutil
import tempfile
import weakref
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from manycast.api.execution import PipelineRun
from manycast.api.regressor_changes import apply_changes
from manycast.core.errors import InputError
from manycast.panel.panel import Dataset
from manycast.pipeline.plan import make_plan
from manycast.pipeline.stages import run_pipeline


class WhatIfRunner:
    """Keeps a run's input, its trained global models and, in a cache, its backtests."""

    def __init__(self, dataset: Dataset, pipeline: PipelineRun) -> None:
        self._dataset, cache_directory = dataset, pipeline.cache_directory
        if cache_directory is None:
            cache_directory = Path(tempfile.mkdtemp(prefix="manycast-"))
            weakref.finalize(self, shutil.rmtree, cache_directory, ignore_errors=True)
        run = partial(run_pipeline, trained_models={})
        self.pipeline = replace(pipeline, cache_directory=cache_directory, run_pipeline=run)
        self._versions = self._get_model_versions()

    def compare_forecasts(self, forecasts: pl.DataFrame, changes: Any) -> pl.DataFrame:
        """Return the rows of `forecasts` with the columns `what_if` and `difference`."""
        if self._get_model_versions() != self._versions:
            raise InputError("A model's code has changed since the run. Forecast again first.")
        plan = make_plan(self.pipeline.settings, self._dataset.panel)
        used = [plan.base_models.get(name) for name in forecasts["model"].unique()]
        if all(model and not model.tags.uses_regressors for model in used):
            names = ", ".join(sorted(forecasts["model"].unique()))
            raise InputError(f"The forecasts are from {names}, which cannot use regressors.")
        tables, _ = self.pipeline.execute(apply_changes(self._dataset, changes))
        changed = tables["forecasts"].select("unique_id", "ds", what_if="forecast")
        labels = forecasts.columns[: forecasts.columns.index("forecast") + 1]
        return (
            forecasts.select(pl.selectors.by_name(labels))
            .join(changed, on=["unique_id", "ds"], how="left", maintain_order="left")
            .with_columns(difference=pl.col("what_if") - pl.col("forecast"))
        )

    def _get_model_versions(self) -> list[str]:
        plan = make_plan(self.pipeline.settings, self._dataset.panel)
        return [model.get_version() for model in plan.base_models.values()]
