"""Pipeline mistakes that would otherwise give a plausible, wrong number."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.special import softmax
from torch import nn
from torch.utils import data
from torchvision import transforms
from torchvision.datasets import ImageFolder

from adequacy.assessment import assess
from adequacy.data import ImageSet, InputError, Trace
from adequacy.models import Tracer

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit", "ignore::torch.jit.TracerWarning")

QUICK = {"proxies": ["lscd"], "corruptions": False}
TO_TENSOR = transforms.Compose([transforms.Grayscale(), transforms.ToTensor()])


def codes(result):
    return {warning.code for warning in result.sets[0].warnings}


@pytest.fixture(scope="module")
def tensors(digits):
    return [
        data.TensorDataset(torch.tensor(each.images).permute(0, 3, 1, 2) / 255, torch.tensor(each.labels))
        for each in digits
    ]


def image_folder(images, root, names, **options):
    for row in range(150):
        if name := names[images.labels[row]]:
            (root / name).mkdir(parents=True, exist_ok=True)
            Image.fromarray(images.images[row, ..., 0]).save(root / name / f"{row}.png")
    return ImageFolder(root, TO_TENSOR, **options)


def test_a_saved_trace_remembers_its_transform(digits, digits_model, tmp_path):
    assess(digits_model, *digits, transform=TO_TENSOR, **QUICK).save_traces(tmp_path)
    assert (
        assess(digits_model, tmp_path / "train.npz", digits[1], transform=TO_TENSOR, **QUICK).warnings == []
    )
    with pytest.raises(InputError, match="another transform"):
        assess(digits_model, tmp_path / "train.npz", digits[1], **QUICK)


def test_probabilities_in_a_trace_are_refused(digits, digits_model):
    train, test = map(Tracer(digits_model), digits)
    with pytest.raises(InputError, match="before the softmax, in test"):
        assess(None, train, Trace(softmax(test.logits, axis=1), test.labels), **QUICK)


def test_a_test_trace_with_fewer_parts(digits, digits_model):
    test = Tracer(digits_model)(digits[1])
    bare = Trace(test.logits, test.labels)
    assert "takes the model's neurons" in assess(digits_model, digits[0], bare, proxies="lscd").notes[0]
    with pytest.raises(InputError, match="latent: 48 wide in digits:train and 10 wide in test"):
        assess(digits_model, digits[0], bare, latent="penultimate", **QUICK)


def test_numbers_in_text_order_beside_a_nameless_training_set(digits, tensors, digits_model, tmp_path):
    test = image_folder(digits[1], tmp_path, ["0", "1", "10", *"2345678"])
    with pytest.raises(InputError, match="this order or the numeric order"):
        assess(digits_model, tensors[0], test, **QUICK)


@pytest.mark.parametrize("relabel", [torch.tensor, lambda label: 9 - label])
def test_class_names_follow_a_target_transform(relabel, digits, digits_model, tmp_path):
    names = [chr(ord("a") + int(relabel(label))) for label in range(10)]
    train = image_folder(digits[0], tmp_path / "train", names, target_transform=relabel)
    test = image_folder(digits[1], tmp_path / "test", [*names[:2], None, *names[3:]], target_transform=int)
    result = assess(digits_model, train, test, **QUICK)
    assert result.class_names == names
    assert result.sets[0].accuracy > 0.9


def test_class_names_follow_class_to_idx(tensors, digits_model):
    train = data.TensorDataset(*tensors[0].tensors)
    train.classes = list("abcdefghij")
    train.class_to_idx = {name: 9 - place for place, name in enumerate(train.classes)}
    assert assess(digits_model, train, tensors[1], **QUICK).class_names == list("jihgfedcba")


def test_two_swapped_classes_are_refused(digits, digits_model):
    named = [ImageSet(each.images, each.labels, class_names=list("abcdefghij")) for each in digits]
    with pytest.raises(InputError, match="mostly takes j for i, i for j"):
        assess(digits_model, *named, classes=list("abcdefghji"), **QUICK)


@pytest.mark.parametrize("spoil", [lambda x: x * 255, lambda x: (x - 0.3) / 0.3, lambda x: 1 - x])
def test_a_test_set_that_was_prepared_otherwise(spoil, tensors, digits_model):
    inputs, labels = tensors[1].tensors
    spoilt = data.TensorDataset(spoil(inputs), labels)
    assert "unlike_training" in codes(assess(digits_model, tensors[0], spoilt, **QUICK))


def test_dropout_that_stays_on(digits, digits_model):
    class Careless(nn.Sequential):
        def forward(self, images):
            return super().forward(nn.functional.dropout(images, 0.05))

    with pytest.raises(InputError, match="differently each time"):
        assess(Careless(digits_model), *digits, **QUICK)


def test_batch_norm_exported_in_training_mode_is_refused_and_left_as_it_was(digits):
    model = nn.Sequential(nn.BatchNorm2d(1), nn.Flatten(), nn.Linear(784, 10))
    traced = torch.jit.trace(model, torch.rand(2, 1, 28, 28))
    before = model[0].running_mean.clone()
    with pytest.raises(InputError, match="evaluation mode"):
        assess(traced, *digits, **QUICK)
    assert torch.equal(model[0].running_mean, before)


def test_a_frozen_model(digits, digits_model):
    frozen = torch.jit.freeze(torch.jit.script(digits_model))
    expected = assess(digits_model, *digits, **QUICK).table["value"].item()
    assert assess(frozen, *digits, **QUICK).table["value"].item() == pytest.approx(expected, rel=1e-4)


def test_a_samplers_rows_are_the_datasets(tensors, digits_model):
    train, test = tensors
    first = data.DataLoader(test, 9, sampler=data.SequentialSampler(range(40)))
    pool = data.DataLoader(test, 9, sampler=data.SubsetRandomSampler(range(400, 719)))
    result = assess(digits_model, train, first, pool=pool, add=8, **QUICK)
    assert result.sets[0].size == 40
    assert result.additions["label"].astype(int).tolist() == [test[row][1] for row in result.additions["row"]]
    assert result.additions["row"].min() >= 400
    batched = data.DataLoader(test, None, sampler=data.BatchSampler(range(40), 8, False))
    with pytest.raises(InputError, match="Pass its Dataset"):
        assess(digits_model, train, batched, **QUICK)


@pytest.mark.parametrize("option", [{"size": 64}, {"transform": np.negative}])
def test_options_for_pictures_are_not_ignored(option, tensors, digits_model):
    with pytest.raises(InputError, match="is for pictures"):
        assess(digits_model, *tensors, **option, **QUICK)


def test_a_useless_pool_and_an_absent_floor_are_named(digits, digits_model):
    result = assess(digits_model, *digits, pool=digits[1], **QUICK)
    assert any("nothing to add" in line for line in result.verdict)
    with pytest.raises(InputError, match="gini was not computed"):
        result.below({"gini": 0.1})


def test_native_output_stays_out_of_the_json(digits_model, tmp_path):
    torch.save(digits_model.state_dict(), tmp_path / "net.pt")
    (tmp_path / "net.py").write_text(
        "import os\nfrom adequacy.models import tiny_convnet as build\nos.write(1, b'loading')"
    )
    options = "--model net.py:build --weights net.pt --train digits:train --test digits:test --proxies gini"
    command = [sys.executable, "-m", "adequacy", "assess", *options.split(), "--no-corruptions", "--json"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
    assert json.loads(result.stdout)["sets"][0]["size"] == 719
    assert b"loading" in result.stderr
