"""The manual's commands and examples run, and print what it says."""

import doctest
import importlib
import inspect
import json
import re
import runpy
import shlex
from pathlib import Path

import pytest

from adequacy.mutation.operators import OPERATORS
from adequacy.studies import load_study
from adequacy.studies.recordings import records

ROOT = Path(__file__).parents[1]
PACKAGES = ("data", "models", "proxies", "corner_cases", "mutation", "studies", "assessment", "gate")
PUBLIC = {
    name: getattr(module, name)
    for module in (importlib.import_module(f"adequacy.{package}") for package in PACKAGES)
    for name in module.__all__
}
FUNCTIONS = {name: each for name, each in PUBLIC.items() if inspect.isfunction(each)}
FIGURE = r"(?<![\w.])\d+(?:[.,]\d+)*"


def is_among(line, printed, tolerance):
    """Whether its words were printed, with figures that are within this share of the printed ones."""
    line, printed = " ".join(line.split()), " ".join(printed.split())
    pattern = f"({FIGURE})".join(map(re.escape, re.split(FIGURE, line)))

    def values(figures):
        return [float(each.replace(",", "")) for each in figures]

    shown = pytest.approx(values(re.findall(FIGURE, line)), rel=tolerance, abs=0)
    return any(values(found.groups()) == shown for found in re.finditer(pattern, printed))


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_commands(page, adequacy, tmp_path):
    printed, tolerance, compared = "", 0, 0
    for language, block in re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text(), re.S):
        for line in block.splitlines():
            program, *arguments = shlex.split(line, comments=True) if language == "sh" else [language]
            if program == "text":
                assert is_among(line, printed, tolerance), f"{line}\nis not in\n{printed}"
                compared += 1
            elif program == "python" and language == "sh":
                runpy.run_path(str(ROOT / arguments[0]))
            elif program == "adequacy":
                arguments = [each.replace("examples/", f"{ROOT}/examples/") for each in arguments]
                result = adequacy(*arguments)
                assert result.status == ("exits with 1" in line), result.err
                # A recording's figures are exact, but another processor trains slightly different models.
                printed, tolerance = result.out, 0 if arguments[0] in ("study", "proxies") else 0.25
    assert compared >= 5


def test_the_figures_on_proxies_are_those_of_the_recordings():
    script = runpy.run_path(str(ROOT / "benchmarks/findings.py"))
    studies = {name: load_study(name) for name in records()}
    pages = {
        "docs/findings.md": script["findings_tables"](studies),
        "docs/paper.md": script["paper_tables"](),
        "README.md": [script["readme_table"](studies)],
    }
    for page, tables in pages.items():
        for table in tables:
            assert script["markdown"](table) in (ROOT / page).read_text()


def test_the_notebook():
    cells, names = json.loads((ROOT / "docs/tutorial.ipynb").read_text())["cells"], {}
    for cell in (cell for cell in cells if cell["cell_type"] == "code"):
        exec("".join(cell["source"]), names)
    assert (names["harmless"].verdict, names["faulty"].verdict) == ("within noise", "worse")


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_public_function_explains_its_parameters_and_its_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    function, known = FUNCTIONS[name], set(OPERATORS)
    titles = " ".join(re.findall(r"(?m)^(\S.*)\n    ", inspect.getdoc(function)))
    assert set(inspect.signature(function).parameters) <= set(re.findall(r"\w+", titles))
    (example,) = doctest.DocTestFinder().find(function)
    assert example.examples
    failed = doctest.DocTestRunner().run(example).failed
    for added in set(OPERATORS) - known:
        del OPERATORS[added]
    assert not failed
