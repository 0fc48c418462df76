"""Near copies among texts, from the wording that only the two of them have."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from ..data.copies import FEWEST_CHARACTERS
from .matches import Matches, discoveries
from .neighbours import Classes

MOST_CHARACTERS = 500  # of a text that are compared: half from its start, and half from its end
RUN = 10  # characters
COMMON_FROM = 100  # texts; a run that more of them have is left out of the search
# One in 200 of BANKING77's honest questions reaches the first. The second fits the tail below it.
ENOUGH_EVIDENCE, HONEST_TAIL = 2.5, 0.05


def match_texts(queries: Sequence[str], candidates: Sequence[str], classes: Classes) -> Matches:
    """The evidence is the amount of rare wording that a pair shares, over the amount that differs."""
    from sklearn.preprocessing import normalize

    theirs = [_plain(text) for text in candidates]
    own = theirs if classes.within else [_plain(text) for text in queries]
    own_class, their_class = np.full(len(own), -1), np.full(len(theirs), -1)
    for number, (rows, others) in enumerate(classes.blocks):
        own_class[rows] = their_class[others] = number
    runs = _runs(own, own_class) if classes.within else _runs(theirs + own, np.r_[their_class, own_class])
    their_runs, own_runs = runs[: len(theirs)], runs[-len(own) :]
    holders = np.bincount(their_runs.indices, minlength=runs.shape[1]) - classes.within
    rarity = np.where(holders > 0, 1 / holders.clip(1), 0).astype(np.float32)
    searched: Any = [
        normalize(each.multiply(holders < COMMON_FROM).tocsr()) for each in (own_runs, their_runs)
    ]
    for each in searched:
        each.eliminate_zeros()
    offered = classes.nearest(*searched, count=2).rows

    evidence = np.zeros(offered.shape)
    for column, partners in enumerate(offered.T):
        shared = own_runs.multiply(their_runs[partners]) @ rarity**2
        for row in np.flatnonzero((partners >= 0) & (shared > 0)):
            evidence[row, column] = shared[row] / (3 + _difference(own[row], theirs[partners[row]]))
    best = np.arange(len(own)), evidence.argmax(axis=1)
    partners, evidence = offered[best], evidence[best]
    equal = np.array(
        [
            partner >= 0 and text == theirs[partner] and len(text) >= FEWEST_CHARACTERS
            for text, partner in zip(own, partners, strict=True)
        ]
    )
    certain = equal | (evidence >= ENOUGH_EVIDENCE)
    chances = np.minimum(1, HONEST_TAIL / evidence.clip(1e-3) ** 2)
    return Matches(
        partners, certain | discoveries(np.where(equal, 0, chances), partners >= 0), ~equal / (1 + evidence)
    )


def _plain(text: str) -> str:
    """Without letter case, punctuation and spacing, unless there are no words."""
    words = " ".join(re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold())) or text
    half = MOST_CHARACTERS // 2
    return words if len(words) <= MOST_CHARACTERS else words[:half] + words[-half:]


def _runs(texts: list[str], classes: np.ndarray) -> Any:
    """A sparse table of which runs of characters each text has. Each class has columns of its own."""
    from scipy.sparse import csr_array
    from sklearn.feature_extraction.text import HashingVectorizer

    hasher = HashingVectorizer(
        analyzer="char",
        ngram_range=(RUN, RUN),
        n_features=2**30,
        binary=True,
        norm=None,  # pyright: ignore[reportArgumentType]
        dtype=np.float32,  # pyright: ignore[reportArgumentType]
    )
    hashed: Any = hasher.transform(f" {text} ".ljust(RUN, "_") for text in texts)
    used, columns = np.unique(
        hashed.indices + 2**30 * classes.repeat(np.diff(hashed.indptr)), return_inverse=True
    )
    return csr_array((hashed.data, columns.astype(np.int32), hashed.indptr), (len(texts), len(used)))


def _difference(one: str, other: str) -> float:
    """About the number of characters that were changed. Unlike an edit distance, it takes linear time."""
    pairs = Counter(pairwise(one))
    pairs.subtract(pairwise(other))
    return sum(map(abs, pairs.values())) / 2
