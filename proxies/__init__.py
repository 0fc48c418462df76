"""Adequacy proxies: a trace in, a number out."""

from .fitted import Fitted, Score, Scorer
from .registry import fit_proxies, proxy, proxy_names

__all__ = ["Fitted", "Score", "Scorer", "fit_proxies", "proxy", "proxy_names"]
