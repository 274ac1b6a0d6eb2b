"""Render a run's figures in worker processes, then write its report."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from manycast.execution.process_pool import ProcessPool, WorkerDiedError
from manycast.reporting.extension import ReportExtension
from manycast.reporting.html.page import render_page
from manycast.reporting.plots.catalog import make_figures
from manycast.reporting.plots.figure_spec import FigureSpec
from manycast.reporting.report_data import ReportData
from manycast.storage.run_reader import RunReader
from schemas.manifest import RunManifest


def build_report(
    run_directory: Path,
    manifest: RunManifest,
    pool: ProcessPool,
    extension: ReportExtension | None = None,
) -> dict[str, Path]:
    """Write `plots/*.png` and `report.html`. A figure that fails adds to `manifest.notes`.

    Returns the paths of the scatter plots by title, the selected model's first.
    """
    data = ReportData(RunReader(manifest, run_directory.joinpath), extension)
    figures = list(make_figures(data))
    plot_directory = run_directory / "plots"
    plot_directory.mkdir(exist_ok=True)
    rendered: list[FigureSpec] = []

    def save_figures(futures: list[Future[bytes]]) -> Iterator[tuple[FigureSpec, bytes]]:
        for figure, future in zip(figures, futures, strict=True):
            error = future.exception()
            if error is None or isinstance(error, WorkerDiedError):
                (plot_directory / f"{figure.name}.png").write_bytes(future.result())
                rendered.append(figure)
                yield figure, future.result()
            else:  # a failed figure must not discard the forecasts
                manifest.notes.append(f"The plot {figure.name} could not be drawn: {error!r}")

    threads = ThreadPoolExecutor(pool.count)
    try:
        futures = [threads.submit(pool.call, figure.render) for figure in figures]
        html = render_page(data, save_figures(futures))
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
    (run_directory / "report.html").write_text(
        html, encoding="utf-8", errors="replace", newline="\n"
    )
    return {
        figure.title: plot_directory / f"{figure.name}.png"
        for figure in rendered
        if figure.section == "scatter"
    }
