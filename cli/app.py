"""The commands, and the exit status."""

import io
import logging
import sys
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

import typer

from .. import __version__
from ..reports.text import plain
from . import study
from .assess import assess
from .compare import FileLists, compare
from .corner_cases import corner_cases
from .gate import gate
from .outcome import command
from .proxies import benchmark, proxies
from .select import select
from .validate import validate

BAD_INPUT, OUR_FAULT = 2, 3
NOT_IN_LITE = ("albumentations", "cloudpickle", "cv2", "loky", "torch", "torchvision")

app = typer.Typer(
    help="Would this test set notice a worse model, and what would it take?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for job in (study.demo, assess, compare, corner_cases, validate, select, gate, proxies, benchmark):
    # The default help cuts the sentence off.
    app.command(short_help=job.__doc__, cls=FileLists if job is compare else None)(command(job))
studies = typer.Typer(help="Measure which proxy tracks the mutation score.", no_args_is_help=True)
for job in (study.run, study.report):
    studies.command(short_help=job.__doc__)(command(job))
app.add_typer(studies, name="study")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"adequacy {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows is cp1252, which has no ρ
        sys.stdout.reconfigure(errors="backslashreplace")
    with _messages_on_stderr() as log:
        try:
            app(args=arguments, prog_name="adequacy")
        except Exception as error:
            from ..data.errors import InputError

            fault = _lacking_library(error) or _machine_fault(error)
            if fault or isinstance(error, InputError | OSError):
                log.error("Error: %s", fault or error)
                sys.exit(BAD_INPUT)
            traceback.print_exc()
            sys.exit(OUR_FAULT)  # Python's own 1 would read as a missed threshold


def _lacking_library(error: BaseException | None) -> str | None:
    while error and not isinstance(error, ModuleNotFoundError):
        error = error.__cause__  # the user's own model may be what imports it
    if error and (name := (error.name or "").partition(".")[0]) in NOT_IN_LITE:
        return (
            f"This needs {name}, which adequacy-lite leaves out. Install the whole from adequacy's folder: "
            "pip uninstall -y adequacy-lite && pip install ."
        )
    return None


def _machine_fault(error: Exception) -> str | None:
    if isinstance(error, OSError) or not sys.modules.get("torch"):  # no message waits for that import
        return "The machine ran out of memory." if isinstance(error, MemoryError) else None
    from ..models.devices import machine_fault

    return machine_fault(error)


@contextmanager
def _messages_on_stderr() -> Iterator[logging.Logger]:
    log, handler = logging.getLogger("adequacy"), _PlainHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: log.warning("Warning: %s", message)
            yield log
    finally:
        log.removeHandler(handler)


class _PlainHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(plain(record.getMessage()), file=sys.stderr)
