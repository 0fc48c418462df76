"""`adequacy gate`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from . import options
from .outcome import Outcome

REPORTS = ("gate.html", "gate.json", "summary.md", "junit.xml", "counterexamples.npz")


def gate(
    file: Annotated[Path, Argument(metavar="FILE.toml", help="The artifact, its test set and the limits.")],
    save_baseline: Annotated[
        bool, Option("--save-baseline", help="If the gate passes, compare later artifacts with this one.")
    ] = False,
    out: options.Out = None,
    as_json: options.Json = False,
) -> Outcome:
    """Check a served model, with its preprocessing, before release. Exits 1 if it fails."""
    from ..data.output_folder import OutputFolder

    folder = OutputFolder(out or options.default_out(f"gate-{file.stem}"), "gate", REPORTS)
    folder.clear()  # first of all, so that an earlier pass cannot stand for a run that breaks off
    from ..gate import run_gate
    from ..reports import gate as report

    result = run_gate(file, save_baseline=save_baseline)
    page = report.write(result, folder)
    return Outcome(result.to_dict(), lambda: report.show(result, page), result.passed)
