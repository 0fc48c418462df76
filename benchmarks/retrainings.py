"""Train the harmless retrainings and the mutants that decisions are measured against.

python benchmarks/retrainings.py FOLDER digits fashion mnist gtsrb cifar10

Each model's answers on the clean test set are one file in FOLDER/SUBJECT, so a stopped run resumes.
`truth.py` reads them. A subject with a recording takes its originals and mutants, and adds originals.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file

from adequacy.data import load_set
from adequacy.data.files import writing_atomically
from adequacy.models import Recipe, Tracer, lenet5
from adequacy.mutation import Subject, mutants
from adequacy.mutation.instances import train_instance
from adequacy.studies import StudySettings, load_study, preset

ORIGINALS = {"digits": 40, "fashion": 40, "mnist": 24, "gtsrb": 20, "cifar10": 20}
WITH_FEATURES = 3
INSTANCES = 4
MILD_TO_HARSH = (
    *("change_labels=0.2", "change_labels=0.5", "delete_data=0.3", "delete_data=0.6", "delete_data=0.9"),
    *("unbalance_classes=0.5", "unbalance_classes=0.8", "add_noise=0.5", "overlap_classes=0.5"),
    *("learning_rate=0.3", "learning_rate=0.1", "epochs=0.5", "epochs=0.25", "weight_decay=0.01"),
    *("layer_width=0.5", "layer_width=0.25"),
)


def settings_of(name: str) -> StudySettings:
    if name != "fashion":
        return preset(name)
    recipe = Recipe(epochs=2, batch_size=64, learning_rate=0.005)
    train = load_set("fashion-mnist:train").take(np.arange(12_000))
    return replace(preset("mnist"), train=train, test="fashion-mnist:test", network=lenet5, recipe=recipe)


def save(path: Path, **arrays: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with writing_atomically(path) as file:
        np.savez(file, **arrays)


def copy_recording(name: str, folder: Path) -> None:
    study = load_study(name)
    clean = (study.manifest["part"] == "clean").to_numpy()
    save(folder / "recorded.npz", predictions=study.table.originals[:, clean])
    for mutant in study.table.with_status("scored"):
        for instance, row in enumerate(study.table.predictions[mutant.name]):
            save(folder / "mutants" / f"{mutant.name}#{instance}.npz", predictions=row[clean])


def train_all(name: str, folder: Path) -> None:
    settings = settings_of(name)
    train, test = (load_set(source) for source in (settings.train, settings.test))
    subject = Subject(train, test, settings.network, settings.recipe)
    save(folder / "labels.npz", test=test.labels, train=train.labels)
    jobs = {f"originals/{index:02}.npz": None for index in range(ORIGINALS[name])}
    if name in ("digits", "fashion"):
        jobs |= {f"mutants/{m.name}#{i}.npz": m for i in range(INSTANCES) for m in mutants(MILD_TO_HARSH)}
    else:
        copy_recording(name, folder)
    for seed, (file, mutant) in enumerate(jobs.items()):
        if (folder / file).exists():
            continue
        model = train_instance(subject, mutant, 10 * seed, torch.device("cpu"))
        if mutant is None:
            (folder / "weights").mkdir(exist_ok=True)
            weights = {key: values.contiguous() for key, values in model.state_dict().items()}
            save_file(weights, folder / "weights" / f"{seed:02}.safetensors")
        tracer = Tracer(model, layers=[])
        trace = tracer(test)
        arrays = {"logits": trace.logits, "predictions": trace.predictions}
        if seed < WITH_FEATURES:
            known = tracer(train)
            arrays |= {
                "features": trace.features,
                "train_logits": known.logits,
                "train_features": known.features,
            }
        save(folder / file, **arrays)
        print(f"{name} {file}: {np.mean(trace.predictions == test.labels):.2%}", flush=True)


if __name__ == "__main__":
    for subject_name in sys.argv[2:]:
        train_all(subject_name, Path(sys.argv[1]) / subject_name)
