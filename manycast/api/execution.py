"""One pass of the pipeline into memory, with a progress bar."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from manycast.api.executors import open_executor
from manycast.core.sink import MemorySink
from manycast.panel.panel import Dataset
from manycast.pipeline.forecasting import ProgressCallback
from manycast.pipeline.stages import RunSummary
from schemas.settings import Settings


@dataclass(frozen=True)
class PipelineRun:
    settings: Settings
    cache_directory: Path | None
    run_pipeline: Callable[..., RunSummary]
    shows_progress: bool | None  # None for only in a notebook or a terminal

    def execute(self, dataset: Dataset) -> tuple[dict[str, pl.DataFrame], RunSummary]:
        sink, settings = MemorySink(), self.settings
        with (
            open_executor(settings, dataset.panel) as executor,
            self._show_progress(dataset) as on_progress,
        ):
            summary = self.run_pipeline(
                dataset, settings, executor, sink, self.cache_directory, on_progress
            )
        return sink.collect_tables(), summary

    @contextmanager
    def _show_progress(self, dataset: Dataset) -> Iterator[ProgressCallback | None]:
        is_interactive = "ipykernel" in sys.modules or sys.stderr.isatty()
        if not (is_interactive if self.shows_progress is None else self.shows_progress):
            yield None
            return
        from tqdm import tqdm  # its text bar needs no notebook widgets

        with tqdm(desc="Forecasting", total=len(dataset.panel), unit=" series") as bar:

            def update_bar(fitted_count: int, series_count: int) -> None:
                bar.total = series_count
                bar.update(fitted_count - bar.n)

            yield update_bar
