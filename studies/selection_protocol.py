"""The selection protocol: does a proxy, computed on the original alone, rank test sets as a score does?"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ..data.progress import progress_bar
from ..data.subsets import membership
from ..mutation import PredictionTable
from . import correlation
from .drawing import SCOPES, Drawer
from .set_scores import BASE_SCORES, reliabilities, score_sets

# Test sets, each a list of rows of the pool, to one value per set (NaN where there is none).
SetFunction = Callable[[Sequence[np.ndarray]], Any]
# The name of a piece of resampling, and the function that does it, to its result. It may be a stored one.
Keeper = Callable[[str, Callable[[], np.ndarray]], np.ndarray]

MEASURES = ("spearman", "pearson", "given_size", "given_size_and_errors")
COMPARISONS = ("scope", "score", "first", "second", "difference", "p", "p_adjusted")


@dataclass(frozen=True)
class Points:
    """One row per test set."""

    proxies: pd.DataFrame
    scores: pd.DataFrame
    controls: pd.DataFrame  # size and error rate

    def spearman(self) -> np.ndarray:
        return correlation.correlations(self.proxies, self.scores, "spearman")

    def measures(self) -> np.ndarray:
        """(MEASURES, proxies, scores)"""
        return np.stack(
            [
                self.spearman(),
                correlation.correlations(self.proxies, self.scores, "pearson"),
                correlation.controlled(self.proxies, self.scores, self.controls.iloc[:, :1]),
                correlation.controlled(self.proxies, self.scores, self.controls),
            ]
        )


class SelectionProtocol:
    """`confidences` are the last original's on the clean rows. Without them there is no scope `all_kinds`."""

    def __init__(
        self,
        table: PredictionTable,
        manifest: pd.DataFrame,
        scorers: Mapping[str, SetFunction],
        *,
        sets: int,
        resamples: int,
        seed: int,
        confidences: np.ndarray | None = None,
        kept: Keeper = lambda _, compute: compute(),
    ) -> None:
        self.table, self.scorers, self._kept = table, scorers, kept
        self.drawer = Drawer(manifest, table.targets, confidences)
        self.set_count, self.resamples, self.seed = sets, resamples, seed
        self.sources = np.arange(self.drawer.clean_count)

    def rng(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *purpose])

    def draw(self, scope: str, sources: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        return self.drawer.draw(
            sources, scope, self.set_count - self.set_count % len(self.drawer.kinds(scope)), rng
        )

    def sets(self, scope: str) -> list[np.ndarray]:
        """The test sets behind the scope's estimates."""
        return self.draw(scope, self.sources, self.rng(0, SCOPES.index(scope)))

    def truth(self, scope: str) -> PredictionTable:
        """An original that chose the sets errs less on the easy ones than a retraining, so it is left out."""
        chose_sets = scope == "all_kinds"
        return replace(self.table, originals=self.table.originals[:-1]) if chose_sets else self.table

    def points(self, sets: Sequence[np.ndarray], table: PredictionTable) -> Points:
        sizes = np.array([len(rows) for rows in sets])
        errors = membership(sets, len(table.targets)) @ (table.originals[0] != table.targets)
        proxies = {name: np.asarray(scorer(sets), float) for name, scorer in self.scorers.items()}
        controls = pd.DataFrame({"size": sizes, "error_rate": errors / sizes})
        return Points(pd.DataFrame(proxies), score_sets(table, sets), controls)

    def bootstrap(
        self, scope: str, sources: np.ndarray, statistic: Callable[[Points], np.ndarray], description: str
    ) -> np.ndarray:
        """Resample source images and mutants, and draw fresh sets from each resample.

        Sets overlap, so they are no independent sample: resampling them would let more sets shrink an
        interval at will.
        """
        scored, rng = self.table.with_status("scored"), self.rng(1, SCOPES.index(scope))

        def once(some_sources: np.ndarray, some_mutants: np.ndarray) -> np.ndarray:
            table = replace(self.truth(scope), mutants=[scored[index] for index in some_mutants if scored])
            progress.update()
            return statistic(self.points(self.draw(scope, some_sources, rng), table))

        with progress_bar(description, self.resamples) as progress:
            samples = [sources, np.arange(len(scored))]
            return self._kept(description, lambda: correlation.resample(samples, once, self.resamples, rng))

    def run(self, scopes: Sequence[str] = SCOPES) -> dict[str, pd.DataFrame]:
        """The tables `points`, `correlations`, `comparisons` and `reliabilities`."""
        found = [self._run(scope) for scope in self.drawer.scopes if scope in scopes]
        return {name: pd.concat([tables[name] for tables in found], ignore_index=True) for name in found[0]}

    def _run(self, scope: str) -> dict[str, pd.DataFrame]:
        sets, names = self.sets(scope), list(self.scorers)
        points = self.points(sets, self.truth(scope))
        reliability, at_equal_size = reliabilities(self.truth(scope), sets)
        limits = pd.DataFrame({"scope": scope, "score": BASE_SCORES, "reliability": reliability})
        limits = limits.assign(ceiling=np.sqrt(reliability), given_size_ceiling=np.sqrt(at_equal_size))
        estimates = points.measures()
        resampled = self.bootstrap(scope, self.sources, Points.measures, f"Resampling ({scope})")
        rows, comparisons = [], []
        for j, score in enumerate(BASE_SCORES):
            figures = correlation.describe(names, MEASURES, estimates[:, :, j], resampled[:, :, j])
            counts = points.proxies[points.scores[score].notna()].count()
            for proxy, found in zip(names, figures, strict=True):
                pair = {"protocol": "selection", "scope": scope, "proxy": proxy, "score": score}
                rows.append(pair | {"n": counts[proxy], "dropped": 0} | found)
            pairs = _every_pair(names, estimates[0, :, j], resampled[0, :, j])
            comparisons += [(scope, score, *pair) for pair in pairs]
        drawn = pd.DataFrame({"scope": scope, "kind": np.resize(self.drawer.kinds(scope), len(sets))})
        return {
            "points": pd.concat([drawn, points.proxies, points.scores], axis=1),
            "correlations": pd.DataFrame(rows).merge(limits),
            "comparisons": pd.DataFrame(comparisons, columns=COMPARISONS),
            "reliabilities": limits,
        }


def _every_pair(names: list[str], estimates: np.ndarray, resampled: np.ndarray) -> list[tuple[Any, ...]]:
    """The paired test of every two proxies, with Benjamini–Yekutieli's correction over the pairs."""
    pairs = []
    for a, b in combinations(range(len(names)), 2):
        p = correlation.p_of_difference(estimates[a], estimates[b], resampled[a], resampled[b])
        if not np.isnan(p):
            pairs.append((names[a], names[b], estimates[a] - estimates[b], p))
    adjusted = stats.false_discovery_control([pair[3] for pair in pairs], method="by")
    return [(*pair, q) for pair, q in zip(pairs, np.atleast_1d(adjusted), strict=True)]
