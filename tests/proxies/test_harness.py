"""Every registered proxy against a naive version and a case worked by hand, and the laws that all obey."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax
from scipy.stats import gaussian_kde, norm

from adequacy.data import InputError, Trace
from adequacy.proxies import proxy, proxy_names
from adequacy.proxies.conformance import made_up_trace


def lscd(train, test):
    dispersions = []
    for c in set(test.labels):
        centroid = train.latent[(train.labels == c) & (train.predictions == c)].mean(0)
        dispersions.append(np.linalg.norm(test.latent[test.labels == c] - centroid, axis=1).mean())
    return np.mean(dispersions)


def dsa(same, others, z):
    a = same[np.linalg.norm(same - z, axis=1).argmin()]
    return np.linalg.norm(z - a) / np.linalg.norm(others - a, axis=1).min()


def lsa(same, others, z):
    return -gaussian_kde(same.T).logpdf(z)[0]


def mdsa(same, others, z):
    return cdist([z], [same.mean(0)], "mahalanobis", VI=np.linalg.inv(np.cov(same.T, bias=True)))[0, 0]


def surprises(measure):
    def each(train, test):
        vectors, classes = train.latent, train.predictions
        inputs = zip(test.latent, test.predictions, strict=True)
        return np.array([measure(vectors[classes == c], vectors[classes != c], z) for z, c in inputs])

    return each


def surprise_coverage(measure):
    def value(train, test, buckets=1000, range="training"):
        values = surprises(measure)(train, test)
        low, high = values.min(), values.max()
        if range == "training":
            rows = np.arange(len(train))
            held_out = [surprises(measure)(train.take(rows != row), train.take([row]))[0] for row in rows]
            low = min(held_out)
            high = low + 4 * (np.percentile(held_out, 99) - low)
        return np.mean(np.histogram(values.clip(low, high), buckets, (low, high))[0] > 0)

    return value


def neurons(trace):
    return np.hstack(list(trace.neurons.values()))


def nc(train, test, threshold=0.75, scale=True):
    def scaled(row):
        return (row - row.min()) / (np.ptp(row) or 1) if scale else row

    layers = [[scaled(row) for row in layer] for layer in test.neurons.values()]
    return (np.hstack(layers) > threshold).any(0).mean()


def kmnc(train, test, k=100):
    edges = np.linspace(neurons(train).min(0), neurons(train).max(0), k + 1)
    values = neurons(test)
    return np.mean([((edges[i] <= values) & (values < edges[i + 1])).any(0) for i in range(k)])


def snac(train, test):
    return np.mean(neurons(test).max(0) > neurons(train).max(0))


def nbc(train, test):
    return (snac(train, test) + np.mean(neurons(test).min(0) < neurons(train).min(0))) / 2


def tknc(train, test, k=2):
    layers = test.neurons.values()
    return np.mean([any(sum(row >= row[j]) <= k for row in x) for x in layers for j in range(x.shape[1])])


def nlc(train, test):
    return sum(np.abs(np.cov(layer.T, bias=True)).mean() for layer in test.neurons.values())


def gd(train, test):
    units = test.latent / np.linalg.norm(test.latent, axis=1, keepdims=True)
    return np.log(np.linalg.det(np.eye(units.shape[1]) + units.T @ units))


def flips(train, test):
    """(heads, inputs), from the fitted heads' weights."""
    heads, rows = proxy("forecast_classes").fit(train)._learnt, np.arange(len(test))
    centred = train.features - train.features.mean(0)
    inputs = (test.features - train.features.mean(0)) / np.sqrt(np.mean(centred**2))
    chances = []
    for first, first_bias, last, last_bias in zip(*(w.numpy() for w in heads._weights), strict=True):
        logits = np.maximum(inputs @ first + first_bias, 0) @ last + last_bias
        others = [np.delete(row, c).max() for row, c in zip(logits, test.predictions, strict=True)]
        chances.append(norm.cdf(others - logits[rows, test.predictions], scale=0.7))
    return np.array(chances)


def forecast_classes(train, test):
    chances, right = flips(train, test), test.predictions == test.labels
    return np.mean([1 - np.prod(1 - chances[:, right & (test.labels == c)], 1) for c in set(train.labels)])


def confidence(train, test):
    chances, right = softmax(test.logits, axis=1).max(1), test.predictions == test.labels
    return np.mean([1 - np.prod(chances[right & (test.labels == c)]) for c in set(train.labels)])


def forecast_detection(train, test):
    """Input by input and fault by fault, as docs/forecast.md has it."""
    top_two, sizes = np.sort(train.logits)[:, -2:], np.bincount(train.labels) + 1
    unit = np.interp(np.median(top_two[:, 1] - top_two[:, 0]), [0, 2, 10], [0, 0.85, 1.25])
    right = train.predictions == train.labels
    centres = np.array([train.logits[right & (train.labels == c)].mean(0) for c in range(train.class_count)])
    own, far = (np.linalg.norm(each.logits - centres[each.labels], axis=1) for each in (train, test))
    far /= np.mean([own[train.labels == c].mean() for c in range(train.class_count)])
    inputs, drift = [], far.mean() ** 3
    for logits, label, distance in zip(test.logits, test.labels, far, strict=True):
        rival = max(set(range(len(logits))) - {label}, key=logits.__getitem__)
        inputs.append(
            ((logits[label] - logits[rival]) / unit / np.sqrt((distance + 0.2) / 1.2), label, rival)
        )
    p = np.array([expit(-2 * lead) for lead, _, _ in inputs])
    exposure = drift * sum(
        sum(
            v * ((label == c) * 1 - (rival == c))
            for v, (_, label, rival) in zip(p * (1 - p), inputs, strict=True)
        )
        ** 2
        for c in range(test.class_count)
    )
    shared, powers = 0.02 + 0.04 * drift * np.sum(p * (1 - p)) ** 2, []
    bound = p.sum() + 1.75 * np.sqrt(np.sum(p * (1 - p)) + shared + 0.15 * exposure)
    for s in (0.05, 0.2, 0.5, 1, 1.6):
        losses = [
            s * (1.1 + 0.75 * np.log(sizes[rival] / sizes[label])) - lead for lead, label, rival in inputs
        ]
        q = expit(np.array(losses) / (0.5 + 0.7 * s))
        powers.append(norm.sf(bound, q.sum(), np.sqrt(np.sum(q * (1 - q)) + shared + 0.2 * s * exposure)))
    power, large = np.mean(powers), len(test) / (len(test) + 3000)
    return (1 - large) * (1.162 * power - 0.144) + large * 0.91 * min(power / 0.7, 1)


def apart(sides, predictions, labels):
    return Trace(np.eye(2)[predictions], labels, features=np.outer(sides, np.ones(8)))


def small(latent, predictions, labels=None, layer=None):
    latent = np.array(latent, float).reshape(len(predictions), -1)
    return Trace(np.eye(2)[predictions], labels or predictions, latent, layer and {"layer": layer})


def layer(*rows):
    return small([0] * len(rows), [0] * len(rows), layer=list(rows))


# Class 0 has mean 2 and variance 8/3 (sample variance 4); class 1 is the same, 10 further on.
LINE = small([0, 2, 4, 10, 12, 14], [0, 0, 0, 1, 1, 1])
# Class 0 is a pair, so its kernels have variance 2 × 2^(−2/5) = 2^0.6.
PAIRS = small([-1, 1, 9, 11], [0, 0, 1, 1])
RANGES = layer([0, 0, 0], [4, 8, 0])
# Any head learns that the sign of the features is the class.
SIGNS = apart([-1, 1] * 500, [0, 1] * 500, [0, 1] * 500)
MIXED = small([0, 0, 0, 0], [0, 0, 1, 0], labels=[1, 1, 1, 1])


@dataclass
class Entry:
    naive: Callable  # gives the value, or the numbers that it is the mean of
    train: Trace
    test: Trace
    by_hand: float
    options: dict = field(default_factory=dict)
    within: float | None = None


ENTRIES = {
    # No model errs on such clear inputs, so the power is the normal tail beyond 1.75, which is 0.04006.
    "forecast_detection": Entry(
        forecast_detection,
        LINE,
        Trace(np.outer(np.arange(27_000) + 99, [1, 0]), [0] * 27_000),
        0.1 * (1.162 * 0.04006 - 0.144) + 0.9 * 0.91 * 0.04006 / 0.7,
        within=1e-5,
    ),
    # The heads contradict the model on the last input alone.
    "forecast_disagreement": Entry(
        lambda train, test: flips(train, test).mean(0),
        SIGNS,
        apart([-1, 1, 1, 1], [0, 1, 1, 0], [0, 1, 0, 0]),
        1 / 4,
        within=0.03,
    ),
    # The first input kills every head in class 0. The second would in class 1, but the model gets it wrong.
    "forecast_classes": Entry(forecast_classes, SIGNS, apart([1, 1], [0, 0], [0, 1]), 1 / 2, within=0.03),
    # Centroids 2 and 12, and true labels decide: ((1 + 3) / 2 + 8) / 2.
    "lscd": Entry(lscd, LINE, small([1, 5, 4], [0, 0, 0], labels=[0, 0, 1]), 5),
    # The training set's own dispersion is 4 / 3.
    "lscd_relative": Entry(
        lambda train, test: lscd(train, test) / lscd(train, train),
        LINE,
        small([1, 5, 4], [0, 0, 0], labels=[0, 0, 1]),
        5 / (4 / 3),
    ),
    # 5 → a = 4 → b = 10, and 17 → a = 14 → b = 4.
    "dsa": Entry(surprises(dsa), LINE, small([5, 17], [0, 1]), (1 / 6 + 3 / 10) / 2),
    # Both kernels are 1 away.
    "lsa": Entry(surprises(lsa), PAIRS, small([0], [0]), np.log(2 * np.pi * 2**0.6) / 2 + 1 / (2 * 2**0.6)),
    "mdsa": Entry(surprises(mdsa), LINE, small([6, 12], [0, 1]), (4 / np.sqrt(8 / 3) + 0) / 2),
    # Held out: 2/8, 2/10 (the lesser of a tie) and 2/8. So L = 0.2, Q = 0.25, and buckets are 0.05 wide.
    # The test surprises 0, 1/6, 2/6 and 50/6 fall in buckets 0, 0, 2 and 3.
    "dsc": Entry(surprise_coverage(dsa), LINE, small([4, 5, 6, 54], [0] * 4), 3 / 4, {"buckets": 4}),
    # 0 is the least surprising, ±3 lie together about a tenth of the way to 9.
    "lsc": Entry(surprise_coverage(lsa), PAIRS, small([0, 3, -3, 9], [0] * 4), 3 / 1000, {"range": "own"}),
    # Held out: 3, 0, 3, so the range is 0 to 12. The test has 0, 0.6, 4.9 and 60: buckets 0, 0, 2 and 5.
    "mdsc": Entry(surprise_coverage(mdsa), LINE, small([2, 3, 10, 100], [0] * 4), 3 / 6, {"buckets": 6}),
    # Scaled: (0, 0.75, 1), which is not above 0.75, and (1, 0, 0).
    "nc": Entry(nc, RANGES, layer([1, 4, 5], [0.2, 0.1, 0.1]), 2 / 3),
    # Sections [0, 1) and [1, 2) of the first neuron and [0, 2) of the second; 8 is past the last.
    "kmnc": Entry(kmnc, RANGES, layer([0, 8, 0], [1, 1, 0], [1.5, -1, 1]), 3 / 12, {"k": 4}),
    "nbc": Entry(nbc, RANGES, layer([-1, 8, 0], [5, 0, 1]), 3 / 6),
    "snac": Entry(snac, RANGES, layer([-1, 8, 0], [5, 0, 1]), 2 / 3),
    # The second input's zeros tie for second place, and neither takes it.
    "tknc": Entry(tknc, RANGES, layer([3, 2, 1], [5, 0, 0]), 2 / 3),
    # The covariance is ((1, −2, 0), (−2, 4, 0), (0, 0, 0)).
    "nlc": Entry(nlc, RANGES, layer([0, 4, 7], [2, 0, 7]), 9 / 9),
    # ZᵀZ = diag(2, 1).
    "gd": Entry(gd, small([[1, 1]], [0]), small([[3, 0], [-5, 0], [0, 2]], [0, 0, 0]), np.log(3 * 2)),
    "size": Entry(lambda train, test: len(test), LINE, MIXED, 4),
    "classes_present": Entry(lambda train, test: len(set(test.labels)), LINE, MIXED, 1),
    "error_rate": Entry(lambda train, test: test.logits.argmax(1) != test.labels, LINE, MIXED, 3 / 4),
    # p = (1/2, 1/2) and (1/4, 3/4).
    "gini": Entry(
        lambda train, test: 1 - (softmax(test.logits, axis=1) ** 2).sum(1),
        LINE,
        Trace([[5, 5], [0, np.log(3)]], [0, 0]),
        (1 / 2 + 3 / 8) / 2,
    ),
    # Class 0 has two right inputs with a confidence of 3/4, and class 1 has only a wrong one.
    "confidence": Entry(
        confidence, LINE, Trace(np.log([[3, 1], [6, 2], [3, 1]]), [0, 0, 1]), (1 - 9 / 16) / 2
    ),
}
VARIANTS = [
    ("nc", {"threshold": 3.0, "scale": False}),
    ("nc", {"threshold": 0.95}),
    ("kmnc", {"k": 7}),
    ("tknc", {"k": 1}),
    ("tknc", {"k": 6}),
    ("dsc", {"range": "own"}),
    ("lsc", {"range": "own", "buckets": 50}),
    ("mdsc", {"range": "own"}),
]
CASES = [(name, {}) for name in proxy_names()] + VARIANTS
every_case = pytest.mark.parametrize(("name", "options"), CASES, ids=lambda value: str(value or ""))
every_name = pytest.mark.parametrize("name", proxy_names())


TRAIN, POOL = made_up_trace(240, seed=0), made_up_trace(60, seed=1)
rows_of_pool = st.lists(st.integers(0, len(POOL) - 1), max_size=40).map(lambda rows: np.array(rows, int))


@cache
def fitted_once(name, **options):
    return proxy(name, **options).fit(TRAIN)


def test_every_proxy_has_an_entry():
    assert tuple(ENTRIES) == proxy_names()


@every_name
def test_case_worked_by_hand(name):
    entry = ENTRIES[name]
    assert proxy(name, **entry.options).fit(entry.train).score(entry.test).value == pytest.approx(
        entry.by_hand, abs=entry.within
    )


@every_case
def test_agrees_with_the_naive_version(name, options):
    fitted, expected = proxy(name, **options).fit(TRAIN), ENTRIES[name].naive(TRAIN, POOL, **options)
    assert fitted.score(POOL).value == pytest.approx(np.mean(expected), rel=1e-9)
    if np.ndim(expected):
        np.testing.assert_allclose(fitted.per_input(POOL), expected, rtol=1e-9)


@every_case
@settings(max_examples=5)
@given(seed=st.integers(0, 2**32))
def test_order_changes_nothing(name, options, seed):
    rng = np.random.default_rng(seed)
    train, pool = (trace.take(rng.permutation(len(trace))) for trace in (TRAIN, POOL))
    pool.neurons = dict(reversed(pool.neurons.items()))
    before, after = (proxy(name, **options).fit(a).score(b) for a, b in [(TRAIN, POOL), (train, pool)])
    assert after.value == pytest.approx(before.value, rel=1e-9)
    assert (before.interval is not None) == (proxy(name).has_per_input or bool(proxy(name).forecasts))
    assert (after.interval or ()) == pytest.approx(before.interval or (), rel=1e-9)
    assert after.per_class == pytest.approx(before.per_class, rel=1e-9)


@every_case
@given(sets=st.lists(rows_of_pool, max_size=3), broken_row=st.none() | st.integers(0, len(POOL) - 1))
def test_scorer_equals_score(name, options, sets, broken_row):
    pool = POOL.take(np.arange(len(POOL)))
    if broken_row is not None:
        pool.logits[broken_row, 0] = pool.latent[broken_row, 1] = pool.neurons["wide"][broken_row, 2] = np.nan
    fitted = fitted_once(name, **options)
    expected = np.array([fitted.score(pool.take(rows)).value for rows in sets], float)
    np.testing.assert_allclose(fitted.on(pool)(sets), expected, rtol=1e-9, atol=1e-12)


@every_name
def test_the_number_of_sets_in_a_call_changes_nothing(name):
    rng = np.random.default_rng(0)
    sets = [rng.integers(len(POOL), size=size) for size in [*rng.integers(9, size=1100), 70_000, 0, 3]]
    scorer = proxy(name).fit(TRAIN).on(POOL)
    np.testing.assert_allclose(scorer(sets), [scorer([rows])[0] for rows in sets], rtol=1e-12)


@pytest.mark.parametrize("name", [name for name in proxy_names() if proxy(name).has_per_input])
@given(step=st.integers(1, len(POOL)))
def test_batching_changes_no_input(name, step):
    fitted = fitted_once(name)
    batches = [fitted.per_input(POOL.take(slice(at, at + step))) for at in range(0, len(POOL), step)]
    np.testing.assert_allclose(np.concatenate(batches), fitted.per_input(POOL), rtol=1e-9)


@pytest.mark.parametrize("name", [name for name in proxy_names() if proxy(name).grows_with_size])
@given(order=st.permutations(range(len(POOL))))
def test_more_inputs_never_lower_it(name, order):
    values = fitted_once(name).on(POOL)([order[:count] for count in range(1, len(order) + 1)])
    assert (np.diff(values) >= 0).all()
    assert values[-1] > values[0]


@every_name
def test_means_have_an_interval_classes_and_inputs(name):
    fitted = proxy(name).fit(TRAIN)
    score = fitted.score(POOL)
    if name in {"forecast_classes", "confidence"}:
        assert score.interval[0] < score.value < score.interval[1]
        assert np.mean(list(score.per_class.values())) == pytest.approx(score.value)
    elif name in {
        "forecast_disagreement",
        "lscd",
        "lscd_relative",
        "dsa",
        "lsa",
        "mdsa",
        "error_rate",
        "gini",
    }:
        assert score.interval[0] < score.value < score.interval[1]
        numbers = fitted.per_input(POOL)
        assert score.per_class == pytest.approx({c: numbers[POOL.labels == c].mean() for c in range(3)})
    else:
        assert (score.interval is None, score.per_class) == (name != "forecast_detection", {})
        with pytest.raises(InputError, match=name):
            fitted.per_input(POOL)


@every_case
def test_settings_rebuild_the_proxy(name, options):
    built = proxy(name, **options)
    recorded = built.fit(TRAIN).score(POOL).settings
    assert options.items() <= recorded.items()
    assert proxy(built.name, **json.loads(json.dumps(recorded))) == built


@every_name
def test_an_empty_set_has_no_value(name):
    score = proxy(name).fit(TRAIN).score(POOL.take(slice(0)))
    assert (score.value, score.reason) == (None, "The test set is empty.")
