"""The copies in a test set, found by the best means that its sets allow."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..data.copies import fingerprints, first_matches
from ..data.input_set import select
from ..data.traced_sets import TracedSet
from .matches import FALSE_DISCOVERIES, Matches
from .neighbours import Classes, unit
from .texts import match_texts
from .vectors import match_features, match_rows

MOST_PAIRS = 2_000_000_000  # of inputs with the same label
# The most that was listed on clean splits, where writers, signs and questions honestly recur.
HONEST_SHARES = {"pictures": 0.006, "texts": 0.015, "rows": 0.005, "features": 0.01}
UNALTERED = 0.1  # the distance of a copy that was merely saved again


class Embedded(NamedTuple):
    """The pretrained embedding of some `rows` of a set."""

    rows: np.ndarray
    vectors: np.ndarray


@dataclass(frozen=True)
class Copies:
    """Test `rows` and the `originals` that they are copies of, with the closest pair first."""

    rows: np.ndarray
    originals: np.ndarray
    distances: np.ndarray
    exact: np.ndarray
    compared: str | None  # "pictures", "texts", "rows" or "features"; None if only exact copies were sought
    skipped: bool  # whether the search for near copies was past its limit

    def beyond_chance(self, size: int, farthest: float = np.inf) -> bool:
        """Return whether a set of `size` honest inputs would hardly have so many, this close."""
        from scipy.stats import binom

        if self.exact.any() or self.compared is None:
            return bool(self.exact.any())
        count, honest = (self.distances <= farthest).sum(), HONEST_SHARES[self.compared]
        return bool(count > max(0.01 * size, binom.ppf(0.999, size, honest)))


def find_copies(
    test: TracedSet,
    train: TracedSet | None,
    *,
    within: bool = False,
    embedded: tuple[Embedded, Embedded] | None = None,
) -> Copies:
    """Find copies of training inputs or, `within` the test set, of earlier test inputs."""
    source = test if within or train is None else train
    labels, predictions = test.trace.labels, test.trace.predictions
    # A model that has learnt a copy by heart gives it the label that it had in training.
    mistakes = np.flatnonzero((labels != predictions) & (not within))
    asked, asked_labels = np.r_[np.arange(len(labels)), mistakes], np.r_[labels, predictions[mistakes]]
    classes = Classes(asked_labels, None if within else source.trace.labels)
    compared, own, theirs = _comparable(test, source)
    skipped = compared is not None and classes.pairs > MOST_PAIRS
    compared = None if skipped else compared

    searches = []
    if compared is not None and classes.pairs:
        options = {}
        if embedded and compared == "texts":  # paraphrases are no leak, so the embedding only proposes
            options["hints"] = _by_embedding(asked, asked_labels, source, embedded, within).partners
        elif embedded:
            searches.append(_by_embedding(asked, asked_labels, source, embedded, within))
        searches.insert(0, _matcher(compared)(select(own, asked), theirs, classes, **options))
    pairs = [pd.DataFrame({"row": asked, **each._asdict()})[each.is_copy] for each in searches]
    for each in pairs[:1] if compared == "pictures" else ():
        each["distances"] *= _seen_apart(test, source, each["row"].to_numpy(), each["partners"].to_numpy())
    # Equal texts and rows can be honest, and their own searches know when.
    exact = np.full(len(labels), -1) if compared in ("texts", "rows") else _exact(test, train, within)
    rows = np.flatnonzero(exact >= 0)
    pairs.insert(0, pd.DataFrame({"row": rows, "partners": exact[rows], "distances": 0.0}))
    found = pd.concat(pairs)
    rows, originals = found["row"].to_numpy(int), found["partners"].to_numpy(int)
    if within:
        rows, originals = np.maximum(rows, originals), np.minimum(rows, originals)
    distances, first = found["distances"].to_numpy(float), np.unique(rows, return_index=True)[1]
    first = first[np.lexsort([exact[rows[first]] < 0, distances[first]])]
    return Copies(rows[first], originals[first], distances[first], exact[rows[first]] >= 0, compared, skipped)


def _comparable(test: TracedSet, source: TracedSet) -> tuple[str | None, Any, Any]:
    if test.signatures is not None and source.signatures is not None:
        return "pictures", test.signatures, source.signatures
    if (one := test.inputs) is not None and (other := source.inputs) is not None and one.kind == other.kind:
        stored = one.is_stored and other.is_stored
        if stored and one.kind == "text":
            return "texts", one.inputs, other.inputs
        if stored and one.kind == "row":
            own, theirs = pd.DataFrame(one.inputs), pd.DataFrame(other.inputs)
            if columns := [name for name in theirs if name in own]:
                return "rows", own[columns], theirs[columns]
    own, theirs = _features(test), _features(source)
    if own is not None and theirs is not None and own.shape[1] == theirs.shape[1]:
        return "features", own, theirs
    return None, None, None


def _features(traced: TracedSet) -> np.ndarray | None:
    trace = traced.trace
    return trace.latent if trace.features is None and trace.latent is not trace.logits else trace.features


def _matcher(compared: str) -> Callable[..., Matches]:
    if compared == "pictures":
        from .pictures import match_pictures

        return match_pictures
    return {"texts": match_texts, "rows": match_rows, "features": match_features}[compared]


def _by_embedding(
    asked: np.ndarray,
    labels: np.ndarray,
    source: TracedSet,
    embedded: tuple[Embedded, Embedded],
    within: bool,
) -> Matches:
    own, theirs = embedded[0], embedded[not within]
    classes = Classes(labels, None if within else source.trace.labels[theirs.rows])
    found = match_features(own.vectors[asked], theirs.vectors, classes)
    return found._replace(partners=np.where(found.partners >= 0, theirs.rows[found.partners], -1))


def _seen_apart(test: TracedSet, source: TracedSet, rows: np.ndarray, originals: np.ndarray) -> np.ndarray:
    """A factor that ranks a pair higher if the model, too, can hardly tell it apart."""
    own, theirs = _features(test), _features(source)
    if own is None or theirs is None or own.shape[1] != theirs.shape[1]:
        return np.ones(len(rows))
    centre = theirs[:: -(-len(theirs) // 2000)].mean(axis=0)
    gaps = np.linalg.norm(unit(own[rows] - centre) - unit(theirs[originals] - centre), axis=1)
    return np.sqrt(np.nan_to_num(gaps, nan=1))


def _exact(test: TracedSet, train: TracedSet | None, within: bool) -> np.ndarray:
    """Equal pictures are copies. Other inputs, and a model's outputs, only if equals are otherwise rare."""
    sets = [test] if train is None else [test, train]
    if all(each.fingerprints is not None for each in sets):
        prints = [np.asarray(each.fingerprints) for each in sets]
    elif train is not None and all(each.trace.has_scores for each in sets):
        prints = [fingerprints(pd.DataFrame(each.trace.logits, dtype=float)) for each in sets]
    else:
        return np.full(len(test.trace), -1)
    matches = first_matches(prints[0], None if within else prints[-1])
    if all(each.signatures is not None for each in sets):
        return matches
    usual = 1 - len(np.unique(prints[-1])) / len(prints[-1])
    return matches if usual <= FALSE_DISCOVERIES * (matches >= 0).mean() else np.full(len(matches), -1)
