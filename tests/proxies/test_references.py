"""Values that other people's code produced."""

import json

import numpy as np
import pandas as pd
import pytest
from dnn_tip import neuron_coverage, surprise

from adequacy.data import ImageSet
from adequacy.models import Tracer, load_model
from adequacy.proxies import proxy


@pytest.fixture(scope="module")
def published(shared, mnist):
    reference = shared / "reference"
    model = load_model(f"{reference / 'lenet5.py'}:build", weights=reference / "lenet5-mnist.safetensors")
    tracer = Tracer(model, layers=["relu1", "relu2", "relu3", "relu4"])
    parts = zip(mnist, (10_000, 2000), strict=True)
    return [tracer(ImageSet(images.images[:count], images.labels[:count])) for images, count in parts]


@pytest.fixture(scope="module")
def expected(shared):
    return json.loads((shared / "reference/expected.json").read_text())


@pytest.fixture(scope="module")
def traced_digits(digits, digits_model):
    return [Tracer(digits_model)(images) for images in digits]


def test_published_lscd(published, expected):
    score = proxy("lscd").fit(published[0]).score(published[1])
    assert score.value == pytest.approx(expected["lscd"], rel=1e-4)
    assert list(score.per_class.values()) == pytest.approx(expected["lscd_per_class"], rel=1e-4)


@pytest.mark.parametrize("name", ["dsa", "lsa", "mdsa"])
def test_published_surprise(name, published, expected, shared):
    fitted, inputs = proxy(name).fit(published[0]), pd.read_csv(shared / "reference/expected-per-input.csv")
    assert fitted.score(published[1]).value == pytest.approx(expected[name], rel=1e-4)
    np.testing.assert_allclose(fitted.per_input(published[1]), inputs[name], rtol=1e-3)


@pytest.mark.parametrize(
    ("key", "built", "within"),
    [
        ("kmnc", proxy("kmnc"), 0.001),
        ("nbc", proxy("nbc"), 0.005),
        ("snac", proxy("snac"), 0.005),
        ("tknc", proxy("tknc"), 0.005),
        ("nc_raw_0.5", proxy("nc", threshold=0.5, scale=False), 0.005),
    ],
)
def test_published_coverage(key, built, within, published, expected):
    assert built.fit(published[0]).score(published[1]).value == pytest.approx(expected[key], abs=within)


def test_published_accuracy(published, expected):
    error_rate = proxy("error_rate").fit(published[0]).score(published[1]).value
    assert 1 - error_rate == pytest.approx(expected["accuracy"])


@pytest.mark.filterwarnings("ignore:The version of scipy")
@pytest.mark.parametrize(("name", "peer", "power"), [("lsa", surprise.LSA, 1), ("mdsa", surprise.MDSA, 2)])
def test_gaussian_surprise_agrees_with_dnn_tip_on_digits(name, peer, power, traced_digits):
    train, test = traced_digits
    theirs = surprise.MultiModalSA.build_by_class(
        train.latent.astype(float), train.predictions, lambda z, _: peer(z)
    )
    expected = theirs(test.latent.astype(float), test.predictions)
    np.testing.assert_allclose(proxy(name).fit(train).per_input(test) ** power, expected, rtol=1e-6)


def test_dsa_agrees_with_dnn_tip_on_digits(traced_digits):
    train, test = traced_digits
    # It collects garbage after every batch, which is slow, so two classes have to do.
    test = test.take(test.predictions < 2)
    expected = surprise.DSA(train.latent, train.predictions, badge_size=len(test))(
        test.latent, test.predictions
    )
    np.testing.assert_allclose(proxy("dsa").fit(train).per_input(test), expected, rtol=1e-5)


def test_coverage_agrees_with_dnn_tip_on_digits(traced_digits):
    train, test = traced_digits
    layers = train.neurons.values()
    for ours, theirs in [
        (proxy("kmnc"), neuron_coverage.KMNC([x.min(0) for x in layers], [x.max(0) for x in layers], 100)),
        (proxy("nc", threshold=0.5, scale=False), neuron_coverage.NAC(0.5)),
        (proxy("tknc"), neuron_coverage.TKNC(2)),
    ]:
        expected = theirs(list(test.neurons.values()))[1].any(axis=0).mean()
        assert ours.fit(train).score(test).value == pytest.approx(expected, abs=0.001)
