"""Run tasks on a Dask cluster. The workers need adequacy installed, and no disk in common with anyone."""

import logging
import multiprocessing
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import suppress
from itertools import islice
from typing import Any

from distributed import Client, KilledWorker, WorkerPlugin

from ..data.errors import InputError
from ..models.user_code import dumps
from .workers import KILLED, Label, Outage, Shared, Task, Workers, allow_children, call, receive, received

log = logging.getLogger(__name__)
CONNECT_SECONDS = 10


class ClusterWorkers(Workers):
    local = False

    def __init__(self, scheduler: str) -> None:
        try:
            self._client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {scheduler}: {error}") from error
        self._plugins: list[str] = []
        self.count = max(1, self._worker_count())

    def __exit__(self, *_: object) -> None:
        if self._client.status == "running":
            with suppress(OSError):
                for name in self._plugins:
                    self._client.unregister_worker_plugin(name)
        self._client.close()

    def share(self, value: Any) -> Shared:
        """A plugin, unlike scattered data, also reaches workers that join late or are restarted."""
        key = f"adequacy-{uuid.uuid4().hex}"
        self._client.register_plugin(_Holder(key, dumps(value)), name=key)
        self._plugins.append(key)
        return Shared(key)

    def map(self, function: Callable[..., Any], tasks: Iterable[Task[Label]]) -> Iterator[tuple[Label, Any]]:
        if not self._worker_count():
            log.info("Waiting for a worker to join the cluster.")
        executor = self._client.get_executor(pure=False)
        waiting = iter(tasks)
        running: dict[Future, Label] = {}
        while True:
            # A task may carry a model's weights, so only a few wait at the scheduler.
            room = 2 * max(1, self._worker_count()) - len(running)
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # "sending large graph"
                for label, arguments in islice(waiting, max(0, room)):
                    running[executor.submit(_Call(function, arguments))] = label
            if not running:
                return
            for future in wait(running, timeout=2, return_when=FIRST_COMPLETED).done:
                label = running.pop(future)
                yield label, _result(future, label)

    def _worker_count(self) -> int:
        if self._client.status != "running":
            raise ConnectionError("The Dask scheduler has gone away")
        return len(self._client.nthreads())  # pyright: ignore[reportArgumentType]


def _result(future: Future, label: object) -> Any:
    """The workers are not ours to restart, so a fault stops the run."""
    try:
        result = future.result()
    except KilledWorker as error:  # Dask has tried it on several, and does not say how they ended
        raise KILLED.error(label) from error
    except CancelledError as error:
        raise ConnectionError("The Dask scheduler has gone away") from error
    if isinstance(result, Outage):
        raise Outage(f"{result.reason} Restart the cluster's workers.").error(label)
    return result


class _Call:
    """Keeps the arguments opaque: Dask would take tuples and dataclasses apart, looking for its own tasks."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self.__name__ = function.__name__
        self.function, self.arguments = function, arguments

    def __call__(self) -> Any:
        return call(self.function, self.arguments)


class _Holder(WorkerPlugin):
    def __init__(self, key: str, payload: bytes) -> None:
        self.key, self.payload = key, payload

    def setup(self, worker: Any) -> None:
        if multiprocessing.parent_process():  # a nanny's child, which is a daemon
            allow_children()
        receive(self.key, self.payload)

    def teardown(self, worker: Any) -> None:
        received.pop(self.key, None)
