"""Peak memory and time of the proxies on synthetic traces, at the usual size and at ten times that.

    python benchmarks/size.py [PROXY ...] [--classes 1000] [--subsample 10000]

The usual size is 60,000 training and 10,000 test rows. One 512-wide array is the latent vectors, the only
layer of neurons and the features, and it counts once: copies would raise the limit, which is twice the
traces plus 1 GB. Memory is the resident set, with Python, torch and the traces. Time is CPU seconds of one
thread, for `fit_proxies` and `score`. Needs Linux.
"""

import argparse
import multiprocessing
import resource
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from adequacy.data import Trace
from adequacy.proxies import fit_proxies, proxy, proxy_names

TRAIN_ROWS, TEST_ROWS, WIDTH = 60_000, 10_000, 512
SLAB_ROWS = 2000
ALL_PAIRS = ("dsa", "dsc")

traces: list[Trace] = []  # a global, so that a forked process finds them without a copy


@dataclass
class Run:
    seconds: float
    peak_bytes: int
    reasons: dict[str, str]


def synthetic(count: int, classes: int, latent_is_logits: bool, seed: int, apart: float = 0.2) -> Trace:
    """Overlapping classes behind a ReLU. The noise fills every dimension, the hardest case for a search."""
    centres = apart * np.random.default_rng(0).standard_normal((classes, WIDTH), np.float32)
    head = (centres - centres.mean(axis=1, keepdims=True)).T
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=count)
    features, logits = np.empty((count, WIDTH), np.float32), np.empty((count, classes), np.float32)
    for start in range(0, count, SLAB_ROWS):
        part = slice(start, start + SLAB_ROWS)
        noisy = centres[labels[part]] + rng.standard_normal(features[part].shape, np.float32)
        features[part] = np.maximum(noisy, 0)
        logits[part] = features[part] @ head
    return Trace(logits, labels, None if latent_is_logits else features, {"layer": features}, features)


def trace_bytes(trace: Trace) -> int:
    parts = [trace.logits, trace.labels, trace.latent, trace.features, *trace.neurons.values()]
    return sum({id(part): part.nbytes for part in parts if part is not None}.values())


def peak_bytes() -> int:
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def work(names: Sequence[str], subsample: int | None, search_rows: int) -> Run:
    """As `assess` does it. `peak_bytes` is what the work added."""
    (train, test), before = traces, peak_bytes()
    start = time.process_time()
    fitted = fit_proxies(names, train, subsample=subsample)
    seconds, reasons = time.process_time() - start, {}
    for name, each in fitted.items():
        rows = test
        if name in ALL_PAIRS and subsample is None and search_rows < len(test):
            # Whole classes, which are searched as they would be in the full set.
            rows = test.take(np.argsort(test.predictions, kind="stable")[:search_rows])
        start = time.process_time()
        if reason := each.score(rows).reason:
            reasons[name] = reason
        seconds += (time.process_time() - start) * len(test) / len(rows)
    return Run(seconds, peak_bytes() - before, reasons)


def measure(names: Sequence[str], arguments: argparse.Namespace) -> Run:
    """In a process of its own, because a peak cannot be reset."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        run = process.submit(work, names, arguments.subsample, arguments.search_rows).result()
    run.peak_bytes += peak_bytes()
    return run


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("proxies", nargs="*", default=proxy_names(), help="default: all")
    parser.add_argument("--classes", type=int, default=100)
    parser.add_argument("--apart", type=float, default=0.2, help="of the classes; the forecasts need about 1")
    parser.add_argument("--latent-is-logits", action="store_true")
    parser.add_argument("--subsample", type=int, help="training rows for the pairwise proxies")
    parser.add_argument(
        "--search-rows",
        type=int,
        default=2000,
        help="exact dsa and dsc score this many test rows, and that time is scaled up (default: 2000)",
    )
    parser.add_argument("--together", action="store_true", help="only the run of all the proxies together")
    parser.add_argument("--scales", type=float, nargs="+", default=[1, 10], help="default: 1 10")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    names = [proxy(name).name for name in arguments.proxies]
    jobs = {} if arguments.together else {name: [name] for name in names}
    if arguments.together or len(names) > 1:
        jobs["together"] = names
    threadpool_limits(1)
    torch.set_num_threads(1)
    tiny = synthetic(50, 2, False, seed=0)
    proxy("gini").fit(tiny).score(tiny)  # the first interval imports scipy.stats

    first_seconds: dict[str, float] = {}
    for scale in sorted(arguments.scales):
        traces.clear()
        for seed, count in enumerate((TRAIN_ROWS, TEST_ROWS), 1):
            rows = int(scale * count)
            traces.append(
                synthetic(rows, arguments.classes, arguments.latent_is_logits, seed, arguments.apart)
            )
        size = sum(map(trace_bytes, traces))
        limit = 2 * size + 1e9
        print(
            f"\n{len(traces[0]):,} × {len(traces[1]):,} rows, {arguments.classes:,} classes: traces "
            f"{size / 1e9:.2f} GB, process {peak_bytes() / 1e9:.2f} GB, limit {limit / 1e9:.2f} GB\n"
            f"{'proxy':<22}{'CPU s':>9}{'× first':>9}{'peak GB':>9}{'of limit':>10}"
        )
        for label, job in jobs.items():
            run = measure(job, arguments)
            growth = run.seconds / first_seconds.setdefault(label, run.seconds)
            print(
                f"{label:<22}{run.seconds:9.2f}{growth:9.1f}{run.peak_bytes / 1e9:9.2f}"
                f"{run.peak_bytes / limit:10.2f}  {'met' if run.peak_bytes < limit else 'MISSED'}",
                *(f"  {name} is null: {reason}" for name, reason in run.reasons.items()),
                sep="\n",
                flush=True,
            )


if __name__ == "__main__":
    main()
