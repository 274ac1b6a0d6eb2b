"""The `totals` and `total_scores` tables, with and without reconciliation."""

from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

import manycast
from manycast.core.errors import InputError
from manycast.splitting import partitioning
from tests.panels import assert_same_tables, make_monthly_frame, make_panel
from tests.reconciliation.support import BOUNDS, make_keyed_frame, make_sales, run_forecast

OPTIONS = {
    "horizon": 6,
    "models": ["theta", "naive"],
    "publish": "theta",
    "level": [50],
    "lead_time": 3,
}
TOTAL = ["store", "Region, product"]


@pytest.fixture(scope="module")
def frame():
    """With a stale series, one that starts late, one that lacks its last month, and a gap."""
    values = make_sales()
    values[0, 0, 40:] = values[1, 1, :50] = values[2, 2, -1] = values[3, 0, 44] = np.nan
    return make_keyed_frame(values)


@pytest.fixture(scope="module")
def summed(frame):
    return run_forecast(frame, stale="keep", **OPTIONS)


@pytest.fixture(scope="module")
def reconciled(frame):
    return run_forecast(frame, stale="keep", total=TOTAL, **OPTIONS)


@pytest.mark.parametrize(
    ("run", "groupings"),
    [
        ("summed", ["total", "product", "region", "store"]),
        ("reconciled", ["total", "store", "region,product", "product", "region"]),
    ],
)
def test_every_level_sums_the_current_forecasts(request, run, groupings):
    results = request.getfixturevalue(run)
    assert results.totals["grouping"].unique(maintain_order=True).to_list() == groupings
    forecasts = results.forecasts.filter(pl.col("unique_id") != "p000/r0/s000")
    assert len(forecasts) == len(results.forecasts) - 6
    for grouping in groupings:
        keys = [*(grouping.split(",") if grouping != "total" else []), "ds", "step"]
        rows = results.totals.filter(grouping=grouping)
        expected = forecasts.group_by(keys).agg(pl.sum("forecast")).sort(keys)
        assert_frame_equal(rows.select(*keys, "forecast").sort(keys), expected, rel_tol=1e-12)
        assert all(rows[key].is_null().all() for key in {"product", "region", "store"} - {*keys})
    for table in (results.totals, results.forecasts, results.period_totals):
        quantiles = table["lo_95", "lo_80", "lo_50", "median", "hi_50", "hi_80", "hi_95"].to_numpy()
        assert (np.diff(quantiles, prepend=0) >= 0).all()


def test_reconciled_forecasts_agree_with_predictions_and_contributions(summed, reconciled):
    keys, forecasts = ["unique_id", "ds"], reconciled.forecasts
    future = reconciled.predictions.filter(split="future")
    assert len(reconciled.predictions) == len(summed.predictions)
    columns = [*keys, "forecast", *BOUNDS]
    selected = future.join(forecasts, [*keys, "model"], "semi").sort(keys)
    assert_frame_equal(selected[columns], forecasts[columns].sort(keys), check_exact=True)
    parts = reconciled.contributions.group_by(keys).agg(forecast=pl.sum("value")).sort(keys)
    assert_frame_equal(parts, forecasts.select(*keys, "forecast").sort(keys))
    change = reconciled.contributions.filter(driver="reconciliation")["value"].to_numpy()
    assert change == approx((forecasts["forecast"] - summed.forecasts["forecast"]).to_numpy())
    assert np.abs(change).max() > 0.1


def test_reconciled_total_lies_between_its_own_forecast_and_the_sum():
    frame, options = make_keyed_frame(make_sales()), {"horizon": 6, "models": ["ets"], "windows": 0}
    own = run_forecast(frame.group_by("ds").agg(pl.sum("y")), **options).forecasts["forecast"]
    summed, reconciled = (
        run_forecast(frame, total=total, **options).totals.filter(grouping="total")["forecast"]
        for total in ([], ["total"])
    )
    assert not np.allclose(own, summed, rtol=0.01)
    # Without backtests, both have the same weight.
    assert reconciled.to_numpy() == approx((own + summed).to_numpy() / 2)


def test_scores_match_the_predictions():
    results = run_forecast(make_keyed_frame(make_sales()), models=["drift"], test=5, lead_time=3)
    predictions = results.predictions.filter(pl.col("split") != "future")
    predictions = predictions.join(results.series["unique_id", "store"], "unique_id")
    for span, rows, by in [
        ("period", predictions, ["step"]),
        ("lead_time", predictions.filter(pl.col("step") <= 3), []),
    ]:
        for grouping, keys in [("total", []), ("store", ["store"]), (None, ["unique_id"])]:
            sums = rows.group_by("split", "cutoff", *keys, *by).agg(pl.sum("y", "forecast"))
            error = 100 * (pl.col("forecast") - pl.col("y")) / pl.sum("y")
            expected = sums.group_by("split").agg(
                points=pl.len().cast(pl.Int64), wape=error.abs().sum(), percent_bias=error.sum()
            )
            actual = results.total_scores.filter(pl.col("grouping").eq_missing(grouping), span=span)
            assert_frame_equal(actual[expected.columns], expected, check_row_order=False)


def test_results_do_not_depend_on_workers_batches_or_row_order(frame, reconciled):
    options = {"stale": "keep", "total": TOTAL, "workers": 2, "batch_size": 5, **OPTIONS}
    assert_same_tables(manycast.forecast(frame.reverse(), **options), reconciled)


def test_totals_cover_every_partition(frame, monkeypatch):
    options = {"models": ["drift"], "intervals": "model", "total": TOTAL, "lead_time": 2}
    expected = run_forecast(frame, **options)
    monkeypatch.setattr(partitioning, "SAMPLE_CELLS", 1500)
    monkeypatch.setattr(partitioning, "PARTITION_CELLS", 1000)
    actual = run_forecast(frame, **options)
    assert actual.series["unique_id"].to_list() != expected.series["unique_id"].to_list()
    for table in ("totals", "period_totals", "total_scores"):
        assert_frame_equal(actual[table], expected[table])


def test_panel_without_keys_has_the_grand_total_and_one_series_has_none():
    several, one = (
        run_forecast(make_monthly_frame(make_panel(count, 30)), models=["naive"])
        for count in (3, 1)
    )
    assert several.totals["grouping"].to_list() == ["total"] * 12
    assert one.totals.is_empty() and one.period_totals.is_empty()


def test_group_of_one_series_has_its_quantiles(frame):
    results = run_forecast(
        frame.filter(pl.col("store") < "s002", product="p002"), models=["mean"], total=["store"]
    )
    columns = ["store", "ds", "forecast", *BOUNDS]
    assert_frame_equal(results.totals.filter(grouping="store")[columns], results.forecasts[columns])


def test_series_without_a_forecast_is_counted_and_reported(frame):
    is_empty = (pl.col("store") == "s003") & (pl.col("product") == "p001")
    results = run_forecast(frame.with_columns(pl.when(~is_empty).then("y")), models=["naive"])
    affected = results.totals.filter(step=1, failed_series=1)["product", "region", "store"].rows()
    assert affected == [(None,) * 3, ("p001", None, None), (None, "r1", None), (None, None, "s003")]
    assert any("Totals lack 1 series" in note for note in results.summary.notes)


def test_new_series_counts_in_forecasts_but_not_in_actuals_or_scores():
    frame = make_keyed_frame(make_sales())
    options = {"models": ["drift"], "total": ["region"], "total_by": ["year"], "intervals": "model"}

    def flag_first_series(dataset):
        return replace(dataset, panel=replace(dataset.panel, is_new=np.arange(12) == 0))

    results = run_forecast(frame, flag_first_series, **options)
    others = run_forecast(
        frame.filter((pl.col("store") != "s000") | (pl.col("product") != "p000")), **options
    )
    total, other_total = (r.period_totals.filter(grouping="total") for r in (results, others))
    new_sum = results.forecasts.filter(pl.col("step") <= 6, store="s000", product="p000")[
        "forecast"
    ].sum()
    assert total["forecast"].item() == approx(other_total["forecast"].item() + new_sum)
    assert_frame_equal(total["actual", "last_year"], other_total["actual", "last_year"])
    assert_frame_equal(results.total_scores, others.total_scores)


@pytest.mark.parametrize("name", ["grouping", "span", "End", "actual", "driver", "total"])
def test_key_named_like_a_new_column_keeps_its_name_in_forecasts(name):
    frame = make_keyed_frame(make_sales(24)).drop("region").rename({"store": name})
    results = run_forecast(frame, id=[name, "product"], models=["naive"], total=[name], lead_time=2)
    assert results.forecasts.columns[:3] == ["unique_id", name, "product"]
    rows = results.period_totals.filter(grouping="total_key" if name == "total" else name)
    assert rows.columns[2] == (name if name in ("driver", "total") else f"{name}_key")
    assert rows[:, 2].to_list() == ["s000", "s001", "s002", "s003"]


def test_unknown_key_is_an_input_error(frame):
    with pytest.raises(
        InputError, match=r"'shop' is not a key column.*'product', 'region', 'store'"
    ):
        run_forecast(frame, total=["region,shop"])


def test_groups_use_their_members_regressors():
    rng = np.random.default_rng(0)
    promotion = np.broadcast_to(rng.random(66) < 0.4, (4, 3, 66))
    frame = make_keyed_frame(100 + 50 * promotion + rng.normal(size=promotion.shape))
    frame = frame.with_columns(
        pl.when(pl.col("ds") < date(2020, 1, 1)).then("y"), promotion=promotion.ravel() * 1.0
    )
    results = run_forecast(frame, models=["linear_trend"], regressor=["promotion"], total=["store"])
    total = results.totals.filter(grouping="total")["forecast"].to_numpy()
    assert total == approx(12 * (100 + 50 * promotion[0, 0, 60:]), rel=0.005)


def test_bounds_apply_to_reconciled_series_and_their_sums_to_totals():
    values = np.linspace(40, 79, 40) + np.random.default_rng(0).normal(size=(4, 3, 40))
    values[:, 0] -= 30
    options = {"models": ["drift"], "total": ["store"], "lead_time": 12, "lower": 50, "upper": 85}
    results = run_forecast(make_keyed_frame(values), **options)
    forecasts = results.forecasts.select("forecast", *BOUNDS).to_numpy()
    assert (forecasts.min(), forecasts.max()) == (50, 85)
    total = results.totals.filter(grouping="total", step=12).row(0, named=True)
    assert 8 * 85 + 4 * 60 < total["forecast"] < total["hi_95"] <= 12 * 85
    assert results.period_totals.filter(pl.col("grouping").is_null())["hi_95"].max() == 12 * 85


@pytest.mark.parametrize("seed", range(12))
def test_levels_add_up_on_random_irregular_panels(seed):
    rng = np.random.default_rng(seed)
    length = int(rng.choice([3, 8, 30]))
    values = rng.poisson(rng.choice([0, 0.2, 50], (3, 2, 1)), (3, 2, length)).astype(float)
    values *= rng.choice([1, -1, 1e-6, 1e9], (3, 2, 1))
    for series in values.reshape(6, length)[1:]:
        series[: rng.choice([0, 0, length - 1, length // 2])] = np.nan
        series[rng.random(length) < 0.1] = np.nan
        series[length - rng.choice([0, 0, 1, length // 2]) :] = np.nan
    results = run_forecast(
        make_keyed_frame(values),
        id=["store", "product"],
        freq="monthly",
        gaps="interpolate",
        models=[rng.choice(["mean", "drift", "seasonal_naive", "best"])],
        horizon=int(rng.choice([3, 12])),
        windows=int(rng.choice([0, 1, 3])),
        test=int(rng.choice([0, 1, 5])) * (length == 30),
        total=["store", "product"],
        lead_time=2,
        total_by=["quarter"],
    )
    expected = results.forecasts.group_by("step").agg(pl.sum("forecast")).sort("step")["forecast"]
    for rows in results.totals.partition_by("grouping"):
        sums = rows.group_by("step").agg(pl.sum("forecast")).sort("step")["forecast"]
        assert sums.to_list() == approx(expected.to_list(), abs=1e-3)
    for table in (results.totals, results.period_totals):
        assert (np.diff(table[BOUNDS].to_numpy()) >= 0).all()
