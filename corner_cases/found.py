"""What a search found, and what it turned down."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data import ImageSet
from .validity.check import QUESTIONS


@dataclass(frozen=True)
class CornerCases:
    """`images` and `rejected` (a sample) carry their rows of `candidates` as metadata: the manifest.

    An image is `corrupt(seeds.images[[seed_row]], corruption, severity, corruption_seed)`.
    """

    images: ImageSet
    rejected: ImageSet
    seeds: ImageSet
    candidates: pd.DataFrame  # every variant that the model and the check saw
    seed_error_rate: float
    settings: dict[str, Any]
    notes: tuple[str, ...]

    @property
    def statistics(self) -> dict[str, Any]:
        """Shares are None where there is nothing to take a share of."""
        candidates = self.candidates
        return {
            "found": len(self.images),
            "complete": len(self.images) == self.settings["count"],
            "candidates": len(candidates),
            "failing_candidates": int(candidates["fails"].sum()),
            "rejected": _rejected(candidates),
            "rejected_among_failing": _rejected(candidates[candidates["fails"]]),
            "error_rate": _share(self.images.metadata["fails"]),
            "seed_error_rate": self.seed_error_rate,
        }

    def by(self, column: str) -> pd.DataFrame:
        """Counts of candidates for each "corruption", "severity" or "label"."""
        kept = self.candidates["kept_for"] != ""
        counts = pd.DataFrame(
            {
                "candidates": True,
                "rejected": ~self.candidates["valid"],
                "kept": kept,
                "kept_failures": kept & self.candidates["fails"],
            }
        )
        return counts.groupby(self.candidates[column]).sum().reset_index()

    def to_dict(self) -> dict[str, Any]:
        tables = {
            f"by_{name}": self.by(name).to_dict("records") for name in ("corruption", "severity", "label")
        }
        return self.statistics | tables | {"notes": list(self.notes), "settings": self.settings}


def variant_set(pixels: np.ndarray, manifest: pd.DataFrame, seeds: ImageSet, name: str) -> ImageSet:
    """Each variant gets its seed's label, and its metadata, so that a patient's images stay one group."""
    rows = manifest["seed_row"].to_numpy()
    inherited = seeds.metadata.iloc[rows].add_prefix("seed_").drop(columns="seed_row", errors="ignore")
    metadata = manifest.join(inherited.reset_index(drop=True))
    return ImageSet(pixels, seeds.labels[rows], class_names=seeds.class_names, metadata=metadata, name=name)


def _rejected(candidates: Any) -> dict[str, float | None]:
    return {"overall": _share(~candidates["valid"])} | {name: _share(~candidates[name]) for name in QUESTIONS}


def _share(flags: Any) -> float | None:
    return float(flags.mean()) if len(flags) else None
