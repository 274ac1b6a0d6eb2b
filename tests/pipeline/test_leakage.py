"""Nothing made at a cutoff may depend on what came after it."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

import manycast
from tests.panels import get_column, make_monthly_frame, make_panel

OPTIONS = {"horizon": 6, "models": ["auto", "best", "baker"], "test": 6}


@pytest.fixture(scope="module")
def ragged():
    """Series that end on different dates, with gaps on and around the cutoffs."""
    series = {name: y[: 60 - 7 * (i % 3)] for i, (name, y) in enumerate(make_panel(24, 60).items())}
    series["s000"][[10, 41, 42]] = np.nan
    return make_monthly_frame(series)


def perturb_after(frame, day):
    noise = pl.Series(np.random.default_rng(1).uniform(-3, 9, len(frame)))
    return frame.with_columns(
        y=pl.when(pl.col("ds") > day).then(pl.col("y") * noise).otherwise("y")
    )


@pytest.mark.parametrize(
    ("day", "transform"), [(date(2013, 6, 1), "boxcox"), (date(2013, 10, 1), "none")]
)
def test_when_later_values_change_then_nothing_made_earlier_does(ragged, day, transform):
    frames = (ragged, perturb_after(ragged, day))
    before, after = (manycast.forecast(frame, transform=transform, **OPTIONS) for frame in frames)
    is_before_change = pl.col("cutoff") <= day

    def assert_same(table, *columns, where=is_before_change):
        left, right = (r[table].filter(where).select(columns or pl.all()) for r in (before, after))
        assert len(left)
        assert_frame_equal(left, right, check_exact=True)

    assert_same("predictions", pl.exclude("y"))
    assert_same("metrics", where=is_before_change & (pl.col("split") == "train"))
    assert_same("weights")
    assert "pooled_trees" in before.predictions.filter(is_before_change)["model"]
    assert not before.forecasts.equals(after.forecasts)


def test_when_test_data_changes_then_no_choice_does():
    frame = make_monthly_frame(make_panel(8, 60))
    frames = (
        frame,
        frame.with_columns(
            y=pl.when(pl.col("ds") > date(2014, 6, 1)).then(pl.col("y") * 3).otherwise("y")
        ),
    )
    before, after = (manycast.forecast(frame, **OPTIONS) for frame in frames)
    assert_frame_equal(before.weights.filter(model="auto"), after.weights.filter(model="auto"))
    assert_frame_equal(before.fits.filter(model="best"), after.fits.filter(model="best"))


def test_when_candidates_are_equally_good_then_best_gains_nothing_by_hindsight():
    noise = np.random.default_rng(0).normal(100, 10, (400, 48))
    frame = make_monthly_frame({f"s{i}": y for i, y in enumerate(noise)})
    results = manycast.forecast(frame, 2, models=["naive", "seasonal_naive", "best"])
    errors = results.metrics.filter(split="validation").pivot(
        "model", index=["unique_id", "cutoff"], values="mae"
    )
    hindsight = errors.select(pl.min_horizontal("naive", "seasonal_naive").mean()).item()
    assert errors["best"].mean() == approx(errors["naive"].mean(), rel=0.05)
    assert errors["best"].mean() > 1.2 * hindsight


def test_when_series_favour_different_models_then_best_picks_each_ones():
    time = np.arange(60)
    frame = make_monthly_frame({"line": 10 + 2.0 * time, "wave": 50 + 9 * np.sin(time * np.pi / 6)})
    results = manycast.forecast(frame, 6, models=["naive", "drift", "seasonal_naive", "best"])
    final = results.fits.filter(model="best", cutoff=date(2014, 12, 1))
    assert final["form"].to_list() == ["drift", "seasonal_naive"]


def test_when_weights_are_published_then_they_reproduce_the_ensemble():
    results = manycast.forecast(make_monthly_frame(make_panel(24, 60)), 6)
    weights = results.weights.filter(group="regular").rename(
        {"model": "ensemble", "member": "model"}
    )
    assert weights.group_by("cutoff").agg(pl.sum("weight"))["weight"].to_numpy() == approx(1)
    first, last = (weights.filter(cutoff=day) for day in weights["cutoff"].gather([0, -1]))
    # Three reported windows, and two earlier ones that keep half of the 60 months to train on.
    assert (first["windows"][0], last["windows"][0]) == (0, 24 * 5)
    assert not first["weight"].equals(last["weight"])
    members = results.predictions.join(weights, ["model", "cutoff"])
    ensemble = members.group_by("unique_id", "cutoff", "ds").agg(
        (pl.col("median") * pl.col("weight")).sum()
    )
    expected = ensemble.sort("unique_id", "cutoff", "ds")["median"].to_numpy()
    assert get_column(results.predictions, "median", model="auto") == approx(expected)
