import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from distributed import Client
from small_subject import JOBS, PLAN, assert_same_table, finished, subject, wait_until

from adequacy.data import InputError
from adequacy.execution import cluster
from adequacy.studies import run_mutants


@pytest.fixture
def dask(tmp_path):
    """A real scheduler and two workers, which cannot import the subject's module."""
    with ExitStack() as processes:

        def start(*arguments):
            command = [
                Path(sys.executable).with_name("dask"),
                *arguments,
                "--host",
                "127.0.0.1",
                "--no-dashboard",
            ]
            command += ["--dashboard-address", "127.0.0.1:0"]
            environment = os.environ | {"PAUSE_PER_STEP": "0.02"}
            process = processes.enter_context(subprocess.Popen(command, cwd=tmp_path, env=environment))
            processes.callback(process.kill)
            return process

        file = tmp_path / "scheduler.json"
        start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        workers = [start("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
        with Client(address) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, workers


def test_a_cluster_that_loses_a_worker_gives_the_local_table(dask, tmp_path):
    address, workers = dask
    with ThreadPoolExecutor(1) as thread:
        table = thread.submit(run_mutants, subject(), tmp_path / "cluster", **PLAN, scheduler=address)
        wait_until(lambda: table.done() or len(finished(tmp_path / "cluster")) >= 3)
        workers[0].kill()
        done_by_then = len(finished(tmp_path / "cluster"))
    assert_same_table(table.result(), run_mutants(subject(), tmp_path / "local", **PLAN, workers=0))
    assert done_by_then < JOBS

    with cluster.ClusterWorkers(address) as rest, pytest.raises(OSError, match=r"out of memory.*Restart"):
        list(rest.map(bytearray, [("the task", (2**60,))]))


def test_an_absent_scheduler_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:  # ours, and not listening
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            run_mutants(subject(), tmp_path, **PLAN, scheduler=f"tcp://127.0.0.1:{reserved.getsockname()[1]}")
