"""A judge of labels that is not the model under test: a linear probe on a pretrained embedding."""

from typing import Any, NamedTuple

import numpy as np

from ..data import InputError
from ..data.traced_sets import TracedSet
from .copies import Embedded

MOST_TRAINING_INPUTS = 5000
FOLDS = 5


class SecondOpinion(NamedTuple):
    """The embeddings of the test set and the training set, and the probe's scores for the test set."""

    embedded: tuple[Embedded, Embedded] | None
    scores: np.ndarray | None
    notes: list[str]


NO_OPINION = SecondOpinion(None, None, [])


def second_opinion(test: TracedSet, train: TracedSet | None, name: str, device: Any = None) -> SecondOpinion:
    """Embed the test set, and a sample of the training set where its inputs are at hand."""
    from ..models.embeddings import Embedding

    if test.inputs is None or (train is not None and train.inputs is None):
        lacking = test if test.inputs is None else train or test
        raise InputError(
            f"An embedding needs pictures or texts, and {lacking.name} has only a model's outputs."
        )
    embedding = Embedding(name, test.inputs.kind, device)
    own = Embedded(np.arange(len(test.trace)), embedding(test.inputs))
    theirs, known, notes = Embedded(own.rows[:0], own.vectors[:0]), own.rows[:0], []
    if train is not None and train.inputs is not None:
        rows = np.sort(np.random.default_rng(0).permutation(len(train.trace))[:MOST_TRAINING_INPUTS])
        theirs, known = Embedded(rows, embedding(train.inputs, rows)), train.trace.labels[rows]
        if len(rows) < len(train.trace):
            notes.append(f"The embedding saw a sample of {len(rows):,} training {train.noun}s.")
    labels = test.trace.labels
    scores = probe_scores(own.vectors, labels, theirs.vectors, known, test.trace.class_count)
    agreement = (scores.argmax(axis=1) == labels).mean()
    notes.insert(0, f"Labels were judged by {embedding.name}, which agrees with {agreement:.1%} of them.")
    return SecondOpinion((own, theirs), scores, notes)


def probe_scores(
    vectors: np.ndarray, labels: np.ndarray, train_vectors: np.ndarray, train_labels: np.ndarray, classes: int
) -> np.ndarray:
    """Score each test input by a probe that learnt from the training set and the other folds."""
    from ..models.probe import Probe

    folds = np.random.default_rng(0).permutation(len(labels)) % FOLDS
    scores = np.empty((len(labels), classes), np.float32)
    for fold in np.unique(folds):
        rest = folds != fold
        probe = Probe(np.vstack([train_vectors, vectors[rest]]), np.r_[train_labels, labels[rest]], classes)
        scores[~rest] = probe(vectors[~rest])
    return scores
