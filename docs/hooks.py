"""What MkDocs needs to generate the reference."""

import inspect
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import Any

from mkdocs.plugins import event_priority

from adequacy.mutation.operators import OPERATORS

ROOT = Path(__file__).parents[1]


@event_priority(100)  # mkdocstrings ignores a search path that does not exist when it is configured.
def on_config(config: Any) -> None:
    """mkdocstrings finds a package by its folder's name, and this one is the checkout itself."""
    shutil.rmtree(target := ROOT / "build/source", ignore_errors=True)
    for package in tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]:
        (folder := target.joinpath(*package.split("."))).mkdir(parents=True)
        for source in ROOT.joinpath(*package.split(".")[1:]).glob("*.py"):
            shutil.copy(source, folder)


def on_page_markdown(markdown: str, **_: Any) -> str:
    rows = (
        f"| {each.stage} | `{name}` | {', '.join(map(str, each.settings))} | "
        f"{' '.join(str(inspect.getdoc(each.apply)).split())} |"
        for name, each in sorted(OPERATORS.items(), key=lambda item: item[1].stage)
    )
    table = "\n".join(["| Stage | Operator | Settings, mild to harsh | Effect |", "|---|---|---|---|", *rows])
    if "<!-- commands -->" in markdown:
        command = [sys.executable, "-m", "typer", "adequacy.cli.app", "utils", "docs", "--name", "adequacy"]
        commands = subprocess.check_output(command, text=True)
        return markdown.replace("<!-- commands -->", commands.partition("\n")[2])
    return markdown.replace("<!-- operators -->", table)
