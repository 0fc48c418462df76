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

ROOT = Path(__file__).parents[1]
PACKAGES = ("data", "models", "proxies", "corner_cases", "mutation", "studies", "assessment", "gate")
PUBLIC = {
    name: getattr(module, name)
    for module in (importlib.import_module(f"adequacy.{package}") for package in PACKAGES)
    for name in module.__all__
}
FUNCTIONS = {name: each for name, each in PUBLIC.items() if inspect.isfunction(each)}


def without_figures(text):
    """Another processor trains slightly different models."""
    return re.sub(r"\d[\d.,]*\d|\d", "#", text)


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_commands(page, adequacy, tmp_path):
    printed, compared = "", 0
    for language, block in re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text(), re.S):
        for line in block.splitlines():
            program, *arguments = shlex.split(line, comments=True) if language == "sh" else [language]
            if program == "text":
                assert without_figures(line.strip()) in without_figures(printed)
                compared += 1
            elif program == "python" and language == "sh":
                runpy.run_path(str(ROOT / arguments[0]))
            elif program == "adequacy":
                arguments = [each.replace("examples/", f"{ROOT}/examples/") for each in arguments]
                result = adequacy(*arguments)
                assert result.status == ("exits with 1" in line), result.err
                printed += result.out
    assert compared >= 5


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
