"""What a command hands back, and how that reaches standard output."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import wraps
from typing import Any

import typer


@dataclass(frozen=True)
class Outcome:
    data: dict[str, Any]  # printed under --json
    show: Callable[[], None]  # called otherwise
    passed: bool = True


def command(job: Callable[..., Outcome]) -> Callable[..., None]:
    """`job` takes `as_json: options.Json`. Whatever it or the user's code prints goes to standard error."""

    @wraps(job)
    def run(**options: Any) -> None:
        from ..data.progress import signs_of_life

        with _output_to_stderr(), signs_of_life():
            outcome = job(**options)
        if options["as_json"]:
            print(json.dumps(outcome.data, allow_nan=False))
        else:
            outcome.show()
        if not outcome.passed:
            raise typer.Exit(1)

    return run


@contextmanager
def _output_to_stderr() -> Iterator[None]:
    """That of native libraries and child processes too."""
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)
