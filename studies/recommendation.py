"""Which proxy to use for each score: chosen on one half of the source images, confirmed on the other."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from . import correlation
from .drawing import SCOPE_NAMES
from .selection_protocol import Points, SelectionProtocol
from .set_scores import BASE_SCORES, LEAST_RELIABILITY, main_scope

AS_GOOD = 0.05
TOO_WEAK = 0.3
LEAST_SECONDS = 0.1  # shorter work is too small to time
HALVINGS, FLAT, TOP = 8, 0.02, 0.9  # see `on_whole_set`
PASSING_SHARE = 0.25  # of a study's test sets
# With 3 instances and 6 originals, the reliability of `detection` fell under 0.5 in five of seven recordings.
FEWEST_INSTANCES, FEWEST_ORIGINALS = 4, 8
TOO_SMALL = (
    f"This study is too small to recommend a proxy. That takes at least {FEWEST_INSTANCES} instances of each "
    f"mutant and {FEWEST_ORIGINALS} originals."
)


def is_too_small(instances: int, originals: int) -> bool:
    """Whether the trainings are so few that they could give a high reliability by chance."""
    return instances < FEWEST_INSTANCES or originals < FEWEST_ORIGINALS


def on_whole_set(protocol: SelectionProtocol, points: pd.DataFrame) -> pd.DataFrame:
    """Each proxy's value on the whole test set, and whether it is saturated at that size.

    It is, if that value is in the top tenth of the study's `points`, and no random half of the test set
    moves it by over 2% of their range. It could then not tell the test set from a much poorer one.
    """
    rng, whole, rows = protocol.rng(6), protocol.sources, []
    halves = [rng.permutation(whole)[: len(whole) // 2] for _ in range(HALVINGS)]
    for name, scorer in protocol.scorers.items():
        values, drawn = np.asarray(scorer([whole, *halves]), float), points[name].astype(float)
        is_flat = np.abs(values - values[0]).max() <= FLAT * (drawn.max() - drawn.min())
        rows.append((name, values[0], bool(is_flat and values[0] >= drawn.quantile(TOP))))
    return pd.DataFrame(rows, columns=["proxy", "value", "saturated"])


def recommend(
    protocol: SelectionProtocol, results: Mapping[str, pd.DataFrame], baselines: Collection[str]
) -> pd.DataFrame:
    """One row per score, about the test sets of its `main_scope`. No saturated proxy takes part."""
    seconds = dict(zip(results["costs"]["proxy"], results["costs"]["seconds"], strict=True))
    saturated = set(results["whole_set"].query("saturated")["proxy"])
    reliabilities = results["reliabilities"].set_index(["scope", "score"])["reliability"]
    on_halves, rows = cache(partial(_on_halves, protocol)), []
    instances = min(map(len, protocol.table.predictions.values()), default=0)
    for j, score in enumerate(BASE_SCORES):
        if (scope := main_scope(score)) not in protocol.drawer.scopes:
            continue
        reliability = reliabilities[scope, score]
        if is_too_small(instances, len(protocol.table.originals)):
            verdict = _verdict("too noisy", None, TOO_SMALL)
        elif reliability >= LEAST_RELIABILITY:
            choosing, confirming, resampled = (
                {name: values[i, j] for i, name in enumerate(protocol.scorers) if name not in saturated}
                for values in on_halves(scope)
            )
            verdict = decide(choosing, confirming, resampled, seconds, baselines)
        else:
            verdict = _verdict("too noisy", None, _too_noisy(reliability))
        if verdict["proxy"]:
            verdict["text"] += (
                f" That is on sets of {SCOPE_NAMES[scope]}, from the held-out half of the inputs."
            )
        basis = {"scope": scope, "reliability": reliability, "ceiling": np.sqrt(reliability)}
        rows.append({"score": score} | verdict | basis)
    return pd.DataFrame(rows)


@dataclass(frozen=True)
class Action:
    """A floor on the recommended proxy, and the share of planted faults that the study's test sets catch."""

    proxy: str
    threshold: float
    passing: float  # the mean over the sets that pass
    least_passing: float  # nine in ten of them catch this much
    failing: float
    whole_set_value: float


def action(results: Mapping[str, pd.DataFrame]) -> Action | None:
    """None if no proxy is confirmed for `detection`, or if the study did not look for saturation."""
    if "whole_set" not in results:
        return None
    advice = results["recommendations"].query("score == 'detection'").dropna(subset="proxy")
    if not len(advice):
        return None
    name, points = advice["proxy"].item(), results["points"].query("scope == 'all_kinds'")
    values, caught = points[name].astype(float), points["detection"]
    threshold = float(f"{values.quantile(1 - PASSING_SHARE):.3g}")
    if not (values >= threshold).any():  # it was rounded past the highest
        threshold = float(values.max())
    passing, failing = caught[values >= threshold], caught[values < threshold]
    whole = results["whole_set"].set_index("proxy")["value"][name]
    return Action(name, threshold, passing.mean(), passing.quantile(0.1), failing.mean(), whole)


def _on_halves(protocol: SelectionProtocol, scope: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(proxies, scores): Spearman on each half of the source images, and on resamples of the second."""
    rng = protocol.rng(2)
    halves = np.array_split(rng.permutation(protocol.sources), 2)
    truth = protocol.truth(scope)
    first, second = (protocol.points(protocol.draw(scope, half, rng), truth).spearman() for half in halves)
    return first, second, protocol.bootstrap(scope, halves[1], Points.spearman, f"Confirming ({scope})")


def _too_noisy(reliability: float) -> str:
    if np.isnan(reliability):
        return "This score is constant, or the trainings are too few to measure its noise."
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
    cost = {name: 0 if name in baselines else max(seconds[name], LEAST_SECONDS) for name in as_good}
    chosen = min(as_good, key=lambda name: (cost[name], -known[name]))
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
