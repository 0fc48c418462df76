"""The saved result of the production artifact.

It holds the answer to every test input, so any grouping of these inputs can be compared with it later.
"""

import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, ValidationError

from ..data import InputError, InputSet
from ..data.toml_files import STRICT
from .inputs import with_inputs
from .pipeline import Answers
from .results import Check, judged
from .retrieval import FOUND, RELEVANT
from .settings import BOUNDS, Relations

MOST_CHANGED = 0.005  # of an artifact's answers, by rounding on another processor


class Baseline(BaseModel):
    model_config = STRICT

    format: Literal["adequacy-gate-baseline"]
    # Version 1 had only the relations of images, and no `hashes`. Up to version 2, a function's hash left out
    # its name, and there was nothing after `images`.
    version: Literal[1, 2, 3]
    sha256: str
    hashes: dict[str, str] = {}  # by file, where the artifact has several
    code: dict[str, str]
    preprocessing: dict[str, Any]
    relations: dict[str, Relations]
    checks: list[str]
    data: str
    classes: list[int]  # in the order of `fingerprint`
    confidences: list[float]
    images: list[str]  # a short hash of each input, of whatever kind
    columns: list[str] | None = None  # of a table, those that were hashed

    def answers(self, order: np.ndarray) -> Answers:
        if not len(self.classes) == len(self.confidences) == len(order):
            raise InputError("The baseline is damaged: it does not have one answer per test input.")
        places = np.argsort(order)
        return Answers(np.array(self.classes)[places], np.array(self.confidences)[places])

    def without_added_columns(self, test: InputSet) -> InputSet:
        """Before version 3 the columns were not stored, so one new column, or any at the end, is sought."""
        if not isinstance(table := test.inputs, pd.DataFrame):
            return test
        titles, known = list(table), set(self.images)
        sought = [titles[:end] for end in range(len(titles), 0, -1)]
        sought += [[title for title in titles if title != added] for added in titles]
        first = test.take(slice(1))
        for columns in [self.columns] if self.columns else sought:
            fits = set(columns) <= set(titles) and columns
            if fits and _short_hashes(with_inputs(first, table[columns][:1]))[0] in known:
                return with_inputs(test, table[columns])
        return test

    def agrees(self, test: InputSet, answers: Answers) -> bool:
        """On the inputs that both sets hold. Hashes of files miss a change in the code that they import."""
        known = dict(zip(self.images, self.classes, strict=False))
        pairs = zip(_short_hashes(test), answers.classes.tolist(), strict=True)
        changed = [known[image] != answer for image, answer in pairs if image in known]
        return sum(changed) <= MOST_CHANGED * len(changed)

    def changes(self, artifact: dict[str, Any]) -> list[str]:
        found = [
            f"preprocessing.{key} was {self.preprocessing.get(key)} and is {value}."
            for key, value in artifact["preprocessing"].items()
            if self.preprocessing.get(key) != value
        ]
        for role in ("preprocessing", "model"):
            if self.code.get(role) != artifact["code"].get(role):
                found.append(f"The {role} code differs.")
        hashed_alike = self.version > 2 or artifact["kind"] != "Function"
        if hashed_alike and self.sha256 != artifact["sha256"]:
            found.append(f"The artifact was {self.sha256[:12]} and is {artifact['sha256'][:12]}.")
        if files := [name for name, now in artifact["hashes"].items() if self.hashes.get(name) != now]:
            found += [f"These files are new or differ: {', '.join(files)}."] * bool(self.hashes)
        return found


def read_baseline(path: Path) -> Baseline | None:
    if not path.exists():
        return None
    try:
        return Baseline.model_validate_json(path.read_bytes())
    except ValidationError as error:
        fault = error.errors()[0]
        cause = f"{'.'.join(map(str, fault['loc']))} {fault['msg']}".strip()
        raise InputError(
            f"{path} is not a baseline that --save-baseline wrote, or comes from a newer adequacy ({cause})."
        ) from error


def make_baseline(
    relations: dict[str, Relations],
    artifact: dict[str, Any],
    test: InputSet,
    answers: Answers,
    checks: list[Check],
) -> Baseline:
    data, order = fingerprint(test)
    return Baseline(
        format="adequacy-gate-baseline",
        version=3,
        **{key: artifact[key] for key in ("sha256", "hashes", "code", "preprocessing")},
        relations=relations,
        checks=[check.name for check in checks],
        data=data,
        classes=answers.classes[order].tolist(),
        confidences=answers.confidences[order].tolist(),
        images=np.array(_short_hashes(test))[order].tolist(),
        columns=list(test.inputs) if test.kind == "row" else None,
    )


def _contents(test: InputSet) -> Iterator[bytes]:
    if isinstance(test.inputs, pd.DataFrame):  # as JSON, since pandas may change its own hash
        lines = test.inputs.sort_index(axis=1).to_json(orient="records", lines=True, date_format="iso")
        return map(str.encode, lines.splitlines())
    if test.class_names == FOUND:  # a question counts together with its relevant document
        return (repr(pair).encode() for pair in zip(test.inputs, test.metadata[RELEVANT], strict=True))
    return (
        each.encode(errors="replace") if isinstance(each, str) else each.tobytes() for each in test.inputs
    )


def _short_hashes(test: InputSet) -> list[str]:
    return [hashlib.sha256(content).hexdigest()[:12] for content in _contents(test)]


def fingerprint(test: InputSet) -> tuple[str, np.ndarray]:
    """A hash of the inputs with their labels, and an order of the rows. Shuffling changes neither."""
    pairs = zip(test.labels.tolist(), _contents(test), strict=True)
    rows = [hashlib.sha256(f"{label} ".encode() + content).hexdigest() for label, content in pairs]
    order = np.argsort(rows, kind="stable")
    return hashlib.sha256("".join(rows[row] for row in order).encode()).hexdigest(), order


def check_baseline(
    path: str, baseline: Baseline | None, artifact: dict[str, Any], test: InputSet, own: Answers, saving: bool
) -> tuple[Check, Answers | None]:
    """Whether there is a fitting baseline, and the answers to compare with."""
    data, order = fingerprint(test)
    if baseline and baseline.data == data:
        message = f"It was saved on these {test.kind}s, from artifact {baseline.sha256[:12]}."
        return Check("baseline", True, message), baseline.answers(order)
    if saving and not (baseline and (baseline.changes(artifact) or not baseline.agrees(test, own))):
        cause = (
            f"The baseline's artifact is measured on new {test.kind}s"
            if baseline
            else "This is the first one"
        )
        warning = (
            "The artifact was compared with itself, so [compare], max_drop and max_increase could not fail."
        )
        return Check("baseline", True, f"{cause}.", warnings=[warning]), own
    cause = f"{path} was saved on other {test.kind}s or labels" if baseline else f"There is no file {path}"
    advice = "Run the gate on the production artifact, with its preprocessing, and --save-baseline."
    return Check("baseline", False, f"{cause}. {advice}"), None


def check_history(
    before: Mapping[str, Relations], now: Mapping[str, Relations], retired: Mapping[str, str]
) -> Check:
    """No relation of the baseline goes without a reason, or is loosened without a new version."""
    faults, warnings = [], []
    for name, old in before.items():
        new = now.get(name)
        if new is None and name in retired:
            warnings.append(f"The relation {name} is retired: {retired[name]}")
        elif new is None:
            faults.append(f"The baseline's relation {name} is gone. Restore it, or say why under [retired].")
        elif new.version < old.version:
            faults.append(f"The relation {name} went back from version {old.version} to {new.version}.")
        elif looser := _loosened(old, new):
            if new.version == old.version:
                faults.append(f"The relation {name} is looser ({looser}) and is still version {new.version}.")
            else:
                warnings.append(f"Version {new.version} of the relation {name} is looser ({looser}).")
    summary = f"The baseline's relations ({len(before)}) are all accounted for."
    return judged("relation history", faults, summary, warnings=warnings)


def _loosened(old: Relations, new: Relations) -> str:
    def falls(key: str, sign: int = 1) -> bool:
        before, now = getattr(old, key), getattr(new, key)
        return before != now and (before is None or now is None or sign * now < sign * before)

    same = ("corruption", "change", "content", "columns", "range", "equivalent", "of_class")
    looser = {key: getattr(old, key) != getattr(new, key) for key in same}
    looser |= {key: falls(key) for key in ("severity", "amount")}
    looser |= {key: falls(key, -1 if key.startswith("max_") else 1) for key in (*BOUNDS, "min_share")}
    if looser.pop("content"):
        return "its function or its pairs changed"
    return ", ".join(f"{key} {getattr(old, key)} to {getattr(new, key)}" for key in looser if looser[key])
