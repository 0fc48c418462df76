"""Accuracy under each corruption and severity, on valid images that were not chosen against the model."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ..data import ImageSet, InputError, load_set
from ..data.json_values import jsonable
from ..data.progress import progress_bar
from ..models import Tracer
from .corruptions import SEVERITIES, Corruptions, by_name, corrupt
from .found import variant_set
from .validity import ValidityCheck

CLEAN = "none"


@dataclass(frozen=True)
class Robustness:
    """`images` is a test set whose metadata names each corruption, and `right` has a flag for each image."""

    images: ImageSet
    right: np.ndarray
    corruptions: tuple[str, ...]

    def by(self, *columns: str) -> pd.DataFrame:
        """The count of images and the accuracy by "corruption", "severity" or both, the worst first."""
        cells = self.images.metadata.assign(right=self.right).groupby(list(columns))
        table = pd.DataFrame({"images": cells.size(), "accuracy": cells["right"].mean()})
        return table.sort_values("accuracy", kind="stable")

    def to_dict(self) -> dict[str, Any]:
        return {
            "by_corruption": jsonable(self.by("corruption").reset_index()),
            "by_corruption_and_severity": jsonable(self.by("corruption", "severity").reset_index()),
        }


def measure_robustness(
    tracer: Tracer,
    train: ImageSet,
    seeds: ImageSet,
    *,
    sample: int = 200,
    seed: int = 0,
    corruptions: Corruptions = None,
    check: ValidityCheck | None = None,
) -> Robustness:
    """Run the model on random valid seeds, as they are and under every corruption at every severity.

    The model has no say in which images count, so they are a fair test of another model too.

    Parameters
    ----------
    tracer
        The model, with its preprocessing.
    train, seeds
        The training set, and the images to vary.
    sample, seed
        How many of the seeds to take, and what seeds that choice and the corruptions.
    corruptions, check
        The corruptions to use, and the validity check if you have it already.

    Examples
    --------
    >>> from adequacy.studies import load_study
    >>> tracer, train = Tracer(load_study("digits").original()), load_set("digits:train")
    >>> found = measure_robustness(tracer, train, load_set("digits:test"), sample=20, corruptions=["fog"])
    >>> sorted(found.by("corruption").index)
    ['fog', 'none']
    """
    if sample < 1 or seed < 0:
        raise InputError("sample must be at least 1, and seed at least 0.")
    named, train = by_name(corruptions), tracer.numbered(train)
    seeds = load_set(seeds, like=train)
    check = check or ValidityCheck.fit(train, tracer.device)
    rows = np.sort(np.random.default_rng(seed).permutation(len(seeds))[:sample])
    # The check rejects hard images first. With those among the clean ones, noise would seem to help.
    rows = rows[check(seeds.take(rows), seeds.images[rows]).valid]
    if not len(rows):
        raise InputError(f"No sampled image of {seeds.name} passes the validity check, even as it is.")
    clean = seeds.take(rows)
    pixels, cells = [clean.images], [pd.DataFrame({"seed_row": rows, "corruption": CLEAN, "severity": 0})]
    with progress_bar("Corrupting and validating", len(named) * len(SEVERITIES)) as progress:
        for name, severity in product(named, SEVERITIES):
            variants = corrupt(clean.images, named[name], severity, seed)
            valid = check(ImageSet(variants, clean.labels), clean.images).valid
            pixels.append(variants[valid])
            cells.append(pd.DataFrame({"seed_row": rows[valid], "corruption": name, "severity": severity}))
            progress.update()
    manifest = pd.concat(cells, ignore_index=True).assign(corruption_seed=seed)
    images = variant_set(np.concatenate(pixels), manifest, seeds, "robustness")
    return Robustness(images, tracer.predictor.predict(images).answers == images.labels, tuple(named))
