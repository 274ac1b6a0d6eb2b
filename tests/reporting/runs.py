"""Run directories from the real pipeline, and helpers to edit their tables and read the page."""

import base64
import datetime
import gzip
import json
import pickle
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

import manycast
from manycast.reporting.extension import ReportExtension
from manycast.reporting.html.page import render_page
from manycast.reporting.plots.catalog import make_figures
from manycast.reporting.report_data import ReportData
from manycast.storage.run_reader import RunReader
from manycast.studies import STUDIES
from schemas.layout import build_polars_schema, get_table_columns
from schemas.manifest import RunManifest
from schemas.settings import Settings

YEARLY = {"name": "yearly", "seasons": [1], "per_year": 1}
MONTHLY = {"name": "monthly", "seasons": [12], "per_year": 12}
HOURLY = {"name": "hourly", "seasons": [24, 168], "per_year": 8766}
SPECIAL_IDS = [
    "</script><script>window.injected=1</script>",
    '"><img src=x onerror="window.injected=1">',
    "../../outside",
    "=SUM(A1:A9)",
    r"$\frac{1}{$ {{ 7*7 }} <!--",
    "__proto__",
    "東京 & Zürich #1",
]
# Format 1 runs lack these. The fixtures omit them, and a test writes those that it needs.
OPTIONAL_TABLES = ("totals", "period_totals", "contributions", "events", "anomalies")


@dataclass
class StoredRun:
    directory: Path
    manifest: RunManifest
    extension: ReportExtension | None = None

    def copy_to(self, directory):
        shutil.copytree(self.directory, directory)
        return StoredRun(directory, self.manifest.model_copy(deep=True), self.extension)

    def read_table(self, name):
        return pl.read_parquet(self.directory / f"{name}.parquet", glob=False).drop("run_id")

    def write_table(self, name, rows):
        rows = rows.select(pl.repeat("run", pl.len()).alias("run_id"), pl.exclude("run_id"))
        rows.write_parquet(self.directory / f"{name}.parquet")

    def load_data(self):
        return ReportData(RunReader(self.manifest, self.directory.joinpath), self.extension)

    def get_figures(self):
        return {figure.name: figure for figure in make_figures(self.load_data())}

    def render_figures(self):
        """Render each figure through pickle, as a worker process does."""
        figures = self.get_figures().values()
        return [(figure, pickle.loads(pickle.dumps(figure.render))()) for figure in figures]

    def write_report(self, figures=()):
        html = render_page(self.load_data(), list(figures))
        (self.directory / "report.html").write_text(html, encoding="utf-8")
        return html

    @property
    def html(self):
        return (self.directory / "report.html").read_text(encoding="utf-8")

    def decode_payload(self, part):
        encoded = re.search(f'id="payload-{part}"[^>]*>(.*?)</script>', self.html)[1]
        return json.loads(gzip.decompress(base64.b64decode(encoded)))


def store_results(results, directory, settings, calendar, extension=None):
    directory.mkdir(exist_ok=True)
    summary_fields = ("horizon", "published", "verdict", "focus", "notes")
    manifest = RunManifest(
        **{name: getattr(results.summary, name) for name in summary_fields},
        run_id="run",
        created="2024-01-01T00:00:00+00:00",
        title="Sales",
        input="sales.csv",
        input_hash="0",
        understood={"layout": "long", "value": "units"},
        settings=settings.model_dump(mode="json"),
        calendar=calendar,
    )
    run = StoredRun(directory, manifest, extension)
    date_type = results.tables["observations"].schema["ds"]
    for name in ("changes", "track_record"):
        run.write_table(
            name, pl.DataFrame(schema=build_polars_schema(get_table_columns(name), date_type))
        )
    for name, rows in results.tables.items():
        if name not in OPTIONAL_TABLES:
            run.write_table(name, rows)
    return run


def run_forecast(frame, directory, calendar=MONTHLY, **options):
    defaults = {"horizon": 6, "windows": 2, "models": ["seasonal_naive", "drift"], "workers": 1}
    options = defaults | options
    results = manycast.forecast(frame, **options)
    return store_results(results, directory, Settings(**options), calendar)


def run_study(name, directory, calendar, **overrides):
    study = STUDIES[name]
    results, settings = study.forecast(**overrides), study.settings(**overrides)
    return store_results(results, directory, settings, calendar, study.report_extension)


def make_panel(values_by_id, interval="1mo", start=datetime.date(2018, 1, 1)):
    """Return a long frame whose series all begin at `start`. NaN becomes null."""
    offset = pl.format("{}" + interval[1:], int(interval[0]) * pl.int_range(pl.len()))
    return pl.concat(
        pl.DataFrame({"y": np.asarray(y, dtype=float)}, nan_to_null=True).select(
            unique_id=pl.lit(unique_id), ds=pl.lit(start).dt.offset_by(offset), y="y"
        )
        for unique_id, y in values_by_id.items()
    )


def make_seasonal_series(length, season_length=12, level=100.0, seed=0):
    time = np.arange(length)
    noise = np.random.default_rng(seed).normal(0, 0.03, length)
    seasonal = 0.2 * np.sin(2 * np.pi * time / season_length)
    return level * (1 + seasonal + 0.1 * time / length + noise)


def make_rows(table, *rows):
    return pl.DataFrame(
        rows, schema=build_polars_schema(get_table_columns(table), pl.Date()), orient="row"
    )


def get_section_text(html, section_id):
    section = re.search(f'<section id="{section_id}">(.*?)</section>', html, re.DOTALL)[1]
    return " ".join(re.sub("<[^>]*>", " ", section).split())


def type_query(page, query):
    """Replace the search box's text by key presses."""
    page.click("#search")
    page.keyboard.press("ControlOrMeta+A")
    page.keyboard.type(query)


def get_table_rows(page, selector):
    rows = page.locator(f"{selector} tbody tr").all()
    return [row.locator("td").all_text_contents() for row in rows]


def parse_number(text):
    return float(text.replace(",", "").replace("−", "-").removesuffix("%"))
