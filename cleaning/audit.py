"""Copies, shared groups and wrong labels of one test set, and what they do to its accuracy."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..data.checks import Finding
from ..data.json_values import jsonable
from ..data.traced_sets import TracedSet
from . import wording
from .copies import UNALTERED, Copies, find_copies
from .groups import SharedGroups, shared_groups
from .labels import Suspects, find_suspects
from .second_opinion import SecondOpinion, second_opinion

SUSPECTS_LISTED = 300
FEWEST_UNANSWERED = 10  # inputs of a class that the model never names


@dataclass(frozen=True)
class Audit:
    """What was found in a test set. `copies` is None without a training set."""

    test: TracedSet = field(repr=False)
    train: TracedSet | None = field(repr=False)
    copies: Copies | None
    duplicates: Copies
    groups: list[SharedGroups]
    suspects: Suspects
    untrained: list[int]  # classes of the test set
    notes: list[str]

    @cached_property
    def flags(self) -> pd.DataFrame:
        """A row for each input. Suspects are kept: dropping what a model contradicts would flatter it."""
        size, firm = len(self.test.trace), self.suspects.firm
        shared = np.any([np.zeros(size, bool), *(each.rows for each in self.groups)], axis=0)
        flags = pd.DataFrame(
            {
                "copy_of": _originals(self.copies, self.train, size),
                "duplicate_of": _originals(self.duplicates, self.test, size),
                "shared_group": shared,
                "suspect_label": firm,
                "likely_label": np.where(firm, self.class_names[self.suspects.likely], np.array(None)),
            }
        )
        leaked = shared & any(each.named for each in self.groups)
        return flags.assign(keep=flags["copy_of"].isna() & flags["duplicate_of"].isna() & ~leaked)

    @property
    def warnings(self) -> list[Finding]:
        """The findings that are beyond chance."""
        size, facts = len(self.test.trace), self._facts
        found = []
        if self.copies is not None and self.copies.beyond_chance(size):
            found.append(Finding("leak", wording.leak(facts)))
        # Frames of one video within a test set make it smaller than it looks, but do not flatter a model.
        if self.duplicates.beyond_chance(size, UNALTERED):
            found.append(Finding("duplicates", wording.duplicates(facts)))
        shared = [each for each in facts["groups"] if each["count"]]
        found += [Finding("shared_groups", wording.groups(facts, each)) for each in shared]
        if self.untrained:
            found.append(Finding("untrained", wording.untrained(facts)))
        if self.suspects.share is not None:
            found.append(Finding("wrong_labels", wording.wrong_labels(facts)))
        return found

    @property
    def sentences(self) -> list[str]:
        """What the warnings leave unsaid."""
        return wording.sentences(self._facts, {each.code for each in self.warnings}) + self.notes

    @cached_property
    def listed_suspects(self) -> np.ndarray:
        """The rows at the top of the ranking."""
        return self.suspects.ranked(max(SUSPECTS_LISTED, int(self.suspects.firm.sum())))

    def to_dict(self) -> dict[str, Any]:
        """Return the keys that a set gains in the JSON of an assessment."""
        rows, trace = self.listed_suspects, self.test.trace
        suspects = {
            **_identities(self.test, rows),
            "label": self.class_names[trace.labels[rows]],
            "likely_label": self.class_names[self.suspects.likely[rows]],
            "firm": self.suspects.firm[rows],
        }
        summary = {key: self._facts[key] for key in ("copies", "duplicates", "groups", "labels", "cleaned")}
        return jsonable(
            {
                "near_copies": _pairs(self.copies, self.test, self.train, "train_"),
                "near_duplicates": _pairs(self.duplicates, self.test, self.test, "first_"),
                "suspect_labels": pd.DataFrame(suspects),
                "audit": summary | {"notes": self.notes},
            }
        )

    @cached_property
    def class_names(self) -> np.ndarray:
        named = self.train if self.train is not None and self.train.class_names else self.test
        names = (
            self.test if len(self.test.class_names or ()) > len(named.class_names or ()) else named
        ).class_name
        return np.array([names(label) for label in range(self.test.trace.class_count)], object)

    @cached_property
    def _facts(self) -> wording.Facts:
        test, trace, suspects = self.test, self.test.trace, self.suspects
        right, names = trace.predictions == trace.labels, self.class_names

        def effect(rows: np.ndarray) -> dict[str, Any]:
            inside = np.zeros(len(right), bool)
            inside[rows] = True
            on, without = (float(right[part].mean()) if part.any() else None for part in (inside, ~inside))
            return {"count": int(inside.sum()), "accuracy_on": on, "accuracy_without": without}

        def about(copies: Copies | None, source: TracedSet | None) -> dict[str, Any] | None:
            if copies is None or source is None:
                return None
            pairs = zip(copies.rows[:3], copies.originals[:3], strict=True)
            examples = [(test.input_name(row), source.input_name(original)) for row, original in pairs]
            found = {"exact": int(copies.exact.sum()), "compared": copies.compared, "skipped": copies.skipped}
            return effect(copies.rows) | found | {"examples": examples}

        labels = effect(suspects.firm) | {
            "estimated_share": suspects.share,
            "error_explained": float((suspects.firm & (trace.predictions == suspects.likely)).mean()),
            "examples": [
                (test.input_name(row), names[trace.labels[row]], names[suspects.likely[row]])
                for row in self.listed_suspects[:3]
            ],
        }
        return {
            "size": len(right),
            "noun": test.noun,
            "accuracy": float(right.mean()),
            "copies": about(self.copies, self.train),
            "duplicates": about(self.duplicates, test),
            "groups": [
                {"column": each.column, "named": each.named, "groups": each.groups, "shared": each.shared}
                | effect(each.rows)
                for each in self.groups
            ],
            "labels": labels,
            "untrained": names[self.untrained].tolist(),
            "cleaned": effect(~self.flags["keep"].to_numpy()),
        }


def audit(
    test: TracedSet,
    train: TracedSet | None = None,
    groups: str | None = None,
    embedding: str | None = None,
    device: Any = None,
) -> Audit:
    """Look for copies, for groups on both sides, and for wrong labels.

    `groups` names a column of the metadata. `embedding` names a pretrained model, or is "auto". It then
    helps to find copies, and judges the labels in the place of the model under test.
    """
    trace, notes = test.trace, []
    found = [] if train is None else shared_groups(test, train, groups)
    if train is not None and groups is not None and not found:
        notes.append(f"{train.name} has no column {groups!r}, so groups on both sides would go unseen.")
    sizes = np.bincount(trace.labels, minlength=trace.class_count)
    if train is None:
        untrained = np.setdiff1d(np.flatnonzero(sizes >= FEWEST_UNANSWERED), trace.predictions).tolist()
    else:
        untrained = np.setdiff1d(trace.labels, train.trace.labels).tolist()

    opinion = (
        SecondOpinion(None, None, []) if embedding is None else second_opinion(test, train, embedding, device)
    )
    if opinion.scores is not None or trace.has_scores:
        scores = trace.logits if opinion.scores is None else opinion.scores
        suspects = find_suspects(trace.labels, scores, untrained)
    else:
        wrong = (trace.predictions != trace.labels) & ~np.isin(trace.labels, untrained)
        suspects = Suspects(trace.predictions, np.where(wrong, 0, -np.inf), np.zeros(len(trace), bool), None)
        notes.append("Without the model's scores, the suspected labels are just its mistakes, in no order.")
    copies = None if train is None else find_copies(test, train, embedded=opinion.embedded)
    duplicates = find_copies(test, train, within=True, embedded=opinion.embedded)
    return Audit(test, train, copies, duplicates, found, suspects, untrained, notes + opinion.notes)


def _identities(traced: TracedSet, rows: np.ndarray, prefix: str = "") -> dict[str, np.ndarray]:
    paths = {} if traced.paths is None else {f"{prefix}path": traced.paths[rows]}
    return {f"{prefix}row": traced.indices[rows], **paths}


def _pairs(copies: Copies | None, test: TracedSet, source: TracedSet | None, prefix: str) -> pd.DataFrame:
    if copies is None or source is None:
        return pd.DataFrame()
    both = _identities(test, copies.rows) | _identities(source, copies.originals, prefix)
    return pd.DataFrame(both | {"exact": copies.exact, "distance": copies.distances.round(4)})


def _originals(copies: Copies | None, source: TracedSet | None, size: int) -> np.ndarray:
    """For each input, the path or the row of what it is a copy of, or None."""
    found = np.full(size, None, object)
    if copies is not None and source is not None:
        found[copies.rows] = (source.indices if source.paths is None else source.paths)[copies.originals]
    return found
