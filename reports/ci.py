"""What a CI system reads of a result: a summary for a pull request, and JUnit XML."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple
from xml.etree import ElementTree

import pandas as pd

from .text import one_line, plain

MOST_ROWS, MOST_CHARACTERS = 15, 500  # of the summary's table, and of a line or cell in it
# Markup, and the starts of the links that GitHub makes of bare addresses. Inside a word, _ is no markup.
MARKUP = re.compile(r"[\\`*\[\]<>&|~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
LIST_MARK = re.compile(r"^(\d*)([-+.)])(?=\s|-)")
WORD_JOINER = "\u2060"  # unseen. GitHub finds @names and #numbers in spite of a backslash

Status = Literal["passed", "failed", "not run"]


class Case(NamedTuple):
    """One test case of the JUnit file."""

    name: str
    status: Status
    message: str
    details: Sequence[str] = ()
    seconds: float = 0


def summary(title: str, sentences: Sequence[str], cells: pd.DataFrame) -> str:
    """Markdown. The first sentence is the verdict, and the table's most telling rows come first."""
    verdict, *details = map(_as_markdown, sentences)
    blocks = [f"### {_as_markdown(title)}", f"**{verdict}**", "\n".join(f"- {line}" for line in details)]
    if len(cells):
        rows = [list(map(_as_markdown, row)) for row in (cells.columns, *cells.to_numpy()[:MOST_ROWS])]
        rows.insert(1, ["---"] * len(cells.columns))
        blocks.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
    if len(cells) > MOST_ROWS:
        blocks.append(f"The report lists {len(cells) - MOST_ROWS:,} more.")
    return "\n\n".join(block for block in blocks if block) + "\n"


def junit(command: str, cases: Sequence[Case], properties: Mapping[str, str], output: str = "") -> bytes:
    counts, seconds = Counter(case.status for case in cases), sum(case.seconds for case in cases)
    totals = {"tests": len(cases), "failures": counts["failed"], "errors": 0, "skipped": counts["not run"]}
    root = ElementTree.Element("testsuites")
    suite = _element(root, "testsuite", "", name=f"adequacy {command}", **totals, time=f"{seconds:.3f}")
    listed = _element(suite, "properties")
    for name, value in properties.items():
        _element(listed, "property", name=name, value=value)
    for case in cases:
        element = _element(suite, "testcase", classname=command, name=case.name, time=f"{case.seconds:.3f}")
        text = "\n".join(map(one_line, [case.message, *case.details]))
        if case.status != "passed":
            _element(element, "failure" if case.status == "failed" else "skipped", text, message=case.message)
        _element(element, "system-out", text)
    _element(suite, "system-out", output)
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True)


def _as_markdown(text: object) -> str:
    line = one_line(text).strip()
    line = line if len(line) <= MOST_CHARACTERS else f"{line[:MOST_CHARACTERS]}…"
    escaped = LIST_MARK.sub(r"\1\\\2", MARKUP.sub(r"\\\g<0>", line))
    return re.sub(r"@|#(?=\d)", rf"\g<0>{WORD_JOINER}", escaped)


def _element(parent: ElementTree.Element, tag: str, text: str = "", **values: object) -> ElementTree.Element:
    def legal(value: object) -> str:  # XML has no way to write control characters, nor these two
        return plain(value).translate({0xFFFE: r"\ufffe", 0xFFFF: r"\uffff"})

    element = ElementTree.SubElement(parent, tag, {key: legal(value) for key, value in values.items()})
    element.text = legal(text)
    return element
