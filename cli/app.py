"""The commands, and the exit status."""

import logging
import sys
import traceback
from collections.abc import Sequence

import typer

from .assess import assess
from .corner_cases import corner_cases
from .outcome import command
from .validate import validate

BAD_INPUT, OUR_FAULT = 2, 3

app = typer.Typer(
    help="How good is a neural network's test set?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.callback()(lambda: None)
app.command()(command(assess))
app.command()(command(corner_cases))
app.command()(command(validate))


def main(arguments: Sequence[str] | None = None) -> None:
    from ..reports.text import plain

    class Messages(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            print(plain(record.getMessage()), file=sys.stderr)

    log = logging.getLogger("adequacy")
    log.handlers, log.propagate = [Messages()], False
    log.setLevel(logging.INFO)
    try:
        app(args=arguments, prog_name="adequacy")
    except Exception as error:
        from ..data.errors import InputError

        if isinstance(error, InputError | OSError):
            log.error("Error: %s", error)
            sys.exit(BAD_INPUT)
        traceback.print_exc()
        sys.exit(OUR_FAULT)  # Python's own 1 would read as a missed threshold
