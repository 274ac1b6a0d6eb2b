"""The fast metrics and tests against plain loops and statsmodels."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from pytest import approx

import manycast
from tests.panels import (
    BASELINES,
    get_column,
    get_first_row,
    make_monthly_frame,
    make_panel,
    make_seasonal_series,
)


def compute_reference_metrics(actual, forecast, training):
    e = actual - forecast
    known = ~np.isnan(e)
    change = training[12:] - training[:-12]
    centred = e - np.nanmean(e)
    return {
        "me": np.nanmean(e),
        "rmse": np.sqrt(np.nanmean(e**2)),
        "mpe": 100 * np.mean(e[known] / actual[known]),
        "mape": 100 * np.mean(np.abs(e[known] / actual[known])),
        "smape": np.nanmean(200 * np.abs(e) / (np.abs(actual) + np.abs(forecast))),
        "mase": np.nanmean(np.abs(e)) / np.nanmean(np.abs(change)),
        "rmsse": np.sqrt(np.nanmean(e**2) / np.nanmean(change**2)),
        "acf1": np.nansum(centred[1:] * centred[:-1]) / np.nansum(centred**2),
    }


@pytest.mark.parametrize("seed", range(3))
def test_when_series_differ_in_length_and_have_gaps_then_metrics_equal_a_plain_loop(seed):
    rng, series = np.random.default_rng(seed), {}
    for name in "abcdef":
        series[name] = make_seasonal_series(rng.integers(40, 70), rng.integers(99)) - 100
        series[name][rng.choice(np.arange(1, len(series[name]) - 1), 2)] = np.nan
    frame = make_monthly_frame(series)
    results = manycast.forecast(frame, 6, models="seasonal_naive", test=5, residuals=True)
    assert len(results.metrics) == 6 * 4 * 2
    for row in results.metrics.iter_rows(named=True):
        y, n = series[row["unique_id"]], (row["cutoff"].year - 2010) * 12 + row["cutoff"].month
        fold = {"unique_id": row["unique_id"], "cutoff": row["cutoff"]}
        if row["split"] == "train":
            actual, forecast = y[12:n], np.full(n - 12, np.nan)
            forecast[~np.isnan(actual)] = get_column(results.residuals, "fitted", **fold)
        else:
            actual = y[n : n + (5 if row["split"] == "test" else 6)]
            forecast = get_column(results.predictions, "forecast", **fold)
        expected = compute_reference_metrics(actual, forecast, y[:n])
        assert {name: row[name] for name in expected} == approx(expected)


def test_when_a_metric_is_undefined_then_it_is_null_and_counted():
    series = {
        "zeros": np.r_[make_seasonal_series(34), 0, 5],
        "flat": np.full(36, 7),
        "fine": make_seasonal_series(36),
    }
    results = manycast.forecast(make_monthly_frame(series), 6, models="naive", windows=1)
    zeros, flat = (
        get_first_row(results.metrics, unique_id=n, split="validation") for n in ("zeros", "flat")
    )
    assert (zeros["mape"], flat["mase"], flat["acf1"], flat["mae"]) == (None, None, None, 0)
    row = get_first_row(results.leaderboard, split="validation")
    assert (row["undefined_mape"], row["undefined_mase"], row["series"]) == (1, 1, 3)


def test_when_a_model_skips_series_then_ranks_use_the_windows_that_all_have():
    series = make_panel(4, 60) | {
        "young": make_seasonal_series(24) * np.r_[np.ones(18), np.full(6, 1.15)]
    }
    results = manycast.forecast(
        make_monthly_frame(series), 6, models=["airline", *BASELINES], windows=1
    )
    board, metrics = (t.filter(split="validation") for t in (results.leaderboard, results.metrics))
    assert board["rank"].to_list() == [1, 2, 3, 4, 5]
    assert board["common_error"].is_sorted()
    for row in board.iter_rows(named=True):
        own = metrics.filter(model=row["model"])
        benchmark = metrics.filter(model="seasonal_naive").join(own, "unique_id", how="semi")
        assert row["mase"] == approx(own["mase"].mean())
        assert row["common_error"] == approx(
            own.filter(pl.col("unique_id") != "young")["mase"].mean()
        )
        assert (row["common_series"], row["series"]) == (4, len(own))
        assert row["skill"] == approx(100 * (1 - row["mase"] / benchmark["mase"].mean()))
        predictions = results.predictions.filter(model=row["model"], split="validation")
        inside = predictions.select(pl.col("y").is_between("lo_80", "hi_80").mean()).item()
        assert row["coverage_80"] == approx(100 * inside)
    assert results.summary.published == board["model"][0]


def test_when_nothing_beats_the_baseline_then_the_verdict_says_so():
    results = manycast.forecast(make_monthly_frame(make_panel(3, 60)), models=["mean", "naive"])
    assert results.summary.verdict.startswith("No model beats seasonal naive")


def test_when_residuals_are_tested_then_p_values_equal_statsmodels():
    from scipy import stats
    from statsmodels.stats.diagnostic import acorr_ljungbox, het_breuschpagan

    series = {"a": make_seasonal_series(131), "b": make_seasonal_series(50, seed=1)}
    results = manycast.forecast(
        make_monthly_frame(series), models="seasonal_naive", windows=0, residuals=True
    )
    for name, y in series.items():
        e, row = y[12:] - y[:-12], get_first_row(results.diagnostics, unique_id=name)
        assert get_column(results.residuals, "residual", unique_id=name) == approx(e)
        box = acorr_ljungbox(e, [min(24, len(e) // 5)])
        time = np.column_stack([np.ones(len(e)), np.arange(len(e))])
        assert row["ljung_box"] == approx(box["lb_stat"].item())
        assert row["ljung_box_p"] == approx(box["lb_pvalue"].item())
        assert row["mean_p"] == approx(stats.ttest_1samp(e, 0).pvalue)
        assert row["variance_p"] == approx(het_breuschpagan(e - e.mean(), time)[1])
        assert row["normality_p"] == approx(stats.jarque_bera(e).pvalue)


def get_cutoffs(results, split):
    return results.predictions.filter(split=split)["cutoff"].unique().sort().to_list()


def test_when_periods_are_given_by_count_or_date_then_the_cutoffs_agree():
    frame = make_monthly_frame({"a": make_seasonal_series(60)})
    for options in ({"test": 10, "validation": 14}, {"test": "2014-03", "validation": "2013"}):
        results = manycast.forecast(frame, 3, models="naive", **options)
        assert get_cutoffs(results, "validation") == [date(2012, 12, 1)]
        assert get_cutoffs(results, "test") == [date(2014, 2, 1)]
        assert dict(results.predictions["split"].value_counts().rows()) == {
            "validation": 14,
            "test": 10,
            "future": 3,
        }


def test_when_a_period_is_appended_then_default_cutoffs_do_not_move():
    y = make_seasonal_series(80)
    result = [
        get_cutoffs(
            manycast.forecast(make_monthly_frame({"a": y[:n]}), 12, models="naive"), "validation"
        )
        for n in (72, 73, 78)
    ]
    assert result[0] == result[1] == [date(2013, 12, 1), date(2014, 6, 1), date(2014, 12, 1)]
    assert result[2][:2] == result[0][1:]


def make_random_walks(count, seed, length=48, horizon=6):
    steps = np.random.default_rng(seed).standard_t(5, (count, length + horizon))
    paths = 1000 + np.cumsum(steps, axis=1)
    return make_monthly_frame({f"s{i:04}": y[:length] for i, y in enumerate(paths)}), paths[
        :, length:
    ]


def compute_coverage(forecasts, actual, level):
    low, high = (forecasts[f"{side}_{level}"].to_numpy() for side in ("lo", "hi"))
    return 100 * np.mean((low <= actual.ravel()) & (actual.ravel() <= high))


@pytest.mark.parametrize(
    ("model", "intervals"),
    [("naive", "calibrated"), ("mean", "calibrated"), ("naive", "bootstrap")],
)
def test_when_the_panel_is_large_then_intervals_cover_what_they_claim_and_widen(model, intervals):
    frame, actual = make_random_walks(800, 0)
    result = manycast.forecast(
        frame, 6, models=model, intervals=intervals, level=[50, 99]
    ).forecasts
    for level in (50, 80, 95, 99):
        assert compute_coverage(result, actual, level) == approx(level, abs=3.5)
    widths = (result["hi_80"] - result["lo_80"]).to_numpy().reshape(-1, 6)
    assert (np.diff(widths) >= -1e-9).mean() > (0.99 if intervals == "bootstrap" else 0.9999)


def test_when_there_is_one_series_then_intervals_still_cover_on_average():
    covered = []
    for seed in range(60):
        frame, actual = make_random_walks(1, seed)
        result = manycast.forecast(frame, 6, models="naive", season=1, workers=1).forecasts
        covered.append([compute_coverage(result, actual, level) for level in (80, 95)])
    assert np.mean(covered, axis=0) == approx([80, 95], abs=6)


def make_skewed_frame(count, length=48):
    rng = np.random.default_rng(0)
    values = rng.lognormal(rng.uniform(1, 5, (count, 1)), 1, (count, length))
    values[0, -3] = np.nan
    return make_monthly_frame({f"s{i:03}": y for i, y in enumerate(values)})


def test_when_distributions_are_scored_then_metrics_follow_from_the_predictions():
    results = manycast.forecast(make_skewed_frame(8), 6, models="mean", level=[20, 40, 60])
    rows = results.predictions.filter(split="validation").drop_nulls("y")
    y, error = pl.col("y"), pl.col("y") - pl.col("forecast")
    deciles = ["lo_80", "lo_60", "lo_40", "lo_20", "median", "hi_20", "hi_40", "hi_60", "hi_80"]
    pinball_losses = [
        pl.max_horizontal(i / 10 * (y - pl.col(name)), (1 - i / 10) * (pl.col(name) - y))
        for i, name in enumerate(deciles, 1)
    ]
    pooled = {
        "wape": 100 * error.abs().sum() / y.sum(),
        "bias": 100 * (pl.sum("forecast") / y.sum() - 1),
        "below_80": 100 * (y < pl.col("lo_80")).mean(),
        "above_80": 100 * (y > pl.col("hi_80")).mean(),
    }
    metrics = results.metrics.filter(split="validation").sort("unique_id", "cutoff")
    folds = rows.group_by("unique_id", "cutoff").agg(
        sql=2 * pl.mean_horizontal(pinball_losses).mean(),
        median_mase=(y - pl.col("median")).abs().mean(),
        **pooled,
    )
    folds, board = folds.sort("unique_id", "cutoff"), results.leaderboard
    row = get_first_row(board, split="validation")
    for name, expression in pooled.items():
        assert metrics[name].to_numpy() == approx(folds[name].to_numpy())
        assert row[name] == approx(rows.select(expression).item())
    for name in ("sql", "median_mase"):
        expected = folds[name] * metrics["mase"] / metrics["mae"]
        assert metrics[name].to_numpy() == approx(expected.to_numpy())
        assert row[name] == approx(expected.mean())
        assert get_first_row(board, split="train")[name] is None


def test_when_demand_is_intermittent_then_a_forecast_of_zero_does_not_rank_first():
    values = np.random.default_rng(0).poisson(0.1, (150, 60))
    values[:, 0], values[:, 53] = 1, 0  # naive forecasts zero from the one validation cutoff
    frame = make_monthly_frame({f"s{i:03}": y for i, y in enumerate(values)})
    results = manycast.forecast(frame, 6, models=["naive", "mean"], validation=6, publish="naive")
    mean, zero = results.leaderboard.filter(split="validation").iter_rows(named=True)
    assert (mean["model"], mean["rank_metric"], zero["bias"]) == ("mean", "rmsse", -100)
    assert zero["mase"] < mean["mase"]
    assert zero["skill"] < mean["skill"]
    rmsse = get_column(results.metrics, "rmsse", model="mean", split="validation")
    assert mean["common_error"] == approx(np.sqrt(np.mean(rmsse**2)))
    assert results.summary.verdict.endswith("In total, its forecasts were 100% too low.")


def test_when_data_is_skewed_then_the_mean_outranks_the_median_of_the_same_model():
    frame, models = make_skewed_frame(150), {"models": "mean", "windows": 2}
    mean, median = (
        get_first_row(manycast.forecast(frame, 6, **models, **options).leaderboard, rank=1)
        for options in ({}, {"transform": "log", "back_transform": "median"})
    )
    assert median["bias"] < -30
    assert median["mase"] < mean["mase"]
    assert mean["common_error"] < median["common_error"]
