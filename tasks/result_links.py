"""Record where a run's results are, so that Manycast's server can serve them."""

from contextlib import suppress

import httpx
from prefect import get_client
from prefect.artifacts import create_markdown_artifact
from prefect.runtime import flow_run

from tasks.text import escape_markdown

RESULTS_LABEL = "manycast.results"
PROBE_PATH = "/manycast"  # an API path that only Manycast's server has
# The only files that are served, with the titles of their links.
RESULT_FILES = {
    "report.html": "Open the report",
    "forecasts.xlsx": "Download forecasts (Excel)",
    "forecasts.csv": "Download forecasts (CSV)",
}


def create_results_artifact(run_location: str, has_report: bool) -> None:
    """Label the current flow run with `run_location`, and create an artifact that names it."""
    names = [name for name in RESULT_FILES if has_report or name != "report.html"]
    paragraphs = [f"Results: {escape_markdown(run_location)}"]
    if has_report:
        paragraphs.append(f"Report: {escape_markdown(f'{run_location}/report.html')}")
    with get_client(sync_client=True) as client, suppress(httpx.HTTPStatusError):
        client.request("GET", PROBE_PATH)  # type: ignore[arg-type]
        labels = {RESULTS_LABEL: run_location, f"{RESULTS_LABEL}.files": " ".join(names)}
        client.update_flow_run_labels(flow_run.id, dict(labels))
        links = (f"[{RESULT_FILES[name]}](/results/{flow_run.id}/{name})" for name in names)
        paragraphs[:0] = links
    create_markdown_artifact("\n\n".join(paragraphs), "results", "The report and the forecasts")
