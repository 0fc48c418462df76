"""Renew recordings: bring them to 30 originals, and score today's proxies against their ground truth.

python benchmarks/recordings.py FOLDER mnist gtsrb cifar10

The added originals are those of `retrainings.py`. Their weights are read from FOLDER/SUBJECT/weights, or
trained and stored there. A recording that has enough originals needs no training.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.torch
from torch import nn

from adequacy.data import Examples, ImageSet
from adequacy.data.files import write_atomically
from adequacy.models import Tracer
from adequacy.models.training import predict
from adequacy.mutation import Subject
from adequacy.mutation.instances import CPU, restore, train_instance
from adequacy.studies import Study, preset
from adequacy.studies.analysis import drawing_confidences, reanalysed
from adequacy.studies.study_file import RECORDINGS, read_study, save_study

ORIGINALS = 30


def further_originals(subject: Subject, seeds: list[int], folder: Path) -> Iterator[nn.Module]:
    for seed in seeds:
        path = folder / f"{seed // 10:02}.safetensors"
        if not path.exists():
            weights = train_instance(subject, None, seed, CPU).state_dict()
            folder.mkdir(parents=True, exist_ok=True)
            write_atomically(path, safetensors.torch.save({k: v.contiguous() for k, v in weights.items()}))
        yield restore(subject, None, safetensors.torch.load_file(path))


def with_more_originals(study: Study, train: ImageSet, pool: ImageSet, folder: Path) -> Study:
    if "changed" in set(pool.metadata["part"]):
        sys.exit("Your image libraries render the pool differently, so run the whole study again.")
    info, had, settings = study.info, len(study.table.originals), preset(**study.info["preset"])
    test = pool.take(slice(info["test"]["size"]))
    seeds = [10 * index for index in range(ORIGINALS - had)]
    models = list(further_originals(Subject(train, test, settings.network, settings.recipe), seeds, folder))
    originals = np.vstack(
        [study.table.originals, *(predict(each, Examples.of(pool), CPU) for each in models)]
    )
    jobs = [{"name": "original", "instance": had + i, "seed": s, "key": None} for i, s in enumerate(seeds)]
    changes = {
        "settings": info["settings"] | {"originals": ORIGINALS},
        "accuracy": (originals[:, : len(test)] == test.labels).mean(axis=1).tolist(),
        "jobs": info["jobs"] + jobs,
    }
    return replace(
        study,
        info=info | changes,
        table=replace(study.table, originals=originals),
        confidences=drawing_confidences(Tracer(models[-1], layers=[]), test),
    )


if __name__ == "__main__":
    for name in sys.argv[2:]:
        recording = read_study(RECORDINGS / f"{name}.zip")
        if len(recording.table.originals) < ORIGINALS:
            images, stored = recording.train_set(), Path(sys.argv[1], name, "weights")
            recording = with_more_originals(recording, images, recording.pool(images), stored)
        save_study(reanalysed(recording), RECORDINGS / f"{name}.zip")
