from importlib.util import find_spec

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm

import manycast
from manycast.intervals.own_quantiles import apply_own_quantiles
from manycast.panel.forecast_batch import QUANTILE_PREFIX, ForecastBatch
from tests.panels import make_monthly_frame, make_panel

HAS_EXTRA = find_spec("chronos") is not None
needs_extra = pytest.mark.skipif(not HAS_EXTRA, reason="needs the chronos extra")
SERIES = make_panel(3, 60) | {"constant": np.full(60, 7.0)}
FRAME = make_monthly_frame(SERIES)


@pytest.mark.skipif(HAS_EXTRA, reason="needs an environment without the chronos extra")
def test_missing_extra_is_named():
    with pytest.raises(manycast.InputError, match="chronos2 needs the chronos extra"):
        manycast.forecast(FRAME, models="chronos2")


def test_own_quantiles_of_a_normal_distribution_extend_exactly():
    forecasts = ForecastBatch.allocate(np.arange(4), 2)
    for fold, levels in enumerate([(0.1, 0.5, 0.9), (0.05, 0.5, 0.95)]):
        for level in levels:
            forecasts.get_output(f"{QUANTILE_PREFIX}{level}")[fold] = norm.ppf(level, 10, fold + 1)
    quantiles, probabilities = np.zeros((3, 3, 2)), np.array([0.025, 0.3, 0.9])
    apply_own_quantiles(forecasts, probabilities, quantiles)
    assert quantiles[:, :2, 1] == pytest.approx(norm.ppf(probabilities[:, None], 10, [1, 2]))
    assert not quantiles[:, 2].any()


@needs_extra
def test_bolt_from_a_directory_has_the_quantiles_of_the_library():
    import torch
    from chronos import BaseChronosPipeline
    from huggingface_hub import snapshot_download

    name = "amazon/chronos-bolt-tiny"
    directory = snapshot_download(name, allow_patterns=["*.json", "*.safetensors"])
    options = {"intervals": "model", "workers": 1, "param": f"chronos_bolt.checkpoint={directory}"}
    forecasts = manycast.forecast(FRAME, 6, models="chronos_bolt", **options).forecasts
    expected, _ = BaseChronosPipeline.from_pretrained(name).predict_quantiles(
        torch.tensor(SERIES["s001"]), 6, [0.1, 0.5, 0.9]
    )
    actual = forecasts.filter(unique_id="s001")["lo_80", "median", "hi_80"].to_numpy()
    assert actual == pytest.approx(expected[0].numpy(), rel=1e-4)
    assert forecasts.filter(unique_id="constant")["median"].to_list() == [7] * 6
    assert set(forecasts["model"]) == {"chronos_bolt"}


@needs_extra
def test_chronos2_learns_a_promotion():
    rng = np.random.default_rng(0)
    promotion = np.r_[rng.random(120) < 0.25, 0, 1, 0]
    y = np.r_[100 + 50 * promotion[:120] + rng.normal(0, 2, 120), [np.nan] * 3]
    frame = make_monthly_frame({"a": y}, promotion=promotion)
    options = {"regressor": "promotion", "windows": 0, "workers": 1}
    results = manycast.forecast(frame, 3, models="chronos2", **options)
    rows = results.forecasts.filter(pl.col("model") == "chronos2")
    assert rows["forecast"].to_list() == pytest.approx([100, 150, 100], abs=8)


@needs_extra
@pytest.mark.parametrize(
    ("checkpoint", "message"),
    [("/no/such/directory", "is not a directory"), (".", "is not a checkpoint of chronos2")],
)
def test_invalid_checkpoint_is_named(checkpoint, message):
    with pytest.raises(manycast.InputError, match=message):
        manycast.forecast(FRAME, models="chronos2", param=f"chronos2.checkpoint={checkpoint}")
