"""The recorded studies. Their tables are read here, without torch."""

import json
import zipfile
from pathlib import Path
from typing import Any

import pandas as pd

RECORDINGS = Path(__file__).parent
FROM_SCRATCH = "network trained from scratch"  # the kind of model of any study that names none


def recorded_results() -> dict[str, dict[str, pd.DataFrame]]:
    """Each recording's tables, without unpacking its predictions and weights."""
    found = {}
    for path in sorted(RECORDINGS.glob("*.zip")):
        with zipfile.ZipFile(path) as archive:
            header = json.loads(archive.read("study.json"))
        found[path.stem] = results_of(header)
    return found


def results_of(header: dict[str, Any]) -> dict[str, pd.DataFrame]:
    return {name: pd.DataFrame(**split) for name, split in header["results"].items()}
