import re
import sys
from pathlib import Path

import pytest

from tests.panels import make_monthly_frame, make_panel
from tests.processes import ROOT


@pytest.fixture
def read_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    return lambda page: re.findall(
        r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL
    )


def test_python_reference(read_examples):
    namespace = {}
    exec("\n".join(read_examples("python.md")), namespace)
    changed = namespace["results"].what_if(namespace["promotion"])["what_if"]
    assert changed[1] == pytest.approx(200 - 10 * 3)
    assert all(Path(name).stat().st_size for name in ("south.png", "report.html", "forecasts.xlsx"))


def test_custom_models(read_examples):
    team_file, *examples = read_examples("custom-models.md")
    Path("team.py").write_text(team_file)
    make_monthly_frame(make_panel(4, 60)).write_csv("sales.csv")
    namespace = {"__name__": "__main__"}
    exec("\n".join(examples), namespace)
    scores = namespace["results"].leaderboard.filter(split="validation", series=4)
    assert set(scores["model"]) == {"last_year", "Theta", "trees", "average"}
