"""Everything that an assessment says about one test set."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..cleaning import audit
from ..data import Trace
from ..data.checks import Finding, untested_warnings
from ..data.json_values import jsonable
from ..data.traced_sets import TracedSet
from ..decisions.partitions import number_groups
from ..decisions.sensitivity import measure_sensitivity
from ..proxies import Fitted, Score
from . import checks, details
from .additions import additions
from .fragility import Fragility, against_set
from .results import SetAssessment, SetDetails

SUBSAMPLES = 20
HEADLINE = "forecast_classes"


class SetScorer:
    def __init__(
        self,
        train: TracedSet | None,
        tests: list[TracedSet],
        fitted: Mapping[str, Fitted],
        fragility: list[Fragility],
        groups: str | None,
        embedding: str | None,
        pool: TracedSet | None,
        add: int,
        device: str | None,
        from_scratch: bool,
    ) -> None:
        self._train, self._fitted, self._fragility = train, fitted, fragility
        self._groups, self._embedding, self._pool, self._add = groups, embedding, pool, add
        self._device, self._from_scratch = device, from_scratch
        self._first = train or tests[0]
        self._sizes = {len(each.trace) for each in tests}
        self._map = details.LatentMap(self._first.trace)
        self.class_names = [self._first.class_name(label) for label in range(self._first.trace.class_count)]

    def training_details(self) -> SetDetails | None:
        if self._train is None:
            return None
        inputs = details.describe_inputs(self._train, self.class_names, rows := self._map.rows)
        return SetDetails(self._train, inputs.assign(**self._map(self._train.trace.latent[rows])), {})

    def __call__(
        self, test: TracedSet, reseeds: list[Any], warnings: list[Finding], real_scores: list[Any]
    ) -> tuple[SetAssessment, SetDetails]:
        trace, train = test.trace, self._train
        groups = None if self._groups is None else number_groups(test.metadata[self._groups], len(trace))
        sensitivity = measure_sensitivity(
            trace.labels, trace.answers, reseeds, groups, class_names=self.class_names
        )
        scores = {name: each.score(trace, groups) for name, each in self._fitted.items()}
        intervals = checks.accuracy_intervals(trace, groups)
        found = audit(test, train, self._groups, self._embedding, self._device)
        inputs = details.describe_inputs(test, self.class_names).assign(
            suspect_label=found.suspects.firm,
            **details.values_per_input(self._fitted, trace),
            **self._map(trace.latent),
        )
        inputs.insert(0, "set", test.name)
        galleries, picks = details.galleries(test, inputs, self._fitted, found), pd.DataFrame()
        if train and self._pool:
            forecast = self._fitted[HEADLINE], scores[HEADLINE]
            picks = additions(
                train, test, self._pool, self._add, *forecast, self.class_names, self._from_scratch
            )
            galleries["The first inputs to add"] = details.gallery(self._pool, picks)
        assessed = SetAssessment(
            **summary(test),
            warnings=sorted(
                [*warnings, *self._warnings(test, intervals), *found.warnings],
                key=lambda w: w.code in ("untested", "thin"),
            ),
            proxies=scores,
            at_equal_size=self._at_size(trace, min(self._sizes)) if len(self._sizes) > 1 else {},
            mutation_scores=real_scores,
            classes=self._classes(trace, intervals, scores.get(HEADLINE)),
            corruptions=against_set(self._fragility, trace),
            additions=jsonable(picks),
            sensitivity=sensitivity,
            input_kind=test.noun,
            audit_findings=found.sentences,
            **found.to_dict(),
        )
        return assessed, SetDetails(test, inputs, galleries, found)

    def _warnings(self, test: TracedSet, intervals: checks.ClassIntervals) -> list[Finding]:
        train, class_name, noun = self._train, self.class_names.__getitem__, test.noun
        known = np.arange(test.trace.class_count) if train is None else train.trace.labels
        return [
            *(checks.order_warnings(train.trace, class_name) if train else []),
            *checks.preparation_warnings(test.trace, train and train.trace),
            *untested_warnings(test.trace.labels, known, class_name, noun),
            *checks.thin_warnings(test.trace, intervals, class_name, noun),
        ]

    def _classes(
        self, trace: Trace, intervals: checks.ClassIntervals, forecast: Score | None
    ) -> list[dict[str, Any]]:
        sizes = np.bincount(trace.labels, minlength=trace.class_count).tolist()
        right = np.bincount(trace.labels[trace.predictions == trace.labels], minlength=len(sizes)).tolist()
        return [
            {
                "label": label,
                "class": self.class_names[label],
                "size": sizes[label],
                "accuracy": right[label] / sizes[label] if sizes[label] else None,
                "interval": intervals.get(label),
                "needed": max(0, checks.ENOUGH_PER_CLASS - sizes[label]),
                HEADLINE: forecast and forecast.per_class.get(label),
            }
            for label in np.union1d(trace.labels, self._first.trace.labels).tolist()
        ]

    def _at_size(self, trace: Trace, size: int) -> dict[str, float | None]:
        by_content = np.lexsort(trace.logits.T[:16])  # so that the order of the inputs changes nothing
        rng = np.random.default_rng(0)
        subsamples = [rng.choice(by_content, size, replace=False) for _ in range(SUBSAMPLES)]
        growing = {n: each for n, each in self._fitted.items() if each.proxy.grows_with_size and n != "size"}
        return jsonable({name: each.on(trace)(subsamples).mean() for name, each in growing.items()})


def summary(traced: TracedSet) -> dict[str, Any]:
    accuracy = float((traced.trace.predictions == traced.trace.labels).mean())
    return {"name": traced.name, "edition": traced.edition, "size": len(traced.trace), "accuracy": accuracy}
