"""The saved result of the production artifact.

It holds the answer to every test input, so any grouping of these inputs can be compared with it later.
"""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, ValidationError

from ..data import InputError, InputSet
from ..data.toml_files import STRICT
from .pipeline import Served, class_places
from .results import Check
from .retrieval import FOUND, RELEVANT
from .settings import Relations
from .trial import Role, Run, Trial

MOST_CHANGED = 0.005  # of an artifact's answers, by rounding on another processor


class _Answers(BaseModel):
    model_config = STRICT

    classes: list[int]  # in the order of `fingerprint`
    confidences: list[float]
    scores: list[list[float]] | None = None  # only where the metric takes them

    def served(self, count: int) -> Served:
        if any(len(each) != count for each in (self.classes, self.confidences, self.scores or self.classes)):
            raise InputError("The baseline is damaged: it does not have one answer per test input.")
        scores = None if self.scores is None else np.array(self.scores)
        return Served(np.array(self.classes), np.array(self.confidences), scores)


class _Run(_Answers):
    name: str
    sha256: str
    role: Role


class Baseline(_Answers):
    format: Literal["adequacy-gate-baseline"]
    # Version 1 had only the relations of images, and no `hashes`. Up to version 2, a function's hash left out
    # its name, and there were no `scores`, and nothing after `images`.
    version: Literal[1, 2, 3]
    sha256: str
    hashes: dict[str, str] = {}  # by file, where the artifact has several
    code: dict[str, str]
    preprocessing: dict[str, Any]
    relations: dict[str, Relations]
    checks: list[str]
    data: str
    images: list[str]  # a short hash of each input, of whatever kind
    columns: list[str] | None = None  # of a table, those that were hashed
    class_names: list[str] | None = None
    runs: list[_Run] = []

    def runs_on(self, test: InputSet) -> list[Run]:
        """Its artifact and its other runs, in the rows and classes of `test`. Empty for another set."""
        places = class_places(test.class_names, self.class_names)
        data, order = fingerprint(test, test.labels if places is None else places[test.labels], self.columns)
        if data != self.data:
            return []

        def answers(stored: _Answers) -> Served:
            return stored.served(len(test))[np.argsort(order)].renumbered(self.class_names, test.class_names)

        others = [Run(run.name, run.sha256, run.role, answers(run)) for run in self.runs]
        return [Run("the baseline", self.sha256, "reseeds", answers(self)), *others]

    def is_of(self, artifact: dict[str, Any], trial: Trial) -> bool:
        """Hashes miss a change in a library, so it must also repeat its answers where the sets overlap."""
        known = dict(zip(self.images, self.classes, strict=False))
        pairs = zip(short_hashes(trial.test, self.columns), trial.answers.classes.tolist(), strict=True)
        changed = [known[image] != answer for image, answer in pairs if image in known]
        return not self.changes(artifact) and sum(changed) <= MOST_CHANGED * len(changed)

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
        files = [name for name, now in artifact["hashes"].items() if self.hashes.get(name) != now]
        if files and (self.hashes or not hashed_alike):
            found.append(f"These files are new or differ: {', '.join(files)}.")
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
    artifact: dict[str, Any], trial: Trial, runs: Sequence[Run], checks: list[Check]
) -> Baseline:
    test = trial.sets.listed
    data, order = fingerprint(test, test.labels)

    def stored(found: Served) -> dict[str, Any]:
        scores = (
            found.scores[order].tolist()
            if trial.compared_by.needs_scores and found.scores is not None
            else None
        )
        return {
            "classes": found.classes[order].tolist(),
            "confidences": found.confidences[order].tolist(),
            "scores": scores,
        }

    return Baseline(
        format="adequacy-gate-baseline",
        version=3,
        **{key: artifact[key] for key in ("sha256", "hashes", "code", "preprocessing")},
        relations=trial.settings.relations,
        checks=[check.name for check in checks],
        data=data,
        **stored(trial.listed_answers),
        images=np.array(short_hashes(test))[order].tolist(),
        columns=list(test.inputs) if test.kind == "row" else None,
        class_names=list(test.class_names) if test.class_names else None,
        runs=[_Run(name=run.name, sha256=run.sha256, role=run.role, **stored(run.answers)) for run in runs],
    )


def fingerprint(
    test: InputSet, labels: np.ndarray, columns: list[str] | None = None
) -> tuple[str, np.ndarray]:
    """A hash of the inputs with their labels, and an order of the rows. Shuffling changes neither."""
    pairs = zip(labels.tolist(), _contents(test, columns), strict=True)
    rows = [hashlib.sha256(f"{label} ".encode() + content).hexdigest() for label, content in pairs]
    order = np.argsort(rows, kind="stable")
    return hashlib.sha256("".join(rows[row] for row in order).encode()).hexdigest(), order


def short_hashes(test: InputSet, columns: list[str] | None = None) -> list[str]:
    return [hashlib.sha256(content).hexdigest()[:12] for content in _contents(test, columns)]


def _contents(test: InputSet, columns: list[str] | None) -> Iterator[bytes]:
    """Of a table, only the `columns` count, so that others can be added."""
    if isinstance(table := test.inputs, pd.DataFrame):  # as JSON, since pandas may change its own hash
        table = table.reindex(columns=columns).sort_index(axis=1)
        return map(str.encode, table.to_json(orient="records", lines=True, date_format="iso").splitlines())
    if test.class_names == FOUND:  # a question counts together with its relevant document
        return (repr(pair).encode() for pair in zip(test.inputs, test.metadata[RELEVANT], strict=True))
    return (
        each.encode(errors="replace") if isinstance(each, str) else each.tobytes() for each in test.inputs
    )
