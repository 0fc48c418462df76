"""Tables of predictions: how `assess` grows with them, the speed of `compare`, and how soon an error comes.

python benchmarks/tables.py

Each command is a process of its own. The figures are its CPU time, its wall time and its peak memory.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import numpy as np
import pandas as pd

from adequacy import compare


def write(path: str, rows: int, classes: int, seed: int = 0) -> None:
    labels = np.arange(rows) % classes
    logits = np.random.default_rng(seed).standard_normal((rows, classes), np.float32)
    logits[np.arange(rows), labels] += 4
    table = (
        pd.DataFrame(logits).add_prefix("logit_").assign(label=labels, id=[f"img_{n}" for n in range(rows)])
    )
    table.to_parquet(path) if path.endswith("parquet") else table.to_csv(path, index=False)


def run(*arguments: str) -> str:
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    cpu, wall = usage.ru_utime + usage.ru_stime, time.perf_counter() - start
    return f"{cpu:.2f} s of CPU in {wall:.2f} s, {usage.ru_maxrss / 1024:.0f} MiB, exit {status >> 8}"


def seconds(job: Callable[[], object]) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    pd.DataFrame({"label": [0, 1], "prob_0": [0.9, 0.9], "prob_1": [0.5, 0.5]}).to_csv("bad.csv", index=False)
    for wrong in (["--test", "absent.csv"], ["--tset", "bad.csv"], ["--test", "bad.csv"]):
        print(f"assess {' '.join(wrong)}: {run('-m', 'adequacy', 'assess', *wrong)}")
    for rows, classes in ((100_000, 10), (1_000_000, 10), (5_000, 1000), (50_000, 1000)):
        write("table.parquet", rows, classes)
        print(f"assess, {rows:,} × {classes:,}: {run('-m', 'adequacy', 'assess', '--test', 'table.parquet')}")
    for seed, name in enumerate(("old.csv", "new.csv")):
        write(name, 1_000_000, 10, seed)
    print("compare, 1,000,000 rows:", run("-m", "adequacy", "compare", "old.csv", "new.csv"))
    print(
        "pandas reads them:",
        run("-c", "import pandas as pd; [pd.read_csv(f'{n}.csv') for n in ('old', 'new')]"),
    )

labels = np.arange(10_000) % 10
old, new = ((labels + (np.random.default_rng(seed).random(10_000) < 0.05)) % 10 for seed in (0, 1))
least = min(seconds(lambda: compare(labels, old, new)) for _ in range(20))
print(f"compare, 10,000 rows in memory: {1000 * least:.1f} ms")
