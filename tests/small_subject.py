"""A subject that trains in milliseconds. As a script, it is a run that tests can interrupt."""

import os
import signal
import sys
import time

import numpy as np
from torch import nn

from adequacy.data.examples import Examples
from adequacy.models import Recipe
from adequacy.mutation import Subject

MUTANTS = "change_labels=0.5,delete_data=0.9,activation=sigmoid,weight_fuzz=0.6"
PLAN = {"mutants": MUTANTS, "instances": 3, "originals": 4, "device": "cpu"}
JOBS = 4 + 4 * 3


def blobs(seed, count=120):
    labels = np.arange(count) % 3
    return Examples(np.eye(3)[labels] * 2 + np.random.default_rng(seed).normal(size=(count, 3)), labels)


class Net(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Linear(3, 8), nn.ReLU(), nn.Linear(8, 3))

    def forward(self, inputs):
        if self.training:  # slow enough to be interrupted, when a test asks for that
            time.sleep(float(os.getenv("PAUSE_PER_STEP", "0")))
        return super().forward(inputs)


def subject(recipe=None, network=Net):
    return Subject(blobs(0), blobs(1), network, recipe or Recipe(epochs=3, batch_size=20, learning_rate=0.05))


def assert_same_table(first, second):
    np.testing.assert_equal((first.originals, first.predictions), (second.originals, second.predictions))
    assert [vars(m) | {"seconds": 0} for m in first.mutants] == [
        vars(m) | {"seconds": 0} for m in second.mutants
    ]


def finished(folder):
    """Each weights file with the time at which it was written."""
    return {path.name: path.stat().st_mtime_ns for path in (folder / "weights").glob("*.safetensors")}


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


if __name__ == "__main__":
    from adequacy.studies import run_mutants

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore Ctrl-C
    run_mutants(subject(), sys.argv[1], **PLAN, workers=int(sys.argv[2]))
