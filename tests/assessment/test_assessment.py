import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

from adequacy.assessment import assess
from adequacy.data import ImageSet, InputError
from adequacy.data.checks import near_chance
from adequacy.models import Tracer
from adequacy.proxies import proxy


def test_values_are_the_proxies_own(digits, digits_model):
    train, test = digits
    result = assess(digits_model, train, test, proxies=["LSCD", "kmnc"], latent="penultimate")
    tracer = Tracer(digits_model, latent="penultimate")
    expected = [proxy(name).fit(tracer(train)).score(tracer(test)).value for name in ("lscd", "kmnc")]
    assert result.table["value"].tolist() == pytest.approx(expected)
    assert result.per_class.query("proxy == 'lscd'")["value"].mean() == pytest.approx(expected[0])
    assert (result.sets[0].edition, result.sets[0].warnings) == (test.edition, [])


def test_sets_of_unequal_size_are_also_compared_at_equal_size(digits, digits_model):
    train, test = digits
    whole, part = assess(
        digits_model, train, [test, test.take(slice(None, None, 7))], proxies=["kmnc", "lscd"]
    ).sets
    assert whole.proxies["kmnc"].value > part.proxies["kmnc"].value + 0.2
    assert part.at_equal_size == {"kmnc": pytest.approx(part.proxies["kmnc"].value)}
    assert whole.at_equal_size["kmnc"] == pytest.approx(part.proxies["kmnc"].value, abs=0.03)


def test_copies_and_untested_classes_are_warned_of(digits, digits_model):
    train, test = digits
    some = test.take(np.flatnonzero(test.labels != 4)[:97])
    images = np.concatenate([some.images, train.images[:2], some.images[:1]])
    found = assess(digits_model, train, ImageSet(images, np.r_[some.labels, 0, 1, 2]), proxies=["size"])
    messages = {warning.code: warning.message for warning in found.sets[0].warnings}
    assert messages["leak"].startswith("2 of 100 images")
    assert "image 99 is image 0" in messages["duplicates"]
    assert messages["untested"].endswith(": 4.")


def test_a_model_near_chance_is_stopped(digits, digits_model):
    train, test = digits
    with pytest.raises(InputError, match=r"normalisation.*order of the classes"):
        assess(digits_model, ImageSet(train.images, (train.labels + 1) % 10), test)


@pytest.mark.parametrize(("otherwise", "stopped"), [(999, False), (0, True)])
def test_chance_is_lower_for_a_model_with_other_classes_to_name(otherwise, stopped):
    labels = np.arange(40) % 4
    predictions = np.where(np.arange(40) < (4 if stopped else 12), labels, otherwise)  # 32% or 30% right
    assert bool(near_chance(predictions, labels)) == stopped


def test_a_label_without_an_output_is_named(digits, digits_model):
    with pytest.raises(InputError, match="no output for label 12"):
        assess(digits_model, digits[0], ImageSet(digits[1].images[:2], [0, 12]))


def test_numbered_folders_that_the_model_has_in_text_order(tmp_path):
    order = sorted(map(str, range(12)))
    for output, name in enumerate(order):
        (tmp_path / name).mkdir()
        Image.fromarray(255 * np.eye(12, dtype=np.uint8)[[output] * 12]).save(tmp_path / name / "a.png")
    model = nn.Sequential(nn.AdaptiveAvgPool2d((1, 12)), nn.Flatten(), nn.Linear(12, 12, bias=False))
    model[2].weight.data = 5 * torch.eye(12)
    with pytest.raises(InputError, match="as torchvision sorts"):
        assess(model, test=tmp_path)
    assert assess(model, test=tmp_path, classes=order).sets[0].accuracy == 1
