"""Time the demo beside that of an earlier commit, each with an empty cache.

python benchmarks/demo.py [COMMIT]
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT, ROUNDS = Path(__file__).resolve().parents[1], 3
FIRST_RESULT = "notice a worse model"


def timed(search_path: str) -> tuple[float, float]:
    """The seconds until the end, and until the first result."""
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"ADEQUACY_CACHE": f"{folder}/cache", "PYTHONPATH": search_path}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        command, start = [sys.executable, "-m", "adequacy", "demo"], time.monotonic()
        with subprocess.Popen(command, cwd=folder, env=environment, **pipes) as demo:
            results = [time.monotonic() - start for line in demo.stdout if FIRST_RESULT in line]
        if demo.returncode:
            sys.exit("The demo failed.")
        return (seconds := time.monotonic() - start), min(results, default=seconds)


commit = sys.argv[1] if sys.argv[1:] else "25c1280"
with tempfile.TemporaryDirectory() as earlier:
    archive = f"{earlier}/source.tar"
    subprocess.run(["git", "-C", ROOT, "archive", "--prefix=adequacy/", "-o", archive, commit], check=True)
    shutil.unpack_archive(archive, earlier)
    rounds = [(timed(earlier)[0], *timed("")) for _ in range(ROUNDS)]
for before, now, first in rounds:
    print(f"{commit}: {before:.1f} s. Now: {now:.1f} s, with a first result after {first:.1f} s.")
print(f"The median ratio is {statistics.median(now / before for before, now, _ in rounds):.2f}.")
