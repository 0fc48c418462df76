"""What a saved model says of itself, beside its weights."""

from dataclasses import dataclass, field, fields, replace
from typing import Literal

from torch import nn

from ..data.errors import InputError
from ..data.hashing import digest
from .preprocessing import PLAIN, Preprocessing

CARD = "adequacy_card"  # the attribute of a loaded module that holds it


@dataclass(frozen=True)
class Card:
    """`identity` is a hash of all that decides the answers and is neither a parameter nor the user's code."""

    kind: Literal["image", "text", "row"] | None = None
    class_names: tuple[str, ...] | None = None
    steps: Preprocessing = PLAIN
    identity: str = ""
    notes: list[str] = field(default_factory=list)  # running the model may add to them
    hidden: str | None = None  # why its layers cannot be watched
    text_columns: tuple[str, ...] = ()  # of a table, which it reads as strings
    unprepared: str | None = None  # why it cannot run unless the caller gives the preprocessing

    def attached_to(self, model: nn.Module) -> nn.Module:
        setattr(model, CARD, self)
        return model

    def steps_with(self, given: Preprocessing) -> Preprocessing:
        """The model's own steps, completed or replaced by the `given` ones."""
        chosen = chosen_steps(given)
        if self.unprepared and not chosen.keys() - {"size", "channels"}:
            raise InputError(self.unprepared)
        if given.transform or given.function:
            steps = replace(given, channels=given.channels or self.steps.channels)
        elif not (self.steps.transform or self.steps.function):
            steps = replace(given, **(chosen_steps(self.steps) | chosen))
        elif clashing := [name for name in chosen if name != "channels"]:
            raise InputError(
                f"The model comes with its own preprocessing, so leave out {' and '.join(clashing)}. "
                "A transform replaces all of it."
            )
        else:
            steps = self.steps
        return replace(steps, identity=digest(steps.identity, self.identity)) if self.identity else steps


def chosen_steps(steps: Preprocessing) -> dict[str, object]:
    """The fields that differ from their defaults."""
    values = {each.name: getattr(steps, each.name) for each in fields(steps) if each.name != "identity"}
    return {name: value for name, value in values.items() if value != getattr(PLAIN, name)}
