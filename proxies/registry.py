"""Proxies by name, and one's own as a function of two traces."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from importlib.metadata import entry_points
from typing import Any, cast

import numpy as np

from ..data import InputError, Trace
from ..data.user_names import load_name
from . import baselines, detection, dispersion, diversity, forecast, neurons, surprise
from .base import Proxy
from .fitted import Fitted
from .tabulation import SetBySet, Tabulation
from .training import Training

ProxyLike = str | Proxy | type[Proxy] | Callable[[Trace, Trace], float]
ENTRY_POINTS = "adequacy.proxies"

_PROXIES: dict[str, type[Proxy]] = {
    "forecast_detection": detection.DetectionForecast,
    "forecast_disagreement": forecast.DisagreementForecast,
    "forecast_classes": forecast.ClassesForecast,
    "lscd": dispersion.ClassDispersion,
    "lscd_relative": dispersion.RelativeDispersion,
    "dsa": surprise.MeanDistanceSurprise,
    "lsa": surprise.MeanLikelihoodSurprise,
    "mdsa": surprise.MeanMahalanobisSurprise,
    "dsc": surprise.DistanceSurpriseCoverage,
    "lsc": surprise.LikelihoodSurpriseCoverage,
    "mdsc": surprise.MahalanobisSurpriseCoverage,
    "nc": neurons.NeuronCoverage,
    "kmnc": neurons.SectionCoverage,
    "nbc": neurons.BoundaryCoverage,
    "snac": neurons.StrongActivationCoverage,
    "tknc": neurons.TopNeuronCoverage,
    "nlc": diversity.LayerCovariance,
    "gd": diversity.GeometricDiversity,
    "size": baselines.Size,
    "classes_present": baselines.ClassesPresent,
    "error_rate": baselines.ErrorRate,
    "gini": baselines.Gini,
    "confidence": forecast.Confidence,
}


@dataclass(frozen=True)
class FunctionProxy(Proxy):
    """`function(train, test)` returns one number. Without a training set, `train` has no rows."""

    function: Callable[[Trace, Trace], float]

    @property
    def settings(self) -> dict[str, Any]:
        return {}

    def learn(self, training: Training) -> Trace:
        return training.trace

    def tabulate(self, learnt: Trace, pool: Trace) -> Tabulation:
        return _Calls(self, learnt, pool)


class _Calls(SetBySet):
    def __init__(self, proxy: FunctionProxy, train: Trace, pool: Trace) -> None:
        self._function, self._train, self._pool = proxy.function, train, pool
        self.why_undefined = f"{proxy.name} returned no finite number."

    def value(self, rows: np.ndarray) -> float:
        value = float(self._function(self._train, self._pool.take(rows)))
        return value if np.isfinite(value) else np.nan


def proxy_names() -> tuple[str, ...]:
    """Return every built-in proxy's name, with the free baselines last.

    Examples
    --------
    >>> "lscd" in proxy_names()
    True
    """
    return tuple(_PROXIES)


def proxy(name: str, **options: Any) -> Proxy:
    """Return a built-in proxy, ready to be fitted.

    Parameters
    ----------
    name
        One of `proxy_names()`.
    **options
        Its options, such as `threshold` for `nc`.

    Examples
    --------
    >>> train = Trace([[2, 0], [4, 0], [0, 3]], [0, 0, 1])
    >>> proxy("lscd").fit(train).score(Trace([[7, 0]], [0])).value
    4.0
    """
    if name not in _PROXIES:
        installed = entry_points(group=ENTRY_POINTS).names
        if name in installed and not options:
            return as_proxy(name)
        choices = ", ".join([*_PROXIES, *sorted(installed)])
        raise InputError(f"There is no proxy {name!r}. Choose from: {choices}, or give FILE.py:NAME.")
    known = _options(_PROXIES[name])
    for option in options:
        if option not in known:
            choices = f"Choose from: {', '.join(known)}." if known else "It takes none."
            raise InputError(f"{name} has no option {option!r}. {choices}")
    return _PROXIES[name](name, **options)


def as_proxy(given: ProxyLike) -> Proxy:
    """Take a name, FILE.py:NAME, a function `(train, test) -> float`, or a `Proxy` or its class."""
    name = getattr(given, "__name__", type(given).__name__)
    if isinstance(given, str):
        if ":" in given:
            name, found = given.rpartition(":")[2], load_name(given)
        elif given.lower() not in _PROXIES and (points := entry_points(group=ENTRY_POINTS, name=given)):
            name, found = given, load_name(next(iter(points)).value)
        else:
            return proxy(given.lower())
    else:
        found: Any = given
    if isinstance(found, type) and issubclass(found, Proxy):
        found = found(name)
    elif not isinstance(found, Proxy):
        if not callable(found):
            raise InputError(f"{given} is no proxy. Give a function (train, test) that returns a number.")
        found = FunctionProxy(name, cast(Any, found))
    if found.name in _PROXIES and not found.is_built_in:
        raise InputError(f"{found.name} is the name of a built-in proxy. Give yours another.")
    return found


def chosen_proxies(given: Iterable[ProxyLike] | ProxyLike | None) -> list[Proxy]:
    """Each once, in order. None stands for all the built-in ones."""
    listed: Any = given if isinstance(given, Iterable | None) and not isinstance(given, str) else [given]
    found: dict[str, Proxy] = {}
    for each in map(as_proxy, listed or _PROXIES):
        if found.setdefault(each.name, each) != each:
            raise InputError(f"Two proxies are called {each.name}. Give each a name of its own.")
    return list(found.values())


def fit_proxies(
    names: Iterable[ProxyLike], train: Trace, device: str = "cpu", *, subsample: int | None = None
) -> dict[str, Fitted]:
    """Fit the named proxies with their default options. Those built on one surprise share its work.

    Parameters
    ----------
    names
        Names, `Proxy` objects, or functions `(train, test) -> float`.
    train
        The model's trace of its training set.
    device
        Where the products of pairs of inputs and the forecasts' heads are computed.
    subsample
        The number of training inputs for the proxies that compare pairs of inputs.

    Examples
    --------
    >>> train = Trace([[2, 0], [4, 0], [0, 3]], [0, 0, 1])
    >>> fit_proxies(["lscd", "size"], train)["size"].score(train).value
    3.0
    """
    proxies = [
        replace(each, subsample=subsample)
        if subsample is not None and "subsample" in _options(type(each))
        else each
        for each in map(as_proxy, names)
    ]
    training = Training(train, device)
    return {each.name: Fitted(each, training) for each in proxies}


def _options(kind: type[Proxy]) -> list[str]:
    return [field.name for field in fields(kind) if field.name != "name"]
