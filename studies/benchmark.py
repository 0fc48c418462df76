"""Rank one's own proxies among the built-in ones, against recorded ground truth. Nothing is trained."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..data import InputError, InputSet
from ..data.downloads import downloads
from ..data.extras import library
from ..data.json_values import jsonable
from ..models import Tracer
from ..proxies import Proxy, fit_proxies
from ..proxies.registry import ProxyLike, chosen_proxies
from .recordings import records
from .set_scores import BASE_SCORES, main_scope
from .study import Study
from .study_file import load_study

log = logging.getLogger(__name__)

RESAMPLES = 20
COLUMNS = ["recording", "rank", "proxy", "spearman", "interval", "role", "ceiling"]


@dataclass(frozen=True)
class Benchmark:
    """`table` has a row for each recording and proxy, with its Spearman correlation with `score`.

    A proxy's `role` is "yours", "built in" or "free baseline". `unused` says what each recording needs that
    could not be used.
    """

    score: str
    table: pd.DataFrame
    unused: dict[str, str]

    def to_dict(self) -> dict[str, Any]:
        return jsonable(vars(self))


def benchmark_proxies(
    proxies: Iterable[ProxyLike] | ProxyLike,
    recordings: Sequence[str] | None = None,
    *,
    score: str = "detection",
    device: str | None = None,
) -> Benchmark:
    """Score proxies on the test sets of the recorded studies, beside every built-in proxy.

    Parameters
    ----------
    proxies
        Functions `(train, test) -> float` of two traces, `Proxy` objects, or names such as `mine.py:lead`.
    recordings
        The recordings to use. Their data sets are downloaded where the publisher allows it. The default is
        every recording whose data set is already in the data folder.
    score
        The mutation score to track: "detection", "disagreement", "classes" or "statistical".
    device
        Where the recorded model runs.

    Examples
    --------
    >>> def unsure(train, test):
    ...     return (test.confidences < 0.9).sum()
    >>> found = benchmark_proxies(unsure, ["digits"])  # doctest: +SKIP
    """
    chosen, tables, unused = chosen_proxies(proxies), [], {}
    if score not in BASE_SCORES:
        raise InputError(f"There is no score {score!r}. Choose from {', '.join(BASE_SCORES)}.")
    if unknown := [name for name in recordings or () if name not in records()]:
        raise InputError(f"There is no recording {unknown[0]!r}. Choose from {', '.join(records())}.")
    for name in dict.fromkeys(recordings or records()):
        try:
            with downloads(allowed=bool(recordings)):
                study = load_study(name)
                train = study.train_set()
                if not recordings:
                    _require_cached(study.info["settings"].get("pretrained"))
                tables.append(_ranked(study, train, chosen, score, device).assign(recording=name))
        except InputError as error:
            unused[name] = str(error.__cause__ or error)
    if not tables:
        raise InputError(" ".join(f"{name} cannot be used. {why}" for name, why in unused.items()))
    return Benchmark(score, pd.concat(tables, ignore_index=True).reindex(columns=COLUMNS), unused)


def _require_cached(pretrained: dict[str, Any] | None) -> None:
    if pretrained and not library("huggingface_hub").try_to_load_from_cache(
        pretrained["name"], "config.json"
    ):
        raise InputError(f"It needs the model {pretrained['name']}. Name the recording to download that.")


def _ranked(
    study: Study, train: InputSet, chosen: list[Proxy], score: str, device: str | None
) -> pd.DataFrame:
    scope = main_scope(score)
    log.info("Tracing the data of %s.", study.name)
    pool, tracer = study.pool(train), Tracer(study.original(train=train), device=device)
    fitted, trace = fit_proxies(chosen, tracer(train), str(tracer.device)), tracer(pool)
    own = study.correlate(pool, {name: each.on(trace) for name, each in fitted.items()}, RESAMPLES, scope)
    recorded = study.correlations[~study.correlations["proxy"].isin(list(fitted))]
    roles = recorded["proxy"].isin(study.info["baselines"]).map({True: "free baseline", False: "built in"})
    rows = pd.concat([own.assign(role="yours"), recorded.assign(role=roles)])
    rows = rows[(rows["scope"] == scope) & (rows["score"] == score)].astype({"spearman": float})
    rows = rows.sort_values("spearman", ascending=False, kind="stable")
    return rows.assign(rank=rows["spearman"].rank(method="min", ascending=False).astype("Int64"))
