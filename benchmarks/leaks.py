"""Near copies and wrong labels against lists that people confirmed, beside cleanlab on the same features.

python benchmarks/leaks.py cifair|tracks|labels|clean|planted|speed FOLDER [--embedding] [--alone]

FOLDER holds reference/{cifair-near-copies,label-errors}.csv, and data/ with flowers-128.parquet,
banking77-train.csv and adult-train.csv.gz. docs/cleaning.md says where they come from. The networks are the
recorded studies' first originals. It needs `pip install "cleanlab[datalab]"`, unless it runs --alone.
"""

import argparse
import contextlib
import io
import time
import tracemalloc
import warnings
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from leak_subjects import altered, small_subjects, split, traced_by_judge
from timing import best_times

from adequacy.cleaning import audits
from adequacy.cleaning.copies import CopySearch
from adequacy.cleaning.labels import find_suspects
from adequacy.cleaning.second_opinion import second_opinion
from adequacy.data import InputSet, load_set
from adequacy.data.built_in import datasets_dir
from adequacy.data.traced_sets import TracedSet
from adequacy.models import Tracer
from adequacy.models.set_traces import trace_cached
from adequacy.proxies import fit_proxies
from adequacy.studies import load_study

SPLITS = 20


def traced(study: str, *sets: InputSet) -> list[TracedSet]:
    tracer = Tracer(load_study(study).original(), layers=[])
    return [trace_cached(tracer, each) for each in sets]


def cifar() -> list[TracedSet]:
    sets = traced("cifar10", load_set("cifar10-jpeg:train"), load_set("cifar10-jpeg:test"))
    folders = [datasets_dir() / "cifar10-jpeg" / name for name in ("train", "test")]
    paths = [sorted(f"{file.parent.name}/{file.name}" for file in each.glob("*/*.jpg")) for each in folders]
    return [
        replace(each, metadata=pd.DataFrame({"path": own})) for each, own in zip(sets, paths, strict=True)
    ]


def cleanlab_copies(test: np.ndarray, train: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The test rows in the order of its score, and which of them it pairs with a training row."""
    from cleanlab import Datalab

    features = np.vstack([test, train])
    with contextlib.redirect_stdout(io.StringIO()):
        lab = Datalab({"row": np.arange(len(features))})
        lab.find_issues(features=features, issue_types={"near_duplicate": {}})
    found = lab.get_issues("near_duplicate")[: len(test)]
    listed = found["near_duplicate_sets"].map(lambda rows: (np.array(rows) >= len(test)).any())
    return found["near_duplicate_score"].to_numpy().argsort(kind="stable"), listed.to_numpy(bool)


def cifair(options: argparse.Namespace) -> None:
    train, test = cifar()
    pairs = pd.read_csv(options.folder / "reference/cifair-near-copies.csv")
    twins = dict(zip(pairs["test"], pairs["train"], strict=True))
    copies = audits([test], train)[0].copies
    known = np.isin(test.paths, pairs["test"])
    same = test.paths[copies.rows[:300]], train.paths[copies.originals[:300]]
    print(
        f"adequacy lists {len(copies.rows)} with {known[copies.rows].sum()} of the {len(pairs)} pairs. Its "
        f"first 300 hold {known[copies.rows[:300]].sum()}, and "
        f"{sum(twins.get(one) == other for one, other in zip(*same, strict=True))} with the very same twin."
    )
    if not options.alone:
        order, listed = cleanlab_copies(test.trace.features, train.trace.features)
        print(f"cleanlab lists {listed.sum()} with {known[listed].sum()}.", end=" ")
        print(f"Its first 300 hold {known[order[:300]].sum()}.")


def tracks(options: argparse.Namespace) -> None:
    """Half of GTSRB's training tracks are used, and a fifth of their frames become the test set."""
    (signs,) = traced("gtsrb", load_set("gtsrb:train"))
    files = sorted(datasets_dir().glob("gtsrb/GTSRB/Final_Training/Images/*/*.ppm"))
    track = pd.factorize(np.array([f"{file.parent.name}/{file.name[:5]}" for file in files]))[0]
    rng = np.random.default_rng(0)
    used = (rng.random(track.max() + 1) < 0.5)[track]
    ways = {"through": rng.random(len(track)) < 0.2, "by": (rng.random(track.max() + 1) < 0.2)[track]}
    for way, tested in ways.items():
        train, test = (part_of(signs, np.flatnonzero(used & side)) for side in (~tested, tested))
        found = CopySearch(train)(test)[0]
        right = (track[used & tested][found.rows] == track[used & ~tested][found.originals]).sum()
        size = len(test.trace)
        print(f"Split {way} tracks: {len(found.rows) / size:.1%} of {size:,} listed", end=", ")
        print(f"{right / size:.1%} with their own track, warned: {found.beyond_chance(size)}")
        if not options.alone:
            print(f"  cleanlab: {cleanlab_copies(test.trace.features, train.trace.features)[1].mean():.1%}")


def part_of(whole: TracedSet, rows: np.ndarray) -> TracedSet:
    parts = {"fingerprints": whole.fingerprints[rows], "signatures": whole.signatures[rows]}
    return replace(whole, trace=whole.trace.take(rows), inputs=None, metadata=pd.DataFrame(), **parts)


def labels(options: argparse.Namespace) -> None:
    from scipy.special import softmax

    votes = pd.read_csv(options.folder / "reference/label-errors.csv")
    errors = votes[votes["votes_for_label_of_5"] < 3].groupby("data")["test"].agg(list)
    (digits,), (train, photos) = traced("mnist", load_set("mnist:test")), cifar()
    in_digits = np.isin(np.arange(10_000), list(map(int, errors["mnist"])))
    in_photos = np.isin(photos.paths, errors["cifar10"])
    cases = [
        ("MNIST, by the model", digits, digits.trace.logits, in_digits, 100),
        ("CIFAR-10, by the model", photos, photos.trace.logits, in_photos, 275),
    ]
    if options.embedding:
        scores = second_opinion(photos, train, options.embedding)[0]
        cases.append(("CIFAR-10, by the embedding", photos, scores, in_photos, 275))
    for name, test, scores, wrong, first in cases:
        given = test.trace.labels
        found = find_suspects(given, scores)
        print(f"{name} ({np.mean(scores.argmax(1) == given):.1%} right): {wrong.sum()} wrong labels")
        print(f"  adequacy: {wrong[found.ranked(first)].sum()} in the first {first}", end="; ")
        print(f"{wrong[found.firm].sum()} in its {found.firm.sum()} firm ones; warned: {bool(found.share)}")
        if not options.alone:
            from cleanlab.filter import find_label_issues
            from cleanlab.rank import get_label_quality_scores

            chances = softmax(scores.astype(float), axis=1)
            order = get_label_quality_scores(given, chances).argsort()
            flagged = find_label_issues(given, chances, n_jobs=1)
            print(f"  cleanlab: {wrong[order[:first]].sum()}; {wrong[flagged].sum()} in its {flagged.sum()}")


def clean(options: argparse.Namespace) -> None:
    """Random splits, by group where there are groups, with weak, strong and overconfident models in turn."""
    total = 0
    for name, subject in (subjects := small_subjects(options.folder / "data")).items():
        codes, warned, listed, peer = Counter(), 0, [], []
        for seed in range(SPLITS):
            train, test = traced_by_judge(subject, *split(subject, seed), seed)
            (found,) = audits([test], train)
            own = {each.code for each in found.warnings}
            codes.update(own)
            warned += bool(own)
            listed.append(len(found.copies.rows) / len(test.trace))
            if not options.alone:
                peer.append(cleanlab_labels(test).mean())
        total += warned
        print(f"{name:14} warned in {warned} of {SPLITS} {dict(codes)}; copies listed: {np.mean(listed):.2%}")
        if peer:
            print(
                f"{'':14} cleanlab flags {np.mean(peer):.1%} of the labels, some in {np.count_nonzero(peer)}"
            )
    print(f"In all: {total} of {SPLITS * len(subjects)}")


def cleanlab_labels(test: TracedSet) -> np.ndarray:
    from cleanlab.filter import find_label_issues
    from scipy.special import softmax

    return find_label_issues(test.trace.labels, softmax(test.trace.logits.astype(float), axis=1), n_jobs=1)


def planted(options: argparse.Namespace) -> None:
    """A tenth of each test set is replaced by altered training inputs, or given another label."""
    for name, subject in small_subjects(options.folder / "data").items():
        known, tested = split(subject, 0)
        count, found = len(tested) // 10, {}
        for way, copies in altered(subject.inputs.take(known[:count])).items():
            train, test = traced_by_judge(subject, known, tested, 0, in_front=copies)
            (result,) = audits([test], train)
            warned = any(each.code == "leak" for each in result.warnings)
            found[way] = (
                f"{(result.copies.rows < count).sum() / count:.0%}{'' if warned else ' (no warning)'}"
            )
        warned, hits = 0, []
        for seed in range(8):
            test = traced_by_judge(subject, *split(subject, seed), seed)[1].trace
            given, classes = test.labels.copy(), test.class_count
            count = len(given) // 10
            given[:count] = (
                given[:count] + np.random.default_rng(seed).integers(1, classes, count)
            ) % classes
            suspects = find_suspects(given, test.logits)
            warned += suspects.share is not None
            hits.append(np.mean(suspects.ranked(count) < count))
        print(f"{name:14} copies listed: {found}")
        print(f"{'':14} wrong labels: {np.mean(hits):.0%} in the first tenth, warned in {warned} of 8")


def speed(options: argparse.Namespace) -> None:
    train, test = cifar()
    jobs = {
        "near copies": lambda: CopySearch(train)(test),
        "exact dsa on the logits": lambda: fit_proxies(["dsa"], train.trace, "cpu")["dsa"].score(test.trace),
    }
    wide = [type(t)(t.logits, t.labels, t.features) for t in (train.trace, test.trace)]
    jobs["exact dsa on the features"] = lambda: fit_proxies(["dsa"], wide[0], "cpu")["dsa"].score(wide[1])
    for (name, job), seconds in zip(jobs.items(), best_times(*jobs.values(), repeats=2), strict=True):
        start = time.process_time()
        job()
        print(f"{name:26} {seconds:5.2f} s, and {time.process_time() - start:.2f} s of CPU time")
    tracemalloc.start()
    jobs["near copies"]()
    print(f"The search's NumPy arrays peak at {tracemalloc.get_traced_memory()[1] / 2**20:.0f} MiB.")


if __name__ == "__main__":
    parts = {each.__name__: each for each in (cifair, tracks, labels, clean, planted, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--embedding", action="store_const", const="auto")
    parser.add_argument("--alone", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in arguments.parts:
        parts[part](arguments)
