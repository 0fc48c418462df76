"""Fit the level and the interval of `forecast_detection`, and test them on what they were not fitted on.

python benchmarks/forecast.py FOLDER

The recordings need their data sets. Their logits are kept in FOLDER, so a second run takes a minute.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from retrainings import save
from scipy.optimize import minimize
from scipy.stats import spearmanr

from adequacy.data import Trace
from adequacy.models import Tracer
from adequacy.mutation import DetectionRule
from adequacy.mutation.quality import Sets
from adequacy.proxies import proxy
from adequacy.proxies.detection import HALF_WIDTH, LEVEL_WEIGHTS, WIDTH_WEIGHTS, Power
from adequacy.proxies.tabulation import RowBatch
from adequacy.studies import Study, load_study
from adequacy.studies.drawing import Drawer
from adequacy.studies.recordings import records

COVERAGE, RESEEDS = 0.9, 4
LEAST_ERROR = 0.1  # whole test sets differ this much by their mix of faults; seven cannot show less
TRACED = {"flowers": 600, "banking77": 1500}  # training inputs, for the slow models
DATA_FAULTS = ("change_labels", "delete_data", "unbalance_classes", "add_noise", "overlap_classes")


@dataclass(frozen=True)
class Subject:
    sets: pd.DataFrame  # each set's scope, kind, weight in a fit, and real scores
    level_terms: np.ndarray
    width_terms: np.ndarray


def stored_logits(study: Study, folder: Path) -> dict[str, np.ndarray]:
    """A sample of the training set gives the class centres and the scale of the logits well enough."""
    if not (path := folder / f"{study.name}.npz").exists():
        train = study.train_set()
        tracer, pool = Tracer(study.original(train=train), layers=[]), study.pool(train)
        rows = np.random.default_rng(0).permutation(len(train))[: TRACED.get(study.name, 6000)]
        known = tracer(train.take(np.sort(rows)))
        facts = {"sizes": np.bincount(train.labels), "parts": pool.metadata["part"].to_numpy(str)}
        save(path, train=known.logits, labels=known.labels, pool=tracer(pool).logits, **facts)
    return dict(np.load(path))


def draw(study: Study, manifest: pd.DataFrame) -> list[tuple[str, np.ndarray]]:
    """A study's own sets, clean ones of every size, wholly corrupted ones, and ones with corner cases."""
    rng = np.random.default_rng(1)
    drawer = Drawer(manifest, study.table.targets, study.confidences)
    clean = np.arange(drawer.clean_count)
    sets = [
        (scope, rows) for scope in ("fixed_size", "all_kinds") for rows in drawer.draw(clean, scope, 420, rng)
    ]
    sizes = np.geomspace(30, len(clean), 120).round().astype(int)
    sets += [("sample", rng.choice(clean, size, replace=False)) for size in sizes[:-1]] + [("whole", clean)]
    cells = manifest.query("part == 'corrupted'").groupby(["corruption", "severity"])
    sets += [("corrupted", cell.index.to_numpy()) for _, cell in cells]
    if len(corner := manifest.query("part not in ('clean', 'corrupted', 'changed')").index):
        sets += [
            ("corner", np.r_[rng.choice(corner, 300), rng.permutation(clean)[:size]]) for size in sizes[::5]
        ]
    return sets


def subjects(study: Study, folder: Path) -> dict[str, Subject]:
    """One for each thing that a user may have. Reseeds that the forecast sees have no part in the truth."""
    stored, table = stored_logits(study, folder), study.table
    train, pool = Trace(stored["train"], stored["labels"]), Trace(stored["pool"], table.targets)
    kinds, sets = zip(*draw(study, study.manifest.assign(part=stored["parts"])), strict=True)
    batch, scored = RowBatch(np.concatenate(sets), np.array([*map(len, sets)])), table.with_status("scored")
    members, of_data = (
        Sets(sets, table.targets, table.classes),
        np.isin([m.operator for m in scored], DATA_FAULTS),
    )
    found = {}
    for name, known, reseeds in (
        ("train", train, 0),
        ("reseeds", train, RESEEDS),
        ("bare", train.take([]), 0),
    ):
        prior = proxy("forecast_detection").fit(known)._learnt
        if len(known):
            prior = prior._replace(log_class_sizes=np.log(stored["sizes"] + 1.0))
        evidence = Power(prior, pool, list(table.originals[1 : 1 + reseeds])).evidence(batch)
        originals = table.originals[1 + reseeds :] if reseeds else table.originals
        kills = np.array([DetectionRule()(originals, table.predictions[m.name], members) for m in scored])
        rows = pd.DataFrame(
            {
                "kind": kinds,
                "all": kills.mean(0),
                "data": kills[of_data].mean(0),
                "other": kills[~of_data].mean(0),
            }
        )
        # Each doubling of size counts alike, or the many small sets would decide alone.
        rows["weight"] = 1 / rows.groupby(np.log2(evidence.size).astype(int))["all"].transform("size").clip(
            10
        )
        found[name] = Subject(rows, evidence.level_terms(), evidence.width_terms())
    return found


def fit_level(some: list[Subject], faults: str) -> np.ndarray:
    sets, terms = pd.concat([each.sets for each in some]), np.vstack([each.level_terms for each in some])
    roots = np.sqrt(sets["weight"] * (sets["kind"] != "corner")).to_numpy()
    return np.linalg.lstsq(terms * roots[:, None], sets[faults] * roots)[0]


def fit(some: list[dict[str, Subject]], faults: str = "all") -> tuple[np.ndarray, np.ndarray]:
    """The width is a quantile regression on each subject's errors under a level fitted without it."""
    parts, misses = [], []
    for own in some:
        level = fit_level([each["train"] for each in some if each is not own], faults)
        for part in (own["train"], own["bare"]):
            parts.append(part)
            misses.append((part.level_terms @ level).clip(0, 1) - part.sets[faults])
    errors, terms = np.abs(np.concatenate(misses)), np.vstack([each.width_terms for each in parts])
    weights = np.concatenate([each.sets["weight"] for each in parts])

    def loss(widths: np.ndarray) -> float:
        excess = errors - np.sqrt(terms**2 @ widths**2)
        return np.maximum(COVERAGE * excess, (COVERAGE - 1) * excess) @ weights

    bounds = [(LEAST_ERROR, 1)] + [(0, 2)] * (terms.shape[1] - 1)
    widths = minimize(loss, np.full(len(bounds), 0.2), bounds=bounds).x
    return fit_level([each["train"] for each in some], faults), widths


def judge(subject: Subject, level: np.ndarray, widths: np.ndarray, faults: str = "all") -> dict[str, float]:
    value, half_width = (subject.level_terms @ level).clip(0, 1), np.sqrt(subject.width_terms**2 @ widths**2)
    sets = subject.sets.assign(
        value=value, error=value - subject.sets[faults], answers=half_width <= HALF_WIDTH
    )
    sets["holds"] = sets["error"].abs() <= half_width.clip(HALF_WIDTH)
    kind, answered = dict(list(sets.groupby("kind"))), sets[sets["answers"]]
    return {
        "interval holds": sets["holds"].mean(),
        "sets answered": len(answered),
        "holds there": answered["holds"].mean(),
        "corner sets missed": (~answered.query("kind == 'corner'")["holds"]).sum(),
        "whole set: error": kind["whole"]["error"].item(),
        "whole set: half-width": half_width[kind["whole"].index].item(),
    } | {
        scope: spearmanr(kind[scope]["value"], kind[scope][faults])[0]
        for scope in ("fixed_size", "all_kinds")
    }


if __name__ == "__main__":
    every = {name: subjects(load_study(name), Path(sys.argv[1])) for name in records()}
    fitted = fit(list(every.values()))
    print("Fitted on all:", *np.round(fitted[0], 3), "|", *np.round(fitted[1], 3))
    print("In use:", *LEVEL_WEIGHTS, "|", *WIDTH_WEIGHTS)
    for name in every:
        rows = load_study(name).correlations.query("scope == 'fixed_size' and score == 'detection'")
        print(f"The ceiling among {name}'s sets of one size: {rows['ceiling'].iloc[0]:.2f}")
    tables: dict[str, dict[str, dict[str, float]]] = {}
    for name, own in every.items():
        others = [each for other, each in every.items() if other != name]
        weights = fit(others)
        for given, subject in own.items():
            tables.setdefault(f"A new subject, given: {given}", {})[name] = judge(subject, *weights)
        for given in ("train", "bare"):
            found = judge(own[given], LEVEL_WEIGHTS, WIDTH_WEIGHTS)
            tables.setdefault(f"The weights in use, which saw it, given: {given}", {})[name] = found
        for seen, unseen in (("data", "other"), ("other", "data")):
            found = judge(own["train"], *fit(others, seen), unseen)
            tables.setdefault(f"A new subject's {unseen} faults, fitted on {seen} faults", {})[name] = found
    for title, columns in tables.items():
        print(f"\n{title}\n{pd.DataFrame(columns).round(2).to_string()}")
