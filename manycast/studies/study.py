"""The `Study` class: a preset of the pipeline."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from manycast.core.sink import MemorySink, TableSink
from manycast.execution.executor import Executor
from manycast.panel.panel import Dataset
from manycast.reporting.extension import ReportExtension
from schemas.settings import Settings

if TYPE_CHECKING:
    from manycast.api import Results
    from manycast.pipeline.stages import RunSummary

ResultTables = Mapping[str, pl.DataFrame]
_PACKAGE_DIRECTORY = Path(__file__).parents[1]
# A wheel has the data inside the package; a checkout has it beside the package.
DATA_DIRECTORY = (
    _PACKAGE_DIRECTORY / "bundled/data"
    if (_PACKAGE_DIRECTORY / "bundled").exists()
    else _PACKAGE_DIRECTORY.parent / "data"
)


@dataclass(frozen=True)
class Study:
    """A bundled input file, default settings, and one derived result table."""

    name: str
    title: str
    file: Path
    default_settings: Mapping[str, Any]
    table_name: str
    compute_table: Callable[[ResultTables], pl.DataFrame]
    # Do not clip backtests at zero, to match the literature. Future forecasts are still clipped.
    allows_negative_backtests: bool = False
    report_extension: ReportExtension | None = None

    def settings(self, **overrides: Any) -> Settings:
        """Return the defaults with `overrides`, without parameters of models that are not run."""
        values = {**self.default_settings, **overrides}
        if "param" not in overrides:
            values["param"] = [
                text for text in values.get("param", []) if text.split(".")[0] in values["models"]
            ]
        return Settings(**values)

    def run_pipeline(
        self,
        dataset: Dataset,
        settings: Settings,
        executor: Executor,
        sink: TableSink,
        cache_directory: Path | None = None,
        on_progress: Callable[[int, int], None] | None = None,
    ) -> RunSummary:
        """Run the pipeline, then write the study's table to `sink`."""
        from manycast.pipeline.stages import run_pipeline
        from manycast.pipeline.tables.writer import ValidatingWriter

        memory, clip = MemorySink(), not self.allows_negative_backtests
        summary = run_pipeline(
            dataset, settings, executor, memory, cache_directory, on_progress, clip
        )
        tables = memory.collect_tables()
        for table, frame in tables.items():
            sink.write(table, frame)
        ValidatingWriter(sink, dataset.panel, settings.levels).write(
            self.table_name, self.compute_table(tables)
        )
        return summary

    def forecast(self, **overrides: Any) -> Results:
        """Run the study in memory, without Prefect or plots."""
        from manycast.api import run_in_memory

        return run_in_memory(self.file, self.settings(**overrides), run=self.run_pipeline)
