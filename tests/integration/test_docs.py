import re
from contextlib import chdir

import duckdb
import polars as pl
import pytest

from docs.generate import PAGES, render_page
from schemas.layout import build_polars_schema, get_table_columns
from schemas.tables import TABLES
from tests.integration.support import (
    read_run_json,
    read_table,
)
from tests.processes import ROOT

RESULTS = (ROOT / "docs/results.md").read_text(encoding="utf-8")


def find_examples(heading):
    section = RESULTS.partition(f"## {heading}\n")[2].partition("\n## ")[0]
    examples = re.findall(r"```(sql|python)\n(.*?)```", section, re.DOTALL)
    assert len(examples) == 3
    return [pytest.param(*example, id=f"{example[0]}-{n}") for n, example in enumerate(examples)]


def run_example(language, code):
    if language == "sql":
        return duckdb.sql(code).pl()
    namespace = {}
    exec(code, namespace)
    return pl.DataFrame(namespace["totals"])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_generated_reference_is_current(page):
    assert page.read_text(encoding="utf-8") == render_page(page), "run python docs/generate.py"


def test_stored_files_match_the_reference(mixed_runs):
    for name in TABLES:
        documented = build_polars_schema(get_table_columns(name, ("product", "store")), pl.Date())
        assert list(read_table(mixed_runs, name).schema.items()) == [
            ("run_id", pl.String),
            *documented.items(),
        ]
    keys = RESULTS.partition("## run.json")[2].partition("\n## ")[0]
    first_cells = "".join(re.findall(r"^\| (.*?) \|", keys, re.MULTILINE))
    assert set(re.findall(r"`(\w+)`", first_cells)) == set(read_run_json(mixed_runs))


@pytest.mark.parametrize(("language", "code"), find_examples("Reading one run"))
def test_single_run_examples_compute_the_totals(mixed_runs, language, code):
    expected = read_table(mixed_runs, "forecasts").group_by("ds").agg(pl.sum("forecast")).sort("ds")
    with chdir(mixed_runs.parent):
        assert run_example(language, code)[:, 1].to_list() == pytest.approx(
            expected[:, 1].to_list()
        )


@pytest.mark.parametrize(("language", "code"), find_examples("Reading all runs"))
def test_all_run_examples_compute_each_total(mixed_runs, language, code):
    runs = sorted((mixed_runs / "runs").iterdir())
    expected = {r.name: pl.read_parquet(r / "forecasts.parquet")["forecast"].sum() for r in runs}
    with chdir(mixed_runs.parent):
        assert dict(run_example(language, code).rows()) == pytest.approx(expected)
