"""A model whose answers can be worked by hand: class k's logit is 12 × the mean of colour channel k."""

import json

import numpy as np
import onnx
import pandas as pd
import pytest
import safetensors.torch
import torch
from onnx import TensorProto, helper, numpy_helper

from adequacy.data import ImageSet, save_set
from adequacy.gate import run_gate

NETWORK = """
import torch
from torch import nn

def build():
    return nn.Sequential(nn.AvgPool2d(4), nn.Flatten(), nn.Dropout(0.5), nn.Linear(3, 3, bias=False))

def after(change):
    model = build()
    model.register_forward_hook(lambda module, inputs, output: change(output))
    return model

pooled = lambda: nn.Sequential(nn.AdaptiveAvgPool2d(1), *build()[1:])
noisy = lambda: after(lambda logits: logits + 4 * torch.randn_like(logits))
unseeded = lambda: after(lambda logits: logits + torch.rand(3, generator=OWN))
nan = lambda: after(lambda logits: logits.index_fill(0, torch.tensor([0]), torch.nan))
softmax = lambda: after(lambda logits: logits.softmax(1))
OWN = torch.Generator()

def preprocess(pixels):
    return pixels[:, 1:5, 1:5].transpose(0, 3, 1, 2).astype("float32") / 255
"""
WEIGHTS = 12 * np.eye(3, dtype=np.float32)


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {as_toml(part)}" for key, part in value.items()) + "}"
    return json.dumps(value)


class Project:
    """A folder with 120 images of 6×6, and a gate file that each call writes anew."""

    def __init__(self, folder):
        self.folder = folder
        self.labels = np.arange(120) % 3
        self.site = np.where(np.arange(120) < 60, "north", "south").astype(object)
        (folder / "net.py").write_text(NETWORK)
        self.save_weights(WEIGHTS)
        self.save_images()
        np.savez(folder / "train.npz", images=self.images + 1, labels=self.labels)

    def save_images(self, shown=None, rows=slice(None), class_names=None):
        """`shown` is the class that each image looks like."""
        colours = 50 + 150 * np.eye(3, dtype=int)[self.labels if shown is None else shown]
        texture = (np.arange(120 * 108).reshape(120, 6, 6, 3) ** 2 % 1009) % 21 - 10
        self.images = (colours[:, None, None] + texture).astype(np.uint8)
        metadata = pd.DataFrame({"site": self.site})
        images = ImageSet(self.images, self.labels, metadata=metadata, class_names=class_names)
        (self.folder / "test.npz").unlink(missing_ok=True)
        save_set(images.take(rows), self.folder / "test.npz")

    def save_weights(self, weights):
        safetensors.torch.save_file({"3.weight": torch.tensor(weights)}, self.folder / "net.safetensors")

    def save_onnx(self, batch="batch", raw=False, noise=0.0, seed=None, weights=WEIGHTS, **saving):
        """The same model. With `raw` it takes uint8 NHWC."""
        nodes = [
            helper.make_node("Cast", ["x"], ["floats"], to=TensorProto.FLOAT),
            helper.make_node("ReduceMean", ["floats"], ["means"], axes=[1, 2] if raw else [2, 3], keepdims=0),
            helper.make_node("MatMul", ["means", "w"], ["plain"]),
            helper.make_node("RandomNormalLike", ["plain"], ["noise"], scale=noise, seed=seed),
            helper.make_node("Add", ["plain", "noise"], ["y"]),
        ]
        if not noise:
            nodes[3:] = [helper.make_node("Identity", ["plain"], ["y"])]
        kind = (TensorProto.UINT8, [batch, 4, 4, 3]) if raw else (TensorProto.FLOAT, [batch, 3, 4, 4])
        graph = helper.make_graph(
            nodes,
            "net",
            [helper.make_tensor_value_info("x", *kind)],
            [helper.make_tensor_value_info("y", TensorProto.FLOAT, [batch, 3])],
            [numpy_helper.from_array(weights.T / np.float32(255 if raw else 1), "w")],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
        onnx.save(model, self.folder / "net.onnx", **saving)
        return {"onnx": "net.onnx"}

    def model(self, name, **keys):
        return {"model": f"net.py:{name}", "weights": "net.safetensors", **keys}

    def write(self, **tables):
        tables = {"test": "test.npz", "artifact": self.model("build"), "preprocessing": {"crop": 4}} | tables
        lines = [f"{key} = {as_toml(value)}" for key, value in tables.items()]
        (self.folder / "gate.toml").write_text("\n".join(lines))
        return self.folder / "gate.toml"

    def run(self, save=False, **tables):
        """The checks by name. The whole result is kept as `result`."""
        self.result = run_gate(self.write(**tables), save_baseline=save)
        return {check.name: check for check in self.result.checks}

    def failures(self, **tables):
        return {name: c.message for name, c in self.run(**tables).items() if not (c.passed or c.blocked)}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
