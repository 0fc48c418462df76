"""Operators, and the mutants that their settings make."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from ...data.errors import InputError

Stage = Literal["data", "program", "network", "weights"]
Setting = float | str
Function = TypeVar("Function", bound=Callable[..., Any])


class NotApplicableError(Exception):
    """The operator would change nothing in this subject, or cannot reach what it changes."""


@dataclass(frozen=True)
class Operator:
    name: str
    stage: Stage
    settings: tuple[Setting, ...]  # mild to harsh
    below: float  # numeric settings lie between 0 and this
    apply: Callable[..., Any]


OPERATORS: dict[str, Operator] = {}


def operator(stage: Stage, *settings: Setting, below: float = 1) -> Callable[[Function], Function]:
    def register(apply: Function) -> Function:
        OPERATORS[apply.__name__] = Operator(apply.__name__, stage, settings, below, apply)
        return apply

    return register


@dataclass(frozen=True)
class Mutant:
    """An operator with one setting. Written as text, it is `operator=setting`."""

    operator: str
    setting: Setting

    def __post_init__(self) -> None:
        known = _find(self.operator)
        if isinstance(known.settings[0], str):
            if self.setting not in known.settings:
                raise InputError(f"{self.operator} takes one of: {', '.join(map(str, known.settings))}.")
            return
        try:
            number = float(self.setting)
        except ValueError:
            number = math.nan
        if not 0 < number < known.below:
            raise InputError(
                f"{self.operator} takes a number between 0 and {known.below}, not {self.setting}."
            )
        object.__setattr__(self, "setting", number)

    @property
    def name(self) -> str:
        setting = self.setting if isinstance(self.setting, str) else f"{self.setting:.12g}"
        return f"{self.operator}={setting}"

    @property
    def stage(self) -> Stage:
        return OPERATORS[self.operator].stage

    def apply(self, target: Any, *context: Any) -> Any:
        return OPERATORS[self.operator].apply(target, self.setting, *context)


def mutants(names: str | Iterable[str | Mutant] = "all") -> list[Mutant]:
    """Expand `"all"`, `"epochs"` (each of its settings) and `"epochs=0.5"` (that one), without repeats."""
    found: list[Mutant] = []
    for entry in names.split(",") if isinstance(names, str) else names:
        if isinstance(entry, Mutant):
            found.append(entry)
            continue
        name, equals, setting = (part.strip().lower() for part in entry.partition("="))
        for known in OPERATORS.values() if name == "all" else [_find(name)]:
            found += [Mutant(known.name, value) for value in ([setting] if equals else known.settings)]
    return list(dict.fromkeys(found))


def _find(name: str) -> Operator:
    if name not in OPERATORS:
        raise InputError(f"Unknown operator {name!r}. Choose from {', '.join(OPERATORS)}.")
    return OPERATORS[name]
