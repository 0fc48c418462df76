"""The `adequacy` command. Commands import their job when they run, so that `--help` needs no torch."""

from .app import main

__all__ = ["main"]
