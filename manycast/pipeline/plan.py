"""Which models a run fits, combines and reports, given those that the user requested."""

from collections.abc import Mapping
from dataclasses import dataclass

from manycast.core.arrays import BoolArray
from manycast.core.errors import InputError
from manycast.ensembles.base import Ensemble, EnsembleContext
from manycast.ensembles.listed import ListedEnsemble
from manycast.ensembles.weighted import WeightedEnsemble
from manycast.models.base import BatchModel, Model
from manycast.panel.folds import INNER
from manycast.panel.panel import Panel
from manycast.panel.partition import Partition
from manycast.pipeline.model_lookup import ModelCatalog
from schemas.settings import Settings

BASELINES = ("seasonal_naive", "naive")  # the second applies to a series shorter than a season


@dataclass(frozen=True)
class ModelPlan:
    requested_models: tuple[str, ...]
    reported_models: tuple[str, ...]  # every model in the tables
    base_models: Mapping[str, BatchModel]  # the reported ones, and the baselines
    ensembles: Mapping[str, Ensemble]  # each after any ensemble that is its member
    selected_model: str  # for `forecasts`; empty if the leaderboard decides

    def get_model(self, name: str) -> Model:
        return self.ensembles.get(name) or self.base_models[name]

    def get_required_fits(self, partition: Partition) -> dict[str, BoolArray]:
        """Return, for each base model, (K,) flags of the folds to fit it to."""
        is_reported = partition.folds.split != INNER
        required = {
            name: is_reported & (name in self.requested_models) for name in self.base_models
        }
        required["seasonal_naive"] |= is_reported
        lengths = partition.lengths - partition.statistics.trailing_gap_lengths
        required["naive"] |= is_reported & (lengths <= partition.panel.calendar.season_length)
        for ensemble in self.ensembles.values():
            for name, folds in ensemble.get_required_folds(partition).items():
                if name in required:  # a weighted ensemble, as a member, has every fold
                    required[name] |= folds
        return required


def make_plan(settings: Settings, panel: Panel | None = None) -> ModelPlan:
    """Raises InputError for an invalid model or parameter, so call it before any slow work."""
    catalog = ModelCatalog(settings)
    selected = catalog.resolve_names([settings.publish], "publish") if settings.publish else []
    requested = tuple(dict.fromkeys([*catalog.resolve_names(settings.models), *selected]))
    configured, has_auto, get_model = catalog.configured, "auto" in requested, catalog.get_model
    names = [*requested, *("average", "seasonal_naive") * has_auto]
    models = {name: get_model(name) for name in names}
    for name in list(models):
        if isinstance(listed := models[name], ListedEnsemble):
            members = list(dict.fromkeys(catalog.resolve_names(listed.members, "param")))
            models[name] = listed.model_copy(update={"members": tuple(members)})
            models |= {m: get_model(m) for m in members if _is_weighted(get_model(m))}
    complete = [name for name, model in models.items() if isinstance(model, BatchModel)]
    partial: list[str] = []  # members that an ensemble needs for some folds only
    ensembles: dict[str, Ensemble] = {}
    for name in sorted(models, key=lambda name: (not _is_weighted(models[name]), name)):
        if not isinstance(ensemble := models[name], Ensemble):
            continue
        base_models = tuple(dict.fromkeys([*partial, *complete]))
        context = EnsembleContext(panel, base_models, tuple({*partial} - {*complete}), has_auto)
        ensembles[name] = ensemble = ensemble.bind(context)
        members = [m for m in ensemble.get_members() if not _is_weighted(get_model(m))]
        if nested := [member for member in members if isinstance(get_model(member), Ensemble)]:
            message = f"{name} cannot have {nested[0]} as a member: it has listed members too."
            raise InputError(message, "param", nested[0])
        if isinstance(ensemble, WeightedEnsemble):
            partial += members
        else:
            complete += [
                member for member in members if name in configured or member not in partial
            ]

    reported = tuple(dict.fromkeys([*models, *complete, *partial]))
    if panel and (unused := [name for name in configured if name not in reported]):
        message = f"--param is given for {unused[0]}, which is not among --models."
        raise InputError(message, "param", unused[0])
    fitted = {name: get_model(name) for name in dict.fromkeys([*reported, *BASELINES])}
    return ModelPlan(
        requested,
        reported,
        {name: model for name, model in fitted.items() if isinstance(model, BatchModel)},
        ensembles,
        selected[0] if selected else "auto" * has_auto,
    )


def _is_weighted(model: Model) -> bool:
    return isinstance(model, WeightedEnsemble)
