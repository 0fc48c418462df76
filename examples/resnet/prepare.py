"""Put yourself where an engineer stands: a checkpoint and folders of images. Needs `pip install timm`.

    python examples/resnet/prepare.py DIR

It downloads CIFAR-10 and timm's pretrained ResNet-18, writes part of the images as class folders, fits a
new head on them, and prints the command that assesses the test folder.
"""

import shlex
import sys
from pathlib import Path

import numpy as np
import torch
from net import build
from PIL import Image
from safetensors.torch import save_model
from sklearn.linear_model import LogisticRegression

from adequacy.data import ImageSet, load_set
from adequacy.models import Tracer

SIZE, MEAN, STD = 96, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
out = Path(sys.argv[1])

train, test = load_set("cifar10:train"), load_set("cifar10:test")
order = np.random.default_rng(0).permutation(len(test))
parts = {
    "train": train.take(slice(None, None, 20)),
    "test": test.take(order[:300]),
    "pool": test.take(order[300:1300]),
}
for part, images in parts.items():
    for row, (image, label) in enumerate(zip(images.images, images.labels, strict=True)):
        folder = out / part / ("" if part == "pool" else images.class_name(label))  # the pool has no labels
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{row}.png")

model = build(pretrained=True)
resized = load_set(
    out / "train", like=ImageSet(np.zeros((0, SIZE, SIZE, 3), np.uint8), [], class_names=train.class_names)
)
features = Tracer(model, mean=MEAN, std=STD)(resized).features
head = LogisticRegression(C=0.1, max_iter=500).fit(features, resized.labels)
model.fc.load_state_dict({"weight": torch.tensor(head.coef_), "bias": torch.tensor(head.intercept_)})
save_model(model, str(out / "net.safetensors"))

options = {
    "model": f"{Path(__file__).parent / 'net.py'}:build",
    "weights": out / "net.safetensors",
    **{part: out / part for part in parts},
    "size": SIZE,
    "mean": ",".join(map(str, MEAN)),
    "std": ",".join(map(str, STD)),
    "out": out / "report",
}
print("adequacy assess", *(f"--{name} {shlex.quote(str(value))}" for name, value in options.items()))
