"""Which proxy to use for each score: chosen on one half of the source images, confirmed on the other."""

from collections.abc import Collection, Mapping
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from . import correlation
from .reliability import LEAST_RELIABILITY
from .selection_protocol import Points, SelectionProtocol
from .set_scores import STUDIED_SCORES, main_scope

AS_GOOD = 0.05
TOO_WEAK = 0.3


def recommend(
    protocol: SelectionProtocol, seconds: Mapping[str, float], baselines: Collection[str]
) -> pd.DataFrame:
    """One row per score, about the test sets of its `main_scope`."""
    names, rows = list(protocol.scorers), []
    on_halves, reliabilities = cache(partial(_on_halves, protocol)), cache(protocol.reliability)
    for j, score in enumerate(STUDIED_SCORES):
        if (scope := main_scope(score)) not in protocol.drawer.scopes:
            continue
        if (reliability := reliabilities(scope)[j]) < LEAST_RELIABILITY:
            verdict = _verdict("too noisy", None, _too_noisy(reliability))
        else:
            by_proxy = (dict(zip(names, values[:, j], strict=True)) for values in on_halves(scope))
            choosing, confirming, resampled = by_proxy
            verdict = decide(choosing, confirming, resampled, seconds, baselines)
        basis = {"scope": scope, "reliability": reliability, "ceiling": np.sqrt(reliability)}
        rows.append({"score": score} | verdict | basis)
    return pd.DataFrame(rows)


def _on_halves(protocol: SelectionProtocol, scope: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(proxies, scores): Spearman on each half of the source images, and on resamples of the second."""
    rng = protocol.rng(2)
    halves = np.array_split(rng.permutation(protocol.sources), 2)
    first, second = (
        protocol.points(protocol.draw(scope, half, rng), scope=scope).spearman() for half in halves
    )
    return first, second, protocol.bootstrap(scope, halves[1], Points.spearman, f"Confirming ({scope})")


def _too_noisy(reliability: float) -> str:
    shown = np.floor(100 * reliability) / 100  # never rounded up to the limit
    return (
        f"This score is too noisy to judge a proxy: its reliability is {shown:.2f}, "
        f"and {LEAST_RELIABILITY} is needed. More originals and instances would raise it."
    )


def decide(
    choosing: Mapping[str, float],
    confirming: Mapping[str, float],
    resampled: Mapping[str, np.ndarray],
    seconds: Mapping[str, float],
    baselines: Collection[str],
) -> dict[str, Any]:
    """Spearman correlations by proxy, on the two halves and on resamples of the second, to a verdict."""
    known = {name: value for name, value in choosing.items() if not np.isnan(value)}
    if not known:
        return _verdict("undefined", None, f"Undefined: {correlation.UNDEFINED}.")
    as_good = [name for name in known if known[name] >= max(known.values()) - AS_GOOD]
    chosen = min(as_good, key=lambda name: (0 if name in baselines else seconds[name], -known[name]))
    baseline = max((name for name in known if name in baselines), key=known.__getitem__, default=None)
    bounds = {name: correlation.interval(confirming[name], resampled[name]) for name in known}

    def shown(name: str) -> str:
        limits = bounds[name]
        if limits is None:
            return "no correlation could be confirmed"
        return f"Spearman {confirming[name]:.2f}, {limits[0]:.2f} to {limits[1]:.2f}"

    def tracks(name: str) -> bool:
        limits = bounds[name]
        return limits is not None and limits[0] > 0 and confirming[name] >= TOO_WEAK

    def choice(verdict: str, name: str, text: str) -> dict[str, Any]:
        return _verdict(verdict, name, text) | {"spearman": confirming[name], "interval": bounds[name]}

    if chosen not in baselines and tracks(chosen):
        if baseline is None:
            return choice("proxy", chosen, f"Use {chosen} ({shown(chosen)}).")
        p = correlation.p_of_difference(
            confirming[chosen], confirming[baseline], resampled[chosen], resampled[baseline]
        )
        if not tracks(baseline) or (confirming[chosen] > confirming[baseline] and p < 0.05):
            beside = f"The best free baseline is {baseline} ({shown(baseline)})."
            return choice("proxy", chosen, f"Use {chosen} ({shown(chosen)}). {beside}")
    if baseline and tracks(baseline):
        text = f"None beats the free baselines: use {baseline} ({shown(baseline)})."
        if chosen != baseline:
            text += f" {chosen} led on the first half, but its lead was not confirmed ({shown(chosen)})."
        return choice("baseline", baseline, text)
    text = f"No proxy is confirmed for this score. The first half's choice was {chosen} ({shown(chosen)})."
    return _verdict("none", None, text)


def _verdict(verdict: str, proxy: str | None, text: str) -> dict[str, Any]:
    return {"verdict": verdict, "proxy": proxy, "spearman": np.nan, "interval": None, "text": text}
