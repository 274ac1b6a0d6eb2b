import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from statsmodels.tsa.seasonal import MSTL

from manycast.decomposition import decompose, x13_note
from manycast.decomposition.x13 import find_executable

requires_x13 = pytest.mark.usefixtures("skip_without_x13")
START_DATE = datetime.date(2010, 1, 1)
BEER_SALES = pl.read_csv(Path(__file__).parents[2] / "data" / "beer_sales.csv")[:, 1].to_numpy()


def get_month_index(year, month):
    return (year - 2010) * 12 + month - 1


def decompose_by_method(y, season_lengths=(12,), start_date=START_DATE, periods_per_year=12):
    decompositions, _ = decompose(y, season_lengths, start_date, periods_per_year)
    return {components.method: components for components in decompositions}


@pytest.fixture(scope="module", autouse=True)
def x13_environment(x13as):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("X13PATH", x13as or "")
        yield


@pytest.fixture
def skip_without_x13(x13as):
    if not x13as:
        pytest.skip("x13as is not installed")


@pytest.fixture(scope="module")
def beer_components():
    return decompose_by_method(BEER_SALES)


@requires_x13
def test_x11_reproduces_the_reference_values_for_beer_sales(beer_components):
    x11 = beer_components["x11"]
    assert x11.is_multiplicative
    june = get_month_index(2020, 6)
    assert x11.trend[june : june + 2].round().tolist() == [13914, 15298]
    outliers = {int(i): round(x11.irregular[i], 3) for i in np.flatnonzero(x11.irregular < 0.95)}
    assert outliers == {
        get_month_index(2020, 4): 0.892,
        get_month_index(2020, 12): 0.868,
        get_month_index(2021, 12): 0.912,
    }


@requires_x13
def test_seats_reproduces_the_reference_trend_for_beer_sales(beer_components):
    june = get_month_index(2020, 6)
    assert beer_components["seats"].trend[june : june + 2].round().tolist() == [13853, 15230]


def test_each_method_recovers_the_components_that_generated_the_series():
    trend = np.linspace(-20, 20, 64)
    seasonal = np.tile([6.0, -2.0, -8.0, 4.0], 16)
    noise = np.random.default_rng(0).normal(0, 0.3, 64)
    methods = decompose_by_method(trend + seasonal + noise, (4,), datetime.date(2001, 9, 30), 4)
    assert set(methods) == ({"stl", "x11", "seats"} if find_executable() else {"stl"})
    for components in methods.values():
        assert not components.is_multiplicative
        np.testing.assert_allclose(components.trend, trend, atol=0.8)
        np.testing.assert_allclose(components.seasonal, seasonal, atol=0.5)
        assert np.corrcoef(components.irregular, noise)[0, 1] > 0.6


@requires_x13
def test_seats_trend_follows_a_series_whose_model_has_no_admissible_decomposition():
    shocks = np.random.default_rng(0).normal(0, 3, 63)
    y = 500 + np.cumsum(np.convolve(shocks, np.ones(4), "valid"))
    seats = decompose_by_method(y, (4,), START_DATE, 4)["seats"]
    np.testing.assert_allclose(seats.trend, y, rtol=0.02)


def test_stl_with_two_season_lengths_matches_statsmodels_mstl_without_jumps():
    hour = np.arange(168 * 8)
    seasonal = 5 * np.sin(2 * np.pi * hour / 24) + 3 * np.cos(2 * np.pi * hour / 168)
    y = 100 + 0.01 * hour + seasonal + np.random.default_rng(0).normal(0, 0.3, len(hour))
    methods = decompose_by_method(y, (24, 168), datetime.datetime(2024, 1, 1), 8766)
    expected = MSTL(y, periods=(24, 168), stl_kwargs={"seasonal_deg": 0, "inner_iter": 2}).fit()
    assert set(methods) == {"stl"}
    np.testing.assert_allclose(methods["stl"].seasonal, expected.seasonal.sum(axis=1), atol=0.1)
    np.testing.assert_allclose(methods["stl"].trend, expected.trend, atol=0.1)
    np.testing.assert_allclose(methods["stl"].trend, 100 + 0.01 * hour, atol=0.5)


@pytest.mark.parametrize(
    "y",
    [np.ones(1), np.zeros(48), np.tile([0.0, 0, 0, 1], 12), 1e300 * (1 + np.arange(48) % 5)],
    ids=["one observation", "constant", "intermittent", "near overflow"],
)
def test_each_method_returns_components_or_a_message_for_degenerate_input(y):
    decompositions, messages = decompose(y, (12,), START_DATE, 12)
    assert len(decompositions) + len(messages) == (3 if find_executable() else 1)
    assert all(np.isfinite(components.trend).all() for components in decompositions)


def test_non_seasonal_data_returns_a_message():
    expected = ([], ["Not decomposed: the season length is 1."])
    assert decompose(BEER_SALES, (1,), START_DATE, 1) == expected


def test_missing_x13as_leaves_stl_and_a_note_with_installation_instructions(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("X13PATH")
    assert set(decompose_by_method(BEER_SALES)) == {"stl"}
    assert "conda-forge" in x13_note(12, (12,))
    assert x13_note(365.25, (7,)) is None


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (
            "echo 'error while loading shared libraries: libgfortran.so.5' >&2; exit 127",
            "exited with status 127 (error while loading shared libraries: libgfortran.so.5)",
        ),
        ("kill -TERM $$", "was terminated by signal 15"),
        ("echo ' ERROR: Bad span.' > series.err", "returned no result (Bad span)"),
    ],
)
def test_x13as_failure_message_names_the_cause(monkeypatch, tmp_path, script, expected):
    executable = tmp_path / "x13as"
    executable.write_text(f"#!/bin/sh\n{script}\n")
    executable.chmod(0o755)
    monkeypatch.setenv("X13PATH", str(executable))
    _, messages = decompose(BEER_SALES, (12,), START_DATE, 12)
    assert messages == [
        f"Not decomposed by {name}: x13as {expected}." for name in ("X-11", "SEATS")
    ]


@requires_x13
@pytest.mark.parametrize("is_directory", [False, True])
def test_x13path_accepts_the_executable_or_its_directory(monkeypatch, tmp_path, is_directory):
    executable = Path(find_executable())
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("X13PATH", str(executable.parent if is_directory else executable))
    assert find_executable() == str(executable)
    assert x13_note(12, (12,)) is None
