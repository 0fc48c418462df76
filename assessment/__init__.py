"""Assess test sets and compare models, with no mutant."""

from typing import TYPE_CHECKING

from ..lazy import on_first_use

if TYPE_CHECKING:
    from .changes import Comparison
    from .comparison import compare
    from .results import Assessment
    from .run import assess
    from .sensitivity import Sensitivity, measure_sensitivity

__all__ = ["Assessment", "Comparison", "Sensitivity", "assess", "compare", "measure_sensitivity"]
__getattr__ = on_first_use(
    __name__,
    Assessment=".results",
    Comparison=".changes",
    Sensitivity=".sensitivity",
    assess=".run",
    compare=".comparison",
    measure_sensitivity=".sensitivity",
)
