"""Run every check that a gate file asks for."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from ..data import InputError
from ..data.files import write_atomically
from .artifact import load_pipeline, load_served, require_fit
from .baseline import make_baseline, read_baseline
from .checks import shared_checks
from .checks.adequacy import check_adequacy
from .checks.mutants import check_mutants
from .checks.proofs import (
    FOR_TABLES,
    Claims,
    check_certificates,
    check_proof,
    read_claims,
    why_not_certifiable,
)
from .checks.relations import check_history
from .identity import Opened, identify, watching
from .inputs import open_sets, require_columns
from .relations import sides_of
from .released_baselines import migrated
from .results import Check, GateResult
from .runs import against_baseline
from .settings import read_settings
from .trial import Trial

OPTIONAL = ("baseline", "relations", "compare", "slices", "fairness", "mutants", "certificates", "adequacy")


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
    try:
        return _run(Path(file), save_baseline)
    except SystemExit as error:  # it would end the gate with a status of the code's choosing
        raise InputError(f"Code that {file} names called sys.exit(), so no check counts.") from error


def _run(file: Path, saving: bool) -> GateResult:
    begun, settings = datetime.now(UTC), read_settings(file)
    if saving and not settings.baseline:
        raise InputError(f'{file}: to save a baseline, name its file first: baseline = "baseline.json"')

    # The files are read and checked before the model's pass takes time.
    baseline = read_baseline(Path(settings.baseline)) if settings.baseline else None
    opened: Opened = {}
    with watching(opened):
        served = load_served(settings)
    sets = open_sets(settings, served)
    test, pipeline = sets.test, load_pipeline(settings, served, sets.test)
    require_columns(settings, test)
    baseline = baseline and migrated(baseline, sets.listed, settings)
    sides = {name: sides_of(name, settings, pipeline, test, file) for name in settings.relations}
    claims = read_claims(settings, pipeline, sets.listed)
    with watching(opened):
        if not settings.retrieval:
            require_fit(pipeline, test, classes_known=bool(sets.training))
        trial = Trial(settings, sets, sides, pipeline, pipeline.outputs(test))
    artifact = identify(settings, served, opened)

    checks, next_runs, counterexamples = [], [], {}
    if settings.baseline:
        fitting, trial, next_runs = against_baseline(trial, baseline, artifact, saving=saving)
        checks += [fitting, check_history(baseline.relations, settings)] if baseline else [fitting]
    checks += _timed(_checks(trial, claims, artifact["sha256"], counterexamples))
    checks = [replace(check, owner=check.owner or settings.owner) for check in checks]

    notes, names = list(sets.warnings), {check.name for check in checks}
    for name in baseline.checks if baseline else ():
        if name not in names and not name.startswith("relation "):
            notes.append(f"The baseline had the check {name}, and this file does not.")
    saved = settings.baseline if saving and all(check.passed for check in checks) else None
    if saved:
        content = make_baseline(artifact, trial, next_runs, checks).model_dump_json()
        write_atomically(Path(saved), content + "\n")
    elif saving:
        notes.append("The baseline was not saved, because the gate failed.")
    return GateResult(
        artifact=artifact,
        test={key: getattr(test, key) for key in ("name", "edition", "kind", "notes")} | {"size": len(test)},
        checks=checks,
        changes=baseline.changes(artifact) if baseline else [],
        left_out=_left_out(trial),
        warnings=notes,
        saved_baseline=saved,
        counterexamples=counterexamples,
        started=begun.strftime("%Y-%m-%d %H:%M"),
        seconds=(datetime.now(UTC) - begun).total_seconds(),
    )


def _checks(
    trial: Trial, claims: Claims, sha256: str, counterexamples: dict[int, np.ndarray]
) -> Iterator[Check]:
    """This also fills in the `counterexamples`."""
    is_sound = True
    for check in shared_checks(trial):
        is_sound &= check.passed
        yield check
    yield from check_mutants(trial, is_sound=is_sound)
    yield from check_certificates(trial, counterexamples)
    yield from (check_proof(check, claim, trial.pipeline, sha256) for check, claim in claims)
    yield from check_adequacy(trial)


def _timed(checks: Iterable[Check]) -> Iterator[Check]:
    started = time.perf_counter()
    for check in checks:
        yield replace(check, seconds=time.perf_counter() - started)
        started = time.perf_counter()


def _left_out(trial: Trial) -> dict[str, str]:
    names = (*OPTIONAL, *FOR_TABLES) if trial.test.kind == "row" else OPTIONAL
    left_out = {name: "not asked for" for name in names if not getattr(trial.settings, name)}
    if "certificates" in left_out and (reason := why_not_certifiable(trial)):
        left_out["certificates"] = f"not applicable: {reason}"
    return left_out
