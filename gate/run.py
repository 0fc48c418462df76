"""Run every check that a gate file asks for."""

import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..corner_cases import corrupt
from ..data import InputError, load_set
from ..data.checks import warnings_about
from ..data.extras import library
from ..data.files import write_atomically
from .baseline import check_baseline, check_history, make_baseline, read_baseline
from .checks.fairness import check_fairness, positive_label
from .checks.floors import check_floors
from .checks.mutants import check_mutants
from .checks.robustness import check_certificates, why_not_certifiable
from .checks.slices import check_slices, class_groups, column_groups
from .checks.stability import check_outputs, check_relation, check_repeatability
from .pipeline import Answers, Pipeline, identify, load_pipeline
from .results import Check, GateResult
from .settings import Settings, read_settings

OPTIONAL = ("baseline", "relations", "slices", "fairness", "mutants", "certificates", "adequacy")


def run_gate(file: str | Path, *, save_baseline: bool = False) -> GateResult:
    """Run the gate that a TOML file describes. `save_baseline` stores the result, but only if it passes."""
    settings = read_settings(Path(file))
    if save_baseline and not settings.baseline:
        raise InputError(f'{file}: to save a baseline, name its file first: baseline = "baseline.json"')
    gate = _Gate(settings, save_baseline)
    checks, started = [], time.perf_counter()
    for check in gate.checks():
        check.seconds, started = time.perf_counter() - started, time.perf_counter()
        checks.append(check)

    notes = gate.data_warnings
    notes += [found.message for found in warnings_about(gate.test, gate.training)] if gate.training else []
    names = {check.name for check in checks}
    for name in gate.baseline.checks if gate.baseline else ():
        if name not in names and not name.startswith("relation "):
            notes.append(f"The baseline had the check {name}, and this file does not.")
    saved = None
    if save_baseline and settings.baseline:
        if all(check.passed for check in checks):
            baseline = make_baseline(settings, gate.artifact, gate.test, gate.answers, checks)
            write_atomically(Path(saved := settings.baseline), baseline.model_dump_json() + "\n")
        else:
            notes.append("The baseline was not saved, because the gate failed.")
    left_out = {name: "not asked for" for name in OPTIONAL if not getattr(settings, name)}
    if not settings.certificates and (reason := why_not_certifiable(settings)):
        left_out["certificates"] = f"not applicable: {reason}"
    return GateResult(
        artifact=gate.artifact,
        test={"name": gate.test.name, "edition": gate.test.edition, "size": len(gate.test)},
        checks=checks,
        changes=gate.baseline.changes(gate.artifact) if gate.baseline else [],
        left_out=left_out,
        warnings=notes,
        saved_baseline=saved,
        counterexamples=gate.counterexamples,
    )


class _Gate:
    """All input is read and checked on construction, before any check takes time."""

    def __init__(self, settings: Settings, saving: bool) -> None:
        self.settings, self.saving = settings, saving
        self.baseline = read_baseline(Path(settings.baseline)) if settings.baseline else None
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            self.training = load_set(settings.train) if settings.train else None
            self.test = load_set(settings.test, like=self.training)
        self.data_warnings = [str(each.message) for each in caught or ()]
        columns = [name for table in (settings.slices, settings.fairness) if table for name in table.columns]
        self.groups = {column: column_groups(self.test, column) for column in columns}
        if settings.fairness:
            positive_label(settings.fairness.positive_class, self.test)
            library("fairlearn.metrics")
        self.pipeline = load_pipeline(settings)
        self.artifact = identify(self.pipeline)
        self._check_fit()
        self.before: Answers | None = None
        self.corrupted: dict[str, np.ndarray] = {}
        self.counterexamples: dict[int, np.ndarray] = {}

    def _check_fit(self) -> None:
        scores = self.pipeline.scores(self.test.images[:: len(self.test) // 64 + 1])
        if (label := self.test.labels.max()) >= max(2, scores.shape[1]):
            raise InputError(f"The model has {scores.shape[1]} outputs, and none for label {label}.")
        if len(np.unique(self.test.labels)) < 2:
            raise InputError(f"{self.test.name} holds only one class, so a constant model would pass.")
        names = self.test.class_names
        if names and self.training is None and len(names) != max(2, scores.shape[1]):
            raise InputError(
                f"{self.test.name} names {len(names):,} classes, and the model has {scores.shape[1]:,}. "
                "Give the key train, which says which is which, or name the classes by their numbers."
            )
        # A second softmax would flatten every distribution, and so let every relation pass.
        if self.settings.artifact.returns == "logits" and 0 <= scores.min() < scores.max() <= 1:
            raise InputError(
                'The outputs all lie between 0 and 1. Under [artifact], set returns = "probabilities".'
            )

    def checks(self) -> Iterator[Check]:
        settings, pipeline, test = self.settings, self.pipeline, self.test
        probabilities = pipeline.probabilities(test.images)
        self.answers = Answers.of(probabilities)
        judging = self.judge(pipeline, probabilities)
        first = next(judging)
        yield first
        if settings.baseline:
            check, self.before = check_baseline(
                settings.baseline, self.baseline, self.artifact, test, self.answers, self.saving
            )
            yield check
        if self.baseline:
            yield check_history(self.baseline, settings)
        sound = first.passed
        for check in judging:
            sound = sound and check.passed
            yield check
        if settings.mutants and sound:
            yield check_mutants(settings.mutants, pipeline, probabilities, test, self.training, self.judge)
        elif settings.mutants:
            message = "The unmutated artifact does not pass, so every mutant would count as caught."
            yield Check("mutants", False, message, blocked=True)
        if settings.certificates:
            check, self.counterexamples = check_certificates(
                settings.certificates, pipeline, test, self.answers
            )
            yield check
        if settings.adequacy and self.training:
            yield from check_floors(pipeline, self.training, test)

    def judge(self, pipeline: Pipeline, probabilities: np.ndarray) -> Iterator[Check]:
        """The checks that the artifact and its mutants share: lazily, and the cheapest first."""
        settings, test, answers = self.settings, self.test, Answers.of(probabilities)
        yield check_outputs(answers, test, settings.artifact.returns)
        if slices := settings.slices:
            by_column = [(column, self.groups[column]) for column in slices.columns]
            for title, groups in [("class", class_groups(test, probabilities.shape[1])), *by_column]:
                yield check_slices(title, groups, slices, test.labels, answers, self.before)
        if fairness := settings.fairness:
            for column in fairness.columns:
                yield check_fairness(column, self.groups[column], fairness, test, answers, self.before)
        yield from check_repeatability(pipeline, test, probabilities)
        for name, relation in settings.relations.items():
            if name not in self.corrupted:
                self.corrupted[name] = corrupt(
                    test.images, relation.corruption, relation.severity, settings.seed
                )
            yield check_relation(name, relation, pipeline, test, probabilities, self.corrupted[name])
