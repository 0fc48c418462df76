"""Which trainings start from the cached output of a frozen prefix, in words."""

from dataclasses import dataclass

from torch import nn

from ..data.errors import NotApplicableError
from ..models.prefix_cache import prefix_key, split_for
from ..models.recipe import Recipe
from ..mutation import Subject, instances
from ..mutation.operators import OPERATORS, Mutant
from .jobs import Plan


@dataclass(frozen=True)
class Shortcuts:
    notes: tuple[str, ...] = ()
    only_a_head_trains: bool = False


def find_shortcuts(subject: Subject, plan: Plan) -> Shortcuts:
    def split_of(mutant: Mutant | None) -> tuple[str, str, nn.Module] | None:
        steps = instances.steps_of(subject, mutant, str(mutant and mutant.setting))
        split = split_for(instances.build(subject, mutant, 0), subject.train, steps, instances.CPU)
        return split and (prefix_key(split, steps), split.name, split.tail)

    try:
        if subject.is_estimator or (usual := split_of(None)) is None:
            return Shortcuts()
        if not isinstance(subject.recipe, Recipe):
            raise NotApplicableError("your own training function may augment the inputs")
    except NotApplicableError as reason:
        return Shortcuts((f"The frozen layers run in every training step, since {reason}.",))
    own, plain = [], []
    for mutant in (each for each in plan.mutants if OPERATORS[each.operator].is_built_in):
        try:
            if mutant.stage == "weights":
                raise NotApplicableError
            if mutant.stage == "data":
                differs = instances.examples_of(subject, mutant, 0).origin[0] is not subject.train
            else:
                differs = mutant.stage != "program" and (split_of(mutant) or [None])[0] != usual[0]
            if differs:
                own.append(mutant.name)
        except NotApplicableError:
            plain.append(mutant.name)
    notes = [f"The layers before {usual[1]} are frozen, so their output is computed once and cached."]
    if own:
        notes.append(f"These mutants change that output, and have a cache of their own: {', '.join(own)}.")
    if plain:
        notes.append(f"These mutants run the whole network: {', '.join(plain)}.")
    return Shortcuts(tuple(notes), type(usual[2]) is nn.Linear)
