"""The errors that callers are expected to handle."""

from collections.abc import Iterator
from contextlib import contextmanager

ONE_LABEL = "Several labels for one input are not supported."


class InputError(ValueError):
    """The user's input cannot be used. The message names the cause and, where there is one, the fix."""


class NotClassesError(InputError):
    """A table was read for classes, and holds the values of a regression."""


class DamagedFileError(InputError):
    """A file that adequacy wrote is cut short or was changed."""


class UndefinedError(Exception):
    """A proxy or a score has no value. The message becomes the reason that stands in its place."""


class NotApplicableError(Exception):
    """A fault would change nothing in this subject, or cannot reach what it changes."""


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


@contextmanager
def blamed_on_input(start: str) -> Iterator[None]:
    """The user's code, or a library on their file, can raise anything. The message gets this `start`."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{start} {describe(error)}") from error
