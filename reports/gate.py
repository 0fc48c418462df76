"""A gate's result: in the terminal, as JSON, as JUnit XML and as a page."""

import io
import json
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from ..data.output_folder import Content, OutputFolder
from ..gate.results import Check, GateResult
from .page import render
from .terminal import say, show_table
from .text import UNDEFINED, number, one_line, plain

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
    files: dict[str, Content] = {
        "gate.json": json.dumps(result.to_dict(), indent=1),
        "junit.xml": junit(result),
    }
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


def junit(result: GateResult) -> bytes:
    statuses = [_status(check) for check in result.checks]
    totals = {
        "name": "adequacy gate",
        "tests": len(statuses) + len(result.left_out),
        "failures": statuses.count("failed"),
        "errors": 0,
        "skipped": statuses.count("not run") + len(result.left_out),
        "time": f"{sum(check.seconds for check in result.checks):.3f}",
    }
    root = ElementTree.Element("testsuites")
    suite = _element(root, "testsuite", **totals)
    properties = _element(suite, "properties")
    _element(properties, "property", name="artifact", value=result.artifact["files"][0])
    _element(properties, "property", name="sha256", value=result.artifact["sha256"])
    for check, status in zip(result.checks, statuses, strict=True):
        case = _element(suite, "testcase", classname="gate", name=check.name, time=f"{check.seconds:.3f}")
        if status == "failed":
            _element(case, "failure", " ".join([check.message, *_since(result)]), message=check.message)
        elif status == "not run":
            _element(case, "skipped", message=check.message)
        _element(case, "system-out", "\n".join([check.message, *check.warnings]))
    for name, reason in result.left_out.items():
        _element(_element(suite, "testcase", classname="gate", name=name, time=0), "skipped", message=reason)
    _element(suite, "system-out", " ".join(_since(result)))
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True)


def _element(parent: ElementTree.Element, tag: str, text: str = "", **values: Any) -> ElementTree.Element:
    def legal(value: Any) -> str:  # XML has no way to write control characters, nor these two
        return plain(value).translate({0xFFFE: r"\ufffe", 0xFFFF: r"\uffff"})

    element = ElementTree.SubElement(parent, tag, {key: legal(value) for key, value in values.items()})
    element.text = legal(text)
    return element


def _status(check: Check) -> str:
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
