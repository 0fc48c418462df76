"""Adequacy proxies: a trace in, a number out."""

from .base import Proxy
from .conformance import check_proxy
from .fitted import Fitted, Score, Scorer
from .registry import fit_proxies, proxy, proxy_names

__all__ = ["Fitted", "Proxy", "Score", "Scorer", "check_proxy", "fit_proxies", "proxy", "proxy_names"]
