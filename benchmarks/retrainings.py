"""Train harmless retrainings and mutants of a LeNet-5 on 12,000 Fashion-MNIST images.

python benchmarks/retrainings.py FOLDER

Each model's answers on the test set are one file in FOLDER, so a stopped run resumes. `truth.py` reads them.
"""

import sys
from pathlib import Path

import numpy as np
import torch

from adequacy.data import load_set
from adequacy.data.files import writing_atomically
from adequacy.models import Recipe, Tracer, lenet5
from adequacy.mutation import Subject, mutants
from adequacy.mutation.instances import train_instance

ORIGINALS, INSTANCES = 40, 4
MILD_TO_HARSH = (
    *("change_labels=0.2", "change_labels=0.5", "delete_data=0.3", "delete_data=0.6", "delete_data=0.9"),
    *("unbalance_classes=0.5", "unbalance_classes=0.8", "add_noise=0.5", "overlap_classes=0.5"),
    *("learning_rate=0.3", "learning_rate=0.1", "epochs=0.5", "epochs=0.25", "weight_decay=0.01"),
    *("layer_width=0.5", "layer_width=0.25"),
)


def save(path: Path, **arrays: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with writing_atomically(path) as file:
        np.savez(file, **arrays)


def train_all(folder: Path) -> None:
    train, test = load_set("fashion-mnist:train").take(np.arange(12_000)), load_set("fashion-mnist:test")
    subject = Subject(train, test, lenet5, Recipe(epochs=2, batch_size=64, learning_rate=0.005))
    save(folder / "labels.npz", test=test.labels)
    jobs = {f"originals/{index:02}.npz": None for index in range(ORIGINALS)}
    jobs |= {f"mutants/{m.name}#{i}.npz": m for i in range(INSTANCES) for m in mutants(MILD_TO_HARSH)}
    for seed, (file, mutant) in enumerate(jobs.items()):
        if (folder / file).exists():
            continue
        tracer = Tracer(train_instance(subject, mutant, 10 * seed, torch.device("cpu")), layers=[])
        for split, inputs in {"train": train, "test": test}.items() if seed == 0 else ():
            trace = tracer(inputs)
            save(
                folder / f"{split}-trace.npz",
                logits=trace.logits,
                labels=trace.labels,
                features=trace.features,
            )
        save(folder / file, predictions=tracer(test).predictions)


if __name__ == "__main__":
    train_all(Path(sys.argv[1]))
