"""Corruptions, the validity check and the guided search."""

from .corruptions import corrupt, corruption_names

__all__ = ["corrupt", "corruption_names"]
