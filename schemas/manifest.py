"""The schema of `run.json`: what a run was given, what it did, and what it was made with."""

from typing import Any

from pydantic import BaseModel, ConfigDict

FORMAT_VERSION = 2
MANIFEST_NAME = "run.json"
# Every stored run has these tables. Any other table may be absent from an older run.
FORMAT_1_TABLES = (
    *("forecasts", "predictions", "metrics", "pairs", "leaderboard", "steps", "series"),
    *("observations", "issues", "fits", "coefficients", "tuning", "residuals", "diagnostics"),
    *("decomposition", "weights", "trends", "monthly_errors", "changes", "track_record"),
)


class CalendarInfo(BaseModel):
    name: str
    seasons: list[int]
    per_year: float


class RunManifest(BaseModel):
    """The field names are the keys of `run.json`, which docs/results.md describes."""

    model_config = ConfigDict(extra="allow")

    format_version: int = FORMAT_VERSION
    run_id: str
    previous_run_id: str | None = None
    flow_run_id: str | None = None
    study: str = ""
    title: str
    created: str
    input: str
    input_id: str = ""  # empty in runs of release 0.1.0
    input_hash: str
    understood: dict[str, Any]
    calendar: CalendarInfo
    settings: dict[str, Any]
    timings: dict[str, float] = {}
    versions: dict[str, str] = {}
    files: list[str] = []  # empty in runs of release 0.1.0
    # The pipeline's summary.
    horizon: int = 0
    published: str = ""
    verdict: str = ""
    focus: list[str] = []
    notes: list[str] = []
    counts: dict[str, int] = {}
