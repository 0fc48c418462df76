"""Harmless retrainings and mutants of one subject: a recording, or what `retrainings.py` stored."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from adequacy.data import Trace
from adequacy.models import Tracer
from adequacy.studies import load_study
from adequacy.studies.sets import read_set


@dataclass(frozen=True)
class Truth:
    """Predictions on the clean test set have one row per model."""

    labels: np.ndarray
    originals: np.ndarray
    mutants: dict[str, np.ndarray]
    groups: np.ndarray | None = None


def read_truth(subject: str) -> Truth:
    if not (folder := Path(subject)).is_dir():
        table = (study := load_study(subject)).table
        clean = slice(study.info["test"]["size"])
        mutants = {each.name: table.predictions[each.name][:, clean] for each in table.with_status("scored")}
        return Truth(table.targets[clean], table.originals[:, clean], mutants)
    instances: dict[str, list[np.ndarray]] = {}
    for path in sorted(folder.glob("mutants/*.npz")):
        instances.setdefault(path.stem.partition("#")[0], []).append(np.load(path)["predictions"])
    return Truth(
        np.load(folder / "labels.npz")["test"],
        np.stack([np.load(path)["predictions"] for path in sorted(folder.glob("originals/*.npz"))]),
        {name: np.stack(rows) for name, rows in instances.items()},
        np.load(folder / "labels.npz").get("groups"),
    )


def read_traces(subject: str) -> list[Trace]:
    """The first original's, of the training set and the clean test set. A recording needs its data set."""
    if (folder := Path(subject)).is_dir():
        return [Trace(**np.load(folder / f"{split}-trace.npz")) for split in ("train", "test")]
    train = (study := load_study(subject)).train_set()
    tracer = Tracer(study.original(train=train), layers=[])
    return [tracer(train), tracer(read_set(study.info["test"]["name"], study.info["settings"], train))]
