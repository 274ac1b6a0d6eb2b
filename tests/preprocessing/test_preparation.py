"""The adjusted history of a fold: anomalies, imputation, calendar effects and regressors."""

from calendar import monthrange

import numpy as np
import polars as pl
import pytest
from dateutil.easter import easter
from pytest import approx

from manycast.preprocessing import anomalies
from manycast.preprocessing.imputation import impute_gaps
from manycast.preprocessing.preparation import adjust_folds
from manycast.preprocessing.seasonal_profile import compute_quantile
from manycast.readers import read_dataset
from schemas.settings import Settings

MONTHS = [(year, month) for year in range(2012, 2025) for month in range(1, 13)]


def make_series(length, season=12, seed=0, noise=0.02):
    cycle = 200 + 50 * np.sin(2 * np.pi * np.arange(length) / season)
    return cycle * np.random.default_rng(seed).normal(1, noise, length)


def adjust(y, step="1M", length=None, **regressors):
    """Adjust the first `length` points of `y`, which starts in January 2012."""
    offsets = np.arange(len(y)) * np.timedelta64(int(step[:-1]), step[-1])
    dates = (np.datetime64("2012-01") + offsets).astype("M8[D]")
    frame = pl.DataFrame({"ds": dates, "y": np.asarray(y, float), **regressors}).fill_nan(None)
    panel = read_dataset(frame, Settings(value="y", regressor=list(regressors))).panel
    length = length or len(y)
    return adjust_folds(panel, np.array([0]), np.array([length]), len(y) - length)


def get_kinds(folds):
    return {int(point): int(folds.kinds[point]) for point in np.flatnonzero(folds.kinds)}


def test_quantile_equals_numpy():
    rng = np.random.default_rng(0)
    for length in range(2, 60):
        values, probability = rng.integers(0, 9, length).astype(float), rng.random()
        values[0] = np.nan
        actual = compute_quantile(values, probability, np.zeros(length))
        assert actual == approx(np.nanquantile(values, probability))


@pytest.mark.parametrize(
    ("step", "season", "length"), [("1M", 12, 60), ("1M", 12, 28), ("7D", 52, 170), ("1D", 7, 200)]
)
@pytest.mark.parametrize("factor", [8, 0.05])
@pytest.mark.parametrize("index", [14, -1])
def test_outlier_is_replaced_by_the_seasonal_value(step, season, length, factor, index):
    clean = make_series(length, season)
    y = clean.copy()
    y[index] *= factor
    folds = adjust(y, step)
    assert get_kinds(folds) == {index % length: anomalies.OUTLIER}
    assert folds.y == approx(clean, rel=0.1)


def test_outlier_is_found_in_a_series_with_negative_values():
    y = make_series(60) - 200
    y[-1] += 900
    assert get_kinds(adjust(y)) == {59: anomalies.OUTLIER}


@pytest.mark.parametrize(
    ("step", "season", "length", "start", "duration"),
    [
        ("1M", 12, 48, 27, 5),
        ("7D", 52, 200, 130, 14),
        ("1D", 7, 500, 300, 70),
        ("3M", 4, 30, 22, 3),
    ],
)
@pytest.mark.parametrize("factor", [0, 0.3])
def test_lockdown_is_imputed(step, season, length, start, duration, factor):
    clean = make_series(length, season)
    y = clean.copy()
    y[start : start + duration] *= factor
    folds = adjust(y, step)
    expected = dict.fromkeys(range(start, start + duration), anomalies.TEMPORARY_SHIFT)
    assert get_kinds(folds) == expected
    assert folds.y == approx(clean, rel=0.12)


def test_history_before_a_level_shift_moves_to_the_new_level():
    clean = make_series(60)
    y = np.r_[clean[:52], 2 * clean[52:]]
    folds = adjust(y)
    assert get_kinds(folds) == {52: anomalies.LEVEL_SHIFT}
    assert folds.y == approx(2 * clean, rel=0.06)
    assert folds.y * folds.factor + folds.shift == approx(y)


def test_recurring_peaks_are_kept():
    monthly, weekly, daily = make_series(60), make_series(190, 52), make_series(800, 7)
    monthly[11::12] *= [3, 3, 6, 3, 3]
    weekly[[14, 65, 120, 170]] *= 3  # Easter moves
    late = np.random.default_rng(0).normal(100, 3, 208)
    late[[50, 102, 155, 206]] = 900  # the third comes a week late
    assert adjust(late, "7D").y.tolist() == late.tolist()
    daily[[330, 694]] *= 5
    for y, step in ((monthly, "1M"), (weekly, "7D"), (daily, "1D"), (monthly[:18], "1M")):
        assert adjust(y, step).y.tolist() == y.tolist()


@pytest.mark.parametrize("step", ["1M", "1D"])
def test_skewed_and_intermittent_demand_keeps_its_total(step):
    rng, length = np.random.default_rng(0), 60 if step == "1M" else 400
    generators = [
        lambda: rng.lognormal(3, 1, length),
        lambda: rng.negative_binomial(1, 0.1, length),
        lambda: rng.poisson(0.3, length) * rng.integers(1, 200, length),
        lambda: rng.normal(100, 3, length) * np.where(rng.random(length) < 0.12, 3, 1),
    ]
    for generate in generators:
        series = [generate() for _ in range(6)]
        adjusted = [adjust(y, step).y for y in series]
        assert np.sum(adjusted) == approx(np.sum(series), rel=0.01)


def test_long_gap_keeps_the_season():
    clean = make_series(60)
    y = clean.copy()
    y[26:35] = np.nan
    assert impute_gaps(y, np.array([0, 60]), (12,)) == approx(clean, rel=0.08)


def test_gap_without_a_season_is_a_straight_line():
    y = np.arange(1.0, 41)
    y[20:30] = np.nan
    assert impute_gaps(y, np.array([0, 40]), (12,)) == approx(np.arange(1, 41))


def test_calendar_effects_are_used_only_where_the_data_shows_them():
    noise = np.random.default_rng(0).normal(1, 0.004, len(MONTHS))
    days = np.array([monthrange(*month)[1] for month in MONTHS])
    weekdays = np.array(
        [
            np.busday_count(m, m + np.timedelta64(1, "M"))
            for m in np.arange("2012", "2025", dtype="M8[M]")
        ]
    )
    has_easter = np.array([easter(year).month == month for year, month in MONTHS])
    for pattern in (days, weekdays, 1 + 0.3 * has_easter, np.ones(len(MONTHS))):
        factor = adjust(100 * pattern * noise, length=len(MONTHS) - 12).factor[-12:]
        assert factor / factor[0] == approx(pattern[-12:] / pattern[-12], rel=0.015)


def test_regressor_effects_are_removed_and_explain_peaks():
    rng, clean = np.random.default_rng(1), make_series(140, 7)
    promotion, unrelated = (rng.random((2, 140)) < 0.1).astype(float)
    is_open = (rng.random(140) > 0.05).astype(float)
    y = clean * (1 + 2 * promotion) * is_open
    folds = adjust(y, "1D", 126, promotion=promotion, unrelated=unrelated, is_open=is_open)
    assert not get_kinds(folds)
    assert folds.y[:126] == approx(clean[:126], rel=0.12)
    assert folds.factor == approx((1 + 2 * promotion) * is_open, rel=0.03)


@pytest.mark.parametrize("length", [30, 41, 43, 50])
def test_adjustments_ignore_values_after_the_cutoff(length):
    y, flag = make_series(72), (np.arange(72) % 5 == 0).astype(float)
    y[40:46], y[29], y[20:23] = 10, 2000, np.nan
    changed = np.r_[y[:length], y[length:] * np.random.default_rng(0).uniform(-9, 9, 72 - length)]
    before, after = (
        adjust(values + 80 * flag, length=length, flag=flag) for values in (y, changed)
    )
    assert before.kinds.any()
    for name in ("y", "factor", "shift", "kinds"):
        np.testing.assert_array_equal(getattr(before, name), getattr(after, name))
