import re

import manycast
from tests.processes import ROOT


def test_first_example_gives_the_table_that_it_shows(tmp_path):
    page = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    (tmp_path / "sales.csv").write_text(re.search(r"```csv\n(.*?)```", page, re.DOTALL)[1])
    forecasts = manycast.forecast(tmp_path / "sales.csv", 2, models="drift").forecasts
    rows = forecasts.select("store", "ds", "forecast").rows()
    assert len(rows) == 4
    assert "\n".join(f"| {store} | {ds} | {value:g} |" for store, ds, value in rows) in page
