"""How often the image example's gate fails a harmless retraining, and a worse model.

python benchmarks/gate_retrainings.py DIR [--count 30]
"""

import argparse
import json
import runpy
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import torch

from adequacy.data import load_set
from adequacy.gate import run_gate

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--count", type=int, default=30, help="harmless models; a third as many of each fault")
arguments = parser.parse_args()
folder, example = arguments.folder, runpy.run_path(Path(__file__).parents[1] / "examples/gate/prepare.py")
if not (folder / "baseline.json").exists():
    example["main"](folder)
train = load_set("digits:train")
inputs, labels = example["serve"](train), torch.tensor(train.labels)

FAULTS = {  # which training inputs are kept, by a uniform draw for each
    "harmless": lambda draws: draws >= 0,
    "a quarter of the data": lambda draws: draws < 0.25,
    "a tenth of class 8": lambda draws: (train.labels != 8) | (draws < 0.1),
}
# Mutants and floors judge the gate and the test set, not the model.
with_compare = (folder / "good.toml").read_text().partition("[mutants]")[0]


def candidate(fault: str, seed: int) -> str:
    path = folder / f"{fault} {seed}.onnx"
    if not path.exists():
        kept = FAULTS[fault](np.random.default_rng(seed).random(len(labels)))
        weights, graph = (
            example["fit"](inputs[kept], labels[kept], seed).state_dict(),
            onnx.load(folder / "float.onnx"),
        )
        for tensor in graph.graph.initializer:
            if tensor.name in weights:
                tensor.CopyFrom(onnx.numpy_helper.from_array(weights[tensor.name].numpy(), tensor.name))
        example["quantise"](graph, path, inputs)
    return path.name


reseeds = json.dumps([candidate("harmless", seed) for seed in range(1001, 1005)])
GATES = {
    "no reseed": with_compare,
    "four reseeds": with_compare.replace("[compare]", f"[compare]\nreseeds = {reseeds}"),
}
for fault in FAULTS:
    seeds = range(1, 1 + (arguments.count if fault == "harmless" else arguments.count // 3))
    for name, text in GATES.items():
        failed, by_check, accuracies = 0, Counter(), []
        for seed in seeds:
            (folder / "candidate.toml").write_text(text.replace("int8.onnx", candidate(fault, seed)))
            result = run_gate(folder / "candidate.toml")
            failed += not result.passed
            by_check.update(check.name for check in result.checks if not check.passed)
            accuracies += [check.rows[0]["now"] for check in result.checks if check.name == "compare"]
        mean = f", at a mean accuracy of {np.mean(accuracies):.1%}" if accuracies else ""
        print(f"{fault}, {name}: {failed} of {len(seeds)} fail{mean}. {dict(by_check)}", flush=True)
