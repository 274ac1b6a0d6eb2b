"""Run the pipeline in memory."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Unpack

from manycast.api.arguments import build_settings
from manycast.api.errors import respell_errors
from manycast.api.execution import PipelineRun
from manycast.api.options import ForecastOptions
from manycast.api.results import Results
from manycast.api.what_if import WhatIfRunner
from manycast.core.locations import get_file_name
from manycast.pipeline.plan import make_plan
from manycast.pipeline.stages import RunSummary, run_pipeline
from manycast.readers import read_dataset
from manycast.storage.base import generate_run_id
from manycast.storage.commit import create_manifest
from schemas.settings import Settings


@respell_errors()
def forecast(
    data: Any,
    horizon: int = 0,
    cache: str | Path | None = None,
    *,
    progress: bool | None = None,
    **options: Unpack[ForecastOptions],
) -> Results:
    """Backtest and forecast `data`: a polars or pandas frame, a path or a URL.

    `options` are those of `manycast run`, with underscores. `models` also takes objects: a
    function `(y, horizon) -> array`, a StatsForecast model, a scikit-learn regressor, or a
    dictionary of these by name. With a `cache` directory, fits are reused between calls.
    `progress` shows a progress bar; by default, in a notebook or a terminal.

    The tables are pandas frames if `data` is pandas, else polars. Raises InputError for invalid
    data or options, and RunFailedError if too many series get no forecast.
    """
    settings = build_settings({"horizon": horizon, **options})
    return run_in_memory(data, settings, Path(cache) if cache else None, progress=progress)


def run_in_memory(
    data: Any,
    settings: Settings,
    cache: Path | None = None,
    run: Callable[..., RunSummary] | None = None,
    progress: bool | None = False,
) -> Results:
    """`run` replaces `run_pipeline`, as a study's does."""
    make_plan(settings)
    pipeline, runner = PipelineRun(settings, cache, run or run_pipeline, progress), None
    dataset = read_dataset(data, settings)
    if dataset.panel.regressor_names and not run:
        runner = WhatIfRunner(dataset, pipeline)
        pipeline = runner.pipeline
    tables, summary = pipeline.execute(dataset)
    name = get_file_name(str(dataset.input_metadata["source"]))
    manifest = create_manifest(dataset, settings, run_id=generate_run_id(), title=name, input=name)
    summary.update_manifest(manifest)
    return Results(tables, manifest, type(data).__module__.startswith("pandas"), runner)
