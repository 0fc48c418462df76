"""Whether trainings start from the cached output of a frozen prefix, in words."""

from dataclasses import dataclass

from torch import nn

from ..data.errors import NotApplicableError
from ..models.predictor import CPU
from ..models.prefix_cache import split_for
from ..models.recipe import Recipe
from ..mutation import Subject, instances


@dataclass(frozen=True)
class Shortcuts:
    notes: tuple[str, ...] = ()
    only_a_head_trains: bool = False


def find_shortcuts(subject: Subject) -> Shortcuts:
    if subject.is_estimator:
        return Shortcuts()
    model = instances.build(subject, None, 0)
    try:
        if not (split := split_for(model, subject.train, subject.preprocessing, CPU)):
            return Shortcuts()
        if not isinstance(subject.recipe, Recipe):
            raise NotApplicableError("your own training function may augment the inputs")
    except NotApplicableError as reason:
        return Shortcuts((f"The frozen layers run in every training step, since {reason}.",))
    note = f"The layers before {split.name} are frozen, so their output is computed once and cached."
    return Shortcuts((note,), type(split.tail) is nn.Linear)
