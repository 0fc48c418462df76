"""Assess test sets and compare models, with no mutant."""

from typing import TYPE_CHECKING

from ..lazy import on_first_use

if TYPE_CHECKING:
    from .results import Assessment
    from .run import assess

__all__ = ["Assessment", "assess"]
__getattr__ = on_first_use(__name__, Assessment=".results", assess=".run")
