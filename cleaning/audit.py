"""Copies, shared groups and wrong labels of one test set, and what they do to its accuracy."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data.checks import Finding
from ..data.json_values import jsonable
from ..data.pictures import PictureFiles
from ..data.probabilities import as_probabilities
from ..data.progress import progress_bar
from ..data.readers.cleaned_lists import PICTURE
from ..data.traced_sets import TracedSet
from . import wording
from .copies import UNALTERED, Copies, CopySearch
from .groups import SharedGroups, generated_rows, shared_groups
from .labels import Suspects, find_suspects
from .second_opinion import second_opinion

SUSPECTS_LISTED = 300
FEWEST_UNANSWERED = 10  # inputs of a class that the model never names
RESERVED = r"^(row|label|prediction|features|dataset_index|(prob|logit|feature)_.*)$"  # in a cleaned list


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

    @cached_property
    def leaked(self) -> np.ndarray:
        """Whether each input is a copy of a training input, beyond chance, or in a named group of one."""
        rows = np.zeros(len(self.test.trace), bool)
        if self.copies is not None and self.copies.beyond_chance(len(rows)):
            rows[self.copies.rows] = True
        return np.any([rows, *(each.rows for each in self.groups if each.named)], axis=0)

    @cached_property
    def first_copies(self) -> np.ndarray:
        """For each input, an earlier one of which it is an unaltered copy, or else itself."""
        firsts, found = np.arange(len(self.test.trace)), self.duplicates
        if found.beyond_chance(len(firsts), UNALTERED):
            unaltered = found.distances <= UNALTERED
            firsts[found.rows[unaltered]] = found.originals[unaltered]
        while (firsts[firsts] != firsts).any():
            firsts = firsts[firsts]
        return firsts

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

    def cleaned_list(self) -> pd.DataFrame:
        """Return every test row with its flags. Whoever reads it leaves out those whose `keep` is false."""
        return listed(self.test, self.class_names, self.flags)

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
                "audit_findings": self.sentences,
            }
        )

    @cached_property
    def class_names(self) -> np.ndarray:
        sets = [self.test] if self.train is None else [self.train, self.test]
        names = max(sets, key=lambda each: len(each.class_names or ())).class_name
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


def audits(
    tests: Sequence[TracedSet],
    train: TracedSet | None = None,
    groups: str | None = None,
    embedding: str | None = None,
    device: str | None = None,
) -> list[Audit]:
    """Look in each test set for copies, for groups on both sides, and for wrong labels.

    `groups` names a column of the metadata. `embedding` names a pretrained model, or is "auto". It then
    judges the labels in the place of the model under test.
    """
    search, found = CopySearch(train), []
    with progress_bar("Looking for copies", len(tests)) as progress:
        for test in tests:
            opinion = second_opinion(test, train, embedding, device) if embedding else None
            found.append(_audit(test, train, groups, search, opinion))
            progress.update()
    return found


def listed(traced: TracedSet, names: np.ndarray, flags: pd.DataFrame) -> pd.DataFrame:
    """Return the set as a table of predictions, with the `flags` and whatever leads to its inputs."""
    trace, reserved = traced.trace, traced.metadata.filter(regex=RESERVED)
    start = pd.DataFrame({"row": traced.indices, "label": names[trace.labels] if traced.labelled else None})
    metadata = traced.metadata.drop(columns=[*reserved, *flags], errors="ignore")
    inputs = None if traced.inputs is None else traced.inputs.inputs
    if traced.noun == "text":
        metadata = metadata.assign(text=inputs)
    elif isinstance(inputs, PictureFiles) and isinstance(inputs.files[0], Path):
        metadata = metadata.assign(**{PICTURE: [str(Path(str(file)).resolve()) for file in inputs.files]})
    answers = pd.DataFrame({"prediction": names[trace.predictions]})
    if trace.is_of_probabilities:
        titles = [f"prob_{name}" for name in names]
        answers = answers.join(pd.DataFrame(as_probabilities(trace.logits), columns=titles))
    elif trace.has_scores:
        answers = answers.join(pd.DataFrame(trace.logits, columns=[f"logit_{name}" for name in names]))
    return pd.concat([start, flags, metadata, answers], axis=1)


def _audit(
    test: TracedSet,
    train: TracedSet | None,
    groups: str | None,
    search: CopySearch,
    opinion: tuple[np.ndarray, str] | None,
) -> Audit:
    trace, notes = test.trace, []
    shared = [] if train is None else shared_groups(test, train, groups)
    if train is not None and groups and not shared:
        notes.append(f"{train.name} has no column {groups!r}, so groups on both sides would go unseen.")
    if train is None:
        sizes = np.bincount(trace.labels)
        untrained = np.setdiff1d(np.flatnonzero(sizes >= FEWEST_UNANSWERED), trace.predictions).tolist()
    else:
        untrained = np.setdiff1d(trace.labels, train.trace.labels).tolist()
    unjudged = np.isin(trace.labels, untrained)
    copies, duplicates = search(test)
    if (generated := generated_rows(test.metadata)) is not None and generated.any():
        unjudged |= generated
        copies, duplicates = copies.without(generated) if copies else None, duplicates.without(generated)
        notes.append(wording.generated(int(generated.sum())))

    if opinion:
        suspects = find_suspects(trace.labels, opinion[0], unjudged)
        notes.append(opinion[1])
    elif trace.has_scores:
        suspects = find_suspects(trace.labels, trace.logits, unjudged)
    else:
        nobody = np.zeros(len(trace), bool)
        suspects = Suspects(trace.predictions, np.full(len(trace), -np.inf), nobody, None)
        notes.append("Without the model's scores, wrong labels cannot be told from its mistakes.")
    return Audit(test, train, copies, duplicates, shared, suspects, untrained, notes)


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
