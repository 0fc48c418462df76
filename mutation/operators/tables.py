"""Faults in a table's columns, and in a scikit-learn estimator's settings."""

import ast
from contextlib import suppress
from typing import Any

import numpy as np

from ...data.errors import NotApplicableError
from ...data.examples import Examples
from ...models import faults
from .data import some_of
from .registry import operator

CAPACITIES = ("n_estimators", "max_iter", "max_depth", "C")


@operator("data", "0.15", "0.3", "0.6", pattern=".+")
def drop_column(examples: Examples, which: str, rng: np.random.Generator) -> Examples:
    """The column of this name is constant in training, or this share of the columns, drawn at random."""
    names = _columns(examples)
    if which not in names and which.startswith("0.") and which[2:].isdecimal():
        chosen = some_of(np.array(list(names)), max(float(which), 1 / len(names)), rng)
    else:
        chosen = [which]
    dropped = faults.with_constant_columns(examples.inputs, _named(chosen, names), examples.inputs)
    return Examples(dropped, examples.targets)


@operator("data", "first", pattern=".+:.+")
def swap_columns(examples: Examples, which: str, rng: np.random.Generator) -> Examples:
    """The columns A:B, or the first two of numbers, are swapped in training."""
    names, rows = _columns(examples), examples.inputs
    pair = faults.first_numeric_columns(rows) if which == "first" else _named(which.split(":", 1), names)
    return Examples(faults.with_swapped_columns(rows, *pair), examples.targets)


@operator("estimator", 0.3, 0.1, 0.03, below=np.inf)
def capacity(estimator: Any, factor: float) -> None:
    """The number of trees or iterations, or else the depth or C, is multiplied by this."""
    settings = estimator.get_params()
    for key in (key for name in CAPACITIES for key in _keys(settings, name) if settings[key] is not None):
        value = settings[key] * factor
        estimator.set_params(**{key: max(1, round(value)) if isinstance(settings[key], int) else value})
        return
    raise NotApplicableError(f"the estimator has none of {', '.join(CAPACITIES)}")


@operator("estimator", "max_depth:4", "min_samples_leaf:100", pattern=r"\w+:.+")
def hyperparameter(estimator: Any, change: str) -> None:
    """The setting NAME:VALUE replaces the right one."""
    (name, value), settings = change.split(":", 1), estimator.get_params()
    with suppress(ValueError, SyntaxError):
        value = ast.literal_eval(value)
    if not (keys := [key for key in _keys(settings, name) if settings[key] != value]):
        raise NotApplicableError(f"the estimator has no {name}, or has that value already")
    estimator.set_params(**{keys[-1]: value})


def _keys(settings: dict[str, Any], name: str) -> list[str]:
    return [key for key in settings if key == name or key.endswith(f"__{name}")]


def _columns(examples: Examples) -> dict[str, Any]:
    if examples.kind != "row":
        raise NotApplicableError("it is for an estimator on a table")
    return {str(name): name for name in examples.inputs}


def _named(chosen: Any, names: dict[str, Any]) -> list[Any]:
    if absent := [name for name in chosen if name not in names]:
        raise NotApplicableError(f"the table has no column {absent[0]!r}")
    return [names[name] for name in chosen]
