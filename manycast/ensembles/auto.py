"""The default model: its members and their prior weights, which were tuned on validation folds."""

from functools import partial

import numpy as np

from manycast.ensembles.series_groups import classify_folds
from manycast.ensembles.weighted import EnsembleSpec, WeightedEnsemble
from manycast.models.base import ModelTags
from manycast.models.ets import MAX_SEASON_LENGTH
from manycast.models.registry import register_model
from manycast.panel.panel import Panel

MIN_GLOBAL_POINT_COUNT = 1000
MIN_DEMAND_POINT_COUNT = 150


@register_model
class Auto(WeightedEnsemble):
    """An ensemble of local and global models, weighted by backtests across the panel."""

    name: str = "auto"
    tags = ModelTags(point_statistic="median")

    def make_spec(self, panel: Panel | None) -> EnsembleSpec:
        if panel and _has_demand_calendar(panel):
            return _make_demand_spec(panel)
        season_lengths = panel.calendar.season_lengths if panel else (1,)
        groups = _get_local_members(season_lengths)
        for name, members in groups.items() if panel else ():
            assert panel is not None
            # Global regressors forecast the median, which is zero for intermittent demand, and
            # mistake a structural break for a part of the season.
            if name not in ("intermittent", "ended", "shrunken"):
                members |= _get_global_members(panel)
            if panel.regressor_names:
                added = ("calendar_linear", "airline") if name == "regular" else ("linear_trend",)
                members |= dict.fromkeys(added, sum(members.values()) / 2)
        return EnsembleSpec(groups, partial(classify_folds, list(groups)))


def _get_local_members(season_lengths: tuple[int, ...]) -> dict[str, dict[str, float]]:
    if season_lengths == (1,):
        regular = {"pooled_smoothing": 2.6, "adjusted_drift": 0.7, "theta": 0.5}
    elif len(season_lengths) > 1:
        regular = {"mstl": 2.8, "adjusted_seasonal_naive": 0.2}
    elif season_lengths[0] > MAX_SEASON_LENGTH:
        regular = {"mstl": 1.25, "theta": 1.25, "adjusted_seasonal_naive": 0.5}
    else:
        regular = {"pooled_smoothing": 2.4, "log_ets": 0.8, "ces": 0.6}
    groups: dict[str, dict[str, float]] = {
        "regular": regular,
        "intermittent": {"imapa": 2, "theta": 1},
        "ended": {"naive": 1, "seasonal_naive": 1},
    }
    if season_lengths[0] > 1:
        groups["short"] = {"theta": 1.5, "adjusted_seasonal_naive": 1, "adjusted_naive": 0.5}
        groups["short and repeating"] = {"adjusted_seasonal_naive": 2.6, "theta": 0.4}
        groups["new"] = {"theta": 2, "adjusted_naive": 1}
        groups["shrunken"] = {"theta": 1, "adjusted_seasonal_naive": 1, "adjusted_naive": 1}
        if "pooled_smoothing" in regular:
            groups["shrunken"]["pooled_smoothing"] = 2
    return groups


def _has_demand_calendar(panel: Panel) -> bool:
    """Whether the data is weekly or finer, with enough points to train `demand_trees`."""
    is_frequent = panel.calendar.periods_per_year >= 50
    return is_frequent and len(panel.values) >= MIN_DEMAND_POINT_COUNT


def _make_demand_spec(panel: Panel) -> EnsembleSpec:
    """`demand_trees` is the only member that knows holidays, so it anchors the others."""
    groups = _get_local_members(panel.calendar.season_lengths)
    groups["regular"] = {"mstl": 1.5, "theta": 1, "adjusted_seasonal_naive": 1.2}
    if len(panel.calendar.season_lengths) > 1:
        del groups["regular"]["theta"]  # it has one season only
    share = 0.75 if panel.regressor_names or len(panel.calendar.season_lengths) > 1 else 0.65
    for name, members in groups.items():
        members.pop("pooled_smoothing", None)
        odds = 1 if name in ("intermittent", "shrunken") else share / (1 - share)
        if name != "ended":
            members["demand_trees"] = odds * sum(members.values())
    return EnsembleSpec(groups, partial(classify_folds, list(groups)), anchor="demand_trees")


def _get_global_members(panel: Panel) -> dict[str, float]:
    """They start with about half of the weight, and with less in a panel of few series."""
    if len(panel.values) < MIN_GLOBAL_POINT_COUNT:
        return {}
    if panel.calendar.season_lengths == (1,):
        members = {"pooled_trees": 0.8, "pooled_net": 0.3, "pooled_short_net": 1.2}
    else:
        members = {"pooled_trees": 1.2, "pooled_net": 0.5, "pooled_short_net": 1.1}
        members["pooled_linear"] = 0.2
    factor = float(np.interp(np.log10(len(panel)), [0, 2.3], [0.2, 1.1]))
    return {name: weight * factor for name, weight in members.items()}
