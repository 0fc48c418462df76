"""What a command hands back, and how that reaches standard output."""

import json
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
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
        with redirect_stdout(sys.stderr):
            outcome = job(**options)
        if options["as_json"]:
            print(json.dumps(outcome.data, allow_nan=False))
        else:
            outcome.show()
        if not outcome.passed:
            raise typer.Exit(1)

    return run
