"""The same images give the same assessment, in whatever form they come."""

import copy
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn
from torch.utils import data
from torchvision import transforms
from torchvision.datasets import ImageFolder

from adequacy.assessment import assess
from adequacy.data import ImageSet, InputError, Trace
from adequacy.data.class_lists import class_list
from adequacy.models import Tracer

NAMES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
QUICK = {"proxies": ["lscd", "kmnc", "error_rate"], "corruptions": False}
TO_TENSOR = transforms.Compose([transforms.Grayscale(), transforms.ToTensor()])


def values(result):
    return pytest.approx(result.table["value"].tolist(), rel=1e-4)


def tensors(images):
    return data.TensorDataset(
        torch.tensor(images.images).permute(0, 3, 1, 2) / 255, torch.tensor(images.labels)
    )


def write_folders(images, root, names, scale=1):
    for row, (image, label) in enumerate(zip(images.images, images.labels, strict=True)):
        (root / names[label]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image[..., 0].repeat(scale, 0).repeat(scale, 1)).save(
            root / names[label] / f"{row}.png"
        )
    return root


@pytest.fixture(scope="module")
def sets(digits):
    return digits[0].take(slice(300)), digits[1].take(slice(150))


@pytest.fixture(scope="module")
def expected(sets, digits_model):
    return assess(digits_model, *sets, **QUICK).table["value"].tolist()


@pytest.fixture(scope="module")
def folders(sets, tmp_path_factory):
    return [write_folders(each, tmp_path_factory.mktemp("named"), NAMES) for each in sets]


class Unsized(data.IterableDataset):
    def __init__(self, images):
        self.images = images

    def __iter__(self):
        return ({"pixel_values": x, "labels": y} for x, y in tensors(self.images))


@pytest.mark.parametrize(
    "form",
    [
        tensors,
        lambda images: data.DataLoader(tensors(images), 64, shuffle=True, drop_last=True),
        lambda images: data.DataLoader(tensors(images), None),
        lambda images: data.DataLoader(Unsized(images), 7),
        lambda images: data.StackDataset([Image.fromarray(x[..., 0]) for x in images.images], images.labels),
        lambda images: data.TensorDataset(
            torch.tensor(images.images).permute(0, 3, 1, 2), torch.tensor(images.labels)
        ),
    ],
)
def test_datasets_and_loaders(form, sets, digits_model, expected):
    assert expected == values(assess(digits_model, *map(form, sets), **QUICK))


def test_a_loaders_subset_counts(sets, digits_model, expected):
    both = data.ConcatDataset(map(tensors, sets))
    loaders = [
        data.DataLoader(both, 32, sampler=data.SubsetRandomSampler(r)) for r in (range(300), range(300, 450))
    ]
    assert expected == values(assess(digits_model, *loaders, **QUICK))


def test_the_class_order_comes_from_classes(folders, digits_model, expected):
    assert expected == values(assess(digits_model, *folders, classes=NAMES, **QUICK))
    with pytest.raises(InputError, match="--classes"):
        assess(digits_model, *folders, **QUICK)
    with pytest.raises(InputError, match="11 classes are named, and the model has 10"):
        assess(digits_model, *folders, classes=[*NAMES, "other"], **QUICK)


def test_an_image_folder_that_lacks_a_class_keeps_its_labels(folders, digits_model, tmp_path):
    fewer = shutil.copytree(folders[1], tmp_path / "test", ignore=shutil.ignore_patterns("five"))
    train, test = (ImageFolder(root, TO_TENSOR) for root in (folders[0], fewer))
    result = assess(digits_model, train, test, classes=NAMES, **QUICK)
    assert result.sets[0].accuracy > 0.9
    assert "no test input: five" in result.warnings[0]


def test_size_channels_and_transform(sets, digits_model, expected, tmp_path):
    large = [write_folders(each, tmp_path / each.name[7:], "0123456789", scale=2) for each in sets]

    def halve(image):
        return TO_TENSOR(image)[:, ::2, ::2]

    assert expected == values(assess(digits_model, *large, transform=halve, **QUICK))
    colour_model = nn.Sequential(nn.Conv2d(3, 1, 1, bias=False), digits_model)
    nn.init.constant_(colour_model[0].weight, 1 / 3)
    resized = assess(colour_model, *large, size=28, channels=3, **QUICK)
    assert resized.table["value"][0] == pytest.approx(expected[0], rel=0.1)
    assert resized.sets[0].edition.endswith("resized to 28×28, converted to RGB")


def test_tensors_beside_pictures_need_the_transform(sets, digits_model, expected):
    with pytest.raises(InputError, match="transform"):
        assess(digits_model, tensors(sets[0]), sets[1], **QUICK)
    assert expected == values(assess(digits_model, tensors(sets[0]), sets[1], transform=TO_TENSOR, **QUICK))


def test_augmentation_is_refused(sets, digits_model):
    jitter = transforms.Compose([transforms.ColorJitter(0.1), transforms.ToTensor()])
    with pytest.raises(InputError, match="without augmentation"):
        assess(digits_model, *sets, transform=jitter, **QUICK)


def test_saved_traces_stand_in_for_the_model_and_the_images(sets, digits_model, expected, tmp_path):
    assess(digits_model, *sets, **QUICK).save_traces(tmp_path)
    assert expected == values(assess(None, tmp_path / "train.npz", tmp_path / "test1.npz", **QUICK))
    assert expected == values(assess(digits_model, tmp_path / "train.npz", sets[1], **QUICK))
    with pytest.raises(InputError, match="Trace both alike"):
        assess(digits_model, tmp_path / "train.npz", sets[1], mean=0.01, **QUICK)
    with pytest.raises(InputError, match="needs a model"):
        assess(None, tmp_path / "train.npz", sets[1])


def test_traces_from_another_framework(sets, digits_model, expected, tmp_path):
    train, test = map(Tracer(digits_model), sets)
    layers = {f"neurons/{name}": table for name, table in train.neurons.items()}
    np.savez(tmp_path / "train.npz", logits=train.logits, labels=train.labels, **layers)
    assert expected == values(assess(None, tmp_path / "train.npz", test, **QUICK))
    leaky = Trace(train.logits[:5], train.labels[:5])
    assert assess(None, tmp_path / "train.npz", leaky, proxies=["lscd"]).sets[0].warnings[0].code == "leak"
    np.savez(tmp_path / "typo.npz", logits=test.logits, labels=test.labels, latents=test.logits)
    with pytest.raises(InputError, match="no array 'latents'"):
        assess(None, train, tmp_path / "typo.npz")


def test_trace_format_version_1_opens():
    sample = Path(__file__).parents[1] / "release/samples/trace-v1.npz"
    result = assess(None, sample, sample, proxies=["lscd", "nc", "forecast_classes"])
    assert result.table["value"].notna().all()
    assert (result.class_names, result.train["size"]) == (["a", "b"], 40)


def test_saving_traces_replaces_no_other_file(sets, digits_model, tmp_path):
    np.savez(tmp_path / "test1.npz", images=sets[1].images, labels=sets[1].labels)
    with pytest.raises(InputError, match="not written by adequacy"):
        assess(digits_model, *sets, **QUICK).save_traces(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["test1.npz"]


class Watched(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model, self.temperature, self.batches = copy.deepcopy(model), 1, []

    def forward(self, images):
        self.batches.append(len(images))
        return self.model(images) / self.temperature


def test_the_training_trace_is_cached_by_content(sets, digits_model, expected, monkeypatch, tmp_path):
    monkeypatch.setenv("ADEQUACY_CACHE", str(tmp_path))
    model, (train, test) = Watched(digits_model), sets

    def run(train=train):
        model.batches.clear()
        return assess(model, train, test, **QUICK).table["value"][0], sum(model.batches) > len(train) + len(
            test
        ) - 1

    assert [run(), run()] == [(pytest.approx(expected[0]), True), (pytest.approx(expected[0]), False)]
    model.temperature = 2  # the same weights and layer names
    assert run() == (pytest.approx(expected[0] / 2), True)
    edited = train.images.copy()
    edited[101, 0, 0] ^= 1
    assert run(ImageSet(edited, train.labels, class_names=train.class_names, edition=train.edition))[1]
    for entry in (tmp_path / "traces").iterdir():
        entry.write_bytes(entry.read_bytes()[:-99])
    assert run() == (pytest.approx(expected[0] / 2), True)


def test_images_are_streamed(sets, digits_model):
    model, ahead = Watched(digits_model), []

    def note(image):
        ahead.append(len(ahead) - sum(model.batches))
        return TO_TENSOR(image.resize((224, 224)))

    wide = nn.Sequential(nn.AvgPool2d(8), model)
    assess(wide, *sets, transform=note, **QUICK)
    assert len(ahead) > 450
    assert max(ahead) < 64  # a batch of 8, and the rows that are only read to detect augmentation


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("classes.txt", "\ufeffcat\r\n\r\ntabby, or not \r\n"),
        ("classes.json", json.dumps(["cat", "tabby, or not"])),
        ("classes.json", json.dumps({"tabby, or not": 1, "cat": 0})),
        ("config.json", json.dumps({"id2label": {"1": "tabby, or not", "0": "cat"}})),
    ],
)
def test_class_files(name, content, tmp_path):
    (tmp_path / name).write_text(content)
    assert class_list(str(tmp_path / name)) == ("cat", "tabby, or not")


def test_class_indices_must_start_at_zero(tmp_path):
    (tmp_path / "classes.json").write_text('{"1": "cat", "2": "dog"}')
    with pytest.raises(InputError, match="indices 0, 1, 2"):
        class_list(tmp_path / "classes.json")
