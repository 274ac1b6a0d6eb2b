"""The keyword arguments of `forecast`, for type checkers and editors."""

from collections.abc import Sequence
from datetime import date
from os import PathLike
from typing import Literal, TypedDict

# ruff: noqa: E501
# fmt: off
# <!-- The rest is written by docs/generate.py. -->

class ForecastOptions(TypedDict, total=False):
    id: str | Sequence[str]
    'Column that names the series.'
    time: str
    'Column of dates, or several joined by commas, such as Year,Month.'
    value: str
    'Column to forecast.'
    regressor: str | Sequence[str]
    'Column known in advance, such as a price.'
    static: str | Sequence[str]
    'Column that describes a series, such as its size.'
    country_column: str
    "Column with each series' holiday calendar, such as US or DE-BY."
    exclude_column: str
    'Column that is true for values to treat as unknown.'
    events: str | PathLike[str]
    'File of events: name, start, end, and optionally key columns.'
    freq: str
    'Frequency: yearly, quarterly, monthly, weekly, daily, business-daily, hourly, semi-monthly, 4-4-5, 4-5-4, 5-4-4, 13-period, or a step such as 15min.'
    week_start: Literal['auto', 'monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday', 'sunday']
    'First day of aggregated or numbered weeks. auto aggregates from Monday.'
    start: str | int | date
    'Date of the first row, such as 1965 or 2020-01, if the file has no dates.'
    season: int | Sequence[int]
    'Season length; 1 for none.'
    layout: Literal['auto', 'long', 'wide', 'across']
    'long: a row per series and date. wide: a column per series. across: a row per series, with dates across the header.'
    query: str
    'SQL query to read, if the input is a database URL.'
    sheet: str | int | date
    'Sheet of a workbook, by name.'
    header_row: int
    'Row that holds the column names, from 1. 0 finds it.'
    separator: str
    'Character between the fields of a text file, or tab.'
    encoding: str
    'Encoding of a text file, such as cp1252.'
    date_order: Literal['auto', 'dmy', 'mdy', 'ymd']
    'Order of day, month and year in dates such as 01/02/03.'
    decimal: Literal['auto', 'point', 'comma']
    'Decimal mark: point for 1,234.5 and comma for 1.234,5.'
    missing: str | Sequence[str]
    'An additional cell text that means no value, such as -999.'
    gaps: Literal['auto', 'zero', 'all-zero', 'interpolate']
    'What a date without a row means. auto decides per series, and stops if it is ambiguous. all-zero also reads empty cells as 0.'
    duplicates: Literal['refuse', 'sum', 'mean', 'first', 'last']
    'What to do with several values for one series and date.'
    totals: Literal['drop', 'keep']
    'Whether totals and subtotals are dropped, or kept as series.'
    total: str | Sequence[str]
    'Key columns, joined by commas, whose groups are forecast in their own right and reconciled with the series. The grand total comes with it.'
    lead_time: int
    'Also forecast the total of this many next periods, with intervals.'
    total_by: Literal['week', 'month', 'quarter', 'year'] | Sequence[Literal['week', 'month', 'quarter', 'year']]
    'Also total by week, month, quarter or year, with the actuals so far.'
    fiscal_year_start: int
    "Month, from 1 to 12, in which the years and quarters of `total_by` start. 0 takes January, or a fiscal calendar's own year."
    models: object
    'Models to backtest and forecast.'
    param: str | Sequence[str]
    "A model's parameter, as MODEL.NAME=VALUE, such as ets.form=MAM."
    publish: str
    'Model for the forecasts table. Empty takes auto if it ran, else the first on the validation leaderboard.'
    windows: int
    'Number of validation windows.'
    validation: str | int | date
    'One validation period in place of the windows: a number of points, or its first date.'
    test: str | int | date
    'Final points kept from every choice and scored once: a number of points, or the first date.'
    country: str
    'Holiday calendar, such as US or DE-BY, or none. Empty takes the one that the training data clearly supports, if any.'
    transform: Literal['none', 'log', 'boxcox']
    'Fit every model on this scale.'
    back_transform: Literal['mean', 'median']
    'After a transform, forecast the mean (bias-adjusted, so sums are right) or the median.'
    exclude: str | Sequence[str]
    'A date, or a range such as 2020-04..2020-06, whose values are treated as unknown.'
    lower: float | None
    'Lower bound on forecasts and intervals. By default, 0 for a series that was never negative.'
    upper: float | None
    'Upper bound on forecasts and intervals. By default, 100 for a percentage.'
    intervals: Literal['calibrated', 'model', 'bootstrap']
    "Calibrate intervals on backtest errors, take each model's own, or resample its residuals."
    level: float | Sequence[float]
    'Interval level in percent, besides 80 and 95.'
    stale: Literal['drop', 'keep']
    'Whether a series that ended well before the rest is left out of the forecasts table, or is forecast there from its own end.'
    plot: str | Sequence[str]
    'Series to draw exploratory and diagnostic plots for.'
    residuals: bool
    'Write fitted values and residuals for every series.'
    decompose: bool
    'Decompose every series, even in a panel of more than 20.'
    seed: int
    'Seed for neural nets and resampling.'
    max_failed: float
    'The run fails if more than this share of series gets no forecast.'
    fit_timeout: float
    'Seconds after which one fit is stopped.'
    workers: int
    'Processes. 0 uses every core.'
    batch_size: int
    'Series per Prefect task. 0 sizes batches by expected cost.'
    cache_mb: int
    'Megabytes of fits kept for reuse. 0 turns reuse off.'
    dask: str
    'Address of a Dask scheduler to fit on.'
