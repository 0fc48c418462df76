import logging
import os
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
import small_subject
import torch
from small_subject import JOBS, MUTANTS, PLAN, assert_same_table, blobs, finished, subject, wait_until
from torch import nn

from adequacy.data import InputError
from adequacy.data.examples import Examples
from adequacy.models import Recipe
from adequacy.mutation import Subject
from adequacy.studies import run_mutants


def run(folder, subject_=None, **changes):
    return run_mutants(subject_ or subject(), folder, **PLAN | {"workers": 0} | changes)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return run(tmp_path_factory.mktemp("undisturbed"))


def test_instances_learn_and_differ(undisturbed):
    assert (undisturbed.originals == undisturbed.targets).mean() > 0.8
    assert len(np.unique(undisturbed.originals, axis=0)) > 1
    assert [len(rows) for rows in undisturbed.predictions.values()] == [3] * 4


def test_only_new_work_is_done(tmp_path, caplog):
    run(tmp_path)
    before = finished(tmp_path)
    with caplog.at_level(logging.INFO):
        table = run(tmp_path, pool=blobs(2, 50))
    assert f"Resuming: {JOBS} of {JOBS}" in caplog.text
    assert (finished(tmp_path), table.originals.shape) == (before, (4, 50))
    run(tmp_path, mutants=f"epochs=0.5,{MUTANTS}", instances=4)
    assert before.items() <= finished(tmp_path).items()
    assert len(finished(tmp_path)) == 4 + 5 * 4


@pytest.mark.parametrize(
    "other",
    [
        subject(Recipe(epochs=2)),
        subject(network=lambda: nn.Sequential(nn.Linear(3, 8), nn.ELU(), nn.Linear(8, 3))),
        Subject(blobs(5), blobs(1), small_subject.Net, subject().recipe),
    ],
    ids=["recipe", "network", "data"],
)
def test_another_subject_is_never_served_these_weights(tmp_path, other):
    run(tmp_path, mutants=[])
    run(tmp_path, other, mutants=[])
    assert len(finished(tmp_path)) == 8


def test_a_setting_that_the_factory_reads_from_a_file_counts(tmp_path):
    def network():
        model = small_subject.Net()
        model.temperature = float((tmp_path / "setting").read_text())
        return model

    for setting in ("1", "2", "2"):
        (tmp_path / "setting").write_text(setting)
        run(tmp_path, subject(network=network), mutants=[])
    assert len(finished(tmp_path)) == 8


def test_damaged_files_are_made_again(tmp_path, undisturbed):
    run(tmp_path)
    cut, flipped = sorted((tmp_path / "weights").iterdir())[:2]
    cut.write_bytes(cut.read_bytes()[:-10])
    flipped.write_bytes(flipped.read_bytes()[:-1] + b"\x7f")
    next((tmp_path / "predictions").iterdir()).write_bytes(b"")
    before = finished(tmp_path)
    assert_same_table(run(tmp_path), undisturbed)
    assert {name for name, _ in finished(tmp_path).items() - before.items()} == {cut.name, flipped.name}


def own_training(model, inputs, targets, seed):
    if len(inputs) < 20:
        raise ValueError("too few examples")
    optimiser = torch.optim.SGD(model.parameters(), lr=0.5)
    for _ in range(30):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(inputs), targets).backward()
        optimiser.step()


def test_an_own_training_function_and_every_kind_of_mutant(tmp_path):
    names = "change_labels=0.05,delete_data=0.9,epochs=0.5,weight_init=zeros,weight_fuzz=1e38"
    records = {m.name: m for m in run(tmp_path, subject(own_training), mutants=names).mutants}
    assert {name: record.status for name, record in records.items()} == {
        "change_labels=0.05": "scored",
        "delete_data=0.9": "failed",
        "epochs=0.5": "not applicable",
        "weight_init=zeros": "trivial",
        "weight_fuzz=1e+38": "trivial",
    }
    assert records["delete_data=0.9"].reason == "ValueError: too few examples"
    assert records["weight_fuzz=1e+38"].reason == "it diverged"


def test_the_callers_generators_are_left_alone(tmp_path):
    torch_state, numpy_state = torch.get_rng_state(), np.random.get_state()
    run(tmp_path)
    assert torch.equal(torch.get_rng_state(), torch_state)
    np.testing.assert_equal(np.random.get_state(), numpy_state)


SINGLE = nn.Linear(3, 3)


class UnsavedProjection(nn.Linear):
    def __init__(self):
        super().__init__(3, 3)
        self.register_buffer("projection", torch.randn(3, 3), persistent=False)

    def forward(self, rows):
        return super().forward(rows @ self.projection)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (subject(network=lambda: SINGLE), "same model each time"),
        (subject(network=UnsavedProjection), "random values that its state_dict leaves out"),
        (subject(network=lambda: nn.Linear(4, 3)), "failed on the training inputs"),
        (subject(network=lambda: nn.Linear(3, 2)), "no output for label 2"),
        (Subject(*[Examples(np.ones((9, 3)), np.ones(9))] * 2, small_subject.Net), "pass integer targets"),
        (subject(lambda *_: 1 / 0), "unmutated subject failed: ZeroDivisionError"),
    ],
)
def test_a_broken_subject_gets_one_error(tmp_path, wrong, message):
    with pytest.raises(InputError, match=message):
        run(tmp_path, wrong)


def test_a_dead_worker_loses_nothing(tmp_path, undisturbed, monkeypatch):
    monkeypatch.setenv("PAUSE_PER_STEP", "0.01")
    with ThreadPoolExecutor(1) as thread:
        table = thread.submit(run, tmp_path, workers=2)
        wait_until(lambda: len(finished(tmp_path)) >= 2)
        next(
            child for child in psutil.Process().children() if "LokyProcess" in " ".join(child.cmdline())
        ).kill()
    assert_same_table(table.result(), undisturbed)


def start(folder, workers, **options):
    environment = os.environ | {"PAUSE_PER_STEP": "0.02"}
    return subprocess.Popen(
        [sys.executable, small_subject.__file__, folder, str(workers)], env=environment, **options
    )


@pytest.mark.parametrize("how", ["kill -9", "Ctrl-C"])
def test_an_interrupted_run_resumes(tmp_path, undisturbed, how):
    with start(tmp_path, 1, process_group=0) as process:
        wait_until(lambda: len(finished(tmp_path)) >= 3)
        children = psutil.Process(process.pid).children()
        if how == "Ctrl-C":
            os.killpg(process.pid, signal.SIGINT)
        else:
            process.kill()
    wait_until(lambda: not any(c.is_running() and c.status() != psutil.STATUS_ZOMBIE for c in children), 30)
    before = finished(tmp_path)
    assert len(before) < JOBS
    assert_same_table(run(tmp_path), undisturbed)
    assert before.items() < finished(tmp_path).items()


def test_a_full_disk_loses_nothing(tmp_path, undisturbed):
    run(tmp_path, mutants=[])
    before = finished(tmp_path)
    with start(tmp_path, 0, stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: len(finished(tmp_path)) > len(before))
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (100, 100))  # writes now fail part-way
        assert "File too large" in process.communicate()[1]
    assert sorted(path.name for path in (tmp_path / "weights").iterdir()) == sorted(finished(tmp_path))
    assert_same_table(run(tmp_path), undisturbed)
    assert before.items() < finished(tmp_path).items()


def test_a_second_run_on_one_folder_waits(tmp_path, undisturbed, caplog):
    with start(tmp_path, 0) as process, caplog.at_level(logging.INFO):
        wait_until(lambda: finished(tmp_path))
        assert_same_table(run(tmp_path), undisturbed)
    assert process.returncode == 0
    assert "Another run is using" in caplog.text
    assert f"Resuming: {JOBS} of {JOBS}" in caplog.text
