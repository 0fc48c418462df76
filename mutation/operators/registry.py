"""Operators, and the mutants that their settings make."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Any, Literal, TypeVar

from ...data.errors import InputError
from ...data.user_names import load_name

ENTRY_POINTS = "adequacy.operators"

Stage = Literal["data", "program", "network", "weights", "preprocessing", "estimator"]
Setting = float | str
Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Operator:
    name: str
    stage: Stage
    settings: tuple[Setting, ...]  # mild to harsh
    below: float  # numeric settings lie between 0 and this
    apply: Callable[..., Any]
    pattern: str | None = None  # of further settings, such as the name of a column
    in_all: bool = True

    @property
    def is_built_in(self) -> bool:
        return self.apply.__module__.startswith(__name__.partition(".")[0] + ".")


OPERATORS: dict[str, Operator] = {}


def operator(
    stage: Stage, *settings: Setting, below: float = 1, pattern: str | None = None, in_all: bool = True
) -> Callable[[Function], Function]:
    """Make a function a mutation operator, under its own name.

    Parameters
    ----------
    stage
        What the function takes. A "data" operator is `(examples, setting, rng)` and returns `Examples`. A
        "program" one is `(recipe, setting, is_regression)` and returns a `Recipe`. Those for the "network" or
        its trained "weights" are `(anatomy, setting)`, and change `anatomy.model` in place. An "estimator"
        one is `(estimator, setting)`.
    *settings
        Its usual settings, from mild to harsh.
    below, pattern
        Further settings are numbers between 0 and `below`, or texts that match `pattern`.
    in_all
        Whether a built-in operator is part of "all".

    Examples
    --------
    >>> @operator("data", 0.5)
    ... def first_rows(examples, share, rng):
    ...     return examples.take(slice(int(share * len(examples))))
    >>> mutants("first_rows")[0].name
    'first_rows=0.5'
    """
    settings = settings or ("on",)

    def register(apply: Function) -> Function:
        found = Operator(apply.__name__, stage, settings, below, apply, pattern, in_all)
        if found.name in OPERATORS and OPERATORS[found.name].is_built_in:
            raise InputError(f"{found.name} is the name of a built-in operator. Give yours another.")
        OPERATORS[found.name] = found
        return apply

    return register


@dataclass(frozen=True)
class Mutant:
    """An operator with one setting. Written as text, it is `operator=setting`."""

    operator: str
    setting: Setting

    def __post_init__(self) -> None:
        known = _find(self.operator)
        object.__setattr__(self, "operator", known.name)
        if isinstance(known.settings[0], str):
            if self.setting not in known.settings and not re.fullmatch(
                known.pattern or "(?!)", str(self.setting)
            ):
                choices = "a setting such as" if known.pattern else "one of:"
                raise InputError(f"{self.operator} takes {choices} {', '.join(map(str, known.settings))}.")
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

    @property
    def acts_after_training(self) -> bool:
        return self.stage == "weights" or (self.stage, self.setting) == ("preprocessing", "serving")

    def apply(self, target: Any, *context: Any) -> Any:
        return OPERATORS[self.operator].apply(target, self.setting, *context)


def mutants(names: str | Iterable[str | Mutant | Callable[..., Any]] = "all") -> list[Mutant]:
    """List the mutants that some names stand for, without repeats.

    Parameters
    ----------
    names
        "all", an operator such as "epochs" for each of its settings, or "epochs=0.5" for that one. Give
        several as a list, or with commas.

    Examples
    --------
    >>> [each.name for each in mutants("epochs")]
    ['epochs=0.5', 'epochs=0.25', 'epochs=0.1']
    """
    found: list[Mutant] = []
    for entry in names.split(",") if isinstance(names, str) else names:
        if isinstance(entry, Mutant):
            found.append(entry)
            continue
        entry = entry if isinstance(entry, str) else entry.__name__
        name, equals, setting = (part.strip() for part in entry.partition("="))
        every = [known for known in OPERATORS.values() if known.in_all and known.is_built_in]
        for known in every if name.lower() == "all" else [_find(name)]:
            setting = setting if known.pattern and setting.lower() not in known.settings else setting.lower()
            found += [Mutant(known.name, value) for value in ([setting] if equals else known.settings)]
    return list(dict.fromkeys(found))


def _find(name: str) -> Operator:
    """Loading the user's file, or an installed package's entry point, registers what it defines."""
    points = () if name in OPERATORS else entry_points(group=ENTRY_POINTS, name=name)
    for spec in [name] if ":" in name else [point.value for point in points]:
        name = getattr(load_name(spec), "__name__", spec)
    if not (found := OPERATORS.get(name) or OPERATORS.get(name.lower())):
        raise InputError(
            f"Unknown operator {name!r}. Choose from {', '.join(OPERATORS)}, or name as FILE.py:NAME a "
            "function under @adequacy.mutation.operator."
        )
    return found
