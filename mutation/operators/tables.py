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

# In the order of preference. Where there is a C, max_iter only caps a solver that stops earlier.
CAPACITIES = ("n_estimators", "C", "hidden_layer_sizes", "max_iter", "max_depth", "max_leaf_nodes")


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
    """The final estimator's number of trees, C, widths, iterations or depth is multiplied by this."""
    if not (found := _capacities(estimator)):
        raise NotApplicableError(f"the final estimator sets none of {', '.join(CAPACITIES)}")
    for owner, name in found:
        owner.set_params(**{name: _scaled(owner.get_params()[name], factor, whole=name != "C")})


def _capacities(estimator: Any) -> list[tuple[Any, str]]:
    """A pipeline's is that of its last step, a wrapper's that of its model, and a vote's those of all."""
    settings = estimator.get_params(deep=False)
    if "steps" in settings:
        return _capacities(settings["steps"][-1][1])
    searched = str(settings.get("param_grid") or settings.get("param_distributions") or "")
    for name in CAPACITIES:
        if settings.get(name) is not None and np.min(settings[name], initial=1) > 0:  # -1 is no limit
            return [(estimator, name)]
    inner = [settings.get("estimator"), *(each for _, each in settings.get("estimators") or ())]
    found = [pair for each in inner if hasattr(each, "get_params") for pair in _capacities(each)]
    return [(owner, name) for owner, name in found if f"{name}'" not in searched]  # a search would undo it


def _scaled(value: Any, factor: float, *, whole: bool) -> Any:
    if isinstance(value, tuple | list):
        return tuple(_scaled(each, factor, whole=whole) for each in value)
    return max(1, round(value * factor)) if whole else value * factor


@operator("estimator", "max_depth:4", "min_samples_leaf:100", pattern=r"\w+:.+")
def hyperparameter(estimator: Any, change: str) -> None:
    """The setting NAME:VALUE replaces the right one."""
    (name, value), settings = change.split(":", 1), estimator.get_params()
    with suppress(ValueError, SyntaxError):
        value = ast.literal_eval(value)
    keys = [key for key in settings if f"__{key}".endswith(f"__{name}") and settings[key] != value]
    if not keys:
        raise NotApplicableError(f"the estimator has no {name}, or has that value already")
    estimator.set_params(**{keys[-1]: value})


def _columns(examples: Examples) -> dict[str, Any]:
    if examples.kind != "row":
        raise NotApplicableError("it is for an estimator on a table")
    return {str(name): name for name in examples.inputs}


def _named(chosen: Any, names: dict[str, Any]) -> list[Any]:
    if absent := [name for name in chosen if name not in names]:
        raise NotApplicableError(f"the table has no column {absent[0]!r}")
    return [names[name] for name in chosen]
