"""A study's pool: the clean test set, valid corruptions of it, and corner cases that the original fails."""

import logging
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ..corner_cases import ValidityCheck, corrupt, corruption_names, find_corner_cases
from ..corner_cases.corruptions import Corruption, name_of
from ..data import ImageSet, InputError, InputSet, Trace
from ..data.hashing import digest
from ..data.progress import progress_bar
from ..models import Tracer

log = logging.getLogger(__name__)

SEVERITIES = (2, 4)
CORRUPTED_SHARE = 0.3  # of the test images, for each corruption and severity: enough for the largest set
MOST_PER_CELL = 3000
FEWEST_PER_CELL = 200
PER_SEED = 20  # corner cases from one seed, where a set of them is as large as the test set


def candidates_per_cell(test_size: int) -> int:
    return min(max(round(CORRUPTED_SHARE * test_size), FEWEST_PER_CELL), MOST_PER_CELL, test_size)


def candidate_count(test_size: int, corruptions: Sequence[Corruption] | None = None) -> int:
    return candidates_per_cell(test_size) * len(_cells(corruptions))


def build_pool(
    train: ImageSet,
    test: ImageSet,
    original: Tracer,
    train_trace: Trace,
    corner_cases: int,
    seed: int,
    guides: Sequence[str],
    corruptions: Sequence[Corruption] | None,
) -> ImageSet:
    """Its metadata is the manifest, from which `rebuild_pool` makes the same pixels again."""
    check = ValidityCheck.fit(train, original.device)
    rng = np.random.default_rng([seed, 4])
    parts = [(test.images, _manifest("clean", np.arange(len(test))))]
    with progress_bar("Corrupting and validating", len(cells := _cells(corruptions))) as progress:
        for corruption, severity in cells:
            sources = np.sort(rng.choice(len(test), candidates_per_cell(len(test)), replace=False))
            seeds, name = test.images[sources], name_of(corruption)
            progress.update()
            pixels = corrupt(seeds, corruption, severity, seed)
            valid = check(ImageSet(pixels, test.labels[sources]), seeds).valid
            valid = valid & (pixels != seeds).any(axis=(1, 2, 3))
            parts.append((pixels[valid], _manifest("corrupted", sources[valid], name, severity, seed)))
    for index, guide in enumerate(guides if corner_cases else ()):
        log.info("Searching for corner cases under %s.", guide)
        found = find_corner_cases(
            original,
            train,
            test,
            count=corner_cases,
            seed=seed * len(guides) + index,
            guide=guide,
            failures_only=True,
            per_seed=max(3, round(PER_SEED * corner_cases / len(test))),
            check=check,
            train_trace=train_trace,
        )
        if not len(found.images):
            raise InputError(f"The search under {guide} found no corner case. Set corner_cases to 0.")
        columns = found.images.metadata[["seed_row", "corruption", "severity", "corruption_seed"]]
        rows = _manifest(guide, *(columns[name].to_numpy() for name in columns))
        valid_share = found.candidates["valid"][found.candidates["fails"]].mean()
        parts.append((found.images.images, rows.assign(valid_share=valid_share)))
    manifest = pd.concat([part[1] for part in parts if len(part[1])], ignore_index=True)
    return _pool(np.concatenate([part[0] for part in parts]), test, manifest.fillna(1))


def clean_pool(test: InputSet) -> InputSet:
    """For inputs that are not corrupted."""
    return test._with(metadata=_manifest("clean", np.arange(len(test))))


def _cells(corruptions: Sequence[Corruption] | None) -> list[tuple[Corruption, int]]:
    return list(product(corruption_names() if corruptions is None else corruptions, SEVERITIES))


def rebuild_pool(test: ImageSet, manifest: pd.DataFrame, digests: Mapping[str, str]) -> ImageSet:
    """Rows whose pixels come out differently from the record get the part "changed", and join no test set."""
    pixels = test.images[manifest["source"].to_numpy()]
    groups: Any = manifest[manifest["part"] != "clean"].groupby(["corruption", "severity", "corruption_seed"])
    for (name, severity, seed), rows in groups.groups.items():
        if name in corruption_names():  # a stored study never names code to run
            pixels[rows] = corrupt(pixels[rows], name, severity, seed)
    pool = _pool(pixels, test, manifest.copy())
    if changed := [name for name, value in pixel_digests(pool).items() if value != digests[name]]:
        log.warning("These corruptions give other pixels here, and are left out: %s.", ", ".join(changed))
        pool.metadata.loc[pool.metadata["corruption"].isin(changed), "part"] = "changed"
    return pool


def pixel_digests(pool: InputSet) -> dict[str, str]:
    """By corruption: another build of an image library may change one of them and not the others."""
    return {
        str(name): digest(pool.inputs[rows])
        for name, rows in pool.metadata.groupby("corruption").indices.items()
        if pool.kind == "image"
    }


def _manifest(
    part: str, sources: Any, corruption: Any = "none", severity: Any = 0, seed: Any = 0
) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "part": part,
            "source": sources,
            "corruption": corruption,
            "severity": severity,
            "corruption_seed": seed,
        }
    )


def _pool(pixels: np.ndarray, test: ImageSet, manifest: pd.DataFrame) -> ImageSet:
    labels = test.labels[manifest["source"].to_numpy()]
    edition = f"variants of {test.edition}"
    return ImageSet(
        pixels, labels, class_names=test.class_names, metadata=manifest, name="pool", edition=edition
    )
