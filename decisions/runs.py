"""Which runs are the references, which are judged, and which only lend their spread.

A run that is no harmless retraining would widen the bound and hide a real loss, so it is left out.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logit

from ..data.errors import InputError
from .answers import Answers
from .estimates import Estimate

SURELY = 5  # standard deviations, which chance flips do not reach
FAR = (
    12  # standard deviations of the other runs; with fewer, harmless runs on shifted sets are often left out
)
DIVERGED = 0.1  # a run that keeps less of the best run's lead over chance has learnt next to nothing


@dataclass(frozen=True)
class Runs:
    """Places among the models of the `Answers`. The old model is the first, and the new one the last."""

    references: Sequence[int]
    judged: Sequence[int] = ()
    lent: Sequence[int] = ()
    notes: tuple[str, ...] = ()

    @property
    def families(self) -> list[Sequence[int]]:
        """The runs of each recipe that has several."""
        return [family for family in (self.references, self.judged, self.lent) if len(family) > 1]

    @property
    def dof(self) -> int:
        return sum(len(family) - 1 for family in self.families)

    def pooled_variance(self, table: np.ndarray) -> np.ndarray:
        """The variance between the runs of one recipe, for each column of a table with a row per model."""
        squares = sum(len(family) * table[list(family)].var(0) for family in self.families)
        return squares / max(self.dof, 1) + np.zeros(table.shape[1:])


def listed_runs(
    old: Any, reseeds: Any, noise_from: Any, new: Any = None, new_reseeds: Any = None
) -> tuple[list[tuple[str, Any]], Runs]:
    """Every model's answers with what a message should call it, and the part that each plays."""
    references = [
        ("the model" if new is None else "the old model", old),
        *_named("reseed", reseeds, "reseeds"),
    ]
    lent = _named("lent run", noise_from, "noise_from")
    if len(lent) == 1:
        raise InputError("One run shows no spread, so `noise_from` takes two or more runs of one recipe.")
    judged = (
        [] if new is None else [*_named("new reseed", new_reseeds, "new_reseeds"), ("the new model", new)]
    )
    models, first_judged = [*references, *lent, *judged], len(references) + len(lent)
    return models, Runs(
        references=range(len(references)),
        lent=range(len(references), first_judged),
        judged=range(first_judged, len(models)),
    )


def _named(noun: str, runs: Any, argument: str) -> list[tuple[str, Any]]:
    runs = [] if runs is None else list(runs)
    if runs and np.isscalar(runs[0]):
        raise InputError(f"`{argument}` is a list with each run's predictions or scores, even for one run.")
    return [(f"{noun} {place}", answers) for place, answers in enumerate(runs, 1)]


def screened(runs: Runs, answers: Answers, total: Estimate, chance: float | None) -> Runs:
    """The same runs, less the copies and the outliers. `chance` is what a constant answer reaches."""
    notes: list[str] = []

    def same(one: int, other: int) -> bool:
        equal = total.values[one, 0] == total.values[other, 0]
        return bool(equal and np.array_equal(answers.answers[one], answers.answers[other]))

    def leave_out(run: int, why: str) -> None:
        notes.append(f"The comparison leaves out {answers.models[run]}: {why}")

    def without_copies(family: Sequence[int], new: Sequence[int]) -> list[int]:
        """Runs that are all the same stay: that recipe has no noise."""
        if all(same(run, family[0]) for run in family[1:]):
            return list(family)
        kept: list[int] = []
        for run in family:
            twin = next((other for other in (*kept, *new) if same(run, other)), None)
            if twin is None or run in (0, len(answers.models) - 1):
                kept.append(run)
            else:
                original = "the new model" if twin in new else answers.models[twin]
                leave_out(run, f"it gives exactly the answers of {original}.")
        return kept

    values = total.values[:, 0] * answers.metric.sign
    families = {}
    for role, new in (("references", runs.judged), ("lent", runs.judged), ("judged", ())):
        family = without_copies(getattr(runs, role), new)
        odd = _diverged(family, total, answers.metric.sign, chance)
        odd += _outliers([run for run in family if run not in odd], total, answers)
        families[role] = kept = [run for run in family if run not in odd]
        for run in odd:
            if role == "judged":
                raise InputError(
                    f"The runs of the new recipe disagree: {answers.models[run]} lies far from the others. "
                    "If it failed to train, or is of another recipe, leave it out."
                )
            if run == 0 and values[0] > values[kept].mean() and answers.errors(0).any():
                raise InputError(
                    f"The reseeds ({', '.join(answers.models[each] for each in kept)}) are all far worse "
                    f"than {answers.models[0]}. If they are of another recipe, give them as `noise_from` "
                    "(--noise-from). If the set was chosen with the old model, let a reseed take its place."
                )
            cause = "The set may have been chosen with it." if run == 0 else _BAD_RUN
            leave_out(run, f"it lies far from the other runs. {cause}")
    if 0 not in families["references"] and runs.judged and same(0, runs.judged[-1]):
        return Runs([0], families["judged"])  # no model is worse than itself
    return Runs(**families, notes=tuple(notes))


_BAD_RUN = "It may have failed to train, or be of another recipe."


def _diverged(family: Sequence[int], total: Estimate, sign: int, chance: float | None) -> list[int]:
    if chance is None or not family:
        return []
    leads, contributions = sign * (total.values[:, 0] - chance), total.contributions
    best = max(family, key=lambda run: leads[run])
    return [
        run
        for run in family
        if max(leads[run], 0) < DIVERGED * leads[best]
        and leads[best] - leads[run] > SURELY * np.linalg.norm(contributions[run] - contributions[best])
    ]


def _outliers(family: Sequence[int], total: Estimate, answers: Answers) -> list[int]:
    """A forward search: runs join the closest majority, nearest first, until one lies too far from it."""
    if len(family) < 3:
        return []
    values, slopes = total.values[:, 0], np.ones(len(total.values))
    if answers.metric.is_share:  # harmless runs trail off far from 0 or 1, but not on the logit scale
        shares = (values * len(answers.labels) + 0.5) / (len(answers.labels) + 1)
        values, slopes = logit(shares), 1 / (shares * (1 - shares))
    nearest = sorted(family, key=lambda run: abs(values[run] - np.median(values[family])))
    for size in range(len(family) // 2 + 1, len(family)):
        core = nearest[:size]
        scatter = total.contributions[core].var(0, ddof=1).sum() * slopes[core].mean() ** 2
        deviation = np.sqrt(max(values[core].var(ddof=1), scatter) * (1 + 1 / size))
        if 0 < FAR * deviation < abs(values[nearest[size]] - values[core].mean()):
            return nearest[size:]
    return []
