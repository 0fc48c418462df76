"""Small data sets, quick models and altered copies, for `leaks.py`."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image, ImageOps
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from adequacy.data import InputSet, Trace, load_set
from adequacy.data.built_in import datasets_dir
from adequacy.data.copies import fingerprints
from adequacy.data.signatures import picture_signatures
from adequacy.data.traced_sets import TracedSet

TRAINING_SIZE, TEST_SIZE = 1500, 500
MODELS = (
    lambda seed: LogisticRegression(C=0.1),
    lambda seed: RandomForestClassifier(30, random_state=seed),
    lambda seed: MLPClassifier(32, max_iter=30, learning_rate_init=0.01, random_state=seed),
    lambda seed: GaussianNB(),
)


class Subject(NamedTuple):
    inputs: InputSet
    columns: Callable[[Any], np.ndarray]  # what the models learn from
    groups: np.ndarray | None = None


def small_subjects(folder: Path) -> dict[str, Subject]:
    def pixels(pictures: Any) -> np.ndarray:
        small = [np.array(_picture(each).resize((8, 8), Image.Resampling.BOX)) for each in pictures]
        return np.reshape(small, (len(small), -1))

    def pictures(source: Any, groups: np.ndarray | None = None) -> Subject:
        found = load_set(source)
        return Subject(InputSet(list(found.images), found.labels, "image"), pixels, groups)

    files = sorted(datasets_dir().glob("gtsrb/GTSRB/Final_Training/Images/*/*.ppm"))
    tracks = pd.factorize(np.array([f"{file.parent.name}/{file.name[:5]}" for file in files]))[0]
    flowers = folder / "flowers-128.parquet"
    questions, adults = (
        pd.read_csv(folder / "banking77-train.csv"),
        pd.read_csv(folder / "adult-train.csv.gz"),
    )
    intents = pd.factorize(questions.iloc[:, 1])[0]
    questions, intents = questions.iloc[intents < 20, 0].tolist(), intents[intents < 20]
    incomes = pd.factorize(adults.pop(adults.columns[-1]))[0]
    dummies, words = pd.get_dummies(adults).columns, HashingVectorizer(n_features=512)
    tumours, malignant = load_breast_cancer(return_X_y=True, as_frame=True)
    return {
        "digits": pictures("digits:train"),
        "MNIST": pictures("mnist:test"),
        "Fashion-MNIST": pictures("fashion-mnist:test"),
        "GTSRB": pictures("gtsrb:train", tracks),
        "flowers": pictures(flowers, pd.factorize(pd.read_parquet(flowers)["photographer"])[0]),
        "BANKING77": Subject(
            InputSet(questions, intents, "text"), lambda each: words.transform(each).toarray()
        ),
        "Adult": Subject(
            InputSet(adults, incomes, "row"),
            lambda rows: pd.get_dummies(rows).reindex(columns=dummies, fill_value=0).to_numpy(float),
        ),
        "breast cancer": Subject(InputSet(tumours, malignant.to_numpy(), "row"), np.asarray),
    }


def split(subject: Subject, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Training and test rows. No group is on both sides, and the test set has one input of each."""
    rng, labels = np.random.default_rng(seed), subject.inputs.labels
    groups = np.arange(len(labels)) if subject.groups is None else subject.groups
    order, tested = rng.permutation(len(labels)), (rng.random(groups.max() + 1) < 0.3)[groups]
    known, rows = order[~tested[order]][:TRAINING_SIZE], order[tested[order]]
    rows = rows[~pd.Series(groups[rows]).duplicated().to_numpy() & np.isin(labels[rows], labels[known])]
    return known, rows[:TEST_SIZE]


def traced_by_judge(
    subject: Subject, known: np.ndarray, tested: np.ndarray, seed: int, in_front: InputSet | None = None
) -> list[TracedSet]:
    """Fit the `seed`'s model, and trace both sets. `in_front` takes the place of the first test inputs."""
    train, test = subject.inputs.take(known), subject.inputs.take(tested)
    if in_front is not None:
        rest = test.take(slice(len(in_front), None))
        parts = [in_front.inputs, rest.inputs]
        inputs = pd.concat(parts, ignore_index=True) if test.kind == "row" else parts[0] + parts[1]
        test = InputSet(inputs, np.r_[in_front.labels, rest.labels], test.kind)
    columns = [subject.columns(each.inputs) for each in (train, test)]
    scaled = StandardScaler().fit(columns[0]).transform
    model = MODELS[seed % len(MODELS)](seed).fit(scaled(columns[0]), train.labels)
    found = []
    for each, values in zip((train, test), columns, strict=True):
        chances = np.zeros((len(each), subject.inputs.labels.max() + 1))
        chances[:, model.classes_] = model.predict_proba(scaled(values))
        trace = Trace(np.log(chances.clip(1e-12)), each.labels)
        signatures = picture_signatures(each.inputs) if each.kind == "image" else None
        found.append(
            TracedSet(trace, "", "", None, fingerprints(each.inputs), inputs=each, signatures=signatures)
        )
    return found


def altered(originals: InputSet) -> dict[str, InputSet]:
    """The inputs as each of the usual leaks leaves them."""
    rng, inputs = np.random.default_rng(0), originals.inputs
    if originals.kind == "image":
        found = {
            name: [np.atleast_3d(change(_picture(each))) for each in inputs]
            for name, change in PICTURE_CHANGES.items()
        }
    elif originals.kind == "text":
        found = {
            "letter case": [text.upper().rstrip("?.") for text in inputs],
            "typo": [text[: (at := rng.integers(len(text)))] + "x" + text[at + 1 :] for text in inputs],
            "word added": [f"Hello, {text}" for text in inputs],
            "word left out": [
                " ".join(np.delete(w := text.split(), rng.integers(len(w)))) for text in inputs
            ],
        }
    else:
        first = inputs.columns[0]
        found = {"equal": inputs, "one cell": inputs.assign(**{first: inputs[first] + 1})}
    return {name: InputSet(each, originals.labels, originals.kind) for name, each in found.items()}


def _picture(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _jpeg(picture: Image.Image) -> Image.Image:
    picture.save(file := io.BytesIO(), "JPEG", quality=60)
    return Image.open(file)


PICTURE_CHANGES = {
    "JPEG": _jpeg,
    "resized": lambda picture: picture.resize((picture.width * 3 // 4, picture.height * 3 // 4)),
    "cropped": lambda picture: picture.crop((0, 0, picture.width * 9 // 10, picture.height * 9 // 10)),
    "mirrored": ImageOps.mirror,
    "turned": lambda picture: picture.rotate(8, Image.Resampling.BILINEAR),
    "darker": lambda picture: picture.point(lambda value: value * 7 // 10),
}
