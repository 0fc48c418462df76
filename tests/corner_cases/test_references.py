"""Real MNIST, generated digits that people judged, and a published LeNet-5."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from adequacy.corner_cases import ValidityCheck, find_corner_cases
from adequacy.corner_cases.validity import judges
from adequacy.data import ImageSet
from adequacy.models import Tracer, load_model
from adequacy.proxies import proxy


@pytest.fixture(scope="module")
def check(mnist, tmp_path_factory):
    """One fully trained judge has to meet the bars alone, which halves the time. Less training would not."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(judges, "JUDGES", 1)
        patch.setenv("ADEQUACY_CACHE", str(tmp_path_factory.mktemp("one-judge")))
        return ValidityCheck.fit(mnist[0])


def test_the_check_agrees_with_people(check, shared):
    judged = np.load(shared / "reference/validity-mnist.npz")
    valid, agree = check(ImageSet(judged["images"], judged["labels"])).passed, judged["answers"] == 5
    assert valid[agree.all(axis=1)].mean() >= 0.85
    assert (~valid[~agree.any(axis=1)]).mean() >= 0.45


def test_mnist_passes_unless_it_is_spoilt(check, mnist):
    test, rng = mnist[1].take(slice(None, None, 5)), np.random.default_rng(0)
    pixels, noise = test.images.astype(float), rng.normal(size=test.images.shape)

    def passed(changed, labels=test.labels):
        return check(ImageSet(changed.clip(0, 255).astype(np.uint8), labels)).passed.mean()

    assert passed(pixels) >= 0.97
    assert passed(pixels + 20 * noise) >= 0.95
    assert passed(pixels + 128 * noise) <= 0.1
    assert passed(gaussian_filter(pixels, (0, 4, 4, 0))) <= 0.1
    assert passed(pixels, (test.labels + rng.integers(1, 10, len(test))) % 10) <= 0.1


def test_valid_corner_cases_are_hard(check, mnist, shared):
    reference = shared / "reference"
    tracer = Tracer(load_model(f"{reference}/lenet5.py:build", reference / "lenet5-mnist.safetensors"))
    train, seeds = mnist[0].take(slice(10_000)), mnist[1].take(slice(2000))
    found = find_corner_cases(tracer, train, seeds, count=100, check=check)
    lscd, before, after = proxy("lscd").fit(tracer(train)), tracer(seeds), tracer(found.images)
    assert len(after) == 100
    assert (after.predictions != after.labels).mean() >= 10 * (before.predictions != before.labels).mean()
    assert lscd.score(after).value >= 1.2 * lscd.score(before).value
