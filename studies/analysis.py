"""Every proxy on the original, set against the ground truth. This needs no mutant's weights."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..data import InputSet, Trace
from ..models import Tracer
from ..mutation import PredictionTable, mutation_scores
from ..proxies import Proxy, fit_proxies
from ..proxies.registry import chosen_proxies
from .costs import measure_costs
from .proxy_records import describe_proxies
from .recommendation import recommend
from .selection_protocol import SelectionProtocol
from .study import Study

log = logging.getLogger(__name__)


def analyse(
    table: PredictionTable,
    manifest: pd.DataFrame,
    train: Trace,
    pool: Trace,
    proxies: Sequence[Proxy],
    device: str,
    **drawing: Any,
) -> dict[str, pd.DataFrame]:
    """The costs, the clean set's scores and, with `SelectionProtocol`'s options, that protocol's tables."""
    clean = np.flatnonzero(manifest["part"] == "clean")
    log.info("Computing the proxies on the original.")
    costs = measure_costs(proxies, train, pool.take(clean))
    results = {"costs": costs, "scores": mutation_scores(table, clean)}
    if not drawing:
        return results
    scorers = {name: each.on(pool) for name, each in fit_proxies(proxies, train, device).items()}
    protocol = SelectionProtocol(table, manifest, scorers, **drawing)
    seconds = dict(zip(costs["proxy"], costs["seconds"], strict=True))
    baselines = [each.name for each in proxies if each.is_baseline]
    return protocol.run() | {"recommendations": recommend(protocol, seconds, baselines)} | results


def reanalysed(study: Study) -> Study:
    """With today's proxies. The paper protocol needs the mutants' weights, so its results stay."""
    train = study.train_set()
    tracer, pool = Tracer(study.original(train=train)), study.pool(train)
    known = tracer(train)
    proxies = [each for each in chosen_proxies(None) if each.suits_many_sets(known)]
    drawing = {key: study.info["settings"][key] for key in ("sets", "resamples", "seed")}
    drawing["confidences"] = study.confidences
    results = analyse(study.table, pool.metadata, known, tracer(pool), proxies, "cpu", **drawing)
    paper = study.correlations.query("protocol == 'paper'")
    results["correlations"] = pd.concat([results["correlations"], paper], ignore_index=True)
    return replace(study, info=study.info | describe_proxies(proxies), results=study.results | results)


def drawing_confidences(last_original: Tracer, test: InputSet) -> np.ndarray:
    """In float64, as most of a good model's confidences are exactly 1 in float32."""
    return np.nan_to_num(Trace(last_original(test).logits.astype(np.float64), test.labels).confidences)
