"""python examples/gate/prepare.py DIR

Trains a small model on `digits`, saves its float ONNX export as the baseline, and writes three gate files
for int8 candidates: good.toml, bad-preprocessing.toml and bad-class.toml.
"""

import logging
import os
import sys
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import pandas as pd
import torch
from onnxruntime import quantization
from torch import nn

from adequacy.data import ImageSet, load_set, save_set
from adequacy.gate import run_gate

DAMAGED_CLASS = 7


def serve(images: ImageSet) -> torch.Tensor:
    """What [preprocessing] in gate.toml describes."""
    return (torch.tensor(images.images).permute(0, 3, 1, 2)[..., 2:26, 2:26] / 255 - 0.3) / 0.35


def fit(inputs: torch.Tensor, labels: torch.Tensor, seed: int = 0) -> nn.Module:
    torch.manual_seed(seed)
    model = nn.Sequential(
        nn.Conv2d(1, 16, 6, stride=3),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(784, 48),
        nn.ReLU(),
        nn.Linear(48, 10),
    )
    optimiser = torch.optim.Adam(model.parameters())
    for epoch in range(20):
        optimiser.param_groups[0]["lr"] = 0.005 * (1 - epoch / 20)
        for rows in torch.randperm(len(inputs)).split(64):
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(inputs[rows]), labels[rows]).backward()
            optimiser.step()
    return model.eval()


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, inputs: torch.Tensor) -> None:
        self.batches = ({"images": batch.numpy()} for batch in inputs.split(256))

    def get_next(self) -> dict | None:
        return next(self.batches, None)


def quantise(model: onnx.ModelProto, path: Path, inputs: torch.Tensor) -> None:
    logging.disable(logging.WARNING)  # advice on optimising the graph, which the export has done
    quantization.quantize_static(model, path, Calibration(inputs), reduce_range=True)
    logging.disable(logging.NOTSET)


def with_ink(images: ImageSet) -> ImageSet:
    """Digits has no metadata, so mark the heavier half of each class."""
    ink = pd.Series(images.images.mean((1, 2, 3)))
    heavy = ink > ink.groupby(images.labels).transform("median")
    metadata = pd.DataFrame({"ink": np.where(heavy, "heavy", "light")})
    return ImageSet(images.images, images.labels, metadata=metadata, edition=images.edition)


def main(folder: Path) -> None:
    train = load_set("digits:train")
    save_set(with_ink(load_set("digits:test")), folder / "test.npz")
    inputs = serve(train)
    torch.onnx.export(
        fit(inputs, torch.tensor(train.labels)),
        (inputs[:2],),
        folder / "float.onnx",
        input_names=["images"],
        output_names=["logits"],
        dynamic_shapes=({0: "batch"},),
        verbose=False,
    )
    quantise(onnx.load(folder / "float.onnx"), folder / "int8.onnx", inputs)

    damaged = onnx.load(folder / "float.onnx")
    last_layer = next(tensor for tensor in damaged.graph.initializer if tensor.name == "5.weight")
    weights = onnx.numpy_helper.to_array(last_layer).copy()
    weights[DAMAGED_CLASS] = 0
    last_layer.CopyFrom(onnx.numpy_helper.from_array(weights, last_layer.name))
    quantise(damaged, folder / "damaged.onnx", inputs)

    good = Path(__file__).with_name("gate.toml").read_text()
    files = {
        "production": good.replace("int8.onnx", "float.onnx"),
        "good": good,
        "bad-preprocessing": good.replace("divide_by = 255", "divide_by = 1"),
        "bad-class": good.replace("int8.onnx", "damaged.onnx"),
    }
    for name, text in files.items():
        (folder / f"{name}.toml").write_text(text)
    production = run_gate(folder / "production.toml", save_baseline=True)
    if not production.passed:
        sys.exit(f"The float model failed its own gate. See: adequacy gate {folder / 'production.toml'}")
    print(f"Now run: adequacy gate {folder / 'good.toml'}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
