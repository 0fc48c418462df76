"""The correlations of the LSCD paper's protocol, from one measured point for each mutant and test set."""

import numpy as np
import pandas as pd

from ..mutation import PredictionTable
from . import correlation

SCOPES = ("pooled", "within")
MEASURES = ("spearman", "pearson", "spearman_all_points", "pearson_all_points")
KEYS = ["mutant", "set", "disagreement"]  # the columns of a point that are no proxy
OTHER_RANGE = "dsc_training_range"  # measured only for `variations`


def paper_points(measured: pd.DataFrame) -> pd.DataFrame:
    """Each mutant on the clean, the fuzzed and the mixed set.

    The guides' fuzzed sets come out alike, so they count as one, by their mean. Counted apart, they would
    weigh one observation four times.
    """
    sets = measured["set"].where(measured["set"].isin(["clean", "mixed"]), "fuzzed")
    values = measured.drop(columns=KEYS[:2]).astype(float)
    return values.groupby([measured["mutant"], sets], sort=False).mean().reset_index()


def kept_points(points: pd.DataFrame, name: str) -> np.ndarray:
    """The authors' outlier rule: both values lie within 1.5 times their set's 20–80% range of that range."""
    pairs = points[[name, "disagreement"]].astype(float)
    low, high = (pairs.groupby(points["set"]).transform("quantile", share) for share in (0.2, 0.8))
    return ((pairs >= low - 1.5 * (high - low)) & (pairs <= high + 1.5 * (high - low))).all(axis=1).to_numpy()


def with_dropped(points: pd.DataFrame) -> pd.DataFrame:
    """Add a column `NAME_dropped` for each proxy, which marks its outliers."""
    names = points.columns.drop(KEYS)
    return points.assign(**{f"{n}_dropped": points[n].notna() & ~kept_points(points, n) for n in names})


def paper_correlations(points: pd.DataFrame, resamples: int, seed: int) -> pd.DataFrame:
    """With and without the outlier rule. The intervals resample mutants, as a mutant's points go together."""
    names = list(points.columns.drop(KEYS))
    shape = (-1, points["set"].nunique(), len(names))  # mutants, sets, proxies
    values = points[names].to_numpy(float).reshape(shape)
    scores = np.broadcast_to(points["disagreement"].to_numpy(float).reshape(*shape[:2], 1), values.shape)
    known = np.isfinite(values)
    kept = np.column_stack([kept_points(points, name) for name in names]).reshape(shape)
    versions = [np.where(counted, np.stack([values, scores]), np.nan) for counted in (kept, known)]

    def measures(mutants: np.ndarray) -> np.ndarray:
        return np.concatenate([_correlations(pairs[:, mutants]) for pairs in versions], axis=1)

    mutants = np.arange(len(scores))
    estimates = measures(mutants)
    resampled = correlation.resample([mutants], measures, resamples, np.random.default_rng([seed, 3]))
    rows = []
    for scope, found, spread in zip(SCOPES, estimates, resampled, strict=True):
        for i, figures in enumerate(correlation.describe(names, MEASURES, found, spread)):
            counts = {"n": kept[..., i].sum(), "dropped": (known & ~kept)[..., i].sum()}
            pair = {"protocol": "paper", "scope": scope, "proxy": names[i], "score": "disagreement"}
            rows.append(pair | counts | figures)
    return pd.DataFrame(rows)


def _correlations(pairs: np.ndarray) -> np.ndarray:
    """(pooled or within, Spearman or Pearson, proxies)"""
    known = np.isfinite(pairs)
    means = np.where(known, pairs, 0).sum(1, keepdims=True) / np.maximum(known.sum(1, keepdims=True), 1)
    centred = np.where(np.isclose(pairs, means, rtol=1e-12, atol=0), 0, pairs - means)
    scopes = (points.reshape(2, -1, pairs.shape[-1]) for points in (pairs, centred))
    return np.array([[correlation.paired(x, y, how) for how in ("spearman", "pearson")] for x, y in scopes])


def variations(measured: pd.DataFrame, table: PredictionTable, resamples: int, seed: int) -> pd.DataFrame:
    """The pooled correlations of LSCD and DSC when one choice of the protocol is made differently."""
    points = paper_points(measured)
    accuracy = points["mutant"].map({mutant.name: mutant.quality for mutant in table.mutants}).astype(float)
    choices = {
        "None": points,
        "Each guide's fuzzed set counts apart, as in the paper": measured,
        "Only the milder half of the mutants": points[accuracy >= accuracy.median()],
        "Only the harsher half of the mutants": points[accuracy < accuracy.median()],
        "LSCD and DSC on the training set's scale": points.assign(
            lscd=points.get("lscd_relative"), dsc=points.get(OTHER_RANGE)
        ),
    }
    found = pd.concat(
        paper_correlations(some.reindex(columns=[*KEYS, "lscd", "dsc"]), resamples, seed).assign(
            choice=choice
        )
        for choice, some in choices.items()
        if len(some)
    )
    figures = ["pearson", "pearson_interval", "pearson_all_points", "pearson_all_points_interval"]
    return found.loc[found["scope"] == "pooled", ["choice", "proxy", *figures]].reset_index(drop=True)
