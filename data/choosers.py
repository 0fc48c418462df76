"""Which runs chose a picked test set, so that no model is judged against them.

A set flatters the runs that picked it, and one made of their mistakes does the opposite. So it holds a column
for each of them, with the class that it answered. Unlike a hash, that still tells the run after the rows were
sorted or thinned, or a few near ties fell the other way on another device.
"""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from .classes import matches
from .errors import InputError

PREFIX = "chosen_by_"
# Of the answers. Two harmless retrainings in the recordings differ on at least five times as many.
MOST_CHANGED = 0.001
MISTAKES_PER_CHANGE = 10  # two good runs may share most answers, but not nine in ten of their mistakes


def chooser_record(answers: Sequence[np.ndarray]) -> pd.DataFrame:
    """Return the columns that record the runs with these `answers`, which are class names."""
    return pd.DataFrame({f"{PREFIX}{number}": each for number, each in enumerate(answers, start=1)})


def chooser_columns(titles: Iterable[object]) -> list[str]:
    """Return those of the titles that record a run."""
    return [str(title) for title in titles if re.fullmatch(rf"{PREFIX}\d+", str(title))]


def fresh_runs(runs: Mapping[str, np.ndarray], table: pd.DataFrame) -> tuple[list[str], str | None]:
    """Return the names of the runs that did not choose the set, and a sentence if any did.

    `runs` gives each reference's predicted class names for the rows of `table`. A record accounts for one run
    only, so a second run with the same answers is fresh: that recipe has no noise on these rows.
    """
    fresh = list(runs)
    for title in chooser_columns(table.columns):
        changed = {name: _share_changed(runs[name], table[title]) for name in fresh}
        if changed and min(changed.values()) <= MOST_CHANGED:
            fresh.remove(min(changed, key=changed.__getitem__))
    if len(fresh) == len(runs):
        return fresh, None
    choosers = ", ".join(name for name in runs if name not in fresh)
    cause = f"This test set was chosen with the answers of {choosers}"
    if not fresh:
        raise InputError(
            f"{cause}, so no other model would get a fair verdict against them. Add a run of the same recipe "
            "that took no part in the choice, as a reseed: a fresh one, or one that was held back."
        )
    return fresh, f"{cause}, so the references are only {', '.join(fresh)}."


def is_chooser(answers: np.ndarray, labels: np.ndarray, table: pd.DataFrame) -> bool:
    """Say whether a run surely chose the set. `answers` and `labels` are class names.

    Any good run may match a record of right answers, so only the same mistakes show that it is that run.
    """
    for title in chooser_columns(table):
        mistakes = _share_changed(labels, table[title])
        if mistakes and _share_changed(answers, table[title]) <= min(
            MOST_CHANGED, mistakes / MISTAKES_PER_CHANGE
        ):
            return True
    return False


def refuse_judging_a_chooser(
    name: str, answers: np.ndarray, references: Iterable[np.ndarray], labels: np.ndarray, table: pd.DataFrame
) -> None:
    """Raise an error if the new model chose the set, unless one of the fresh `references` answers alike."""
    if is_chooser(answers, labels, table) and not any(is_chooser(each, labels, table) for each in references):
        raise InputError(
            f"This test set was chosen with the answers of {name}, so no verdict on that model is fair. "
            "Judge it on a set that it did not choose, or judge another run of its recipe."
        )


def _share_changed(answers: np.ndarray, record: pd.Series) -> float:
    """Rows that joined the set later have no record."""
    recorded, recorded_names = pd.factorize(record.mask(record == ""))
    given, given_names = pd.factorize(np.asarray(answers), use_na_sentinel=False)
    places = matches(map(str, given_names), list(map(str, recorded_names)))
    given = np.array([places.get(str(name), -1) for name in given_names])[given]
    known = recorded >= 0
    return float((given != recorded)[known].mean()) if known.any() else 1.0
