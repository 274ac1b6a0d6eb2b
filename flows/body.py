"""The body that every flow shares: read, fit, compare, report, commit."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter

import httpx
from prefect import get_run_logger
from prefect.runtime import flow_run

from flows.preparation import PreparedRun
from manycast.core.errors import InputError, RunFailedError, respell_settings
from manycast.core.locations import get_file_name, redact_message, strip_credentials
from manycast.pipeline.stages import RunSummary, run_pipeline
from manycast.reporting.text_summary import TextTable, format_leaderboards, summarize_issues
from manycast.storage.base import Store, generate_run_id
from manycast.storage.commit import check_stored_format, create_manifest
from manycast.storage.factory import open_store
from manycast.storage.writer import TableWriter
from schemas.manifest import RunManifest
from tasks import artifacts, stages
from tasks.dask_executor import open_dask_executor
from tasks.errors import redact_errors
from tasks.executor import open_local_executor
from tasks.result_links import create_results_artifact
from tasks.state_monitor import StateMonitor
from tasks.text import escape_controls


@dataclass
class RunOutcome:
    """The return value of a flow."""

    manifest: RunManifest
    location: str  # `latest`, or the run's own directory if a newer run superseded it
    leaderboards: list[TextTable]
    issues: TextTable
    exported_targets: list[str] = field(default_factory=list)
    pruned_run_ids: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def execute_run(prepared: PreparedRun) -> RunOutcome:
    """Forecast the prepared input and commit the results. Call it within a flow run."""
    request, run_id = prepared.request, generate_run_id()
    with redact_errors(request.list_locations()), StateMonitor(prepared.pool.close) as monitor:
        prepared.on_stage("Reading")
        stages.read_input(lambda: prepared.dataset)
        store = open_store(request.resolve_output_location())
        with store.open_staging_directory() as staging_directory:
            run_directory = staging_directory / "run"
            run_directory.mkdir()
            manifest = _create_manifest(prepared, run_id, store)
            check_stored_format(store, manifest.previous_run_id, staging_directory)
            run = _StagedRun(prepared, monitor, store, manifest, run_directory)
            summary = run.fit_models()
            run.compare_with_earlier_runs()
            scatter_plots = {} if request.flow_settings.no_report else run.render_report()
            outcome = RunOutcome(
                manifest,
                f"{store.location}/runs/{run_id}",
                format_leaderboards(summary.leaderboard),
                summarize_issues(run_directory),
            )
            prepared.on_stage("Committing")
            monitor.raise_if_stopped(refresh=True)
            stages.commit_run(run_directory, manifest, store)

    with suppress(httpx.HTTPError):  # a server outage must not fail a committed run
        _create_artifacts(outcome, scatter_plots)
        create_results_artifact(outcome.location, has_report=not request.flow_settings.no_report)
    is_superseded = False
    with suppress(OSError):
        is_superseded = store.get_latest_run_id() != run_id
    if not is_superseded:  # an export must not replace that of a newer run
        outcome.location = f"{store.location}/latest"
        with redact_errors(request.list_locations()):
            outcome.exported_targets = _export_to_targets(prepared, store, run_id)
    if keep_count := request.flow_settings.keep_runs:
        try:
            outcome.pruned_run_ids = stages.prune_runs(store, keep_count)
        except (OSError, InputError) as error:  # the run is `latest`, so it must not be Failed
            outcome.warnings.append(redact_message(f"Old runs were not deleted. {error}"))
            get_run_logger().warning("%s", escape_controls(outcome.warnings[-1]))
    return outcome


def _export_to_targets(prepared: PreparedRun, store: Store, run_id: str) -> list[str]:
    """Attempt every export, then raise if any failed. Returns the targets without credentials."""
    targets, failures = prepared.request.export_targets, []
    for target in targets:
        prepared.on_stage("Exporting")
        try:
            stages.export_stored_run(store, run_id, target)
        except (RunFailedError, OSError) as error:
            failures.append(str(error))
    if failures:
        retry = f"`manycast export {store.location}/runs/{run_id} TARGET`"
        raise RunFailedError("\n".join([*failures, f"The run is stored. To retry, use {retry}."]))
    return [strip_credentials(target) for target in targets]


@dataclass(frozen=True)
class _StagedRun:
    """The stages that write to the staging directory."""

    prepared: PreparedRun
    monitor: StateMonitor
    store: Store
    manifest: RunManifest
    directory: Path

    def fit_models(self) -> RunSummary:
        settings, study = self.prepared.request.settings, self.prepared.request.study
        progress_bar = artifacts.ProgressBar()

        def report_progress(fitted_count: int, series_count: int) -> None:
            self.monitor.raise_if_stopped()
            self.prepared.on_progress(fitted_count, series_count)
            progress_bar.update(fitted_count, series_count)

        with (
            self._time_stage("pipeline", "Fitting"),
            open_dask_executor(settings.dask)
            if settings.dask
            else open_local_executor(self.prepared.pool) as executor,
            TableWriter(self.directory, self.manifest.run_id) as writer,
        ):
            summary = (study.run_pipeline if study else run_pipeline)(
                self.prepared.dataset,
                settings,
                executor,
                writer,
                cache_directory=self.store.cache_directory,
                on_progress=report_progress,
            )
        summary.update_manifest(self.manifest)
        return summary

    def compare_with_earlier_runs(self) -> None:
        max_loss = self.prepared.request.flow_settings.max_loss
        with self._time_stage("compare", "Comparing with earlier runs"):
            stages.compare_with_earlier_runs(self.directory, self.manifest, self.store, max_loss)

    def render_report(self) -> dict[str, bytes]:
        study = self.prepared.request.study
        extension = study.report_extension if study else None
        with self._time_stage("report", "Rendering the report"):
            return stages.render_report(
                self.directory, self.manifest, self.prepared.pool, extension
            )

    @contextmanager
    def _time_stage(self, name: str, label: str) -> Iterator[None]:
        self.monitor.raise_if_stopped()
        self.prepared.on_stage(label)
        start_time = perf_counter()
        yield
        self.manifest.timings[name] = round(perf_counter() - start_time, 3)


def _create_manifest(prepared: PreparedRun, run_id: str, store: Store) -> RunManifest:
    request, study = prepared.request, prepared.request.study
    file_name = get_file_name(request.input_location)
    return create_manifest(
        prepared.dataset,
        request.settings,
        run_id=run_id,
        previous_run_id=store.get_latest_run_id(),
        flow_run_id=flow_run.id,
        study=study.name if study else "",
        title=study.title if study else file_name,
        input=file_name,
        input_id=request.identify_input().compute_id(),
        timings={"read": round(prepared.read_seconds, 3)},
    )


def _create_artifacts(outcome: RunOutcome, scatter_plots: dict[str, bytes]) -> None:
    verdict = outcome.manifest.verdict
    footer = [*map(respell_settings, outcome.manifest.notes), f"Results: {outcome.location}"]
    for line in (verdict, *footer):
        get_run_logger().info("%s", escape_controls(line))
    artifacts.create_text_artifact(
        "leaderboard", "Accuracy by model", verdict, *outcome.leaderboards, *footer
    )
    if outcome.issues.rows:
        artifacts.create_text_artifact("issues", "Failures and repairs", outcome.issues)
    if scatter_plots:
        description = "Training against validation error"
        artifacts.create_image_artifact("scatter-plots", description, scatter_plots)
