"""What all workers have in common, and running tasks in this process. Large arguments are sent once."""

import multiprocessing
import pickle
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import torch

from ..data.errors import describe
from ..models.devices import machine_fault

Label = TypeVar("Label")
Task = tuple[Label, tuple[Any, ...]]

received: dict[str, Any] = {}  # in a worker: the shared values, by key
_one_at_a_time = threading.Lock()  # tasks seed global generators


@dataclass(frozen=True)
class Shared:
    """Stands for a value that the workers hold."""

    key: str


@dataclass(frozen=True)
class Failure:
    """The task's own code failed."""

    reason: str


@dataclass(frozen=True)
class Outage:
    """The machine failed, which says nothing about the task. The process may be unfit for another."""

    reason: str

    def error(self, label: object) -> OSError:
        return OSError(f"The run stopped at {label}. {self.reason} The same command resumes it.")


KILLED = Outage("Its workers keep being killed, most likely for lack of memory. Use fewer workers.")


def call(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """Run a task on one thread, so that its result does not depend on how many run beside it."""
    arguments = tuple(received[a.key] if isinstance(a, Shared) else a for a in arguments)
    with _one_at_a_time:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            return function(*arguments)
        except Exception as error:  # the user's code can raise anything
            return Outage(reason) if (reason := machine_fault(error)) else Failure(describe(error))
        finally:
            torch.set_num_threads(threads)


def receive(key: str, payload: bytes) -> None:
    received[key] = pickle.loads(payload)  # from the process that gives this worker its code, never a file


def allow_children() -> None:
    """Let a DataLoader in this worker start processes as it would in a script."""
    multiprocessing.current_process().daemon = False
    multiprocessing.set_start_method(None, force=True)


class Workers:
    """Runs the tasks in this process."""

    count = 1
    local = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def share(self, value: Any) -> Any:
        """Return what to put among a task's arguments in place of `value`."""
        return value

    def map(self, function: Callable[..., Any], tasks: Iterable[Task[Label]]) -> Iterator[tuple[Label, Any]]:
        """Yield each task's label with its result or its `Failure`, as they finish.

        A `Outage` that a fresh worker does not mend is raised.
        """
        for label, arguments in tasks:
            if isinstance(result := call(function, arguments), Outage):
                raise result.error(label)
            yield label, result
