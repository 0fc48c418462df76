"""Proxies by name."""

from collections.abc import Iterable
from dataclasses import fields
from typing import Any

from ..data import InputError, Trace
from . import baselines, detection, dispersion, diversity, forecast, neurons, surprise
from .base import Proxy
from .fitted import Fitted
from .training import Training

_PROXIES: dict[str, type[Proxy]] = {
    "forecast_detection": detection.DetectionForecast,
    "forecast_disagreement": forecast.DisagreementForecast,
    "forecast_classes": forecast.ClassesForecast,
    "lscd": dispersion.ClassDispersion,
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


def proxy_names() -> tuple[str, ...]:
    """Every proxy's name, the free baselines last."""
    return tuple(_PROXIES)


def proxy(name: str, **options: Any) -> Proxy:
    """The proxy called `name`, ready to be fitted: `proxy("nc", threshold=0.5).fit(train).score(test)`."""
    if name not in _PROXIES:
        raise InputError(f"There is no proxy {name!r}. Choose from: {', '.join(_PROXIES)}.")
    known = _options(_PROXIES[name])
    for option in options:
        if option not in known:
            choices = f"Choose from: {', '.join(known)}." if known else "It takes none."
            raise InputError(f"{name} has no option {option!r}. {choices}")
    return _PROXIES[name](name, **options)


def fit_proxies(
    names: Iterable[str], train: Trace, device: str = "cpu", *, subsample: int | None = None
) -> dict[str, Fitted]:
    """Fit the named proxies with their default options. Those built on one surprise share its work.

    `subsample` goes to the proxies that have that option: the ones that compare pairs of inputs.
    """
    proxies = [
        proxy(each.name, subsample=subsample) if "subsample" in _options(type(each)) else each
        for each in map(proxy, names)
    ]
    training = Training(train, device)
    return {each.name: Fitted(each, training) for each in proxies}


def _options(kind: type[Proxy]) -> list[str]:
    return [field.name for field in fields(kind) if field.name != "name"]
