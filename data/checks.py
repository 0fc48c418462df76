"""What the sets and a model's predictions show before any score is read: leaks, gaps, chance."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .copies import exact_copies, fingerprints
from .errors import InputError
from .input_set import InputSet
from .trace import Trace

NEAR_CHANCE = 0.15  # of the way from chance to perfect
DOMINANT = 0.7  # the share of the largest class, from which a sound model may ignore the others
LEAST_AUC = 0.65
CAUSES_OF_CHANCE = {
    "image": (
        "missing or wrong normalisation (--mean, --std), weights that were not loaded (--weights), another "
        "image size (--size), folders 0, 1, 10, 11, 2 that torchvision's ImageFolder sorted as text"
    ),
    "text": "another tokenizer than in training, the wrong column (--text-column, --label-column)",
    "row": "columns in another order or on another scale than in training, the wrong --label-column",
}

Namer = Callable[[Any], str]  # of a row or a label


@dataclass(frozen=True)
class Finding:
    code: str
    message: str


def require_better_than_chance(train: Trace, kind: str = "image") -> None:
    """A pipeline mistake pushes inputs from their class centres, which looks like a good test set."""
    if not np.isfinite(train.logits).all():
        raise InputError("The model's output on the training set holds NaN or infinity.")
    if (problem := near_chance(train.predictions, train.labels)) and not _only_favours_a_class(train):
        causes = CAUSES_OF_CHANCE.get(kind, "labels that are not those of these inputs")
        raise InputError(
            f"On its own training set, the model gets {problem} Scores would mean nothing. "
            f"Likely causes: {causes}, or another order of the classes than in training (--classes)."
        )


def near_chance(predictions: np.ndarray, labels: np.ndarray) -> str | None:
    sizes = np.bincount(labels)
    recalls = np.bincount(labels, predictions == labels)[sizes > 0] / sizes[sizes > 0]
    # A model of 1,000 classes, used on four of them, rarely names one of the four by chance.
    chance = np.isin(predictions, labels).mean() / max(2, len(recalls))
    if recalls.mean() >= chance + NEAR_CHANCE * (1 - chance):
        return None
    problem = f"{recalls.mean():.0%} right (mean over classes), and chance is {chance:.0%}."
    if (share := sizes.max() / len(labels)) >= DOMINANT and (predictions == sizes.argmax()).mean() > share:
        problem += f" The classes are imbalanced, and it favours the one that has {share:.0%} of the inputs."
    return problem


def _only_favours_a_class(train: Trace) -> bool:
    """Whether one class dominates, and the model's scores still rank that class's inputs above the others."""
    from sklearn.metrics import roc_auc_score

    sizes = np.bincount(train.labels)
    if not DOMINANT <= sizes.max() / len(train) < 1:
        return False
    lead = train.logits[:, sizes.argmax()] - np.delete(train.logits, sizes.argmax(), axis=1).max(axis=1)
    return bool(roc_auc_score(train.labels == sizes.argmax(), lead) >= LEAST_AUC)


def warnings_about(test: InputSet, train: InputSet) -> list[Finding]:
    """What the inputs alone show."""
    noun, found = test.kind, []
    content = {"text": list, "row": pd.DataFrame}.get(noun, fingerprints)
    leaked, repeated = exact_copies(content(test.inputs), content(train.inputs))
    for code, copies, side in (("leak", leaked, "training"), ("duplicates", repeated, "other test")):
        if len(rows := np.flatnonzero(copies >= 0)):
            examples = ", ".join(f"{noun} {row} is {noun} {copies[row]}" for row in rows[:3])
            share = f"{len(rows):,} of {len(test):,} {noun}s ({len(rows) / len(test):.2%})"
            found.append(Finding(code, f"{share} are exact copies of {side} {noun}s: {examples}."))
    return found + untested_warnings(test.labels, train.labels, train.class_name, noun)


def untested_warnings(test: np.ndarray, train: np.ndarray, class_name: Namer, noun: str) -> list[Finding]:
    """From the labels."""
    if not (untested := [class_name(label) for label in np.setdiff1d(train, test)]):
        return []
    return [Finding("untested", f"These classes have no test {noun}: {some_of(untested, 20)}.")]


def some_of(parts: list[str], most: int) -> str:
    return ", ".join(parts[:most]) + (f", and {len(parts) - most:,} more" if len(parts) > most else "")
