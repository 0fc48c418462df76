"""A judge of labels that is not the model under test: a linear probe on a pretrained embedding."""

import numpy as np

from ..data import InputError
from ..data.traced_sets import TracedSet

MOST_TRAINING_INPUTS = 5000
FOLDS = 5


def second_opinion(
    test: TracedSet, train: TracedSet | None, name: str, device: str | None = None
) -> tuple[np.ndarray, str]:
    """Return the scores of probes that learnt from training inputs and the other folds, and a note."""
    from ..models.embeddings import Embedding
    from ..models.probe import Probe

    if test.inputs is None:
        raise InputError(f"An embedding needs pictures or texts, and {test.name} has only a model's outputs.")
    embedding = Embedding(name, test.inputs.kind, device)
    vectors, labels = embedding(test.inputs), test.trace.labels
    known, known_labels = vectors[:0], labels[:0]
    if train is not None and train.inputs is not None:
        rows = np.sort(np.random.default_rng(0).permutation(len(train.trace))[:MOST_TRAINING_INPUTS])
        known, known_labels = embedding(train.inputs, rows), train.trace.labels[rows]
    folds = np.random.default_rng(0).permutation(len(labels)) % FOLDS
    scores = np.empty((len(labels), classes := test.trace.class_count), np.float32)
    for fold in np.unique(folds):
        rest = folds != fold
        probe = Probe(np.vstack([known, vectors[rest]]), np.r_[known_labels, labels[rest]], classes)
        scores[~rest] = probe(vectors[~rest])
    agreement = (scores.argmax(axis=1) == labels).mean()
    return scores, (
        f"Labels were judged by {embedding.name}, which agrees with {agreement:.1%} of them. "
        f"It learnt from {len(known):,} training {test.noun}s, and from the other folds of this set."
    )
