"""Proofs over a box are sound: against dense sampling, and against violations too narrow to be sampled."""

from collections import Counter

import numpy as np
import pytest
import torch
from torch import nn

from adequacy.gate.verifier.boxes import Claim, prove
from adequacy.gate.verifier.graph import record

GRID = np.stack(np.meshgrid(*[np.linspace(0, 1, 201)] * 2, indexing="ij"), -1).reshape(-1, 2)


def scores_of(model):
    return lambda rows: model(torch.tensor(rows).float()).double().softmax(1).detach().numpy()


def verdict(model, sign, seconds=20, **claim):
    box = Claim(["a", "b"], np.zeros(2), np.ones(2), np.zeros(2, bool), 1, sign, seconds, **claim)
    return prove(box, scores_of(model), record(model, torch.zeros(1, 2)))


def test_verdicts_agree_with_dense_sampling():
    seen = Counter()
    for seed in range(12):
        torch.manual_seed(seed)
        model = nn.Sequential(nn.Linear(2, 6), nn.ReLU(), nn.Linear(6, 2)).eval()
        scores = scores_of(model)(GRID)[:, 1]
        for sign in (1, -1):
            found = verdict(model, sign, column=0)
            falls = (sign * np.diff(scores.reshape(201, 201), axis=0)).min() < -1e-6
            assert found.status == ("falsified" if falls else "proven")
            seen[found.status] += 1
            if falls:
                first, second = scores_of(model)(found.rows)[:, 1]
                assert (sign * (first - second) > 0, found.rows[0, 0] < found.rows[1, 0]) == (True, True)
            highest = (sign * scores).max()
            assert verdict(model, sign, limit=highest + 0.002).status == "proven"
            assert verdict(model, sign, limit=highest - 0.002).status == "falsified"
    assert min(seen["proven"], seen["falsified"]) >= 3


def spiked(width=2e-5):
    """The logit is a - 4, but for a spike of 8 at a = 0.3."""
    model = nn.Sequential(nn.Linear(2, 4), nn.ReLU(), nn.Linear(4, 2)).eval()
    slope = 8 / width
    model[0].weight.data = torch.tensor([[1.0, 0]] * 4)
    model[0].bias.data = -torch.tensor([0, 0.3 - width, 0.3, 0.3 + width])
    model[2].weight.data = torch.tensor([[0, 0, 0, 0], [1, slope, -2 * slope, slope]])
    model[2].bias.data = torch.tensor([0, -4.0])
    return model


@pytest.mark.parametrize("claim", [{"column": 0}, {"limit": 0.5}])
def test_a_planted_spike_is_never_proven_away(claim):
    assert verdict(spiked(), 1, seconds=2, **claim).status != "proven"


def test_a_time_out_is_unknown():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(2, 6), nn.ReLU(), nn.Linear(6, 2)).eval()
    assert verdict(model, 1, seconds=1e-9, limit=0.99)[:2] == ("unknown", "timed out after 1e-09 s")
