"""Corruptions, the validity check and the guided search."""

from .corruptions import corrupt, corruption_names
from .validity import ValidityCheck

__all__ = ["ValidityCheck", "corrupt", "corruption_names"]
