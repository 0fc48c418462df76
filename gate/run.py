"""Run every check that a gate file asks for."""

import time
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from ..corner_cases import corrupt
from ..data import InputError, InputSet, load_set
from ..data.checks import warnings_about
from ..data.extras import library
from ..data.files import write_atomically
from ..data.pictures import fit_picture
from ..models import Recipe
from .artifact import identify, load_pipeline, require_fit
from .baseline import check_baseline, check_history, fingerprint, make_baseline, read_baseline
from .checks.comparison import check_comparison
from .checks.fairness import check_fairness, positive_label
from .checks.floors import check_floors
from .checks.mutants import check_mutants
from .checks.robustness import check_certificates, why_not_certifiable
from .checks.slices import check_slices, class_groups, column_groups, require_column
from .checks.stability import check_outputs, check_relation, check_repeatability
from .inputs import open_inputs, with_inputs
from .pipeline import Answers, Pipeline
from .results import Check, GateResult
from .settings import Settings, read_settings

OPTIONAL = ("baseline", "relations", "compare", "slices", "fairness", "mutants", "certificates", "adequacy")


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
            baseline = make_baseline(settings.relations, gate.artifact, gate.test, gate.answers, checks)
            write_atomically(Path(saved := settings.baseline), baseline.model_dump_json() + "\n")
        else:
            notes.append("The baseline was not saved, because the gate failed.")
    left_out = {name: "not asked for" for name in OPTIONAL if not getattr(settings, name)}
    if not settings.certificates and (reason := why_not_certifiable(gate.pipeline, gate.test.kind)):
        left_out["certificates"] = f"not applicable: {reason}"
    return GateResult(
        artifact=gate.artifact,
        test={
            "name": gate.test.name,
            "edition": gate.test.edition,
            "size": len(gate.test),
            "kind": gate.test.kind,
        },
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
            as_stored = bool(settings.preprocessing.function)
            self.training = open_inputs(settings.train, None, as_stored=as_stored) if settings.train else None
            self.test = open_inputs(settings.test, self.training, as_stored=as_stored)
        self.data_warnings = [str(each.message) for each in caught or ()]
        tables = (settings.compare, settings.slices, settings.fairness)
        columns = [name for table in tables if table for name in table.columns]
        if settings.compare and settings.compare.groups:
            require_column(self.test, settings.compare.groups)
        self.groups = {column: column_groups(self.test, column) for column in columns}
        if settings.fairness:
            positive_label(settings.fairness.positive_class, self.test)
            library("fairlearn.metrics")
        artifact, steps = settings.artifact, settings.preprocessing
        self.pipeline = load_pipeline(artifact, steps, settings.repeatability.samples, settings.seed)
        self.artifact = identify(artifact, steps, self.pipeline.network)
        require_fit(self.pipeline, self.test, classes_known=bool(self.training))
        self.before: Answers | None = None
        self.corrupted: dict[str, InputSet] = {}
        self.counterexamples: dict[int, np.ndarray] = {}

    def _as_the_baseline_knows_it(self) -> InputSet:
        """Format 1 hashed photos after they were brought to one shape, whatever the preprocessing."""
        settings, baseline, test = self.settings, self.baseline, self.test
        if baseline and settings.preprocessing.function and baseline.data != fingerprint(test)[0]:
            with warnings.catch_warnings(action="ignore"), suppress(InputError):
                fitted = load_set(settings.test, like=load_set(settings.train) if settings.train else None)
                if baseline.data == fingerprint(fitted)[0]:
                    return fitted
        return test

    def checks(self) -> Iterator[Check]:
        settings, pipeline, test = self.settings, self.pipeline, self.test
        probabilities = pipeline.outputs(test)
        self.answers = Answers.of(probabilities)
        judging = self.judge(pipeline, probabilities)
        first = next(judging)
        yield first
        if settings.baseline:
            check, self.before = check_baseline(
                settings.baseline,
                self.baseline,
                self.artifact,
                self._as_the_baseline_knows_it(),
                self.answers,
                self.saving,
            )
            yield check
        if self.baseline:
            yield check_history(self.baseline.relations, settings.relations, settings.retired)
        sound = first.passed
        for check in judging:
            sound = sound and check.passed
            yield check
        if settings.mutants and sound:
            recipe = Recipe(**settings.recipe.model_dump()) if settings.recipe else None
            yield check_mutants(
                settings.mutants, pipeline, probabilities, test, self.training, recipe, self.judge
            )
        elif settings.mutants:
            message = "The unmutated artifact does not pass, so every mutant would count as caught."
            yield Check("mutants", False, message, blocked=True)
        if settings.certificates:
            check, self.counterexamples = check_certificates(
                settings.certificates, pipeline, test, self.answers
            )
            yield check
        if settings.adequacy and self.training:
            yield from check_floors(
                settings.adequacy, pipeline, settings.artifact.features, self.training, test
            )

    def judge(self, pipeline: Pipeline, probabilities: np.ndarray) -> Iterator[Check]:
        """The checks that the artifact and its mutants share: lazily, and the cheapest first."""
        settings, test, answers = self.settings, self.test, Answers.of(probabilities)
        yield check_outputs(answers, test, settings.artifact.returns)
        if settings.compare:
            yield check_comparison(settings.compare, test, answers, self.before)
        if slices := settings.slices:
            by_column = [(column, self.groups[column]) for column in slices.columns]
            for title, groups in [("class", class_groups(test, probabilities.shape[1])), *by_column]:
                yield check_slices(title, groups, slices, test, answers, self.before)
        if fairness := settings.fairness:
            for column in fairness.columns:
                yield check_fairness(column, self.groups[column], fairness, test, answers, self.before)
        yield from check_repeatability(settings.repeatability, pipeline, test, probabilities)
        for name, relation in settings.relations.items():
            if name not in self.corrupted:
                pictures = [
                    _corrupted(each, relation.corruption, relation.severity, settings.seed)
                    for each in test.inputs
                ]
                self.corrupted[name] = with_inputs(test, pictures)
            yield check_relation(name, relation, pipeline, test, probabilities, self.corrupted[name])


def _corrupted(picture: np.ndarray, corruption: str, severity: int, seed: int) -> np.ndarray:
    """A 16-bit picture keeps its depth, and changes by what its 8-bit copy does."""
    shallow = fit_picture(picture, picture.shape)
    changed = corrupt(shallow[None], corruption, severity, seed)[0]
    if picture.dtype == np.uint8:
        return changed
    return (picture + 257 * (changed.astype(int) - shallow)).clip(0, 2**16 - 1).astype(np.uint16)
