"""Every proxy on the original, set against the ground truth. This needs no mutant's weights."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..data import ImageSet, Trace
from ..models import Tracer
from ..mutation import PredictionTable, mutation_scores
from ..proxies import fit_proxies, proxy, proxy_names
from .costs import measure_costs
from .recommendation import recommend
from .selection_protocol import SelectionProtocol
from .study import Study

log = logging.getLogger(__name__)


def analyse(
    table: PredictionTable,
    pool: ImageSet,
    tracer: Tracer,
    train: Trace,
    sets: int,
    resamples: int,
    seed: int,
    confidences: np.ndarray | None = None,
) -> dict[str, pd.DataFrame]:
    """The selection protocol's tables, the recommendations, the costs and the clean test set's scores."""
    names, clean = proxy_names(), np.flatnonzero(pool.metadata["part"] == "clean")
    log.info("Computing the proxies on the original.")
    pool_trace = tracer(pool)
    costs = measure_costs(names, train, pool_trace.take(clean))
    fitted = fit_proxies(names, train, str(tracer.device))
    scorers = {name: each.on(pool_trace) for name, each in fitted.items()}
    protocol = SelectionProtocol(
        table, pool.metadata, scorers, sets=sets, resamples=resamples, seed=seed, confidences=confidences
    )
    results = protocol.run()
    seconds = dict(zip(costs["proxy"], costs["seconds"], strict=True))
    results["recommendations"] = recommend(protocol, seconds, describe_proxies()["baselines"])
    return results | {"costs": costs, "scores": mutation_scores(table, clean)}


def reanalysed(study: Study) -> Study:
    """With today's proxies. The paper protocol needs the mutants' weights, so its results stay."""
    train, tracer = study.train_set(), Tracer(study.original())
    drawing = {key: study.info["settings"][key] for key in ("sets", "resamples", "seed")}
    results = analyse(
        study.table, study.pool(train), tracer, tracer(train), **drawing, confidences=study.confidences
    )
    paper = study.correlations.query("protocol == 'paper'")
    results["correlations"] = pd.concat([results["correlations"], paper], ignore_index=True)
    return replace(study, info=study.info | describe_proxies(), results=study.results | results)


def drawing_confidences(last_original: Tracer, test: ImageSet) -> np.ndarray:
    """In float64, as most of a good model's confidences are exactly 1 in float32."""
    return np.nan_to_num(Trace(last_original(test).logits.astype(np.float64), test.labels).confidences)


def describe_proxies() -> dict[str, Any]:
    return {
        "proxy_settings": {name: proxy(name).settings for name in proxy_names()},
        "baselines": [name for name in proxy_names() if proxy(name).is_baseline],
    }
