"""The whole job on `digits`: a study, corner cases, an assessment of both sets, and two decisions."""

import logging
from dataclasses import dataclass
from pathlib import Path

from ..corner_cases import CornerCases, find_corner_cases
from ..data import Trace, load_set
from ..decisions.comparison import Comparison
from ..decisions.sensitivity import ADVISED_RESEEDS, measure_sensitivity
from ..decisions.verdicts import compare
from ..models import Tracer
from ..studies.run import run_study
from ..studies.study import Study
from .results import Assessment
from .run import assess

log = logging.getLogger(__name__)

CORNER_CASES = 200
MUTANT = "change_labels=0.2"


@dataclass(frozen=True)
class Demo:
    study: Study
    corner_cases: CornerCases
    assessment: Assessment
    decisions: dict[str, Comparison]  # by what the new model is


def run_demo(out: Path, workers: int | None, device: str | None) -> Demo:
    study = run_study("digits", out, workers=workers, device=device, on_original=_first_result)
    train, test, model = load_set("digits:train"), load_set("digits:test"), study.original()
    log.info("Making corner cases, and assessing them beside the clean test set.")
    found = find_corner_cases(Tracer(model, device=device), train, test, count=CORNER_CASES)
    assessment = assess(model, train, [test, found.images], device=device, study=study)
    table, clean = study.table, slice(len(test))
    candidates = {
        "A harmless retraining": table.originals[1],
        f"A retraining with a planted fault ({MUTANT})": table.predictions[MUTANT][0],
    }
    old, _, *reseeds = table.originals[: 2 + ADVISED_RESEEDS, clean]
    decisions = {name: compare(test.labels, old, new[clean], reseeds) for name, new in candidates.items()}
    return Demo(study, found, assessment, decisions)


def _first_result(test: Trace) -> None:
    sentence = measure_sensitivity(test.labels, test.predictions).sentences[0]
    log.info("Would digits:test notice a worse model? %s", sentence)
    log.info(
        "Now the demo measures the noise with reseeds, and plants faults to see which proxy tracks them."
    )
