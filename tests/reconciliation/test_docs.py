import re

import polars as pl

from tests.processes import ROOT


def test_example_prints_a_budget_and_stock_levels():
    page, namespace = (ROOT / "docs/totals.md").read_text(encoding="utf-8"), {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], namespace)
    york = namespace["sales"].filter(store="York")
    years = dict(york.group_by(pl.col("month").dt.year()).agg(pl.sum("units")).rows())
    (budget,) = namespace["budget"].rows(named=True)
    assert (budget["actual"], budget["last_year"]) == (years[2024], years[2023])
    assert budget["lo_80"] < years[2024] + 900 < budget["hi_80"] < years[2024] + 1000
    assert namespace["stock"]["hi_80"].is_between(200, 240).to_list() == [True] * 6
