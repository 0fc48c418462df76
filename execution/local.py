"""Run tasks in worker processes on this machine."""

import multiprocessing
import os
import signal
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

import loky
from tqdm import tqdm

from ..models.user_code import dumps
from .workers import KILLED, Failure, Label, Outage, Shared, Task, Workers, allow_children, call, receive

ATTEMPTS = 3
DEATH = Failure(f"its worker died {ATTEMPTS} times")
ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"),
    # glibc would hand each batch's buffers back to the system, and fault them in again for the next.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",  # or loky replaces a worker that has grown by the shared values
}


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
                result = _result(future)
                if result is DEATH or isinstance(result, Outage):
                    process.stop()
                    if attempt < ATTEMPTS:
                        start(process, task, attempt + 1)
                        continue
                if isinstance(result, Outage):
                    raise result.error(task[0])
                yield task[0], result
                start(process, next(waiting, None))


def _result(future: Future) -> Any:
    try:
        return future.result()
    except loky.BrokenProcessPool as error:  # only its message has the exit code
        return KILLED if "SIGKILL" in str(error) else DEATH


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
    allow_children()

    def exit_when_orphaned() -> None:
        if os.name == "nt" and (process := multiprocessing.parent_process()):
            process.join()  # there getppid() never changes; elsewhere loky gives nothing to wait on
        else:
            while os.getppid() == parent:
                time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=exit_when_orphaned, daemon=True).start()
