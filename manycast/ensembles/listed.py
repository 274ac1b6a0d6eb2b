"""The base of ensembles whose members the user can list."""

from typing import Annotated, Self

from pydantic import AfterValidator

from manycast.ensembles.auto import Auto
from manycast.ensembles.base import Ensemble, EnsembleContext
from manycast.models.base import COMMA_SEPARATED


def _validate_members(names: tuple[str, ...]) -> tuple[str, ...]:
    if len(names) < 2:
        raise ValueError("Input should be two or more models, such as ets,theta")
    return names


MemberNames = Annotated[tuple[str, ...], COMMA_SEPARATED, AfterValidator(_validate_members)]


class ListedEnsemble(Ensemble):
    members: MemberNames = ()

    def bind(self, context: EnsembleContext) -> Self:
        """By default the members are the run's base models, and `auto`'s if those are too few."""
        members = self.members or context.base_models
        if len(members) < 2:
            members += tuple(Auto().make_spec(context.panel).groups["regular"])
        return self.model_copy(update={"members": tuple(dict.fromkeys(members))})

    def get_members(self) -> tuple[str, ...]:
        return self.members
