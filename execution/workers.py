"""Run tasks in this process or in local worker processes. Large arguments are sent to each worker once."""

import os
import pickle
import signal
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import loky
import torch
from tqdm import tqdm

from ..data.errors import describe
from ..models.user_code import dumps

Label = TypeVar("Label")
Task = tuple[Label, tuple[Any, ...]]

ATTEMPTS = 3
ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"),
    # glibc would hand each batch's buffers back to the system, and fault them in again for the next.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",  # or loky replaces a worker that has grown by the shared values
}

received: dict[str, Any] = {}  # in a worker: the shared values, by key
_one_at_a_time = threading.Lock()  # tasks seed global generators


@dataclass(frozen=True)
class Shared:
    """Stands for a value that the workers hold."""

    key: str


@dataclass(frozen=True)
class Failure:
    reason: str


DEATH = Failure(f"its worker died {ATTEMPTS} times")


def call(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """Run a task on one thread, so that its result does not depend on how many run beside it."""
    arguments = tuple(received[a.key] if isinstance(a, Shared) else a for a in arguments)
    with _one_at_a_time:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            return function(*arguments)
        except Exception as error:  # the user's code can raise anything
            return Failure(describe(error))
        finally:
            torch.set_num_threads(threads)


def receive(key: str, payload: bytes) -> None:
    received[key] = pickle.loads(payload)  # from the process that gives this worker its code, never a file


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
        """Yield each task's label with its result or its `Failure`, as they finish."""
        for label, arguments in tasks:
            yield label, call(function, arguments)


class LocalWorkers(Workers):
    """One executor per process: a death then costs one task, and it is known which."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._payloads: dict[str, bytes] = {}
        self._processes = [_Process() for _ in range(count)]

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            process.stop()

    def share(self, value: Any) -> Shared:
        key = uuid.uuid4().hex
        self._payloads[key] = dumps(value)
        return Shared(key)

    def map(self, function: Callable[..., Any], tasks: Iterable[Task[Label]]) -> Iterator[tuple[Label, Any]]:
        waiting = iter(tasks)
        running: dict[Future, tuple[_Process, Task[Label], int]] = {}

        def start(process: _Process, task: Task[Label] | None, attempt: int = 1) -> None:
            if task is not None:
                running[process.submit(function, task[1], self._payloads)] = (process, task, attempt)

        for process in self._processes:
            start(process, next(waiting, None))
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                process, task, attempt = running.pop(future)
                died = isinstance(future.exception(), loky.BrokenProcessPool)
                if died:
                    process.stop()
                if died and attempt < ATTEMPTS:
                    start(process, task, attempt + 1)
                else:
                    yield task[0], DEATH if died else future.result()
                    start(process, next(waiting, None))


class _Process:
    """Starts with its first task."""

    def __init__(self) -> None:
        self._executor: loky.ProcessPoolExecutor | None = None
        self._holds: set[str] = set()

    def submit(self, function: Callable[..., Any], arguments: tuple, payloads: dict[str, bytes]) -> Future:
        if self._executor is None:
            self._executor = loky.ProcessPoolExecutor(
                1, initializer=_become_worker, initargs=(os.getpid(),), env=ENVIRONMENT
            )
        new = {
            a.key: payloads[a.key] for a in arguments if isinstance(a, Shared) and a.key not in self._holds
        }
        self._holds |= new.keys()
        try:
            return self._executor.submit(_receive_and_call, new, function, arguments)
        except loky.BrokenProcessPool:  # it died while idle
            self.stop()
            return self.submit(function, arguments, payloads)

    def stop(self) -> None:
        if self._executor is not None:
            self._executor.shutdown(kill_workers=True)
        self._executor, self._holds = None, set()


def _receive_and_call(payloads: dict[str, bytes], function: Callable[..., Any], arguments: tuple) -> Any:
    for key, payload in payloads.items():
        receive(key, payload)
    return call(function, arguments)


def _become_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which stops its workers
    os.dup2(2, 1)  # what the user's code prints must not end up in `--json` output
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a killed worker would leak

    def exit_when_orphaned() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=exit_when_orphaned, daemon=True).start()
