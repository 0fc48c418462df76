"""Certify the first MNIST test images by linear bounds, beside plain intervals.

python benchmarks/certificates.py --model lenet5.py:build --weights lenet5.safetensors [--levels 1 4]
"""

import argparse
from collections import Counter
from time import process_time

import torch

from adequacy.data import load_set
from adequacy.gate.verifier.bounds import Bounds
from adequacy.gate.verifier.certificates import MARGIN, certify
from adequacy.gate.verifier.graph import record
from adequacy.models import load_model

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", required=True)
parser.add_argument("--weights", required=True)
parser.add_argument("--count", type=int, default=100)
parser.add_argument("--levels", type=float, nargs="+", default=[1], help="radii, in steps of 1/255")
arguments = parser.parse_args()
model, images = load_model(arguments.model, arguments.weights).eval(), load_set("mnist:test")
inputs = torch.tensor(images.images[: arguments.count, None, :, :, 0]) / 255
labels = torch.tensor(images.labels[: arguments.count])
graph = record(model, inputs[:1])

for level in arguments.levels:
    radius, started = level / 255, process_time()
    statuses = Counter(each.status for each in certify(model, inputs, labels, radius, seconds=60))
    linear_time, started = process_time() - started, process_time()
    by_intervals = 0
    for image, label in zip(inputs.split(1), labels.tolist(), strict=True):
        bounds = Bounds(graph, (image - radius).clamp(min=0), (image + radius).clamp(max=1), linear=False)
        by_intervals += int(bounds.margins(label).min() > MARGIN)
    print(
        f"radius {level:g}/255, {len(inputs)} images: {statuses['certified']} certified, "
        f"{statuses['falsified']} falsified, {statuses['unknown']} unknown in {linear_time:.1f} s of CPU; "
        f"plain intervals certify {by_intervals} in {process_time() - started:.1f} s"
    )
