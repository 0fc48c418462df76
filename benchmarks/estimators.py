"""Retrainings and mutants of scikit-learn models, stored as `retrainings.py` stores those of networks.

python benchmarks/estimators.py FOLDER shirts-forest shirts-mlp pairs-mlp clothes-head signs-mlp
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from retrainings import save
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from adequacy.data import load_set

Splits = list[tuple[np.ndarray, ...]]  # the training set and the test set: inputs, labels and any groups

ORIGINALS, INSTANCES = 30, 3
FRAMES_PER_TRACK = 30
MODELS = {
    "forest": partial(RandomForestClassifier, 40),
    "mlp": partial(MLPClassifier, (64,), learning_rate_init=0.003, max_iter=15),
    "head": partial(MLPClassifier, (), learning_rate_init=0.01, max_iter=15),
}
MUTANTS = {
    "delete_data": (0.3, 0.6, 0.8, 0.9),
    "change_labels": (0.05, 0.15, 0.3),
    "add_noise": (0.3, 0.6, 1),
    "unbalance_classes": (0.5, 0.8),
}


def components(name: str, count: int, width: int) -> Splits:
    """The first `count` training images and the test images, as principal components, with their labels."""
    train, test = load_set(f"{name}:train").take(np.arange(count)), load_set(f"{name}:test")
    flat = [each.images.reshape(len(each), -1) / np.float32(255) for each in (train, test)]
    pca = PCA(width, random_state=0).fit(flat[0])
    return [(pca.transform(x), each.labels) for x, each in zip(flat, (train, test), strict=True)]


def shirts() -> Splits:
    """Two classes: Fashion-MNIST's shirts and coats, against the rest."""
    return [(x, np.isin(y, (4, 6)).astype(int)) for x, y in components("fashion-mnist", 4000, 20)]


def clothes() -> Splits:
    return components("fashion-mnist", 8000, 60)


def pairs() -> Splits:
    """100 classes: two MNIST digits side by side."""
    return [(np.hstack([x[::2], x[1::2]]), 10 * y[::2] + y[1::2]) for x, y in components("mnist", 16_000, 25)]


def signs() -> Splits:
    """GTSRB's training frames, split by video track. The test set's tracks are its groups."""
    frames = load_set("gtsrb:train")
    grey = frames.images.mean(3, dtype=np.float32)[:, 4:28, 4:28].reshape(len(frames), -1)
    grey = (grey - grey.mean(1, keepdims=True)) / (8 * grey.std(1, keepdims=True))
    x = PCA(80, random_state=0).fit_transform(grey)
    in_class = pd.Series(frames.labels).groupby(frames.labels).cumcount().to_numpy()
    tracks = 1001 * frames.labels + in_class // FRAMES_PER_TRACK
    train, test = (tracks % 4 > 0) & (np.arange(len(frames)) % 4 == 0), tracks % 4 == 0
    return [(x[train], frames.labels[train]), (x[test], frames.labels[test], tracks[test])]


def mutated(x: np.ndarray, y: np.ndarray, operator: str, setting: float, seed: int) -> tuple[np.ndarray, ...]:
    rng = np.random.default_rng(seed)
    hit = rng.random(len(y)) < setting
    hit[np.unique(y, return_index=True)[1]] = False  # every class keeps its column of scores
    if operator == "add_noise":
        return x + setting * x.std(0) * rng.standard_normal(x.shape, np.float32), y
    if operator == "change_labels":
        return x, np.where(hit, rng.integers(y.max() + 1, size=len(y)), y)
    kept = ~hit if operator == "delete_data" else ~(hit & (y % 2 == 1))
    return x[kept], y[kept]


def train_all(name: str, folder: Path) -> None:
    source, _, model = name.partition("-")
    sources = {each.__name__: each for each in (shirts, clothes, pairs, signs)}
    (x, y), (test, labels, *groups) = sources[source]()
    save(folder / "labels.npz", test=labels, **dict(zip(["groups"], groups, strict=False)))
    jobs = {f"originals/{index:02}.npz": None for index in range(ORIGINALS)}
    for operator, settings in MUTANTS.items():
        jobs |= {f"mutants/{operator}={s}#{i}.npz": (operator, s) for s in settings for i in range(INSTANCES)}
    for seed, (file, fault) in enumerate(jobs.items()):
        if not (folder / file).exists():
            fitted = MODELS[model](random_state=seed).fit(*(mutated(x, y, *fault, seed) if fault else (x, y)))
            save(folder / file, predictions=fitted.predict(test))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("subjects", nargs="+")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    for subject in options.subjects:
        train_all(subject, options.folder / subject)
