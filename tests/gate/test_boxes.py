"""Proofs over a box are sound: against dense sampling, and against violations too narrow to be sampled."""

from collections import Counter

import numpy as np
import onnx
import pandas as pd
import pytest
import torch
from onnx import helper, numpy_helper
from torch import nn

from adequacy.gate import run_gate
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


def test_a_slope_that_rounding_swamps_proves_nothing():
    def model(rows):  # in real numbers the logit is 3a, and in float32 it is a saw
        a = rows[:, :1]
        return torch.cat([0 * a, 3 * a + (a + 2.0**20) - 2.0**20 - a], 1)

    box = Claim(["a", "b"], np.zeros(2), np.ones(2), np.zeros(2, bool), 1, 1, 9, column=0)
    smooth = scores_of(lambda rows: model(rows.double()))  # so that the search cannot find the saw
    found = prove(box, smooth, record(model, torch.zeros(1, 2)))
    assert found.status == "unknown" and "rounding" in found.reason


COMPLEMENT = "z Sigmoid p; one p Sub q; q p Concat y"


@pytest.mark.parametrize(
    ("ending", "stored_as", "said"),
    [
        ("pair Softmax y", "float32", "Proven"),
        ("z Sigmoid y", "float32", "Proven"),
        (COMPLEMENT, "int64", "Proven"),
        ("pair Sigmoid y", "float32", "sigmoid that is not over the classes"),
        ("pair Softmax p; p tiny Sub q; q tiny Add y", "float32", "after a softmax"),
        ("z Sigmoid p; nearly p Sub q; q p Concat y", "float32", "after a softmax"),
        (
            "z tiny Mul small; small one Mul p; p Relu r; one r Sub q; q r Concat y",
            "float32",
            "final softmax",
        ),
        (COMPLEMENT, "float16", "neither float32"),
        ("x x Add twice; twice Cast floats; floats w MatMul u; u Sigmoid y", "int64", "on whole numbers"),
    ],
)
def test_only_an_onnx_file_that_is_understood_is_proven(tmp_path, ending, stored_as, said):
    nodes = []
    for step in f"x Cast a; a w MatMul z; z signs Mul pair; {ending}".split("; "):
        *taken, operator, made = step.split()
        options = {"Cast": {"to": 1}, "Concat": {"axis": 1}}.get(operator, {})
        nodes.append(helper.make_node(operator, taken, [made], **options))
    constants = {"w": [[12]], "signs": [-1, 1], "one": 1, "nearly": 0.9999, "tiny": 1e-4}
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(stored_as))
    graph = helper.make_graph(
        nodes,
        "net",
        [helper.make_tensor_value_info("x", kind, ["n", 1])],
        [helper.make_tensor_value_info("y", 1, None)],
        [numpy_helper.from_array(np.array(values, "f"), name) for name, values in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    onnx.save(model, tmp_path / "net.onnx")
    pd.DataFrame({"a": [-2, 2] * 10, "label": [0, 1] * 10}).to_csv(tmp_path / "test.csv", index=False)
    (tmp_path / "gate.toml").write_text(
        'test = "test.csv"\nartifact = {onnx = "net.onnx", returns = "probabilities"}\n'
        "forbidden.risk = {of_class = 1, above = 0.2, box = {a = [-2, -1]}}"
    )
    check = run_gate(tmp_path / "gate.toml").checks[-1]
    assert said in check.message and check.passed == (said == "Proven")
