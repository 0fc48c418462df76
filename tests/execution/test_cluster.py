import json
import os
import socket
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest
from distributed import Client
from small_subject import JOBS, PLAN, assert_same_table, finished, subject, wait_until

from adequacy.data import InputError
from adequacy.execution import cluster
from adequacy.studies import load_study, run_mutants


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


OWN_CODE = """
import albumentations as A
from adequacy.mutation import operator

def count(train, test): return 2 * len(test)
def broken(train, test): raise KeyError("oops")

@operator("data", 0.1)
def first_rows(examples, share, rng): return examples.take(slice(int(share * len(examples))))

negative = A.InvertImg()
"""
OWN_STUDY = """
train = "digits:train"
test = "digits:test"
model = "adequacy.models:tiny_convnet"
recipe = { epochs = 3, learning_rate = 0.01, batch_size = 64 }
proxies = ["mine.py:count", "mine.py:broken", "size"]
mutants = ["mine.py:first_rows", "change_labels=0.5", "delete_data=0.6"]
corruptions = ["mine.py:negative"]
instances = 2
originals = 3
sets = 20
resamples = 10
corner_cases = 5
"""


@pytest.mark.filterwarnings("ignore:The proxy broken raised")
def test_ones_own_code_runs_on_a_cluster_and_again_when_it_changes(dask, adequacy, tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "mine.toml").write_text(OWN_STUDY)

    def run(code, *where):
        (project / "mine.py").write_text(code)
        result = adequacy("study", "run", "project/mine.toml", "--out", "study", "--json", *where)
        assert result.status == 0, result.err
        study = load_study("study")
        assert study.results["paper_points"]["broken"].isna().all()
        points = pd.concat([study.results["points"], study.results["varied_points"]])
        return json.loads(result.out)["trainings"]["reused"], set(points["count"] / points["size"]), study

    reused, factors, study = run(OWN_CODE, "--scheduler", dask[0])
    assert (reused, factors) == (0, {2})
    assert "first_rows=0.1" in study.table.predictions
    assert run(OWN_CODE.replace("2 * len", "30 * len"), "--workers", 1)[:2] == (9, {30})
    with zipfile.ZipFile("study/study.zip") as stored:
        assert not any(b"mine.py" in stored.read(name) for name in stored.namelist())


def test_an_absent_scheduler_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:  # ours, and not listening
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            run_mutants(subject(), tmp_path, **PLAN, scheduler=f"tcp://127.0.0.1:{reserved.getsockname()[1]}")
