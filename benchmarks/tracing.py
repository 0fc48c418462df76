"""Trace every neuron, beside a bare forward pass at its best batch size, on MNIST's training set.

python benchmarks/tracing.py [--model lenet5.py:build --weights lenet5.safetensors]
"""

import argparse
from functools import partial

import torch
from timing import best_times

from adequacy.data import load_set
from adequacy.models import Tracer, load_model

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", default="adequacy.models:lenet5")
parser.add_argument("--weights")
arguments = parser.parse_args()
model, images = load_model(arguments.model, arguments.weights).eval(), load_set("mnist:train")
inputs = torch.tensor(images.images[:, None, :, :, 0]) / 255


@torch.no_grad()
def bare(batch_size: int) -> None:
    for batch in inputs.split(batch_size):
        model(batch)


traced, *plain = best_times(
    lambda: Tracer(model, latent="penultimate", device="cpu")(images),
    *(partial(bare, n) for n in (128, 256, 1024)),
)
print(f"tracing {traced:.2f} s, bare pass {min(plain):.2f} s: ratio {traced / min(plain):.2f} (limit 1.5)")
