"""Assess test sets and compare models, with no mutant."""

from typing import TYPE_CHECKING

from ..lazy import on_first_use

if TYPE_CHECKING:
    from ..decisions.comparison import Comparison
    from ..decisions.sensitivity import Sensitivity, measure_sensitivity
    from ..decisions.verdicts import compare
    from .results import Assessment
    from .run import assess

__all__ = ["Assessment", "Comparison", "Sensitivity", "assess", "compare", "measure_sensitivity"]
__getattr__ = on_first_use(
    __name__,
    Assessment=".results",
    Comparison="..decisions.comparison",
    Sensitivity="..decisions.sensitivity",
    assess=".run",
    compare="..decisions.verdicts",
    measure_sensitivity="..decisions.sensitivity",
)
