"""Every proxy on the original, set against the ground truth. This needs no mutant's weights."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..data import InputSet, Trace
from ..data.hashing import digest
from ..models import Tracer
from ..models.user_code import code_digest
from ..mutation import PredictionTable, mutation_scores
from ..proxies import Proxy, fit_proxies
from .costs import measure_costs
from .recommendation import on_whole_set, recommend
from .selection_protocol import SelectionProtocol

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
    results |= protocol.run()
    results["whole_set"] = on_whole_set(protocol, results["points"])
    baselines = [each.name for each in proxies if each.is_baseline]
    return {"recommendations": recommend(protocol, results, baselines)} | results


def drawing_confidences(last_original: Tracer, test: InputSet) -> np.ndarray:
    """In float64, as most of a good model's confidences are exactly 1 in float32."""
    return np.nan_to_num(Trace(last_original(test).logits.astype(np.float64), test.labels).confidences)


def describe_proxies(proxies: Sequence[Proxy]) -> dict[str, Any]:
    """What a stored study says of its proxies. One's own code is in it, and so in every key, as a hash."""

    def settings(each: Proxy) -> dict[str, Any]:
        if each.is_built_in:
            return each.settings
        return {"code": digest(code_digest(each), code_digest(getattr(each, "function", type(each))))}

    return {
        "proxy_settings": {each.name: settings(each) for each in proxies},
        "baselines": [each.name for each in proxies if each.is_baseline],
    }
