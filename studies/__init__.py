"""What users ask: assess a test set, train mutants, run a correlation study, recommend a proxy."""

from .assessed import Assessment
from .assessment import assess
from .presets import preset
from .runner import run_mutants
from .running import run_study
from .settings import StudySettings
from .study import Study
from .study_file import load_study

__all__ = [
    "Assessment",
    "Study",
    "StudySettings",
    "assess",
    "load_study",
    "preset",
    "run_mutants",
    "run_study",
]
