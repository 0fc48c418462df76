"""Correlation studies: which proxy tracks the mutation score?"""

from typing import TYPE_CHECKING

from ..lazy import on_first_use

if TYPE_CHECKING:
    from ..execution import run_mutants
    from .benchmark import Benchmark, benchmark_proxies
    from .presets import preset
    from .run import run_study
    from .settings import StudySettings
    from .study import Study
    from .study_file import load_study

__all__ = [
    "Benchmark",
    "Study",
    "StudySettings",
    "benchmark_proxies",
    "load_study",
    "preset",
    "run_mutants",
    "run_study",
]
__getattr__ = on_first_use(
    __name__,
    Benchmark=".benchmark",
    benchmark_proxies=".benchmark",
    Study=".study",
    StudySettings=".settings",
    load_study=".study_file",
    preset=".presets",
    run_study=".run",
    run_mutants="..execution",
)
