import os
import signal
import subprocess
import sys
import textwrap

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression
from statsforecast.models import AutoRegressive, Naive, SeasonalWindowAverage

import manycast
from manycast.models.user.fingerprint import compute_fingerprint
from tests.panels import get_column, make_monthly_frame, make_panel

SERIES = make_panel(3, 40)
FRAME = make_monthly_frame(SERIES)
TEAM_FILE = """
import numpy as np
import manycast
from pydantic import Field
from team_constants import FACTOR

def scaled(y, horizon):
    return np.full(horizon, FACTOR * y[-1])

class Window(manycast.LocalModel):
    length: int = Field(default=2, ge=1, description="Points to average")

    def forecast(self, data):
        point = np.full(data.horizon, data.y[-self.length :].mean())
        return manycast.Forecast(point, data.y * np.nan, point * np.nan)
"""


def run_models(models, data=FRAME, **options):
    return manycast.forecast(data, 3, models=models, **{"windows": 2, "workers": 1} | options)


def get_future(results, model):
    return get_column(
        results.predictions, "forecast", model=model, split="future", unique_id="s000"
    )


def run_cell(code):
    """Define `model` as a notebook does: in a namespace that no other process can import."""
    namespace = {"__name__": "__main__", "np": np, "manycast": manycast}
    exec(textwrap.dedent(code), namespace)
    return namespace["model"]


@pytest.fixture
def team_file(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "team_constants.py").write_text("FACTOR = 2")
    (tmp_path / "team.py").write_text(TEAM_FILE)
    yield tmp_path / "team.py"
    sys.modules.pop("team_constants", None)


def test_function_is_backtested_selected_and_averaged():
    model = run_cell("def model(y, horizon, season_length): return y[-season_length:][:horizon]")
    results = run_models(
        [{"Mine": model}, "seasonal_naive", "naive", "average", "best"],
        publish="mine",
        param="average.members=Mine,naive",
    )
    y = SERIES["s000"]
    assert set(results.forecasts["model"]) == {"Mine"}
    assert get_future(results, "Mine") == pytest.approx(y[-12:-9])
    assert get_future(results, "average") == pytest.approx((y[-12:-9] + y[-1]) / 2)
    scores = results.leaderboard.filter(split="validation")
    assert scores.filter(model="Mine")["mae"][0] == scores.filter(model="seasonal_naive")["mae"][0]
    assert (results.forecasts["lo_80"] < results.forecasts["hi_80"]).all()


def test_auto_can_be_a_member():
    # With these intervals, the median is the point forecast that an ensemble combines.
    options = {"param": "average.members=auto,naive", "windows": 0, "intervals": "model"}
    results = run_models("average", **options)
    auto = get_column(results.predictions, "median", model="auto", unique_id="s000")
    actual = get_column(results.forecasts, "median", model="average", unique_id="s000")
    assert actual == pytest.approx((auto + SERIES["s000"][-1]) / 2)


def test_statsforecast_models_keep_their_forecasts_and_intervals():
    reference = "statsforecast.models:SeasonalNaive"  # a class gets the data's season length
    models = [AutoRegressive(2), SeasonalWindowAverage(12, 2), Naive(), reference]
    results, y = run_models(models, intervals="model"), SERIES["s000"]
    expected = AutoRegressive(2).forecast(y, 3, level=[80])
    rows = results.predictions.filter(model="AutoRegressive", split="future", unique_id="s000")
    assert rows["forecast"].to_numpy() == pytest.approx(expected["mean"])
    assert rows["hi_80"].to_numpy() == pytest.approx(np.asarray(expected["hi-80"]))
    assert get_future(results, "SeasWA") == pytest.approx((y[-12:-9] + y[-24:-21]) / 2)
    assert get_future(results, "SeasonalNaive") == pytest.approx(y[-12:-9])
    assert get_future(results, "Naive") == pytest.approx([y[-1]] * 3)


def test_file_models_take_parameters_and_the_cache_follows_their_imports(team_file, tmp_path):
    models, y = [f"{team_file}:scaled", f"{team_file}:Window"], SERIES["s000"]
    options = {"cache": tmp_path / "cache", "param": "window.length=5"}
    first, second = (run_models(models, **options) for _ in range(2))
    assert get_future(first, "Window") == pytest.approx([y[-5:].mean()] * 3)
    assert get_future(second, "scaled") == pytest.approx([2 * y[-1]] * 3)
    assert [run.summary.counts["fits_reused"] for run in (first, second)] == [0, 2 * 3 * 3]
    (tmp_path / "team_constants.py").write_text("FACTOR = 1.5")  # this process keeps the old one
    third = run_models(models, **options | {"param": "window.length=4"})
    assert get_future(third, "scaled") == pytest.approx([1.5 * y[-1]] * 3)
    assert get_future(third, "Window") == pytest.approx([y[-4:].mean()] * 3)


def test_file_model_forecasts_the_totals(team_file):
    frame = FRAME.rename({"unique_id": "store"}).with_columns(region=pl.lit("North"))
    options = {"id": ["region", "store"], "total": "region", "param": "Window.length=5"}
    results = run_models(f"{team_file}:Window,naive", frame, publish="Window", **options)
    expected = sum(y[-5:].mean() for y in SERIES.values())
    assert get_column(results.totals, "forecast", grouping="total") == pytest.approx([expected] * 3)


def test_entry_point_and_module_reference(team_file, tmp_path, monkeypatch):
    (metadata := tmp_path / "team-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: team\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[manycast.models]\ndoubled = team:scaled\n")
    monkeypatch.syspath_prepend(tmp_path)
    results = run_models("doubled,team:scaled")
    del sys.modules["team"]
    for name in ("doubled", "scaled"):
        assert get_future(results, name) == pytest.approx([2 * SERIES["s000"][-1]] * 3)


CELL = """
import functools, numpy as np
FACTOR, LABELS = np.array([1.0]), {"a", "b", "c"}
@functools.cache
def get_offset(): return 10
class Rule:
    def apply(self, y): return y[-1] * FACTOR + len(LABELS) + get_offset()
def make_model(scale):
    return lambda y, horizon, shift=100: np.repeat(Rule().apply(y) * scale + shift, horizon)
model = make_model(1000)
"""


@pytest.mark.parametrize(
    "edit",
    [("1.0", "2.0"), ('"c"', '"d"'), ("10\n", "11\n"), ("-1", "-2"), ("=100", "=1"), ("1000", "9")],
)
def test_fingerprint_follows_everything_that_a_function_refers_to(edit):
    original = compute_fingerprint(run_cell(CELL))
    assert compute_fingerprint(run_cell("\n\n" + CELL)) == original
    assert compute_fingerprint(run_cell(CELL.replace(*edit))) != original


def test_fingerprint_is_the_same_in_another_process():
    code = f"{CELL}\nprint(compute_fingerprint(model))"
    command = [sys.executable, "-c", f"from {compute_fingerprint.__module__} import *\n{code}"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert output.strip() == compute_fingerprint(run_cell(CELL))


def test_failures_affect_only_their_series():
    def unreliable(y, horizon):
        actions = {
            1: signal.pause,
            2: os.abort,
            3: lambda: 1 / 0,
            4: lambda: [1.0],
            5: lambda: [np.nan] * horizon,
            6: lambda: sys.exit(1),
            7: lambda: [9.0] * horizon,
        }
        return actions[y[0]]()

    frame = make_monthly_frame({str(first): [first, 8, 9, 8] for first in range(1, 8)})
    results = run_models(unreliable, frame, windows=0, fit_timeout=2)
    issues = results.issues.filter(model="unreliable").sort("unique_id")
    assert issues["kind"].to_list() == ["timeout", "crash", *["error"] * 4]
    causes = ["ZeroDivisionError", "must return 3 values; got shape (1,)", "NaN", "sys.exit(1)"]
    assert all(cause in text for cause, text in zip(causes, issues["message"][2:], strict=True))
    assert results.series.sort("unique_id")["status"].to_list() == [*["fallback"] * 6, "ok"]


def test_notebook_class_runs_on_dask():
    distributed = pytest.importorskip("distributed")
    model = run_cell(
        """
        class model(manycast.GlobalModel):
            def train(self, training_set):
                return {"mean": np.mean([y[-1] for y in training_set.series], keepdims=True)}
            def forecast_batch(self, batch):
                forecasts = batch.allocate_forecasts()
                forecasts.point[:], forecasts.is_fitted[:] = batch.state["mean"], True
                return forecasts
        """
    )
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", **options) as cluster:
        remote = run_models(model, dask=cluster.scheduler_address)
    assert get_future(remote, "model") == pytest.approx(
        [np.mean([y[-1] for y in SERIES.values()])] * 3
    )
    assert_frame_equal(remote.predictions, run_models(model).predictions)


@pytest.mark.parametrize(
    ("models", "message"),
    [
        (lambda y, horizon: y, "cannot be named '<lambda>'"),
        ({"naive": lambda y, horizon: y}, "cannot be named 'naive'"),
        ({"../x": lambda y, horizon: y}, "cannot be named"),
        ({"mine": lambda y: y}, r"must take \(y, horizon\).*got \(y\)"),
        (LogisticRegression(), "must be a regressor; got a classifier"),
        ({"mine": 3}, "must be a function.*got int"),
        ([Naive(), Naive()], "Two models are named 'Naive'"),
        ("missing.py:model", "No such file"),
        ("missing_module:model", "No module named"),
        ("team.py", "as team.py:NAME"),
        ("team.py:other", "the file has no attribute 'other'"),
        ("broken.py:model", r"ZeroDivisionError.*line 2 of"),
    ],
)
def test_invalid_model_is_refused_before_the_input_is_read(models, message, team_file, monkeypatch):
    monkeypatch.chdir(team_file.parent)
    team_file.with_name("broken.py").write_text("\n1 / 0")
    with pytest.raises(manycast.InputError, match=message):
        run_models(models, "missing.csv")


def test_check_model_reports_edge_cases_and_rejects_hidden_state():
    def seasonal(y, horizon):
        return y[-12:][:horizon]

    def stateful(y, horizon):
        return np.full(horizon, y[-1] + os.getpid() % 100)

    (message,) = manycast.check_model(seasonal)
    assert message.startswith("short series: seasonal must return")
    with pytest.raises(AssertionError, match="other forecasts in a second run"):
        manycast.check_model(stateful)
    with pytest.raises(AssertionError, match=r"regular 0 series: .*got None"):
        manycast.check_model({"empty": lambda y, horizon: None})
