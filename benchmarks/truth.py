"""Read what `retrainings.py` stored for one subject."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Truth:
    """Predictions have one row per model. The first originals are those whose `logits` were kept."""

    labels: np.ndarray
    logits: np.ndarray
    originals: np.ndarray
    mutants: dict[str, np.ndarray]
    groups: np.ndarray | None


def read_truth(folder: Path) -> Truth:
    logits = np.stack([np.load(path)["logits"] for path in sorted(folder.glob("originals/*.npz"))])
    recorded = [np.load(path)["predictions"] for path in folder.glob("recorded.npz")]
    instances: dict[str, list[np.ndarray]] = {}
    for path in sorted(folder.glob("mutants/*.npz")):
        instances.setdefault(path.stem.partition("#")[0], []).append(np.load(path)["predictions"])
    return Truth(
        np.load(folder / "labels.npz")["test"],
        logits,
        np.concatenate([logits.argmax(2), *recorded]),
        {name: np.stack(rows) for name, rows in instances.items()},
        np.load(folder / "labels.npz").get("groups"),
    )
