"""The tables of one run, computed or loaded, and what a user can do with them."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from manycast.api.display import Plot, render_plot, render_summary, resolve_series_id
from manycast.api.errors import respell_errors
from manycast.api.what_if import WhatIfRunner
from manycast.core.errors import InputError
from manycast.core.locations import is_url, redact_message
from manycast.execution.process_pool import ProcessPool
from manycast.pipeline.stages import RunSummary
from manycast.pipeline.tables.writer import CROSS_RUN_TABLES
from manycast.reporting.build import build_report
from manycast.storage import commit
from manycast.storage.base import generate_run_id
from manycast.storage.export import export_run
from manycast.storage.factory import open_store, open_stored_run
from manycast.storage.run_reader import UNREADABLE_RUN_ERRORS, RunReader
from manycast.storage.writer import TableWriter
from schemas.flow_settings import FlowSettings
from schemas.layout import build_polars_schema, get_table_columns
from schemas.manifest import FORMAT_VERSION, RunManifest
from schemas.tables import TABLES

type Frame = pl.DataFrame | pl.LazyFrame


class _Tables(Mapping[str, Any]):
    """Reads and converts each table on first use."""

    def __init__(self, frames: Mapping[str, Frame], is_pandas: bool) -> None:
        self._frames, self._is_pandas, self._converted = frames, is_pandas, dict[str, Any]()

    def __getitem__(self, table: str) -> Any:
        if table not in self._converted:
            self._converted[table] = self.convert_frame(self._frames[table])
        return self._converted[table]

    def __contains__(self, table: object) -> bool:
        return table in self._frames

    def __iter__(self) -> Iterator[str]:
        return iter(self._frames)

    def __len__(self) -> int:
        return len(self._frames)

    def __repr__(self) -> str:
        return f"Tables: {', '.join(self)}"

    def convert_frame(self, frame: Frame) -> Any:
        collected = frame.lazy().collect()
        return collected.to_pandas() if self._is_pandas else collected


class Results:
    """Every result table, as `results.forecasts` or `results["forecasts"]`."""

    def __init__(
        self,
        frames: Mapping[str, Frame],
        manifest: RunManifest,
        is_pandas: bool = False,
        what_if_runner: WhatIfRunner | None = None,
    ) -> None:
        self.tables, self.manifest = _Tables(frames, is_pandas), manifest
        self._frames, self._what_if_runner = frames, what_if_runner

    def __getitem__(self, table: str) -> Any:
        return self.tables[table]

    def __getattr__(self, table: str) -> Any:
        if table not in vars(self).get("tables", ()):
            raise AttributeError(f"There is no table {table!r}. See `.tables` for those there are.")
        return self.tables[table]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]

    def __repr__(self) -> str:
        return f"{self.manifest.verdict}\n{self.tables!r}"

    def _repr_html_(self) -> str:
        return render_summary(self.manifest, self.summary.leaderboard, list(self.tables))

    @cached_property
    def summary(self) -> RunSummary:
        """The verdict, the selected model, counts, timings and notes."""
        return RunSummary.from_manifest(self.manifest, self._read_table("leaderboard"))

    def plot(self, series: object = None, kind: str | None = None) -> Plot:
        """Draw one series, given by its id or by a dictionary of its keys, or else the whole run.

        `kind` names a figure of the report; by default, that of the forecasts.
        """
        unique_id = resolve_series_id(self._read_table("series"), series)
        manifest = self.manifest.model_copy(update={"focus": [unique_id] if unique_id else []})
        # The whole run's figures of a single series are also available.
        only_id = unique_id if series is not None else None
        with self._open_reader(manifest, only_id) as reader:
            return render_plot(reader, kind, includes_run=series is None)

    def report(self, path: str | Path) -> Path:
        """Write the self-contained HTML report to the file `path`, and return its absolute path."""
        target = Path(path).expanduser().absolute()
        if target.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"path must end in .html; got {path}.", "path", path)
        with (
            self._open_reader(self.manifest.model_copy(deep=True)) as reader,
            ProcessPool() as pool,
        ):
            source = reader.get_path("report.html")
            build_report(source.parent, reader.manifest, pool)
            target.parent.mkdir(parents=True, exist_ok=True)
            source.copy(target)
        return target

    @respell_errors()
    def save(
        self,
        directory: str | Path,
        report: bool = True,
        max_loss: float = FlowSettings.model_fields["max_loss"].default,
    ) -> str:
        """Store a new run in the output `directory` or URL, as `manycast run --out` does.

        Returns the run's location. Raises RunFailedError if the input lacks more than the share
        `max_loss` of the previous run's there.
        """
        if self.manifest.format_version != FORMAT_VERSION:
            raise InputError("A run of an earlier format cannot be saved. Copy its directory.")
        store = open_store(str(directory))
        with store.open_staging_directory() as staging_directory:
            identity = {"run_id": generate_run_id(), "previous_run_id": store.get_latest_run_id()}
            manifest = self.manifest.model_copy(update=identity, deep=True)
            commit.check_stored_format(store, manifest.previous_run_id, staging_directory)
            (run_directory := staging_directory / "run").mkdir()
            self._write_tables(run_directory, manifest)  # the comparison replaces its two tables
            commit.compare_with_earlier_runs(run_directory, manifest, store, max_loss)
            if report:
                with ProcessPool() as pool:
                    build_report(run_directory, manifest, pool)
            commit.commit_run(run_directory, manifest, store)
        return f"{store.location}/runs/{manifest.run_id}"

    @respell_errors()
    def export(self, target: str | Path) -> None:
        """Write to a `.xlsx` or `.csv` path or a database URL, as `manycast run --export` does."""
        with self._open_reader(self.manifest) as reader:
            export_run(reader, str(target))

    @respell_errors()
    def what_if(self, changes: Any) -> Any:
        """Forecast with other future regressor values, and return the difference.

        `changes` is a dictionary from a regressor to its new value, or to a function of the array
        of its future values. Or it is a frame of regressor columns, with any of the key and date
        columns to select the rows; a null leaves a value unchanged.

        Returns the rows of `forecasts` with `forecast`, `what_if` and their `difference`.
        """
        if self._what_if_runner is None:
            raise InputError("what_if needs the results of manycast.forecast(..., regressor=...).")
        forecasts = self._read_table("forecasts")
        return self.tables.convert_frame(self._what_if_runner.compare_forecasts(forecasts, changes))

    def _read_table(self, table: str) -> pl.DataFrame:
        return self._frames[table].lazy().collect()

    @contextmanager
    def _open_reader(
        self, manifest: RunManifest, only_id: str | None = None
    ) -> Iterator[RunReader]:
        """Write the tables to a temporary directory, since the reporting reads stored runs."""
        with tempfile.TemporaryDirectory(prefix="manycast-") as directory:
            self._write_tables(Path(directory), manifest, only_id)
            yield RunReader(manifest, Path(directory).joinpath)

    def _write_tables(
        self, directory: Path, manifest: RunManifest, only_id: str | None = None
    ) -> None:
        """With `only_id`, omit the rows of other series from every table but `series`."""
        date_type = self._frames["series"].collect_schema()["last_ds"]
        empty = {
            table: build_polars_schema(get_table_columns(table), date_type).to_frame()
            for table in CROSS_RUN_TABLES
        }
        with TableWriter(directory, manifest.run_id) as writer:
            for table, frame in {**empty, **self._frames}.items():
                rows = frame.lazy()
                if only_id and table != "series" and "unique_id" in rows.collect_schema():
                    rows = rows.filter(unique_id=only_id)
                writer.write(table, rows.collect())


@respell_errors()
def load(directory: str | Path, pandas: bool = False) -> Results:
    """Open a stored run of any release: an output directory or URL, or one directory of `runs/`.

    The tables are polars frames, or `pandas` frames. A local table is read on first use.
    """
    with tempfile.TemporaryDirectory(prefix="manycast-") as download_directory:
        try:
            reader = open_stored_run(str(directory), Path(download_directory))
            scans = {table: reader.scan(table).drop("run_id") for table in TABLES}
            frames: Mapping[str, Frame] = _add_missing_keys(scans)
            if is_url(str(directory)):
                frames = {table: frame.lazy().collect() for table, frame in frames.items()}
        except InputError:
            raise
        except UNREADABLE_RUN_ERRORS as error:
            message = redact_message(f"Cannot read the run at {directory}: {error}")
            raise InputError(message, "directory") from None
    return Results(frames, reader.manifest, pandas)


def _add_missing_keys(scans: dict[str, pl.LazyFrame]) -> dict[str, pl.LazyFrame]:
    """Format 1 has no key columns in `predictions` and `metrics`. Take them from `series`."""
    columns = scans["series"].collect_schema().names()
    key_names = columns[: columns.index("status")]
    series = scans["series"].select(pl.selectors.by_name(key_names))
    for table in ("predictions", "metrics"):
        names = scans[table].collect_schema().names()
        if names[1] == "model" and len(key_names) > 1:
            joined = scans[table].join(
                series, on="unique_id", how="left", suffix="_key", maintain_order="left"
            )
            others = pl.selectors.by_name(names[1:])
            scans[table] = joined.select(~others, others)
    return scans
