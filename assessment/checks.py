"""What to know about a model and a test set before reading any score."""

import numpy as np

from ..cleaning.groups import generated_rows
from ..data import InputError, Trace
from ..data.checks import Finding, Namer, near_chance, some_of, untested_warnings
from ..data.traced_sets import TracedSet
from ..proxies.intervals import groups_of, hits_interval
from ..proxies.rows import rows_by_class

ClassIntervals = dict[int, tuple[float, float]]

ENOUGH_PER_CLASS = 35  # with all of them right, Wilson's interval starts at 0.9
FEWEST_TO_JUDGE = 10  # inputs, of a set or a class
MOST_SCALE = 2.5  # by which a test set's logits may be larger or smaller than the training set's
SWAPPED_FROM = 0.8  # of a training class
RARE = 0.45  # of the size of the class that it is taken for


def warnings_about(
    test: TracedSet, train: TracedSet | None, intervals: ClassIntervals, names: list[str]
) -> list[Finding]:
    trace, learnt, class_name = test.trace, train.trace if train else None, names.__getitem__
    known = np.arange(trace.class_count) if learnt is None else learnt.labels
    generated = generated_rows(test.metadata)
    natural = trace if generated is None else trace.take(np.flatnonzero(~generated))
    return [
        *(order_warnings(learnt, class_name) if learnt else []),
        *preparation_warnings(natural, learnt),
        *untested_warnings(trace.labels, known, class_name, test.noun),
        *thin_warnings(trace, intervals, class_name, test.noun),
    ]


def order_warnings(train: Trace, class_name: Namer) -> list[Finding]:
    """A few classes in the wrong order, or ignored for being rare, leave the accuracy far above chance."""
    taken, sizes = {}, np.bincount(train.labels, minlength=train.class_count)
    for label, rows in rows_by_class(train.labels).items():
        counts = np.bincount(train.predictions[rows])
        if (
            len(rows) >= FEWEST_TO_JUDGE
            and counts.argmax() != label
            and counts.max() >= SWAPPED_FROM * len(rows)
        ):
            taken[label] = int(counts.argmax())
    if not taken:
        return []
    pairs = [f"{class_name(label)} for {class_name(other)}" for label, other in taken.items()]
    sign = f"On its own training set, the model mostly takes {some_of(pairs, 4)}."
    advice = "Are the classes in the order of its outputs (--classes)?"
    if set(taken.values()) == set(taken):  # no training makes classes change places
        raise InputError(f"{sign} {advice}")
    if all(sizes[label] < RARE * sizes[other] for label, other in taken.items()):
        return [Finding("imbalance", f"{sign} It ignores the rare classes, which accuracy hides.")]
    return [Finding("class_order", f"{sign} {advice}")]


def preparation_warnings(test: Trace, train: Trace | None) -> list[Finding]:
    """Signs that the test set was not prepared as the training set was."""
    if len(test) < FEWEST_TO_JUDGE:
        return []
    spans = [_usual_span(each) for each in (test, train or test)]
    own, usual = spans if all(spans) else (1, 1)
    if problem := near_chance(test.predictions, test.labels):
        if train and near_chance(train.predictions, train.labels):  # `order_warnings` has named the cause
            return []
        _refuse_text_order(test)
        sign = f"The model gets {problem}"
    elif own > MOST_SCALE * usual or usual > MOST_SCALE * own:
        sign = f"The logits usually span {own:.3g} here, and {usual:.3g} on the training set."
    else:
        return []
    advice = "Unless the set is meant to be that unusual, check its scaling, normalisation and class order."
    return [Finding("unlike_training", f"{sign} {advice}")]


def _refuse_text_order(test: Trace) -> None:
    """A model that was trained on torchvision's ImageFolder has its numbered classes in text order."""
    meant = np.array(sorted(range(test.class_count), key=str))[test.predictions]
    if np.mean(meant == test.labels) > 0.5 and not near_chance(meant, test.labels):
        raise InputError(
            "The model's outputs follow the classes 0, 1, 10, 11, 2, …, as torchvision sorts numbered "
            "folders. Name all the classes in that order with --classes."
        )


def _usual_span(trace: Trace) -> float:
    """0 where the logits stand in for probabilities: a forest's are far more extreme on its training set."""
    if trace.is_of_probabilities or not trace.has_scores:
        return 0
    logits = trace.logits[:: trace.logits.size // 2**22 + 1]
    if np.abs(np.logaddexp.reduce(logits, axis=1)).max() < 0.05:
        return 0
    return float(np.median(np.ptp(logits, axis=1)))


def accuracy_intervals(test: Trace, groups: np.ndarray | None) -> ClassIntervals:
    """Return the interval of the accuracy of each class that occurs."""
    return {
        label: hits_interval(test.predictions[rows] == label, groups_of(rows, groups))
        for label, rows in rows_by_class(test.labels).items()
    }


def thin_warnings(test: Trace, intervals: ClassIntervals, class_name: Namer, noun: str) -> list[Finding]:
    sizes = np.bincount(test.labels)
    thin = [label for label in np.argsort(sizes, kind="stable") if 0 < sizes[label] < ENOUGH_PER_CLASS]
    if not thin:
        return []
    details = [
        "class {} has {} (accuracy {:.2f} to {:.2f}) and needs {} more".format(
            class_name(label),
            sizes[label],
            *intervals[int(label)],
            ENOUGH_PER_CLASS - sizes[label],
        )
        for label in thin
    ]
    message = (
        f"It takes {ENOUGH_PER_CLASS} {noun}s to show that a class is over 90% right: {some_of(details, 3)}."
    )
    return [Finding("thin", message)]
