"""Everything that an assessment says about one test set."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..data import InputError, Trace
from ..data.checks import Finding, copy_warnings, untested_warnings
from ..data.json_values import jsonable
from ..data.traced_sets import TracedSet, comparable_fingerprints
from ..proxies import Fitted, Score
from ..proxies.forecast import best_additions
from ..proxies.intervals import share_interval
from . import checks, details
from .fragility import Fragility, against_set
from .results import SetAssessment, SetDetails
from .sensitivity import measure_sensitivity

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
    ) -> None:
        self._train, self._fitted, self._fragility = train, fitted, fragility
        self._groups, self._embedding, self._pool, self._add = groups, embedding, pool, add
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
        groups = None if self._groups is None else test.metadata[self._groups]
        sensitivity = measure_sensitivity(
            trace.labels, trace.answers, reseeds, groups, class_names=self.class_names
        )
        scores = {name: each.score(trace) for name, each in self._fitted.items()}
        suspects = checks.suspect_labels(trace, train.trace) if train else np.zeros(len(trace), bool)
        inputs = details.describe_inputs(test, self.class_names).assign(
            suspect_label=suspects, **details.values_per_input(self._fitted, trace), **self._map(trace.latent)
        )
        inputs.insert(0, "set", test.name)
        galleries, additions = details.galleries(test, inputs), pd.DataFrame()
        if train and self._pool:
            additions = self._additions(train, test, self._pool, scores[HEADLINE])
            galleries["The first inputs to add"] = details.gallery(self._pool, additions)
        assessed = SetAssessment(
            **summary(test),
            warnings=warnings + self._warnings(test, suspects),
            proxies=scores,
            at_equal_size=self._at_size(trace, min(self._sizes)) if len(self._sizes) > 1 else {},
            mutation_scores=real_scores,
            classes=self._classes(trace, scores.get(HEADLINE)),
            corruptions=against_set(self._fragility, trace),
            additions=jsonable(additions),
            sensitivity=sensitivity,
            input_kind=test.noun,
        )
        return assessed, SetDetails(test, inputs, galleries)

    def _warnings(self, test: TracedSet, suspects: np.ndarray) -> list[Finding]:
        train, class_name, noun = self._train, self.class_names.__getitem__, test.noun
        known = np.arange(test.trace.class_count) if train is None else train.trace.labels
        return [
            *(checks.order_warnings(train.trace, class_name) if train else []),
            *checks.preparation_warnings(test.trace, train and train.trace),
            *(
                copy_warnings(
                    *comparable_fingerprints([test, train]), test.input_name, train.input_name, noun
                )
                if train
                else []
            ),
            *untested_warnings(test.trace.labels, known, class_name, noun),
            *checks.thin_warnings(test.trace, class_name, noun),
            *checks.label_warnings(test.trace, suspects, test.input_name, class_name),
        ]

    def _classes(self, trace: Trace, forecast: Score | None) -> list[dict[str, Any]]:
        sizes = np.bincount(trace.labels, minlength=trace.class_count).tolist()
        right = np.bincount(trace.labels[trace.predictions == trace.labels], minlength=len(sizes)).tolist()
        return [
            {
                "label": label,
                "class": self.class_names[label],
                "size": sizes[label],
                "accuracy": right[label] / sizes[label] if sizes[label] else None,
                "interval": share_interval(right[label], sizes[label]) if sizes[label] else None,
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

    def _additions(self, train: TracedSet, test: TracedSet, pool: TracedSet, before: Score) -> pd.DataFrame:
        """Copies of training or test inputs are never offered."""
        forecast = self._fitted[HEADLINE]
        if (reason := before.reason or forecast.score(pool.trace).reason) or before.value is None:
            raise InputError(f"The pool cannot be ranked without {HEADLINE}: {reason}")
        offered, *known = comparable_fingerprints([pool, test, train])
        new = np.flatnonzero(~np.isin(offered, np.concatenate(known)))
        rows, gains = best_additions(forecast, test.trace, pool.trace, new, self._add, pool.labelled)
        chosen = details.describe_inputs(pool, self.class_names, rows)
        return chosen.assign(gain=gains, **{HEADLINE: before.value + gains.cumsum()})


def summary(traced: TracedSet) -> dict[str, Any]:
    accuracy = float((traced.trace.predictions == traced.trace.labels).mean())
    return {"name": traced.name, "edition": traced.edition, "size": len(traced.trace), "accuracy": accuracy}
