"""Rank one's own proxies among the built-in ones, against recorded ground truth. Nothing is trained."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..data import InputError, InputSet
from ..data.downloads import downloads
from ..data.extras import library
from ..data.json_values import jsonable
from ..models import Tracer
from ..proxies import Proxy, fit_proxies, proxy, proxy_names
from ..proxies.registry import ProxyLike, chosen_proxies
from .claims import judged_again, paper_resampling
from .fair_table import SELECTION_VIEWS, fair_table
from .paper_protocol import measure_points, paper_proxies, paper_sets
from .paper_statistics import KEYS, paper_correlations, paper_points
from .recordings import records
from .reuse import ROUNDING_SHARE, stored_runner
from .set_scores import BASE_SCORES, main_scope
from .study import Study
from .study_file import load_study

log = logging.getLogger(__name__)

RESAMPLES = 20
# These were recorded on copies, whose pixels are not those of the publishers' files.
COPIES = ("gtsrb:train", "cifar10:train", "flowers:train")
ON_THE_ORIGINAL = (
    "A recording has no mutants' weights. So your proxy, and LSCD in its paired test, were computed on the "
    "original. That shows only how they tell the sets apart, and gives no rank. For the whole protocol, run "
    "`adequacy study run {0}` once, and give --recordings adequacy-out/{0}."
)


@dataclass(frozen=True)
class Benchmark:
    """`views` is the fair table, with a row for each recording, view and proxy.

    A proxy's `role` is "yours", "built in" or "free baseline". Yours have a paired test against LSCD.
    `unused` says what each recording needs that could not be used, and `notes` how to read one that was.
    """

    score: str
    views: pd.DataFrame
    unused: dict[str, str]
    notes: dict[str, str]

    @property
    def table(self) -> pd.DataFrame:
        """The Spearman correlations of the one view in which a study judges `score`."""
        title = next(view.title for view in SELECTION_VIEWS if view.scope == main_scope(self.score))
        rows = self.views[self.views["view"] == title].rename(columns={"correlation": "spearman"})
        ranked = pd.concat(
            [rows[:0], *(some.sort_values("rank") for _, some in rows.groupby("recording", sort=False))]
        )
        return ranked[["recording", "rank", "proxy", "spearman", "interval", "role", "ceiling"]].reset_index(
            drop=True
        )

    def to_dict(self) -> dict[str, Any]:
        return jsonable(vars(self) | {"table": self.table})


def benchmark_proxies(
    proxies: Iterable[ProxyLike] | ProxyLike,
    recordings: Sequence[str] | None = None,
    *,
    score: str = "detection",
    network: Callable[[], Any] | None = None,
    device: str | None = None,
) -> Benchmark:
    """Score proxies on the test sets of the recorded studies, beside every built-in proxy.

    Parameters
    ----------
    proxies
        Functions `(train, test) -> float` of two traces, `Proxy` objects, or names such as `mine.py:lead`.
    recordings
        Names of recordings, or folders of your own studies. MNIST and pretrained models are then downloaded.
        The default is every recording, but for the paper's, whose data set is in the data folder.
    score
        The mutation score to track: "detection", "disagreement", "classes" or "statistical". The paper's
        protocol always takes "disagreement".
    network
        The function that builds the network of your own study.
    device
        Where the recorded model runs.

    Examples
    --------
    >>> def unsure(train, test):
    ...     return (test.confidences < 0.9).sum()
    >>> found = benchmark_proxies(unsure, ["digits"])  # doctest: +SKIP
    """
    chosen, tables, unused, notes = chosen_proxies(proxies), [], {}, {}
    if score not in BASE_SCORES:
        raise InputError(f"There is no score {score!r}. Choose from {', '.join(BASE_SCORES)}.")
    studies = {str(name): judged_again(load_study(name)) for name in recordings or records()}
    for name, study in studies.items():
        try:
            train = _train_set(study, may_download=bool(recordings))
            own_network = None if study.info["preset"] else network
            if "points" in study.results:
                study, found = _on_drawn_sets(study, train, chosen, own_network, device)
                table = _ranked(study, found, chosen, score, "selection")
            else:
                found = _on_the_papers_sets(study, train, chosen, own_network, device)
                table = _ranked(study, found, chosen, "disagreement", "paper")
                if study.folder is None:
                    notes[name] = ON_THE_ORIGINAL.format(study.name)
                    table["rank"] = table["rank"].mask(table["role"] == "yours")
            tables.append(table.assign(recording=name))
        except InputError as error:
            unused[name] = str(error)
    if not tables:
        raise InputError(" ".join(f"{name} cannot be used. {why}" for name, why in unused.items()))
    return Benchmark(score, pd.concat(tables, ignore_index=True), unused, notes)


def _train_set(study: Study, may_download: bool) -> InputSet:
    recorded = study.info["train"]
    is_copy = study.folder is None and recorded["name"] in COPIES
    try:
        with downloads(allowed=may_download and not is_copy):
            train = study.train_set()
    except InputError as error:
        if is_copy:
            raise InputError(
                f"It was recorded on {recorded['edition']}, which is not the publisher's file. "
                f"Run `adequacy study run {study.name}` on your copy, and give "
                f"--recordings adequacy-out/{study.name}."
            ) from error
        raise InputError(str(error.__cause__ or error)) from error
    if not may_download:
        _require_cached(study.info["settings"].get("pretrained"))
    return train


def _require_cached(pretrained: dict[str, Any] | None) -> None:
    if pretrained and not library("huggingface_hub").try_to_load_from_cache(
        pretrained["name"], "config.json"
    ):
        raise InputError(f"It needs the model {pretrained['name']}. Name the recording to download that.")


def _on_drawn_sets(
    study: Study, train: InputSet, chosen: list[Proxy], network: Callable[[], Any] | None, device: str | None
) -> tuple[Study, pd.DataFrame]:
    """The correlations of the chosen proxies and of LSCD, and the study to set them beside."""
    log.info("Tracing the data of %s.", study.name)
    pool, tracer = study.pool(train), Tracer(study.original(network, train), device=device)
    again = {"lscd"}
    if has_changed := "changed" in set(pool.metadata["part"]):  # other sets are drawn than were recorded
        again |= set(study.info["proxy_settings"]) & set(proxy_names())
    fitted, trace = fit_proxies([*sorted(again), *chosen], tracer(train), str(tracer.device)), tracer(pool)
    if network and (trace.predictions != study.table.originals[0]).mean() > ROUNDING_SHARE:
        raise InputError("That is not its network: with the original's weights, it predicts differently.")
    scorers = {name: each.on(trace) for name, each in fitted.items()}
    found = study.correlate(pool, scorers, RESAMPLES, [view.scope for view in SELECTION_VIEWS])
    return replace(study, results={"correlations": found}) if has_changed else study, found


def _on_the_papers_sets(
    study: Study, train: InputSet, chosen: list[Proxy], network: Callable[[], Any] | None, device: str | None
) -> pd.DataFrame:
    pool, seed, stored = study.pool(train), study.info["settings"]["seed"], study.results["varied_points"]
    if "changed" in set(pool.metadata["part"]):
        raise InputError(
            f"Its corner cases come out differently here. Run `adequacy study run {study.name}`."
        )
    proxies = list({each.name: each for each in (proxy("lscd"), *chosen)}.values())
    if study.folder:
        with stored_runner(study, train, network, device) as runner:
            jobs = [some[0] for some in runner.plan.mutants.values() if some[0].name in set(stored["mutant"])]
            measured = measure_points(runner, jobs, study.table, pool, proxies, seed)
    else:
        tracer = Tracer(study.original(network, train), device=device)
        measured, trace, sets = stored[KEYS].copy(), tracer(pool), paper_sets(pool.metadata["part"], seed)
        for name, fitted in fit_proxies(paper_proxies(proxies), tracer(train), str(tracer.device)).items():
            values = pd.Series(fitted.on(trace)(list(sets.values())), list(sets))
            measured[name] = stored["set"].map(values)
    return paper_correlations(paper_points(measured), *paper_resampling(study))


def _ranked(
    study: Study, found: pd.DataFrame, chosen: list[Proxy], score: str, protocol: str
) -> pd.DataFrame:
    new, recorded = (fair_table(rows, score, protocol) for rows in (found, study.correlations))
    if not len(recorded):
        raise InputError(f"It has no score {score}. Run the study again, which keeps its trainings.")
    names, lscd = [each.name for each in chosen], new[new["proxy"] == "lscd"].set_index("view")["correlation"]
    own = new[new["proxy"].isin(names)]
    own = own.assign(role="yours", lead_over_lscd=own["correlation"] - own["view"].map(lscd))
    others = recorded[~recorded["proxy"].isin(names)].drop(columns="p_against_lscd")
    roles = np.where(others["proxy"].isin(study.info["baselines"]), "free baseline", "built in")
    rows = pd.concat([own, others.assign(role=roles)], ignore_index=True).assign(score=score)
    return rows.assign(
        rank=rows.groupby("view")["correlation"].rank(method="min", ascending=False).astype("Int64")
    )
