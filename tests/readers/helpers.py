from datetime import date, datetime, timedelta

import polars as pl
import pytest

from manycast.core.errors import InputError
from manycast.readers import read_dataset, to_long_table
from schemas.read_settings import ReadSettings


def read_input(source, **settings):
    return read_dataset(source, ReadSettings(**settings))


def get_error_message(source, **settings):
    """Return the first line of the `InputError`."""
    with pytest.raises(InputError) as error:
        read_input(source, **settings)
    return str(error.value).splitlines()[0]


def get_rows(dataset):
    return to_long_table(dataset).rows()


def get_ids(dataset):
    return dataset.panel.keys["unique_id"].to_list()


def get_notes(dataset):
    return " ".join(dataset.repairs["message"])


def get_future_dates(dataset, count=2, series=0):
    periods = dataset.panel.last_period[series] + 1 + pl.int_range(count, eager=True).to_numpy()
    return dataset.panel.to_dates(periods * 0 + series, periods).to_list()


def make_months(count, year=2020, step=1):
    return [date(year + i * step // 12, i * step % 12 + 1, 1) for i in range(count)]


def make_days(count, first=date(2021, 1, 4), step=1):
    return [first + timedelta(i * step) for i in range(count)]


def make_hours(count, first=datetime(2021, 1, 4)):
    return [first + timedelta(hours=i) for i in range(count)]


def make_frame(**dates_by_id):
    """Return a long frame in which each series counts 1, 2, 3..."""
    table = [(k, d, i + 1.0) for k, dates in dates_by_id.items() for i, d in enumerate(dates)]
    return pl.DataFrame(table, schema=["unique_id", "ds", "y"], orient="row")
