"""A gate's result: in the terminal, as JSON, for CI and as a page."""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data.output_folder import Content, OutputFolder
from ..gate.results import Check, GateResult
from . import ci
from .page import render
from .terminal import say, show_table
from .text import UNDEFINED, number, one_line

STYLES = {"passed": "green", "failed": "bold red", "not run": "yellow"}


def show(result: GateResult, page: Path) -> None:
    verdict, style = _verdict(result), STYLES["passed" if result.passed else "failed"]
    say(verdict.splitlines()[0], style)
    for line in _facts(result):
        say(line, "dim")
    say()
    for check in result.checks:
        status = _status(check)
        say(f"{status:8}{check.seconds:6.2f} s  {check.name}: {check.message}", STYLES[status])
        if (
            status == "failed"
            and check.rows
            and check.name.startswith(("relation ", "monotonic ", "forbidden "))
        ):
            show_table("The worst examples", _cells(check))
            say()
    say()
    for note in _notes(result):
        say(note, "dim")
    for warning in _warnings(result):
        say(f"Warning: {warning}", "yellow")
    say(f"Report: {page}\n")
    for line in verdict.splitlines():  # again, since a log of CI opens at its end
        say(line, style)


def write(result: GateResult, folder: OutputFolder) -> Path:
    files = {"gate.json": json.dumps(result.to_dict(), indent=1), **_ci_files(result)}
    if result.counterexamples:
        content, found = io.BytesIO(), result.counterexamples
        np.savez(content, rows=list(found), inputs=np.stack(list(found.values())))
        files["counterexamples.npz"] = content.getvalue()
    files["gate.html"] = render(
        "gate.html",
        passed=result.passed,
        verdict=_verdict(result),
        facts=_facts(result),
        warnings=_warnings(result),
        notes=_notes(result),
        result=result,
        checks=[(check, _status(check), _cells(check)) for check in result.checks],
    )
    return folder.write(files)


def _ci_files(result: GateResult) -> dict[str, Content]:
    since, cases = " ".join(_since(result)), []
    for check in result.checks:
        details = [*check.warnings, since] if _status(check) == "failed" else check.warnings
        cases.append(ci.Case(check.name, _status(check), check.message, details, check.seconds))
    cases += [ci.Case(name, "not run", reason) for name, reason in result.left_out.items()]
    artifact = {"artifact": result.artifact["files"][0], "sha256": result.artifact["sha256"]}
    failed_first = sorted(cases, key=lambda case: case.status != "failed")
    cells = pd.DataFrame([case[:3] for case in failed_first], columns=["check", "status", "finding"])
    sentences = [*_verdict(result).splitlines(), *_warnings(result)]
    return {
        "summary.md": ci.summary(f"Release gate for {artifact['artifact']}", sentences, cells),
        "junit.xml": ci.junit("gate", cases, artifact, since),
    }


def _status(check: Check) -> ci.Status:
    return "passed" if check.passed else "not run" if check.blocked else "failed"


def _verdict(result: GateResult) -> str:
    if result.passed:
        saved = f" The baseline is saved in {result.saved_baseline}." if result.saved_baseline else ""
        since = one_line(" ".join(_since(result)))
        return f"The gate passed all {len(result.checks)} checks.{saved}\n{since}".strip()
    failed = [check for check in result.checks if _status(check) == "failed"]
    names = ", ".join(check.name for check in failed)
    lines = [f"The gate failed: {names}.", failed[0].message, " ".join(_since(result))]
    return "\n".join(map(one_line, lines)).strip()


def _since(result: GateResult) -> list[str]:
    return ["Since the baseline:", *result.changes] if result.changes else []


def _facts(result: GateResult) -> list[str]:
    return [
        f"{result.artifact['kind']} artifact: {', '.join(result.artifact['files'])}",
        f"SHA-256: {result.artifact['sha256']}",
        f"With its code and preprocessing: {result.artifact['served_sha256']}",
        "Test set {name}: {size:,} {kind}s ({edition})".format(**result.test),
        *result.test["notes"],
    ]


def _warnings(result: GateResult) -> list[str]:
    found = [*result.warnings, *(warning for check in result.checks for warning in check.warnings)]
    return list(dict.fromkeys(found))


def _notes(result: GateResult) -> list[str]:
    mutants = [row for check in result.checks if check.name == "mutants" for row in check.rows]
    unused = [row for row in mutants if row["status"] == "not applicable"]
    return [
        *(f"The mutant {row['mutant']} does not apply, as {row['detail']}." for row in unused),
        *(f"The check [{name}] is {reason}." for name, reason in result.left_out.items()),
    ]


def _cells(check: Check) -> pd.DataFrame:
    def cell(value: Any) -> str:
        return (
            number(value, ".3f") if isinstance(value, float) else UNDEFINED if value is None else str(value)
        )

    return pd.DataFrame([{key: cell(value) for key, value in row.items()} for row in check.rows])
