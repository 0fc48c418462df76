"""The sets and models on which accuracy says nothing."""

import numpy as np
import pandas as pd
from scipy.special import bdtr

from ..data.checks import near_chance
from ..data.errors import InputError
from .answers import Answers
from .tally import Tallies


def refuse_below_chance(tallies: Tallies, metric_named: bool) -> None:
    """A model that is wrong more often than a guess was read wrongly, or the set was chosen against it."""
    answers, references = tallies.answers, list(tallies.runs.references)
    if answers.labelled < 2 or answers.metric.needs != "classes":
        return
    predictions = answers.answers[references]
    hits, name = np.mean(predictions == answers.labels), answers.models[references[0]]
    if hits == 0:
        raise InputError(
            f"Every answer of {name} is wrong, which is below chance, so no model could look worse. "
            "If the set was chosen with it, add reseeds. Otherwise check that the labels and the answers "
            "number the classes alike."
        )
    _refuse_shifted_classes(answers, [*references, *tallies.runs.judged])
    if not metric_named and hits < _by_guessing(answers.labels, predictions) / 2:
        raise InputError(
            f"Only {hits:.1%} of the answers of {name} are right, which is far below chance. Do the labels "
            "count from 1 and the answers from 0? If the set is really that hard, name the metric accuracy."
        )


def _refuse_shifted_classes(answers: Answers, models: list[int]) -> None:
    """Models that are near chance, and would not be under other class numbers, were not read rightly."""
    labels = answers.labels
    if not all(near_chance(answers.answers[model], labels) for model in models):
        return
    pairs = pd.DataFrame({"answer": answers.answers[models[0]], "label": labels}).value_counts().reset_index()
    commonest = pairs.drop_duplicates("answer").drop_duplicates("label")
    # Renamed, they must come halfway from always giving the commonest class to being always right.
    if 2 * commonest["count"].sum() >= len(labels) + np.bincount(labels).max():
        answer, label = (answers.names[commonest[role].iloc[0]] for role in ("answer", "label"))
        raise InputError(
            f"The models are no better than chance, yet their answers follow the labels: {answer!r} mostly "
            f"stands beside the label {label!r}. Do the labels count from 1 and the predictions from 0, or "
            "are the classes in another order? Name them alike."
        )


def why_accuracy_cannot_tell(tallies: Tallies, level: float) -> str | None:
    """It tells only if the old model uses its input, and it or the new one beats the commonest class."""
    answers, runs = tallies.answers, tallies.runs
    if answers.labelled < 2:
        return None
    commonest = np.bincount(answers.labels).argmax()
    constant = answers.labels == commonest

    def beats_constant(model: int) -> bool:
        right = answers.answers[model] == answers.labels
        gained, lost = np.sum(right & ~constant), np.sum(constant & ~right)
        # A small set shows little surely, so half as many errors will do too.
        return bdtr(lost, gained + lost, 0.5) < level or 2 * np.sum(~right) <= np.sum(~constant)

    predictions = answers.answers[list(runs.references)]
    hits = np.mean(predictions == answers.labels)
    uses_input = hits > _by_guessing(answers.labels, predictions) + 1e-12
    if uses_input and any(beats_constant(model) for model in (*runs.references, *runs.judged)):
        return None
    return (
        f"Accuracy cannot tell here: {answers.models[0]} is right on {hits:.1%}, which is not clearly better "
        f"than the {constant.mean():.1%} of always answering {answers.names[commonest]!r}. Name the metric "
        "(--metric): average_precision or roc_auc for scores, balanced_accuracy or f1 for classes, or "
        "accuracy all the same."
    )


def _by_guessing(labels: np.ndarray, predictions: np.ndarray) -> float:
    """The accuracy of these answers in a random order."""
    shares = np.bincount(labels, minlength=predictions.max() + 1) / len(labels)
    return float(shares[predictions].mean())
