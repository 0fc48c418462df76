"""The selection protocol: does a proxy, computed on the original alone, rank test sets as a score does?"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ..data.progress import progress_bar
from ..data.subsets import membership
from ..mutation import SCORES, PredictionTable
from . import correlation
from .drawing import KINDS, SCOPES, Drawer

# Test sets, each a list of rows of the pool, to one value per set (NaN where there is none).
SetFunction = Callable[[Sequence[np.ndarray]], Any]

BASE_SCORES = ("disagreement", "classes", "statistical")
LESS_CONTROL = "_less_control"
STUDIED_SCORES = (*BASE_SCORES, *(name + LESS_CONTROL for name in BASE_SCORES))
MEASURES = ("spearman", "pearson", "given_size", "given_size_and_errors", *KINDS)


@dataclass(frozen=True)
class Points:
    """One row per test set."""

    proxies: pd.DataFrame
    scores: pd.DataFrame
    controls: pd.DataFrame  # size and error rate

    @property
    def kinds(self) -> np.ndarray:
        return np.resize(KINDS, len(self.scores))

    def spearman(self, rows: Any = slice(None)) -> np.ndarray:
        return correlation.correlations(self.proxies[rows], self.scores[rows], "spearman")

    def measures(self) -> np.ndarray:
        """(MEASURES, proxies, scores)"""
        return np.stack(
            [
                self.spearman(),
                correlation.correlations(self.proxies, self.scores, "pearson"),
                correlation.controlled(self.proxies, self.scores, self.controls.iloc[:, :1]),
                correlation.controlled(self.proxies, self.scores, self.controls),
                *(self.spearman(self.kinds == kind) for kind in KINDS),
            ]
        )


class SelectionProtocol:
    def __init__(
        self,
        table: PredictionTable,
        manifest: pd.DataFrame,
        scorers: Mapping[str, SetFunction],
        *,
        sets: int,
        resamples: int,
        seed: int,
    ) -> None:
        self.table, self.scorers = table, scorers
        self.drawer = Drawer(manifest, table.targets)
        self.set_count, self.resamples, self.seed = sets - sets % len(KINDS), resamples, seed
        self.sources = np.arange(self.drawer.clean_count)

    def rng(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *purpose])

    def draw(self, scope: str, sources: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        return self.drawer.draw(sources, scope, self.set_count, rng)

    def points(self, sets: Sequence[np.ndarray], table: PredictionTable | None = None) -> Points:
        table = table or self.table
        sizes = np.array([len(rows) for rows in sets])
        errors = membership(sets, len(table.targets)) @ (table.originals[0] != table.targets)
        proxies = {name: np.asarray(scorer(sets), float) for name, scorer in self.scorers.items()}
        controls = pd.DataFrame({"size": sizes, "error_rate": errors / sizes})
        return Points(pd.DataFrame(proxies), _scores(table, sets, BASE_SCORES), controls)

    def bootstrap(
        self, scope: str, sources: np.ndarray, statistic: Callable[[Points], np.ndarray], description: str
    ) -> np.ndarray:
        """Resample source images and mutants, and draw fresh sets from each resample.

        Sets overlap, so they are no independent sample: resampling them would let more sets shrink an
        interval at will.
        """
        scored, rng = self.table.with_status("scored"), self.rng(1, SCOPES.index(scope))

        def once(some_sources: np.ndarray, some_mutants: np.ndarray) -> np.ndarray:
            table = replace(self.table, mutants=[scored[index] for index in some_mutants if scored])
            progress.update()
            return statistic(self.points(self.draw(scope, some_sources, rng), table))

        with progress_bar(description, self.resamples) as progress:
            return correlation.resample([sources, np.arange(len(scored))], once, self.resamples, rng)

    def run(self) -> dict[str, pd.DataFrame]:
        """The tables `points`, `correlations`, `by_kind`, `comparisons` and `ceilings`."""
        scopes = [self._run(scope) for scope in SCOPES]
        return {name: pd.concat([tables[name] for tables in scopes], ignore_index=True) for name in scopes[0]}

    def _run(self, scope: str) -> dict[str, pd.DataFrame]:
        sets = self.draw(scope, self.sources, self.rng(0, SCOPES.index(scope)))
        points = self.points(sets)
        estimates = points.measures()
        resampled = self.bootstrap(scope, self.sources, Points.measures, f"Resampling ({scope})")
        rows, by_kind = [], []
        for (i, proxy), (j, score) in product(enumerate(self.scorers), enumerate(STUDIED_SCORES)):
            value = dict(zip(MEASURES, estimates[:, i, j], strict=True))
            bounds = {m: correlation.interval(value[m], resampled[k, i, j]) for k, m in enumerate(MEASURES)}
            row: dict[str, Any] = {"protocol": "selection", "scope": scope, "proxy": proxy, "score": score}
            row["n"] = (points.proxies[proxy].notna() & points.scores[score].notna()).sum()
            row |= {"dropped": 0, "spearman": value["spearman"], "interval": bounds["spearman"]}
            for measure in MEASURES[1 : -len(KINDS)]:
                row |= {measure: value[measure], f"{measure}_interval": bounds[measure]}
            rows.append(row | {"reason": correlation.UNDEFINED if np.isnan(value["spearman"]) else None})
            pair = {"scope": scope, "proxy": proxy, "score": score}
            by_kind += [pair | {"kind": k, "spearman": value[k], "interval": bounds[k]} for k in KINDS]
        drawn = pd.DataFrame({"scope": scope, "kind": points.kinds})
        return {
            "points": pd.concat([drawn, points.proxies, points.scores], axis=1),
            "correlations": pd.DataFrame(rows),
            "by_kind": pd.DataFrame(by_kind),
            "comparisons": self._comparisons(scope, estimates[0], resampled[0]),
            "ceilings": self._ceilings(scope, sets),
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

    def _ceilings(self, scope: str, sets: Sequence[np.ndarray]) -> pd.DataFrame:
        """How well a score agrees with itself: one half of the instances against the other."""
        original, others = self.table.originals[:1], self.table.originals[1:]
        halves = [
            replace(
                self.table,
                originals=np.concatenate([original, others[half::2]]),
                predictions={name: rows[half::2] for name, rows in self.table.predictions.items()},
            )
            for half in (0, 1)
        ]
        if len(others) < 2 or any(len(rows) < 2 for rows in self.table.predictions.values()):
            return pd.DataFrame(columns=["scope", "score", "ceiling"])
        first, second = (_scores(half, sets, BASE_SCORES[:2]) for half in halves)
        agreement = np.diag(correlation.correlations(first, second, "spearman"))
        agreement = np.where(agreement > 0, agreement, np.nan)  # the correction means nothing otherwise
        return pd.DataFrame(
            {"scope": scope, "score": first.columns, "ceiling": 2 * agreement / (1 + agreement)}
        )


def _scores(table: PredictionTable, sets: Sequence[np.ndarray], names: Sequence[str]) -> pd.DataFrame:
    values = {name: SCORES[name](table, sets) for name in names}
    values |= {name + LESS_CONTROL: values[name] - SCORES[name].control(table, sets) for name in names}
    return pd.DataFrame(values).round(12)  # equal shares must tie, whatever order they were summed in
