"""Totals over a lead time and over calendar spans."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

from manycast.core.errors import InputError
from tests.reconciliation.support import BOUNDS, make_keyed_frame, make_sales, run_forecast


def forecast_ones(dates, **options):
    """Every value and forecast is 1, so that a total counts its periods."""
    frame = pl.DataFrame({"ds": dates}).with_columns(y=1.0)
    totals = run_forecast(frame, models=["naive"], **options).period_totals
    return totals["start", "end", "actual", "forecast", "last_year"].rows()


def make_dates(start, end, interval):
    function = pl.datetime_range if isinstance(start, datetime) else pl.date_range
    return function(start, end, interval, eager=True)


MONTHS = make_dates(date(2021, 1, 1), date(2023, 5, 1), "1mo")
DAYS = make_dates(date(2023, 1, 1), date(2024, 2, 20), "1d")


@pytest.mark.parametrize(
    ("dates", "options", "expected"),
    [
        (MONTHS, {"total_by": ["year"]}, [(date(2023, 1, 1), date(2023, 12, 1), 5, 12, 12)]),
        (
            MONTHS,
            {"total_by": ["year"], "fiscal_year_start": 4, "horizon": 22},
            [
                (date(2023, 4, 1), date(2024, 3, 1), 2, 12, 12),
                (date(2024, 4, 1), date(2025, 3, 1), 0, 12, None),
            ],
        ),
        (
            MONTHS.dt.month_end(),
            {"total_by": ["quarter"], "fiscal_year_start": 2, "horizon": 4},
            [(date(2023, 5, 31), date(2023, 7, 31), 1, 3, 3)],
        ),
        (MONTHS, {"lead_time": 14}, [(date(2023, 6, 1), date(2024, 7, 1), 0, 14, None)]),
        (DAYS, {"total_by": ["month"]}, [(date(2024, 2, 1), date(2024, 2, 29), 20, 29, 28)]),
        (DAYS, {"total_by": ["year"]}, [(date(2024, 1, 1), date(2024, 12, 31), 51, 366, 365)]),
        (
            DAYS,
            {"total_by": ["week"], "week_start": "sunday", "horizon": 7},
            [(date(2024, 2, 18), date(2024, 2, 24), 3, 7, 7)],
        ),
        (
            DAYS.filter(DAYS.dt.weekday() <= 5),
            {"total_by": ["month"]},
            [(date(2024, 2, 1), date(2024, 2, 29), 14, 21, 20)],
        ),
        (
            make_dates(datetime(2024, 1, 1), datetime(2024, 1, 20, 11), "1h"),
            {"total_by": ["week"]},
            [(datetime(2024, 1, 15), datetime(2024, 1, 21, 23), 132, 168, None)],
        ),
    ],
)
def test_spans_follow_the_calendar(dates, options, expected):
    assert forecast_ones(dates, **options) == expected


def test_fiscal_calendar_has_its_own_quarters_and_year():
    weeks = np.cumsum([0, *([4, 5, 4] * 10)])[:29]  # the US retail calendar, from February 2019
    dates = [date(2019, 2, 3) + timedelta(weeks=int(count)) for count in weeks]
    assert forecast_ones(dates, freq="4-5-4", total_by=["quarter", "year"], horizon=7) == [
        (date(2021, 5, 2), date(2021, 7, 4), 2, 3, 3),
        (date(2021, 8, 1), date(2021, 10, 3), 0, 3, 3),
        (date(2021, 10, 31), date(2022, 1, 2), 0, 3, 3),
        (date(2021, 1, 31), date(2022, 1, 2), 5, 12, 12),
    ]


def test_lead_time_compares_with_the_same_weekdays_of_last_year():
    frame = pl.DataFrame({"ds": DAYS, "y": np.arange(len(DAYS), dtype=float)})
    totals = run_forecast(frame, models=["naive"], lead_time=2).period_totals
    expected = frame.filter(pl.col("ds").is_between(date(2023, 2, 22), date(2023, 2, 23)))
    assert totals["last_year"].item() == expected["y"].sum()


@pytest.mark.parametrize(
    ("dates", "options", "message"),
    [
        (MONTHS, {"total_by": ["week"]}, "longer than a week"),
        (MONTHS, {"total_by": ["year"], "horizon": 6}, "at least 7 periods; got --horizon 6"),
        (MONTHS, {"lead_time": 4, "horizon": 3}, "--lead-time 4 requires a horizon of at least 4"),
        (MONTHS, {"fiscal_year_start": 4}, "applies to --total-by"),
        (MONTHS[::3], {"total_by": ["year"], "fiscal_year_start": 2}, "lie in two years"),
    ],
)
def test_span_that_cannot_be_totalled_is_an_input_error(dates, options, message):
    with pytest.raises(InputError, match=message):
        forecast_ones(dates, **options)


def test_year_adds_actuals_imputed_values_and_forecasts_at_every_level():
    values = make_sales(58)  # to October
    values[0, 0, 51:] = values[1, 1, 57] = values[2, 2, 40] = np.nan  # stale, late, and a gap
    results = run_forecast(make_keyed_frame(values), models=["drift"], total_by=["year"])
    totals = results.period_totals
    total = totals.filter(grouping="total").row(0, named=True)
    assert total["actual"] == approx(np.nansum(values[:, :, 48:]))
    assert total["imputed"] == approx(values[1, 1, 45])
    future = results.forecasts.filter(pl.col("step") <= 2)["forecast"].sum()
    assert total["forecast"] == approx(total["actual"] + total["imputed"] + future)
    assert total["last_year"] == approx(np.nansum(values[:, :, 36:48]))
    assert total["last_year_gaps"] == 1
    sums = totals.group_by("grouping").agg(pl.sum("forecast"))["forecast"].to_list()
    assert sums == approx([total["forecast"]] * 5)
    stale = totals.filter(unique_id="p000/r0/s000").select("actual", "forecast", *BOUNDS)
    assert stale.row(0) == approx([values[0, 0, 48:51].sum()] * 7)


def test_lead_time_of_one_period_has_that_periods_quantiles():
    results = run_forecast(make_keyed_frame(make_sales()), models=["drift"], lead_time=1)
    columns = ["store", "product", "forecast", *BOUNDS]
    expected = pl.concat(t.filter(step=1)[columns] for t in (results.totals, results.forecasts))
    assert_frame_equal(results.period_totals[columns], expected)


def test_excluded_periods_are_actuals_but_do_not_train_the_groups():
    values = np.full((4, 3, 58), 10.0) + np.random.default_rng(0).normal(size=(4, 3, 58))
    values[:, :, [0, 50, 51]] = 1000
    options = {"exclude": ["2015-01..2015-01", "2019-03..2019-04"], "total": ["store"]}
    results = run_forecast(make_keyed_frame(values), models=["mean"], total_by=["year"], **options)
    total = results.period_totals.filter(grouping="total").row(0, named=True)
    assert total["actual"] == approx(values[:, :, 48:].sum())
    assert total["forecast"] - total["actual"] == approx(2 * 12 * 10, rel=0.01)
