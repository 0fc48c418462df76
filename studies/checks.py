"""What to know about a model and a test set before reading any score."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data import ImageSet, InputError, Trace
from ..data.copies import fingerprints, first_matches
from ..mutation import PredictionTable
from ..proxies.intervals import share_interval
from ..proxies.parts import rows_by_class

NEAR_CHANCE = 0.15  # of the way from chance to perfect
ENOUGH_PER_CLASS = 35  # with all of them right, Wilson's interval starts at 0.9
FIRM_QUANTILE, SUSPECT_ODDS = 0.1, 1000
SUSPECTS_FROM = 0.01  # of the set; any model makes a few firm mistakes
FEWEST_TO_JUDGE = 10  # inputs, of a set or a class
MOST_SCALE = 2.5  # by which a test set's logits may be larger or smaller than the training set's
SWAPPED_FROM = 0.8  # of a training class

Namer = Callable[[Any], str]  # of a row or a label


@dataclass(frozen=True)
class Finding:
    code: str
    message: str


RANDOM_MODEL = Finding(
    "random_model",
    "The model answers otherwise each time, so the numbers vary. Is F.dropout called without "
    "training=self.training, or was the model exported in training mode?",
)


def require_better_than_chance(train: Trace) -> None:
    """A pipeline mistake pushes inputs from their class centres, which looks like a good test set."""
    if not np.isfinite(train.logits).all():
        raise InputError("The model's output on the training set holds NaN or infinity.")
    if problem := near_chance(train.predictions, train.labels):
        raise InputError(
            f"On its own training set, the model gets {problem} "
            "Scores would mean nothing. Likely causes: missing or wrong normalisation "
            "(--mean, --std), weights that were not loaded (--weights), or another image size or "
            "class order than in training (assess takes --size and --classes; torchvision's ImageFolder "
            "sorts 0, 1, 10, 11, 2, and adequacy reads them as numbers)."
        )


def near_chance(predictions: np.ndarray, labels: np.ndarray) -> str | None:
    sizes = np.bincount(labels)
    recalls = np.bincount(labels, predictions == labels)[sizes > 0] / sizes[sizes > 0]
    # A model of 1,000 classes, used on four of them, rarely names one of the four by chance.
    chance = np.isin(predictions, labels).mean() / max(2, len(recalls))
    if recalls.mean() >= chance + NEAR_CHANCE * (1 - chance):
        return None
    return f"{recalls.mean():.0%} right (mean over classes), and chance is {chance:.0%}."


def order_warnings(train: Trace, class_name: Namer) -> list[Finding]:
    """A few classes in the wrong order leave the accuracy far above chance."""
    swaps = []
    for label, rows in rows_by_class(train.labels).items():
        counts = np.bincount(train.predictions[rows])
        if (
            len(rows) >= FEWEST_TO_JUDGE
            and counts.argmax() != label
            and counts.max() >= SWAPPED_FROM * len(rows)
        ):
            swaps.append(f"{class_name(label)} for {class_name(counts.argmax())}")
    message = (
        f"On its own training set, the model mostly takes {_some(swaps, 4)}. "
        "Are the classes in the order of its outputs (--classes)?"
    )
    return [Finding("class_order", message)] if swaps else []


def preparation_warnings(test: Trace, train: Trace) -> list[Finding]:
    """Signs that the test set was not prepared as the training set was."""
    if len(test) < FEWEST_TO_JUDGE:
        return []
    own, usual = (float(np.median(np.ptp(each.logits, axis=1))) for each in (test, train))
    if problem := near_chance(test.predictions, test.labels):
        sign = f"The model gets {problem}"
    elif own > MOST_SCALE * usual or usual > MOST_SCALE * own:
        sign = f"The logits usually span {own:.3g} here, and {usual:.3g} on the training set."
    else:
        return []
    advice = "Unless the set is meant to be that unusual, check its scaling, normalisation and class order."
    return [Finding("unlike_training", f"{sign} {advice}")]


def warnings_about(test: ImageSet, train: ImageSet) -> list[Finding]:
    """What the images alone show."""
    copies = copy_warnings(fingerprints(test), fingerprints(train), _image_name, _image_name)
    return copies + untested_warnings(test.labels, train.labels, train.class_name)


def ground_truth_warnings(table: PredictionTable, train: ImageSet) -> list[Finding]:
    found = []
    if (table.originals == table.originals[0]).all():
        message = (
            "All originals predict alike, so the controls mean nothing. Does your code fix its own seed?"
        )
        found.append(Finding("no_training_noise", message))
    if (trained := len(np.unique(train.labels))) < (table.classes or 0):
        message = (
            f"The labels run to {(table.classes or 0) - 1:,}, and training has only {trained:,} of them. "
            "The others count as untested in the classes score, and are left out of its forecast."
        )
        found.append(Finding("absent_classes", message))
    return found


def copy_warnings(test: np.ndarray, train: np.ndarray, test_name: Namer, train_name: Namer) -> list[Finding]:
    """From the inputs' fingerprints."""
    found = []
    for code, among, what, name in (
        ("leak", train, "training images", train_name),
        ("duplicates", None, "other test images", test_name),
    ):
        copies = first_matches(test, among)
        if len(rows := np.flatnonzero(copies >= 0)):
            examples = ", ".join(f"{test_name(row)} is {name(copies[row])}" for row in rows[:3])
            found.append(Finding(code, f"{_share(rows, len(test))} are exact copies of {what}: {examples}."))
    return found


def untested_warnings(test: np.ndarray, train: np.ndarray, class_name: Namer) -> list[Finding]:
    """From the labels."""
    untested = [class_name(label) for label in np.setdiff1d(train, test)]
    return (
        [Finding("untested", f"These classes have no test image: {_some(untested, 20)}.")] if untested else []
    )


def thin_warnings(test: Trace, class_name: Namer) -> list[Finding]:
    sizes, right = np.bincount(test.labels), np.bincount(test.labels, test.predictions == test.labels)
    thin = [label for label in np.argsort(sizes, kind="stable") if 0 < sizes[label] < ENOUGH_PER_CLASS]
    if not thin:
        return []
    details = [
        "{} has {} (accuracy {:.2f} to {:.2f}) and needs {} more".format(
            class_name(label),
            sizes[label],
            *share_interval(int(right[label]), int(sizes[label])),
            ENOUGH_PER_CLASS - sizes[label],
        )
        for label in thin
    ]
    message = (
        f"It takes {ENOUGH_PER_CLASS} images to show that a class is over 90% right: {_some(details, 3)}."
    )
    return [Finding("thin", message)]


def suspect_labels(test: Trace, train: Trace) -> np.ndarray:
    """Whether the model takes an input for another class as firmly as it takes most of that class's own."""
    right = np.flatnonzero(train.predictions == train.labels)
    usual = np.full(train.class_count, np.inf)
    for label, rows in rows_by_class(train.labels[right]).items():
        usual[label] = np.quantile(train.confidences[right[rows]], FIRM_QUANTILE)
    lead = test.logits.max(axis=1) - test.logits[np.arange(len(test)), test.labels]
    # A model trained with label smoothing never gives such odds, so its own usual lead is enough.
    usual_lead = np.median(train.logits.max(axis=1) - train.logits.mean(axis=1))
    return (test.confidences >= usual[test.predictions]) & (lead > min(np.log(SUSPECT_ODDS), usual_lead))


def label_warnings(test: Trace, suspects: np.ndarray, test_name: Namer, class_name: Namer) -> list[Finding]:
    if suspects.mean() < SUSPECTS_FROM:
        return []
    rows = np.flatnonzero(suspects)
    examples = ", ".join(
        f"{test_name(row)} is labelled {class_name(test.labels[row])} "
        f"and looks like {class_name(test.predictions[row])}"
        for row in rows[np.argsort(-test.confidences[rows], kind="stable")[:3]]
    )
    message = (
        f"{_share(rows, len(test))} may have a wrong label, or else fool the model completely: {examples}. "
        "Wrong labels inflate lscd and the error rate."
    )
    return [Finding("wrong_labels", message)]


def _image_name(row: int) -> str:
    return f"image {row}"


def _share(rows: np.ndarray, count: int) -> str:
    return f"{len(rows):,} of {count:,} images ({len(rows) / count:.2%})"


def _some(parts: list[str], most: int) -> str:
    return ", ".join(parts[:most]) + (f", and {len(parts) - most:,} more" if len(parts) > most else "")
