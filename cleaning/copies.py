"""The copies in a test set, found by the best means that its sets allow."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..data.copies import Content, exact_copies, fingerprints, without_ids
from ..data.input_set import select
from ..data.traced_sets import TracedSet
from .matches import Matches
from .neighbours import Classes, unit
from .texts import match_texts
from .vectors import match_features, match_rows

if TYPE_CHECKING:
    from .pictures import Pictures

MOST_PAIRS = 2_000_000_000  # of inputs with the same label
# The most that was listed on clean splits, where writers, signs and questions honestly recur.
HONEST_SHARES = {"pictures": 0.006, "texts": 0.015, "rows": 0.005, "features": 0.01}
UNALTERED = 0.1  # the distance of a copy that was merely saved again
MATCHERS = {"texts": match_texts, "rows": match_rows, "features": match_features}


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

    def without(self, left_out: np.ndarray) -> "Copies":
        """Return the copies among the test inputs that are not `left_out`."""
        kept = ~left_out[self.rows]
        arrays = {name: getattr(self, name)[kept] for name in ("rows", "originals", "distances", "exact")}
        return replace(self, **arrays)


class CopySearch:
    """Finds a test set's copies of the inputs of one training set, if there is one, and of its own."""

    def __init__(self, train: TracedSet | None) -> None:
        self._train = train

    def __call__(self, test: TracedSet) -> tuple[Copies | None, Copies]:
        leaked, repeated = find_exact(test, self._train)
        copies = None if self._train is None else self._find(test, self._train, leaked)
        return copies, self._find(test, None, repeated)

    @cached_property
    def _training_pictures(self) -> "Pictures":
        from .pictures import Pictures

        assert self._train is not None and self._train.signatures is not None
        return Pictures(self._train.signatures)

    def _find(self, test: TracedSet, train: TracedSet | None, exact: np.ndarray) -> Copies:
        """Without `train`, the search is within the test set."""
        labels, predictions, source = test.trace.labels, test.trace.predictions, train or test
        # A model that has learnt a copy by heart gives it the label that it had in training.
        mistakes = np.flatnonzero((labels != predictions) & (train is not None))
        asked = np.r_[np.arange(len(labels)), mistakes]
        classes = Classes(np.r_[labels, predictions[mistakes]], train and train.trace.labels)
        compared, own, theirs = _comparable(test, source)
        if skipped := compared is not None and classes.pairs > MOST_PAIRS:
            compared = None
        rows = np.flatnonzero(exact >= 0)
        originals, distances = exact[rows], np.zeros(len(rows))
        if compared and classes.pairs:
            near = self._matches(compared, select(own, asked), theirs, classes)
            copied, partners, apart = (each[near.is_copy] for each in (asked, near.partners, near.distances))
            if compared == "pictures":
                apart = apart * _seen_apart(test, source, copied, partners)
            rows, originals, distances = (
                np.r_[rows, copied],
                np.r_[originals, partners],
                np.r_[distances, apart],
            )
        if train is None:
            rows, originals = np.maximum(rows, originals), np.minimum(rows, originals)
        first = np.unique(rows, return_index=True)[1]
        first = first[np.lexsort([exact[rows[first]] < 0, distances[first]])]
        is_exact = exact[rows[first]] >= 0
        return Copies(rows[first], originals[first], distances[first], is_exact, compared, skipped)

    def _matches(self, compared: str, own: Any, theirs: Any, classes: Classes) -> Matches:
        if compared != "pictures":
            return MATCHERS[compared](own, theirs, classes)
        from .pictures import Pictures, match_pictures

        test = Pictures(own)
        return match_pictures(test, test if classes.within else self._training_pictures, classes)


def find_exact(test: TracedSet, known: TracedSet | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the `exact_copies`, by the inputs where both sets have them and else by the model's outputs."""
    sets = [test] if known is None else [test, known]
    contents: list[Content] | None = _stored_inputs(sets)
    if contents is None and all(each.fingerprints is not None for each in sets):
        are_pictures = all(each.signatures is not None for each in sets)
        prints = [np.asarray(each.fingerprints) for each in sets]
        contents = [each if are_pictures else pd.DataFrame(each) for each in prints]
    if contents is None and known is not None and all(each.trace.has_scores for each in sets):
        outputs = [pd.DataFrame(each.trace.logits, dtype=float) for each in sets]
        contents = [pd.DataFrame(fingerprints(each)) for each in outputs]
    none = np.full(len(test.trace), -1)
    return exact_copies(*contents) if contents else (none, none)


def _stored_inputs(sets: list[TracedSet]) -> list[Any] | None:
    """The texts of all the sets, or their rows in the columns that they share."""
    stored = [each.inputs for each in sets if each.inputs is not None and each.inputs.is_stored]
    kinds = {each.kind for each in stored} if len(stored) == len(sets) else set()
    if kinds == {"text"}:
        return [each.inputs for each in stored]
    if kinds == {"row"}:
        tables = [pd.DataFrame(each.inputs) for each in stored]
        if columns := [title for title in tables[-1] if title in tables[0]]:
            return [table[columns] for table in tables]
    if all("text" in each.metadata for each in sets):
        return [each.metadata["text"].astype("string").fillna("").tolist() for each in sets]
    return None


def _comparable(test: TracedSet, source: TracedSet) -> tuple[str | None, Any, Any]:
    if test.signatures is not None and source.signatures is not None:
        with suppress(ImportError):  # aligning them takes torch
            from . import pictures  # noqa: F401

            return "pictures", test.signatures, source.signatures
    if stored := _stored_inputs([test, source]):
        own, theirs = stored
        if not isinstance(own, pd.DataFrame):
            return "texts", own, theirs
        columns = without_ids(own, theirs)
        return "rows", own[columns], theirs[columns]
    own, theirs = _features(test), _features(source)
    if own is not None and theirs is not None and own.shape[1] == theirs.shape[1]:
        return "features", own, theirs
    return None, None, None


def _features(traced: TracedSet) -> np.ndarray | None:
    trace = traced.trace
    return trace.latent if trace.features is None and trace.latent is not trace.logits else trace.features


def _seen_apart(test: TracedSet, source: TracedSet, rows: np.ndarray, originals: np.ndarray) -> np.ndarray:
    """A factor that ranks a pair higher if the model, too, can hardly tell it apart."""
    own, theirs = _features(test), _features(source)
    if own is None or theirs is None or own.shape[1] != theirs.shape[1]:
        return np.ones(len(rows))
    centre = theirs[:: -(-len(theirs) // 2000)].mean(axis=0)
    gaps = np.linalg.norm(unit(own[rows] - centre) - unit(theirs[originals] - centre), axis=1)
    return np.sqrt(np.nan_to_num(gaps, nan=1))
