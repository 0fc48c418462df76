"""Which corruptions a model is fragile to, and whether a test set holds images that look like them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data import InputError, InputSet, Trace
from ..data.pictures import shrink
from ..data.progress import progress_bar
from ..data.traced_sets import TracedSet
from ..proxies.intervals import share_interval

if TYPE_CHECKING:
    from ..models import Tracer

IMAGES, FEWEST_IMAGES, SEVERITY = 200, 20, 3
LONGEST_SIDE = 1024  # larger photographs would take minutes to corrupt
FRAGILE_FROM = 0.05
SIGNS = 256  # the first neurons: the early layers see a corruption best
ORDINARY_ROWS = 4000
MOST_FALSE_ALARMS, PRESENT_FROM = 0.05, 0.01


@dataclass(frozen=True)
class Fragility:
    corruption: str
    broken: int  # of the images that the model got right before
    tried: int
    detector: Any  # of the signs: at least 0 for half of the images with this corruption
    false_alarms: float  # its share of the training set

    def against(self, signs: np.ndarray) -> dict[str, Any]:
        """`lacking` is None where the corruption cannot be told from ordinary images."""
        interval = share_interval(self.broken, self.tried)
        alike = float((self.detector(signs) >= 0).mean())
        clear = self.false_alarms <= MOST_FALSE_ALARMS
        return {
            "corruption": self.corruption,
            "broken": self.broken / self.tried,
            "interval": interval,
            "fragile": self.broken / self.tried >= FRAGILE_FROM and self.broken > 2,
            "alike": alike,
            "alike_in_training": self.false_alarms,
            "lacking": alike < max(PRESENT_FROM, 2 * self.false_alarms) if clear else None,
        }


def against_set(fragility: list[Fragility], test: Trace) -> list[dict[str, Any]]:
    if not fragility:
        return []
    signs = _signs(test)
    return [each.against(signs) for each in fragility]


def measure_fragility(
    tracer: Tracer, train: TracedSet | None, tests: list[TracedSet], corruptions: Sequence[Any]
) -> tuple[list[Fragility], list[str]]:
    """On training images, so that the answer is the same for every test set. Or a note on why not."""
    from ..corner_cases.corruptions import corrupt, corruption_names, name_of

    inputs, untried = train and train.inputs, "Corruptions were not tried: that takes"
    if train is None or inputs is None or inputs.count is None or inputs.kind != "image":
        return [], [f"{untried} the training set as pictures."]
    if any(list(each.trace.neurons) != list(train.trace.neurons) for each in tests):
        return [], [f"{untried} the model's neurons in every test trace."]
    by_content = np.argsort(np.asarray(train.fingerprints), kind="stable")
    right = (train.trace.predictions == train.trace.labels)[by_content]
    rows = by_content[right][:IMAGES].tolist()
    if len(rows) < FEWEST_IMAGES:
        return [], [f"{untried} {FEWEST_IMAGES} training images that the model gets right."]
    if tracer.preprocessing.transform and next(inputs.read(rows[:1]))[0].dtype != np.uint8:
        return [], [f"{untried} pictures of 8 bits."]
    pictures = (shrink(tracer.preprocessing.fit(picture), LONGEST_SIDE) for picture, _ in inputs.read(rows))
    runs = [np.stack(list(same_shape)) for _, same_shape in groupby(pictures, np.shape)]
    ordinary = _signs(train.trace.take(by_content[:ORDINARY_ROWS]))
    found, notes, corruptions = [], [], corruptions or corruption_names()
    with progress_bar("Trying corruptions", len(corruptions)) as progress:
        for corruption, name in zip(corruptions, map(name_of, corruptions), strict=True):
            progress.update()
            try:
                corrupted = [each for run in runs for each in corrupt(run, corruption, SEVERITY)]
            except InputError as error:  # only someone's own corruption raises it
                notes.append(f"{str(error).rstrip('.')}. It is left out.")
                continue
            trace = tracer(InputSet(corrupted, train.trace.labels[rows], "image"))
            broken = int((trace.predictions != trace.labels).sum())
            found.append(Fragility(name, broken, len(rows), *_detector(_signs(trace), ordinary)))
    return found, notes


def _signs(trace: Trace) -> np.ndarray:
    columns = [trace.logits[:, :SIGNS]]
    for values in trace.neurons.values():
        columns.insert(-1, values[:, : max(0, SIGNS - sum(each.shape[1] for each in columns[:-1]))])
    return np.nan_to_num(np.hstack(columns), posinf=0, neginf=0)


def _detector(corrupted: np.ndarray, ordinary: np.ndarray) -> tuple[Any, float]:
    """Fitted on one half of each group. The other half sets its threshold and counts its false alarms."""
    from sklearn.linear_model import RidgeClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    model: Any = make_pipeline(StandardScaler(), RidgeClassifier(alpha=10, class_weight="balanced"))
    halves = corrupted[::2], ordinary[::2]
    model.fit(np.vstack(halves).astype(float), np.repeat([1, 0], list(map(len, halves))))
    threshold = np.median(model.decision_function(corrupted[1::2]))

    def detector(signs: np.ndarray) -> np.ndarray:
        return model.decision_function(signs) - threshold

    return detector, float((detector(ordinary[1::2]) >= 0).mean())
