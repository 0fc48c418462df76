"""The whole job on `digits`: a study, then corner cases for its original, then an assessment of both sets."""

import logging
from dataclasses import dataclass
from pathlib import Path

from ..corner_cases import CornerCases, find_corner_cases
from ..data import load_set
from ..models import Tracer
from ..studies.run import run_study
from ..studies.study import Study
from .results import Assessment
from .run import assess

log = logging.getLogger(__name__)

CORNER_CASES = 200


@dataclass(frozen=True)
class Demo:
    study: Study
    corner_cases: CornerCases
    assessment: Assessment


def run_demo(out: Path, workers: int | None, device: str | None) -> Demo:
    study = run_study("digits", out, workers=workers, device=device)
    train, test, model = load_set("digits:train"), load_set("digits:test"), study.original()
    log.info("Making corner cases, and assessing them beside the clean test set.")
    found = find_corner_cases(Tracer(model, device=device), train, test, count=CORNER_CASES)
    return Demo(study, found, assess(model, train, [test, found.images], device=device, study=study))
