"""Draw the selection protocol's test sets from a pool, without looking at any proxy."""

from itertools import cycle, islice

import numpy as np
import pandas as pd
from scipy.stats import rankdata

KINDS = ("clean", "corrupted", "skewed", "both")
ALL_KINDS = (*KINDS, "easy", "hard", "repetitive")
SCOPES = ("fixed_size", "all_sizes", "all_kinds")
SCOPE_NAMES = {"all_kinds": "all kinds and sizes", "fixed_size": "one size", "all_sizes": "all sizes"}
FIXED_SIZE, SMALLEST, LARGEST = 500, 100, 3000
FULL_POOL = 10_000  # with fewer clean inputs than this, the sizes shrink in proportion
CONCENTRATIONS = (0.5, 2, 10)
MOST_CORRUPTED = 0.8
STEEPNESS = (2, 12)  # of the weights of easy and hard sets, over the ranks of confidence
DISTINCT_SHARE = (0.1, 0.6)  # of a repetitive set's size: how many inputs it is drawn from


def shrunk(size: float, clean_count: int) -> int:
    return max(2, round(size * min(1, clean_count / FULL_POOL)))


class Drawer:
    """`manifest` is the pool's. Its clean rows come first, so a source image's number is its row.

    `confidences` are those of an original that no proxy is computed on, for the clean rows. Without them,
    there are no easy and hard sets, and so no scope `all_kinds`.
    """

    def __init__(
        self, manifest: pd.DataFrame, labels: np.ndarray, confidences: np.ndarray | None = None
    ) -> None:
        self.clean_count = int((manifest["part"] == "clean").sum())
        self.scopes = SCOPES[:2] if confidences is None else SCOPES
        self._confidences = np.zeros(self.clean_count) if confidences is None else confidences
        self._classes = np.unique(labels[: self.clean_count], return_inverse=True)[1]
        self._cells = []  # for each corruption and severity: the row of each source's variant, or -1
        for _, cell in manifest[manifest["part"] == "corrupted"].groupby(["corruption", "severity"]):
            rows = np.full(self.clean_count, -1)
            rows[cell["source"].to_numpy()] = cell.index
            self._cells.append(rows)

    def kinds(self, scope: str) -> tuple[str, ...]:
        every = ALL_KINDS if scope == "all_kinds" else KINDS
        return every if self._cells else tuple(kind for kind in every if kind not in ("corrupted", "both"))

    def draw(self, sources: np.ndarray, scope: str, count: int, rng: np.random.Generator) -> list[np.ndarray]:
        """The scope's kinds take turns. The sets use only these source images, which may repeat."""
        classes = self._classes[sources]
        class_sizes = np.bincount(classes)
        ranks = (rankdata(self._confidences[sources]) - 1) / max(1, len(sources) - 1)
        cells = [(cell[sources], np.flatnonzero(cell[sources] >= 0)) for cell in self._cells]
        sets = []
        for kind in islice(cycle(self.kinds(scope)), count):
            spread = np.exp(rng.uniform(np.log(SMALLEST), np.log(LARGEST)))
            size = shrunk(FIXED_SIZE if scope == "fixed_size" else spread, self.clean_count)
            weights = np.ones(len(sources))
            if kind in ("skewed", "both"):
                shares = rng.dirichlet(np.full(len(class_sizes), rng.choice(CONCENTRATIONS)))
                weights = (shares[classes] + 1e-12) / class_sizes[classes]
            elif kind in ("easy", "hard"):
                weights = np.exp((1 if kind == "easy" else -1) * rng.uniform(*STEEPNESS) * ranks)
            elif kind == "repetitive":
                few = _without_replacement(weights, max(1, round(rng.uniform(*DISTINCT_SHARE) * size)), rng)
                sets.append(sources[rng.choice(few, size)])
                continue
            corrupted = np.empty(0, int)
            if kind in ("corrupted", "both") and cells:
                rows, available = cells[rng.integers(len(cells))]
                wanted = round(MOST_CORRUPTED * rng.random() ** 2 * size)
                corrupted = rows[available[_without_replacement(weights[available], wanted, rng)]]
            clean = sources[_without_replacement(weights, size - len(corrupted), rng)]
            sets.append(np.concatenate([clean, corrupted]))
        return sets


def _without_replacement(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """An exponential race: the same distribution as `Generator.choice`, in one pass."""
    if count >= len(weights):
        return np.arange(len(weights))
    winners = np.argpartition(rng.standard_exponential(len(weights)) / weights, count)[:count]
    return np.sort(winners)  # their order depends on the processor, and would change the repetitive sets
