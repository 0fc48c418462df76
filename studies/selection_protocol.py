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
from .drawing import KINDS, SCOPES, Drawer
from .set_scores import STUDIED_SCORES, reliabilities, reliability_table, score_sets

# Test sets, each a list of rows of the pool, to one value per set (NaN where there is none).
SetFunction = Callable[[Sequence[np.ndarray]], Any]
# The name of a piece of resampling, and the function that does it, to its result. It may be a stored one.
Keeper = Callable[[str, Callable[[], np.ndarray]], np.ndarray]

MEASURES = ("spearman", "pearson", "given_size", "given_size_and_errors")


@dataclass(frozen=True)
class Points:
    """One row per test set."""

    proxies: pd.DataFrame
    scores: pd.DataFrame
    controls: pd.DataFrame  # size and error rate
    kinds: tuple[str, ...] = KINDS  # which take turns

    def spearman(self, rows: Any = slice(None)) -> np.ndarray:
        return correlation.correlations(self.proxies[rows], self.scores[rows], "spearman")

    def measures(self) -> np.ndarray:
        """(MEASURES and then Spearman within each kind, proxies, scores)"""
        return np.stack(
            [
                self.spearman(),
                correlation.correlations(self.proxies, self.scores, "pearson"),
                correlation.controlled(self.proxies, self.scores, self.controls.iloc[:, :1]),
                correlation.controlled(self.proxies, self.scores, self.controls),
                *(self.spearman(slice(first, None, len(self.kinds))) for first in range(len(self.kinds))),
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

    def points(
        self, sets: Sequence[np.ndarray], table: PredictionTable | None = None, scope: str = SCOPES[0]
    ) -> Points:
        table = table or self.truth(scope)
        sizes = np.array([len(rows) for rows in sets])
        errors = membership(sets, len(table.targets)) @ (table.originals[0] != table.targets)
        proxies = {name: np.asarray(scorer(sets), float) for name, scorer in self.scorers.items()}
        controls = pd.DataFrame({"size": sizes, "error_rate": errors / sizes})
        return Points(pd.DataFrame(proxies), score_sets(table, sets), controls, self.drawer.kinds(scope))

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
            return statistic(self.points(self.draw(scope, some_sources, rng), table, scope))

        with progress_bar(description, self.resamples) as progress:
            samples = [sources, np.arange(len(scored))]
            return self._kept(description, lambda: correlation.resample(samples, once, self.resamples, rng))

    def run(self, scopes: Sequence[str] = SCOPES) -> dict[str, pd.DataFrame]:
        """The tables `points`, `correlations`, `by_kind`, `comparisons` and `reliabilities`."""
        found = [self._run(scope) for scope in self.drawer.scopes if scope in scopes]
        return {name: pd.concat([tables[name] for tables in found], ignore_index=True) for name in found[0]}

    def _run(self, scope: str) -> dict[str, pd.DataFrame]:
        sets, names = self.sets(scope), list(self.scorers)
        points = self.points(sets, scope=scope)
        reliability, at_equal_size = reliabilities(self.truth(scope), sets)
        measured = pd.DataFrame({"scope": scope, "score": STUDIED_SCORES, "reliability": reliability})
        estimates = points.measures()
        resampled = self.bootstrap(scope, self.sources, Points.measures, f"Resampling ({scope})")
        rows, by_kind, overall = [], [], slice(len(MEASURES))
        for j, score in enumerate(STUDIED_SCORES):
            figures = correlation.describe(
                names, MEASURES, estimates[overall, :, j], resampled[overall, :, j]
            )
            limits = {"reliability": reliability[j], "ceiling": np.sqrt(reliability[j])}
            limits["given_size_ceiling"] = np.sqrt(at_equal_size[j])
            for i, proxy in enumerate(names):
                pair = {"scope": scope, "proxy": proxy, "score": score}
                counts = {
                    "n": (points.proxies[proxy].notna() & points.scores[score].notna()).sum(),
                    "dropped": 0,
                }
                rows.append({"protocol": "selection"} | pair | counts | figures[i] | limits)
                for k, kind in enumerate(points.kinds, start=len(MEASURES)):
                    bounds = correlation.interval(estimates[k, i, j], resampled[k, i, j])
                    by_kind.append(pair | {"kind": kind, "spearman": estimates[k, i, j], "interval": bounds})
        drawn = pd.DataFrame({"scope": scope, "kind": np.resize(points.kinds, len(sets))})
        return {
            "points": pd.concat([drawn, points.proxies, points.scores], axis=1),
            "correlations": pd.DataFrame(rows),
            "by_kind": pd.DataFrame(by_kind),
            "comparisons": self._comparisons(scope, estimates[0], resampled[0]),
            "reliabilities": reliability_table(measured),
        }

    def _comparisons(self, scope: str, estimates: np.ndarray, resampled: np.ndarray) -> pd.DataFrame:
        """Every pair of proxies, with Benjamini–Yekutieli's correction over the pairs of each score."""
        rows = []
        for j, score in enumerate(STUDIED_SCORES):
            pairs = [
                (first, second, estimates[a, j] - estimates[b, j], p)
                for (a, first), (b, second) in combinations(enumerate(self.scorers), 2)
                for p in [correlation.p_of_difference(*estimates[[a, b], j], *resampled[[a, b], j])]
                if not np.isnan(p)
            ]
            adjusted = stats.false_discovery_control([pair[3] for pair in pairs], method="by")
            rows += [(scope, score, *pair, q) for pair, q in zip(pairs, np.atleast_1d(adjusted), strict=True)]
        return pd.DataFrame(
            rows, columns=["scope", "score", "first", "second", "difference", "p", "p_adjusted"]
        )
