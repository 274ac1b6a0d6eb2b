"""Settings whose values depend on the data: the horizon, and the series to plot or decompose."""

from difflib import get_close_matches

import numpy as np

from manycast.core.arrays import IntArray
from manycast.core.errors import InputError
from manycast.panel.panel import Panel
from manycast.preprocessing.regressors import count_known_future_periods
from schemas.settings import Settings

MAX_HORIZON_YEARS = 200
MAX_FORECAST_COUNT = 200_000_000
MAX_PLOTTED_SERIES = 50
MAX_DECOMPOSED_SERIES, MAX_DECOMPOSED_POINTS = 20, 20_000  # without --decompose


def resolve_horizon(panel: Panel, settings: Settings, origins: IntArray) -> int:
    """`origins` (N,) are the series' final cutoffs."""
    horizon, calendar = settings.horizon or panel.calendar.default_horizon, panel.calendar
    if horizon > MAX_HORIZON_YEARS * calendar.periods_per_year:
        raise InputError(
            f"--horizon {horizon} is {horizon / calendar.periods_per_year:,.0f} years of "
            f"{calendar.name} data. The limit is {MAX_HORIZON_YEARS} years.",
            "horizon",
            horizon,
        )
    if horizon * len(panel) > MAX_FORECAST_COUNT:
        raise InputError(
            f"--horizon {horizon} for {len(panel):,} series exceeds the limit of "
            f"{MAX_FORECAST_COUNT:,} forecasts. Shorten it, or split the file.",
            "horizon",
            horizon,
        )
    if not panel.regressor_names:
        return horizon
    known = count_known_future_periods(panel, origins)
    # A series that ends before the rest may be discontinued; it is forecast without regressors.
    known[panel.last_period < np.quantile(origins, 0.9, method="higher")] = horizon
    if not settings.horizon:
        horizon = min(horizon, int(known.min())) or horizon
    if len(lacking := np.argwhere(known < horizon)):
        series, column = map(int, lacking[0])
        date = panel.to_dates(np.array([series]), origins[[series]] + known[series, column] + 1)[0]
        remedy = f", or use --horizon {known.min()}" if known.min() else ""
        raise InputError(
            f"Regressor {panel.regressor_names[column]!r} has no value on {date} for series "
            f"{panel.keys['unique_id'][series]!r} ({len(set(lacking[:, 0]))} series lack future "
            f"values). Give each regressor for all {horizon} future periods, in rows with an empty "
            f"target{remedy}.",
            "regressor",
            panel.regressor_names[column],
        )
    return horizon


def resolve_plotted_series(panel: Panel, settings: Settings) -> IntArray:
    """Return the indices of the series that get their own plots: those named, or the only one."""
    ids = panel.keys["unique_id"]
    if len(settings.plot) > MAX_PLOTTED_SERIES:
        raise InputError(
            f"--plot takes at most {MAX_PLOTTED_SERIES} series.", "plot", settings.plot
        )
    for name in settings.plot:
        if name not in ids:
            examples = get_close_matches(name, ids.head(5000).to_list()) or ids.head(3).to_list()
            raise InputError(
                f"--plot {name}: no series with values has that id. "
                f"Ids look like {', '.join(map(repr, examples))}.",
                "plot",
                name,
            )
    return np.flatnonzero(ids.is_in(settings.plot).to_numpy() | (len(panel) == 1))


def resolve_decomposed_series(panel: Panel, settings: Settings, plotted: IntArray) -> IntArray:
    is_small = len(panel) <= MAX_DECOMPOSED_SERIES and len(panel.values) <= MAX_DECOMPOSED_POINTS
    is_seasonal = panel.calendar.season_length > 1
    if settings.decompose or (is_small and is_seasonal):
        return np.arange(len(panel))
    return plotted if is_seasonal else plotted[:0]
