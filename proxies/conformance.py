"""What every proxy must satisfy, as a check that its author can run."""

from collections.abc import Iterator

import numpy as np

from ..data import Trace
from .base import Proxy
from .registry import ProxyLike, as_proxy

TOLERANCE = 1e-6  # relative; a sum in another order rounds differently


def check_proxy(proxy: ProxyLike) -> None:
    """Try a proxy on small made-up traces, and raise `AssertionError` with each requirement that it breaks.

    A proxy gives a finite value, leaves its traces unchanged, and gives the same value again, for inputs in
    another order, for the same rows of a larger pool, and on a worker process. It also keeps what its class
    declares in `grows_with_size` and `has_per_input`.

    Parameters
    ----------
    proxy
        A function `(train, test) -> float`, a `Proxy` or its class, a built-in name, or `FILE.py:NAME`.

    Examples
    --------
    >>> check_proxy(lambda train, test: test.confidences.mean())
    >>> check_proxy(lambda train, test: test.confidences[0])
    Traceback (most recent call last):
    AssertionError: <lambda> depends on the order of the inputs.
    """
    found = as_proxy(proxy)
    if broken := list(_violations(found)):
        raise AssertionError(" ".join(f"{found.name} {violation}" for violation in broken))


def made_up_trace(count: int, seed: int) -> Trace:
    """Three overlapping classes, with latent vectors, features and two layers of neurons."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=count)
    latent = 2 * np.eye(4)[labels] + rng.normal(size=(count, 4))
    wide = np.maximum(rng.normal(np.linspace(-5, 2, 70), size=(count, 70)), 0)
    neurons = {"narrow": rng.normal(size=(count, 5)), "wide": wide}
    return Trace(latent[:, :3].copy(), labels, latent, neurons, latent.copy())


def _violations(proxy: Proxy) -> Iterator[str]:
    import cloudpickle

    def traces() -> tuple[Trace, Trace]:
        return made_up_trace(240, 0), made_up_trace(60, 1)

    def value_on(train: Trace, test: Trace) -> float | None:
        return proxy.fit(train).score(test).value

    (train, test), rng = traces(), np.random.default_rng(0)
    score = (fitted := proxy.fit(train)).score(test)
    if score.value is None:
        yield f"has no value: {score.reason}"
        return
    if not all(map(_equal, (train, test), traces())):
        yield "changes its traces."
        return
    if not _close(score.value, value_on(*traces())):
        yield "gives another value the second time. Seed its randomness."
        return
    if not _close(score.value, value_on(*(each.take(rng.permutation(len(each))) for each in traces()))):
        yield "depends on the order of the inputs."
    scorer, sets = fitted.on(test), [rng.integers(len(test), size=size) for size in (20, 45, 90)]
    if not _close(scorer(sets), [fitted.score(test.take(rows)).value for rows in sets]):
        yield "scores rows of a pool differently from the same rows alone."
    growing = [np.arange(count + 1) for count in range(len(test))]
    if proxy.grows_with_size and (np.diff(scorer(growing)) < 0).any():
        yield "declares grows_with_size, and falls when an input is added."
    if proxy.has_per_input:
        halves = [fitted.per_input(test.take(part)) for part in (slice(25), slice(25, None))]
        if not _close(np.concatenate(halves), fitted.per_input(test)):
            yield "gives an input a value that depends on the other inputs."
    try:
        sent = cloudpickle.loads(cloudpickle.dumps(fitted))
    except Exception as error:  # the user's objects can raise anything
        yield f"cannot be sent to a worker: {error}."
    else:
        if not _close(score.value, sent.score(test).value):
            yield "gives another value on a worker."


def _close(first: object, second: object) -> bool:
    return np.allclose(np.array(first, float), np.array(second, float), TOLERANCE, 1e-12, equal_nan=True)


def _equal(*traces: Trace) -> bool:
    parts = (
        [each.logits, each.labels, each.latent, each.features, *each.neurons.values()] for each in traces
    )
    return all(map(np.array_equal, *parts))
