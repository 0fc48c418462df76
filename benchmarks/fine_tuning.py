"""A whole study of a fine-tuned ResNet-18 on the flowers, against a plain PyTorch loop for each training.

python benchmarks/fine_tuning.py head|block FOLDER [--small]

`head` is a user's study of the head at 224 px, and `block` is the preset `flowers`. FOLDER must be new. Both
sides run on one thread and are timed in CPU time, and the study starts with an empty cache. The plain loop
trains and predicts once, and that time is multiplied by the study's work. `--small` takes a quarter of the
pictures, half of the corruptions and half of the trainings.
"""

import os
import sys
import tempfile
import time
from dataclasses import replace

import numpy as np
import timm
import torch

from adequacy.corner_cases import corruption_names
from adequacy.data import open_set
from adequacy.data.files import datasets_dir
from adequacy.models import FineTuning, Recipe
from adequacy.studies import StudySettings, preset, run_study
from adequacy.studies.planning import Prepared, prepare
from adequacy.studies.settings import FINE_TUNING_MUTANTS

NAME = "timm/resnet18.a1_in1k"
HEAD = StudySettings(
    name="flowers-head",
    train="flowers:train",
    test="flowers:test",
    network=FineTuning(NAME),
    recipe=Recipe(epochs=3, batch_size=64, learning_rate=0.01),
    mutants=FINE_TUNING_MUTANTS,
    originals=30,
    corner_cases=0,
    corruptions=(),
)


def reduced(settings: StudySettings) -> StudySettings:
    train, test = (open_set(name).take(slice(None, None, 4)) for name in (settings.train, settings.test))
    corruptions = corruption_names() if settings.corruptions is None else settings.corruptions
    halved = {"instances": settings.instances // 2, "originals": settings.originals // 2}
    return replace(settings, train=train, test=test, corruptions=tuple(corruptions[::2]), **halved)


def plain(study: Prepared) -> tuple[float, float, float]:
    """The seconds to train and to predict the test set, and the accuracy."""
    recipe, steps = study.settings.recipe, study.subject.preprocessing
    mean, std = (torch.tensor(values).view(3, 1, 1) for values in (steps.mean, steps.std))

    def ready(pixels: np.ndarray) -> torch.Tensor:
        return (torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255 - mean) / std

    torch.manual_seed(0)
    start = time.process_time()
    model = timm.create_model(f"hf-hub:{NAME}", pretrained=True, num_classes=5).requires_grad_(False).eval()
    for name in ("fc", *study.settings.network.layers):
        model.get_submodule(name).requires_grad_(True).train()
    optimiser = torch.optim.Adam([p for p in model.parameters() if p.requires_grad], recipe.learning_rate)
    count = int(recipe.epochs) * (len(study.train) // recipe.batch_size)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, recipe.learning_rate, count)
    for _ in range(int(recipe.epochs)):
        for rows in torch.randperm(len(study.train)).split(recipe.batch_size)[:-1]:
            optimiser.zero_grad()
            logits = model(ready(study.train.images[rows]))
            torch.nn.functional.cross_entropy(logits, torch.tensor(study.train.labels[rows])).backward()
            optimiser.step()
            schedule.step()
    trained = time.process_time()
    with torch.no_grad():
        logits = torch.cat([model.eval()(ready(part)) for part in np.array_split(study.test.images, 16)])
    return (
        trained - start,
        time.process_time() - trained,
        np.mean(logits.argmax(1).numpy() == study.test.labels),
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    settings = {"head": HEAD, "block": preset("flowers")}[sys.argv[1]]
    if "--small" in sys.argv:
        settings = reduced(settings)
    os.environ["ADEQUACY_DATA"] = str(datasets_dir())  # which would move with the cache
    with tempfile.TemporaryDirectory() as cache:
        os.environ["ADEQUACY_CACHE"], began = cache, time.process_time()
        result = run_study(settings, sys.argv[2], workers=0, device="cpu")
        ours = time.process_time() - began
    if result.info["trainings"]["reused"]:
        sys.exit("The folder held finished trainings, so there is no time to report.")
    right = np.mean(result.info["accuracy"])
    print(f"The study of {len(result.info['jobs'])} instances: {ours:.0f} s, {right:.1%} right", flush=True)
    prepared = prepare(settings, 1, "cpu")
    training, predicting, accuracy = plain(prepared)
    theirs = sum(job.work * training + predicting for job in prepared.plan.jobs)
    print(f"The plain loop: {training:.0f} s a training, {theirs:.0f} s in all, {accuracy:.1%} right")
    print(f"That is {theirs / ours:.1f} times as long.")
