"""Run every check that a gate file asks for."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from scipy.stats import binom

from ..data import InputError, InputSet, load_set
from ..data.checks import warnings_about
from ..data.copies import fingerprints
from ..data.extras import library
from ..data.files import write_atomically
from ..models.predictor import Outputs
from .artifact import load_pipeline, load_served, require_fit
from .baseline import fingerprint, make_baseline, read_baseline
from .checks.adequacy import check_adequacy
from .checks.comparison import check_comparison
from .checks.fairness import check_fairness
from .checks.mutants import check_mutants
from .checks.proofs import check_proof, read_claim
from .checks.relations import check_history, check_relation
from .checks.robustness import check_certificates, why_not_certifiable
from .checks.slices import check_floor, check_slices, class_groups, column_groups, require_column
from .checks.stability import BY_CHANCE, check_outputs, check_repeatability
from .identity import identify
from .inputs import label_of, open_inputs, require_inputs
from .pipeline import Pipeline, Served
from .properties import stated
from .relations import sides_of
from .results import Check, GateResult
from .retrieval import read_questions
from .runs import Role, Run, gather_runs, handed_on, require_fresh_candidate, without_choosers
from .settings import Settings, read_settings
from .yardsticks import yardstick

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
        raise InputError(f"Code that {file} names called sys.exit(), so no check counts.") from error

    notes = gate.warnings
    names = {check.name for check in checks}
    for name in gate.baseline.checks if gate.baseline else ():
        if name not in names and not name.startswith("relation "):
            notes.append(f"The baseline had the check {name}, and this file does not.")
    saved = None
    if save_baseline and settings.baseline:
        if all(check.passed for check in checks):
            saved = settings.baseline
            found = gate.artifact, gate.test, gate.answers, gate.next_runs
            baseline = make_baseline(settings.relations, *found, checks, gate.compared_by.needs_scores)
            write_atomically(Path(saved), baseline.model_dump_json() + "\n")
        else:
            notes.append("The baseline was not saved, because the gate failed.")
    left_out = {
        name: "not asked for"
        for name in (*OPTIONAL, *FOR_TABLES)
        if not getattr(settings, name) and (name in OPTIONAL or gate.test.kind == "row")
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
            "notes": gate.test.notes,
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
        served, opened = load_served(settings)
        self.training = open_inputs(settings.train, None, served, settings) if settings.train else None
        if settings.retrieval:
            self.test = read_questions(settings.test, settings.text_column, settings.label_column)
        else:
            self.test = open_inputs(settings.test, self.training, served, settings)
        self.warnings: list[str] = []
        self.unseen = self._unseen_rows()
        self.scored = self.test if len(self.unseen) == len(self.test) else self.test.take(self.unseen)
        compare, slices = settings.compare, settings.slices
        floors, metric = slices.floors if slices else {}, compare.metric if compare else None
        self.floors = [(low, yardstick(name, slices, settings, self.scored)) for name, low in floors.items()]
        self.compared_by = yardstick(metric, compare, settings, self.scored)
        self.judged_by = yardstick(
            metric or next(iter(floors), None), compare if metric else slices, settings, self.test
        )
        columns = [name for table in (compare, slices, settings.fairness) if table for name in table.columns]
        if compare and compare.groups:
            require_column(self.test, compare.groups)
        self.groups = {column: column_groups(self.scored, column) for column in columns}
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
        self.artifact = identify(settings, served, opened)  # by now a function has opened its files
        self.answers = self.pipeline.answers(self.outputs, self.test)
        self.before: Served | None = None  # these two are on the rows that are scored
        self.others: list[Run] = []
        self.chose_the_set = False  # whether the artifact is the baseline's own, and picked the test set
        self.baseline_check = self._read_references() if settings.baseline else None
        self.counterexamples: dict[int, np.ndarray] = {}

    def _unseen_rows(self) -> np.ndarray:
        """Copies of training inputs are not scored, but for a table whose training rows repeat as often."""
        test, training, rows = self.test, self.training, np.arange(len(self.test))
        if training is None:
            return rows
        self.warnings += [found.message for found in warnings_about(test, training)]
        prints = fingerprints(training.inputs)
        copied, counts = np.isin(fingerprints(test.inputs), prints), np.unique_counts(prints).counts
        by_chance = counts[counts > 1].sum() / len(training) if test.kind == "row" else 0
        if binom.sf(copied.sum() - 1, len(test), by_chance) > BY_CHANCE:
            return rows
        if len(np.unique(test.labels[~copied])) < 2:
            raise InputError(f"Without its copies of {training.name}, too little of {test.name} is left.")
        self.warnings.append("The comparison, slices, fairness and adequacy leave out these leaked inputs.")
        return rows[~copied]

    def _read_references(self) -> Check:
        """Find the runs to judge against, and say whether there is a fitting baseline."""
        settings, baseline, nouns = self.settings, self.baseline, f"{self.test.kind}s"
        known = self._as_the_baseline_knows_it()
        saved = baseline.runs_on(known) if baseline else []
        cause = f"was saved on other {nouns} or labels" if baseline else "does not exist"
        if saved and self.compared_by.needs_scores and saved[0].answers.scores is None:
            saved, cause = [], f"lacks the scores that the {self.compared_by.metric.title} takes"
        is_own = baseline is None or baseline.is_of(self.artifact, known, self.answers)
        if saved:
            message = f"It was saved on these {nouns}, from artifact {saved[0].sha256[:12]}."
        elif self.saving and is_own:
            saved = [Run("the baseline", self.artifact["sha256"], "reseeds", self.answers)]
            message = f"{settings.baseline} {cause}, so this artifact is compared with itself."
        else:
            advice = "Run the gate on the production artifact, with its preprocessing, and --save-baseline."
            return Check("baseline", False, f"{settings.baseline} {cause}. {advice}")
        roles: dict[str, Role] = {run.sha256: run.role for run in baseline.runs} if baseline else {}
        runs = gather_runs(settings, self.test, saved[1:], roles, is_own=is_own)
        self.next_runs = handed_on(runs, None if is_own else replace(saved[0], name="the earlier baseline"))
        retrained = settings.compare is not None and settings.compare.retrained
        fresh, note = without_choosers(saved[0], runs, self.test)
        self.chose_the_set = is_own and fresh[0] is not saved[0]
        if not is_own:
            require_fresh_candidate(self.answers, fresh, self.test)
        first, *others = (replace(run, answers=run.answers[self.unseen]) for run in fresh)
        self.before, self.others = first.answers, others if retrained else []
        return Check("baseline", True, f"{message} {note}" if note else message)

    def _as_the_baseline_knows_it(self) -> InputSet:
        """Format 1 hashed photos after they were brought to one shape, whatever the preprocessing."""
        settings, baseline, test = self.settings, self.baseline, self.test
        if baseline and settings.preprocessing.function and baseline.data != fingerprint(test)[0]:
            with suppress(InputError):
                fitted = load_set(settings.test, like=load_set(settings.train) if settings.train else None)
                if baseline.data == fingerprint(fitted)[0]:
                    return fitted
        return baseline.without_added_columns(test) if baseline else test

    def checks(self) -> Iterator[Check]:
        settings, pipeline, test = self.settings, self.pipeline, self.test
        judging = self.judge(pipeline, self.outputs)
        first = next(judging)
        yield first
        if self.baseline_check:
            yield self.baseline_check
        if self.baseline:
            yield check_history(self.baseline.relations, settings.relations, settings.retired)
        sound = first.passed
        for check in judging:
            sound = sound and check.passed
            yield check
        if settings.mutants and sound:
            yield check_mutants(
                settings, pipeline, self.outputs, test, self.training, self.judge, self.judged_by
            )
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
            yield from check_adequacy(
                settings.adequacy, pipeline, settings.artifact.features, self.training, self.scored
            )

    def judge(self, pipeline: Pipeline, outputs: Outputs) -> Iterator[Check]:
        """The checks that the artifact and its mutants share: lazily, and the cheapest first."""
        settings, test, scored = self.settings, self.test, self.scored
        yield check_outputs(outputs, test, pipeline, self.judged_by)
        answers, whole = pipeline.answers(outputs, test)[self.unseen], np.arange(len(scored))
        before, runs = self.before, self.others
        if pipeline is not self.pipeline:  # a mutant is no run of the new recipe
            runs = [run for run in runs if run.role != "new_reseeds"]
        elif self.chose_the_set:  # other runs would be no fair match, and no model is worse than itself
            before, runs = answers, []
        if settings.compare:
            yield check_comparison(settings.compare, self.compared_by, scored, answers, before, runs)
        if (slices := settings.slices) and (slices.min_accuracy or slices.max_drop is not None):
            if settings.retrieval:
                yield check_slices("test set", [("as a whole", whole)], slices, scored, answers, before)
            else:
                classes = class_groups(scored, outputs.scores.shape[1])
                yield check_slices("class", classes, slices, scored, answers, before)
            for column in slices.columns:
                yield check_slices(column, self.groups[column], slices, scored, answers, before)
        if slices:
            parts = [(f"{c} = {name}", rows) for c in slices.columns for name, rows in self.groups[c]]
            for floor, stick in self.floors:
                yield check_floor(floor, stick, [("the test set", whole), *parts], slices, answers)
        if fairness := settings.fairness:
            for column in fairness.columns:
                yield check_fairness(column, self.groups[column], fairness, scored, answers, before)
        yield from check_repeatability(settings.repeatability, pipeline, test, outputs)
        for name, relation in settings.relations.items():
            yield check_relation(name, relation, self.sides[name], pipeline, test, outputs)
