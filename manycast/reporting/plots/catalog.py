"""The list of a run's figures."""

from collections.abc import Iterator

from manycast.reporting.plots.accuracy import make_accuracy_figure
from manycast.reporting.plots.autocorrelation import make_acf_figure
from manycast.reporting.plots.components import make_decomposition_figures, make_ets_figure
from manycast.reporting.plots.figure_spec import FigureSpec
from manycast.reporting.plots.forecasts import (
    make_backtest_figure,
    make_forecast_figure,
    make_largest_series_figure,
)
from manycast.reporting.plots.history import make_history_figure
from manycast.reporting.plots.residuals import make_residual_figures
from manycast.reporting.plots.scatter import make_scatter_figures
from manycast.reporting.plots.seasonality import make_seasonal_figures
from manycast.reporting.plots.selected_series import SelectedSeries, read_selected_series
from manycast.reporting.report_data import ReportData


def make_figures(data: ReportData) -> Iterator[FigureSpec]:
    """Yield every figure that applies to the run, in report order."""
    yield from make_run_figures(data)
    for series in read_selected_series(data):
        yield from make_series_figures(data, series)


def make_run_figures(data: ReportData) -> Iterator[FigureSpec]:
    yield from make_largest_series_figure(data)
    yield from make_accuracy_figure(data)
    if data.extension.make_figures:
        yield from data.extension.make_figures(data)
    yield from make_scatter_figures(data)


def make_series_figures(data: ReportData, series: SelectedSeries) -> Iterator[FigureSpec]:
    if len(series.history):
        yield from make_history_figure(data, series)
        yield from make_seasonal_figures(data, series)
        yield from make_acf_figure(data, series)
        yield from make_decomposition_figures(data, series)
    yield from make_forecast_figure(data, series)
    yield from make_backtest_figure(data, series)
    yield from make_ets_figure(data, series)
    yield from make_residual_figures(data, series)
