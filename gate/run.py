"""Run every check that a gate file asks for."""

import time
import warnings
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from ..data import InputError, InputSet, load_set
from ..data.checks import warnings_about
from ..data.extras import library
from ..data.files import write_atomically
from ..models.predictor import Outputs
from .artifact import load_pipeline, load_served, require_fit
from .baseline import check_baseline, check_history, fingerprint, make_baseline, read_baseline
from .checks.comparison import check_comparison
from .checks.fairness import check_fairness
from .checks.floors import check_floors
from .checks.mutants import check_mutants
from .checks.proofs import check_proof, read_claim
from .checks.relations import check_relation
from .checks.robustness import check_certificates, why_not_certifiable
from .checks.slices import check_slices, class_groups, column_groups, require_column
from .checks.stability import check_outputs, check_repeatability
from .identity import identify
from .inputs import label_of, open_inputs, require_inputs
from .pipeline import Answers, Pipeline
from .properties import stated
from .relations import sides_of
from .results import Check, GateResult
from .retrieval import read_questions
from .settings import Settings, read_settings

OPTIONAL = ("baseline", "relations", "compare", "slices", "fairness", "mutants", "certificates", "adequacy")
FOR_TABLES = ("monotonic", "forbidden")


def run_gate(file: str | Path, *, save_baseline: bool = False) -> GateResult:
    """Run the gate that a TOML file describes. It writes no report.

    Parameters
    ----------
    file
        The gate's file.
    save_baseline
        Store the result as the baseline, but only if it passes.

    Examples
    --------
    >>> files = {
    ...     "serve.py": "def score(rows): return [[-x, x] for x in rows.x]",
    ...     "test.csv": "x,label\\n" + "-2,0\\n3,1\\n" * 20,
    ...     "gate.toml": 'test = "test.csv"\\nartifact.function = "serve.py:score"',
    ... }
    >>> for name, text in files.items():
    ...     _ = Path(name).write_text(text)
    >>> run_gate("gate.toml").passed
    True
    """
    settings = read_settings(Path(file))
    if save_baseline and not settings.baseline:
        raise InputError(f'{file}: to save a baseline, name its file first: baseline = "baseline.json"')
    begun = datetime.now(UTC)
    try:
        gate = _Gate(settings, Path(file), save_baseline)
        checks, started = [], time.perf_counter()
        for check in gate.checks():
            check.seconds, started = time.perf_counter() - started, time.perf_counter()
            checks.append(stated(check, settings))
    except SystemExit as error:  # it would end the gate with a status of the code's choosing
        raise InputError(
            f"Code that {file} names called sys.exit(), so the gate could not finish."
        ) from error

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
    left_out = {
        name: "not asked for"
        for name in (*OPTIONAL, *FOR_TABLES * (gate.test.kind == "row"))
        if not getattr(settings, name)
    }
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
        started=begun.strftime("%Y-%m-%d %H:%M"),
        seconds=(datetime.now(UTC) - begun).total_seconds(),
    )


class _Gate:
    """All input is read and checked on construction, before any check takes time."""

    def __init__(self, settings: Settings, file: Path, saving: bool) -> None:
        self.settings, self.saving = settings, saving
        self.baseline = read_baseline(Path(settings.baseline)) if settings.baseline else None
        served = load_served(settings)
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            self.training = open_inputs(settings.train, None, served, settings) if settings.train else None
            if settings.retrieval:
                self.test = read_questions(settings.test, settings.text_column, settings.label_column)
            else:
                self.test = open_inputs(settings.test, self.training, served, settings)
        self.data_warnings = [str(each.message) for each in caught or ()]
        tables = (settings.compare, settings.slices, settings.fairness)
        columns = [name for table in tables if table for name in table.columns]
        if settings.compare and settings.compare.groups:
            require_column(self.test, settings.compare.groups)
        self.groups = {column: column_groups(self.test, column) for column in columns}
        if settings.fairness:
            label_of(settings.fairness.positive_class, self.test, "fairness.positive_class")
            library("fairlearn.metrics")
        for column in settings.protected:
            require_column(self.test, column)
        if settings.mutants:
            require_inputs(
                self.test, [*(settings.mutants.columns or ()), *settings.mutants.series], "[mutants]"
            )
        self.pipeline = load_pipeline(settings, served, self.test)
        documents = getattr(self.pipeline, "documents", None)
        self.sides = {
            name: sides_of(name, relation, self.test, documents, settings, file)
            for name, relation in settings.relations.items()
        }
        self.claims = {
            f"{kind} {name}": read_claim(f"{kind}.{name}", proof, self.pipeline, self.test)
            for kind in FOR_TABLES
            for name, proof in getattr(settings, kind).items()
        }
        if not settings.retrieval:
            require_fit(self.pipeline, self.test, classes_known=bool(self.training))
        self.outputs = self.pipeline.outputs(self.test)
        self.artifact = identify(settings, served)  # by now a function has opened its files
        self.before: Answers | None = None
        self.counterexamples: dict[int, np.ndarray] = {}

    def _as_the_baseline_knows_it(self) -> InputSet:
        """Format 1 hashed photos after they were brought to one shape, whatever the preprocessing."""
        settings, baseline, test = self.settings, self.baseline, self.test
        if baseline and settings.preprocessing.function and baseline.data != fingerprint(test)[0]:
            with warnings.catch_warnings(action="ignore"), suppress(InputError):
                fitted = load_set(settings.test, like=load_set(settings.train) if settings.train else None)
                if baseline.data == fingerprint(fitted)[0]:
                    return fitted
        return baseline.without_added_columns(test) if baseline else test

    def checks(self) -> Iterator[Check]:
        settings, pipeline, test = self.settings, self.pipeline, self.test
        self.answers = pipeline.answers(self.outputs, test)
        judging = self.judge(pipeline, self.outputs)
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
            yield check_mutants(settings, pipeline, self.outputs, test, self.training, self.judge)
        elif settings.mutants:
            message = "The unmutated artifact does not pass, so every mutant would count as caught."
            yield Check("mutants", False, message, blocked=True)
        if settings.certificates:
            check, self.counterexamples = check_certificates(
                settings.certificates, pipeline, test, self.answers
            )
            yield check
        yield from (
            check_proof(name, claim, pipeline, self.artifact["sha256"]) for name, claim in self.claims.items()
        )
        if settings.adequacy and self.training:
            yield from check_floors(
                settings.adequacy, pipeline, settings.artifact.features, self.training, test
            )

    def judge(self, pipeline: Pipeline, outputs: Outputs) -> Iterator[Check]:
        """The checks that the artifact and its mutants share: lazily, and the cheapest first."""
        settings, test, answers = self.settings, self.test, pipeline.answers(outputs, self.test)
        yield check_outputs(outputs, test, pipeline)
        if settings.compare:
            questions = test.inputs if settings.retrieval and len(set(test.inputs)) < len(test) else None
            yield check_comparison(settings.compare, test, answers, self.before, questions)
        if slices := settings.slices:
            by_column = [(column, self.groups[column]) for column in slices.columns]
            whole = ("test set", [("as a whole", np.arange(len(test)))])
            for title, groups in [
                whole if settings.retrieval else ("class", class_groups(test, outputs.scores.shape[1])),
                *by_column,
            ]:
                yield check_slices(title, groups, slices, test, answers, self.before)
        if fairness := settings.fairness:
            for column in fairness.columns:
                yield check_fairness(column, self.groups[column], fairness, test, answers, self.before)
        yield from check_repeatability(settings.repeatability, pipeline, test, outputs)
        for name, relation in settings.relations.items():
            yield check_relation(name, relation, self.sides[name], pipeline, test, outputs)
