"""Would a person still give this image its label? Three questions, none put to the model under test."""

import json
import logging
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd
import torch

from ...data import ImageSet, InputError
from ...data.cache import cached_arrays
from ...data.classes import listing
from ...data.hashing import digest
from ...models.devices import pick_device
from ...models.embeddings import Embedding
from ..corruptions import corrupt, corruption_names
from .closeness import closeness
from .judges import SIDES, Judges
from .pretrained_judge import PretrainedJudge

log = logging.getLogger(__name__)

# The version is part of the cache key: raise it when the judges, their distortions or the thresholds change,
# and when a built-in corruption is added or changed, since the thresholds are set under all of them.
VERSION = 4

QUESTIONS = ("close_to_seed", "like_training", "shows_label")
FEWEST_IMAGES = 20
MOST_HELD_OUT, MOST_EMBEDDED = 5000, 1000
MILD_SEVERITIES = (1, 2, 3)
HARD_CLASS_ACCURACY = 0.8


@dataclass(frozen=True)
class Verdicts:
    """One answer per image to each question. Without seeds, `close_to_seed` is true throughout.

    An image is `undecided`, and so not valid, if it passes although the judges cannot tell its class and it
    has no seed to vouch for it. `certainty` is how far the judges' log-odds are from changing their verdict.
    """

    close_to_seed: np.ndarray
    like_training: np.ndarray
    shows_label: np.ndarray
    undecided: np.ndarray
    certainty: np.ndarray
    has_seeds: bool
    notes: tuple[str, ...]

    @property
    def passed(self) -> np.ndarray:
        return self.close_to_seed & self.like_training & self.shows_label

    @property
    def valid(self) -> np.ndarray:
        return self.passed & ~self.undecided

    def table(self) -> pd.DataFrame:
        """The answers to the questions that were asked."""
        asked = QUESTIONS if self.has_seeds else (*QUESTIONS[1:], "undecided")
        return pd.DataFrame({name: getattr(self, name) for name in ("valid", *asked)})


@dataclass(frozen=True)
class Calibration:
    """Thresholds, and how well the judges did, on training images that they did not learn from."""

    held_out: int
    accuracy: float
    wrong_labels_rejected: float
    hard_classes: list[int]
    like_training: float
    shows_label: float
    close_to_seed: float
    very_close_to_seed: float


class ValidityCheck:
    """Make one with `fit`, then call it on images."""

    def __init__(self, train: ImageSet, judges: Judges | PretrainedJudge, calibration: Calibration) -> None:
        self.calibration = calibration
        self._judges = judges
        self._shape = train.images.shape[1:]
        self._classes = np.unique(train.labels)
        self._class_names = train.class_names or ()

    @classmethod
    def fit(
        cls, train: ImageSet, device: str | torch.device | None = None, *, embedding: str | None = None
    ) -> "ValidityCheck":
        """Train the judges and set the thresholds, or read both from the cache.

        With `embedding`, a pretrained model's name or "auto", that model judges. Photographs need it.
        """
        classes, labels = np.unique(train.labels, return_inverse=True)
        held_out = _held_out(labels)
        if len(train) < FEWEST_IMAGES or len(np.unique(labels[held_out])) < 2:
            raise InputError(
                f"The validity check needs at least {FEWEST_IMAGES} training images, with several in each of "
                f"two classes. {train.name} has {len(train)} in {len(classes)}."
            )
        device = pick_device(device)
        if embedding is not None:
            judge = PretrainedJudge(Embedding(embedding, "image", device), len(classes))
            judge.learn(train.images[~held_out], labels[~held_out])
            rows = np.random.default_rng(0).permutation(np.flatnonzero(held_out))[:MOST_EMBEDDED]
            return cls(train, judge, _calibrate(judge, train.images[rows], labels[rows], classes))
        judges = Judges(train.images.shape[1:], len(classes)).to(device)

        def fitted() -> dict[str, object]:
            log.info("Fitting the validity check to %s. It is then cached.", train.name)
            judges.learn(train.images[~held_out], labels[~held_out])
            calibration = _calibrate(judges, train.images[held_out], labels[held_out], classes)
            weights = {name: values.cpu().numpy() for name, values in judges.state_dict().items()}
            return {**weights, "calibration": json.dumps(asdict(calibration))}

        stored = cached_arrays("validity", digest(train.digest, VERSION, device.type), fitted)
        calibration = Calibration(**json.loads(str(stored.pop("calibration"))))
        judges.load_state_dict({name: torch.from_numpy(values) for name, values in stored.items()})
        return cls(train, judges, calibration)

    def __call__(self, images: ImageSet, seeds: np.ndarray | None = None) -> Verdicts:
        """Judge `images`. `seeds` holds the pixels that each was made from, row for row."""
        pixels, limits = images.images, self.calibration
        if pixels.shape[1:] != self._shape:
            raise InputError(
                f"{images.name} has images of {pixels.shape[1:]}, and the training set of {self._shape}."
            )
        names = zip(images.class_names or (), self._class_names, strict=False)
        for label, (own, trained) in enumerate(names):
            if own != trained:
                raise InputError(
                    f"Label {label} is {own!r} in {images.name}, and {trained!r} in the training set. "
                    "Read the images with load_set(…, like=train)."
                )
        if not len(images):
            return Verdicts(*np.empty((5, 0), bool), has_seeds=seeds is not None, notes=())
        natural, shown = self._judges.scores(pixels)
        known = np.isin(images.labels, self._classes)
        columns = np.where(known, np.searchsorted(self._classes, images.labels), 0)
        natural_lead = natural - limits.like_training
        label_lead = np.where(known, shown[np.arange(len(images)), columns] - limits.shows_label, -np.inf)
        lead = np.minimum(natural_lead, label_lead)
        close = np.ones(len(images), bool)
        unsure = np.isin(images.labels, limits.hard_classes) | self._shrinks
        if seeds is not None:
            seeds = seeds[..., None] if seeds.ndim == 3 else seeds
            if (seeds.shape, seeds.dtype) != (pixels.shape, pixels.dtype):
                raise InputError(f"Seeds must be uint8 {pixels.shape}, not {seeds.dtype} {seeds.shape}.")
            for rows, least in ((~unsure, limits.close_to_seed), (unsure, limits.very_close_to_seed)):
                close[rows] = closeness(pixels[rows], seeds[rows], least) >= least
        return Verdicts(
            close_to_seed=close,
            like_training=natural_lead >= 0,
            shows_label=label_lead >= 0,
            undecided=(lead >= 0) & unsure & (seeds is None),
            certainty=np.abs(lead),
            has_seeds=seeds is not None,
            notes=self.notes(images, has_seeds=seeds is not None),
        )

    @property
    def _shrinks(self) -> bool:
        return isinstance(self._judges, Judges) and max(self._shape[:2]) > SIDES[1]

    def notes(self, images: ImageSet, *, has_seeds: bool) -> tuple[str, ...]:
        """Where the verdicts on these images deserve less trust."""
        limits, notes = self.calibration, []
        if self._shrinks:
            notes.append(
                f"The check shrinks images to {SIDES[1]} px, so it cannot judge labels by finer detail. "
                "--embedding auto can."
            )
        if hard := listing(images.names_of(np.intersect1d(limits.hard_classes, images.labels))):
            notes.append(
                f"The check cannot judge these labels well: {hard}. Over all classes it "
                f"recognises {limits.accuracy:.0%} of held-out training images and rejects "
                f"{limits.wrong_labels_rejected:.1%} of wrong labels."
            )
        if notes:
            notes.append(
                "It leans on closeness to the seed instead, with a stricter threshold."
                if has_seeds
                else "What passes there is undecided. Give --seeds, --embedding auto or --to-label."
            )
        if unknown := listing(images.names_of(np.setdiff1d(images.labels, self._classes))):
            notes.append(f"These labels have no training images, so they are rejected: {unknown}.")
        if limits.held_out < 100:
            notes.append(f"The thresholds rest on only {limits.held_out} held-out training images.")
        return tuple(notes)


def _held_out(labels: np.ndarray) -> np.ndarray:
    """One run from the middle of each class: neighbours are often near copies, such as frames of a video."""
    share = min(0.2, MOST_HELD_OUT / max(1, len(labels)))
    chosen = np.zeros(len(labels), bool)
    for rows in pd.Series(labels).groupby(labels).indices.values():
        count = min(max(1, round(share * len(rows))), len(rows) - 1)
        chosen[rows[(len(rows) - count) // 2 :][:count]] = True
    return chosen


def _calibrate(
    judges: Judges | PretrainedJudge, images: np.ndarray, labels: np.ndarray, classes: np.ndarray
) -> Calibration:
    rng = np.random.default_rng(0)
    settings = [(name, severity) for name in corruption_names() for severity in MILD_SEVERITIES]
    groups = np.array_split(rng.permutation(len(images)), len(settings))
    mild = np.empty_like(images)
    for rows, setting in zip(groups, settings, strict=True):
        mild[rows] = corrupt(images[rows], *setting)

    (natural, shown), (mild_natural, mild_shown) = judges.scores(images), judges.scores(mild)
    own = labels[:, None] == np.arange(len(classes))
    right = shown.argmax(1) == labels
    recognised = pd.Series(right).groupby(labels).mean().reindex(range(len(classes)), fill_value=0)
    # Reject 95% of the likeliest wrong labels, but lose from 0.5% to 5% of the right ones. The low quantile
    # alone would let wrong labels through where the judges are weak or some training images are mislabelled.
    both = np.stack([shown, mild_shown])
    rivals = np.where(own, -np.inf, both).max(axis=2)
    shows_label = np.quantile(rivals, 0.95).clip(*np.quantile(both[:, own], [0.005, 0.05]))
    wrong_labels_rejected = (shown[~own] < shows_label).mean()
    hard = (recognised.to_numpy() < HARD_CLASS_ACCURACY) | (wrong_labels_rejected < 0.9)
    least_natural = np.quantile([natural, mild_natural], 0.002)

    sample = rng.permutation(len(images))[:2000]
    partners = np.roll(sample, 1)
    differ = labels[sample] != labels[partners]
    strangers = closeness(images[sample[differ]], images[partners[differ]])
    close = np.quantile(strangers, 0.95) if differ.any() else 0
    return Calibration(
        held_out=len(images),
        accuracy=float(right.mean()),
        wrong_labels_rejected=float(wrong_labels_rejected),
        hard_classes=classes[hard].tolist(),
        like_training=float(min(least_natural, least_natural / 2)),  # halfway to even odds, if above them
        shows_label=float(shows_label),
        close_to_seed=float(close),
        very_close_to_seed=float(max(close, np.quantile(closeness(mild[sample], images[sample]), 0.02))),
    )
