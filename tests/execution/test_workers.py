import os
import signal

import pytest
import torch
from small_subject import PLAN, subject
from torch.utils.data import DataLoader

from adequacy.execution import local, run_mutants
from adequacy.execution.workers import Failure, Workers
from adequacy.models.devices import pick_device

ASSERT = "CUDA error: device-side assert triggered"


@pytest.fixture(scope="module")
def run():
    with local.LocalWorkers(1) as workers:
        yield lambda function: next(workers.map(lambda f: f(), [("the task", (workers.share(function),))]))[1]


def test_a_fault_is_tried_again_in_a_fresh_worker(run):
    first = run(os.getpid)
    assert run(lambda: 1 / 0) == Failure("ZeroDivisionError: division by zero")
    assert run(os.getpid) == first

    def broken_in_the_first():
        if os.getpid() == first:
            raise RuntimeError(ASSERT)
        return "done"

    assert run(broken_in_the_first) == "done"


def test_a_data_loader_may_have_workers(run):
    class Squares:
        def __len__(self):
            return 4

        def __getitem__(self, row):
            return row**2

    assert run(lambda: [int(each) for each in DataLoader(Squares(), num_workers=1)]) == [0, 1, 4, 9]


def test_a_worker_that_the_system_keeps_killing_stops_the_run(run, monkeypatch):
    monkeypatch.setattr(local, "ATTEMPTS", 1)
    with pytest.raises(OSError, match=r"stopped at the task.*lack of memory"):
        run(lambda: os.kill(os.getpid(), signal.SIGKILL))


def test_a_missing_device_is_not_the_tasks_failure():
    with pytest.raises(OSError, match="Device cuda:99 cannot be used"):
        list(Workers().map(pick_device, [("the task", ("cuda:99",))]))


def test_a_mutant_that_runs_out_of_memory_has_not_failed(tmp_path):
    def training(model, inputs, targets, seed):
        torch.empty(2**50 if len(inputs) < 20 else 1)

    with pytest.raises(OSError, match=r"instance 0 of delete_data=0.9\. The machine ran out of memory"):
        run_mutants(subject(training), tmp_path, **PLAN, workers=0)


def test_a_task_has_one_thread_whatever_the_caller_has():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        assert list(Workers().map(torch.get_num_threads, [("the task", ())])) == [("the task", 1)]
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)
