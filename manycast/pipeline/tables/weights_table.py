"""The `weights` table."""

from collections.abc import Mapping
from typing import Any

from manycast.ensembles.base import Ensemble
from manycast.ensembles.weighted import WeightedEnsemble
from manycast.models.inputs import ModelState
from manycast.panel.partition import Partition


def get_weight_rows(
    ensembles: Mapping[str, Ensemble], states: Mapping[str, ModelState], sample: Partition
) -> list[dict[str, Any]]:
    cutoffs = sample.panel.calendar.to_dates(sample.refit_cutoffs)
    return [
        {"model": name, "cutoff": cutoff, "group": group, "member": member, "weight": weight}
        | {"windows": states[name]["fold_counts"][cutoff_index, group_index]}
        for name, ensemble in sorted(ensembles.items())
        if isinstance(ensemble, WeightedEnsemble)
        for cutoff_index, cutoff in enumerate(cutoffs)
        for group_index, group in enumerate(ensemble.get_spec().groups)
        for member, weight in zip(
            ensemble.get_members(), states[name]["weights"][cutoff_index, group_index], strict=True
        )
        if weight
    ]
