"""Comparisons between real retrainings that are drawn at random, for `decisions.py` and `metrics.py`."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_ndtr, ndtri

from adequacy import compare
from adequacy.data import InputError
from adequacy.decisions.tally import metric_value

RUNS = {"none": (0, 0), "one": (1, 0), "two": (2, 0), "four": (4, 0), "five lent": (0, 5)}
LEAST = 3.5  # noises: no test of one model against one catches a smaller loss four times in five


class Trials:
    """`options` are those of `compare`."""

    def __init__(self, labels: Any, runs: np.ndarray, options: dict[str, Any]) -> None:
        self.labels, self.runs, self.options, self.rng = labels, runs, options, np.random.default_rng(1)
        self.noise = np.std([self.value(run) for run in runs], ddof=1)

    def value(self, answers: np.ndarray) -> float:
        options = {key: value for key, value in self.options.items() if key != "groups"}
        return metric_value(self.labels, answers, **options)

    def draw(self, reseeds: int, lent: int) -> tuple[np.ndarray, np.ndarray, list[Any], list[Any]]:
        """The old model, one more retraining, the reseeds and the lent runs."""
        old, new, *others = self.runs[self.rng.permutation(len(self.runs))[: 2 + reseeds + lent]]
        return old, new, others[:reseeds], others[reseeds:]

    def verdict(
        self, reseeds: int, lent: int, spoil: Callable[..., Any] | None = None, loss: float = 0
    ) -> str:
        old, new, others, earlier = self.draw(reseeds, lent)
        new = new if spoil is None else spoil(new, loss)
        try:
            return compare(self.labels, old, new, others, noise_from=earlier, **self.options).verdict
        except InputError:
            return "refused"


def four_in_five(losses: np.ndarray, alarms: np.ndarray) -> float:
    """By a probit fit. With no loss, a test is taken to ring 5% of the time, to fix the lower end."""
    losses, signs = np.r_[losses, np.zeros(100)], np.r_[np.where(alarms, 1, -1), [1] * 5, [-1] * 95]
    start, slope = minimize(lambda line: -log_ndtr(signs * (line[0] + line[1] * losses)).sum(), [-1.6, 0.6]).x
    return (ndtri(0.8) - start) / slope


def print_rows(rows: Iterable[dict[str, object]]) -> None:
    """A Markdown table, row by row as they come, and then each figure's mean and its largest value."""

    def show(cells: Iterable[object]) -> None:
        print("|", " | ".join(f"{x:.3g}" if isinstance(x, float) else str(x) for x in cells), "|", flush=True)

    seen = []
    for row in rows:
        if not seen:
            show(row)
            show(["---"] * len(row))
        show(row.values())
        seen.append(row)
    figures = pd.DataFrame(seen).select_dtypes(float)
    for title, summary in (("mean", figures.mean()), ("largest", figures.max())):
        show([title, *(summary.get(key, "") for key in list(seen[0])[1:])])
