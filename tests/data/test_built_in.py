"""The publishers' layouts, as small files served from the loopback interface."""

import gzip
import hashlib
import pickle
import shutil
import socket
import struct
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import torchvision
from PIL import Image
from sklearn.datasets import load_digits

from adequacy.data import InputError, built_in, downloads, load_set
from adequacy.data.copies import fingerprints

PIXELS = np.random.default_rng(0).integers(0, 256, (2, 32, 32, 3), np.uint8)
GREY = PIXELS[:, :28, :28, 0]


def md5(content):
    return hashlib.md5(content).hexdigest()


def save(image, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)


def test_digits_split_is_stratified_and_disjoint():
    train, test = load_set("digits:train"), load_set("digits:test")
    assert (train.name, train.images.shape, len(test)) == ("digits:train", (1078, 28, 28, 1), 719)
    totals = np.bincount(load_digits().target)
    np.testing.assert_array_equal(np.bincount(train.labels) + np.bincount(test.labels), totals)
    np.testing.assert_allclose(np.bincount(test.labels) / totals, 0.4, atol=0.005)
    assert not set(fingerprints(test.images)) & set(fingerprints(train.images))
    shrunk = np.asarray(Image.fromarray(train.images[0, ..., 0]).resize((8, 8), Image.Resampling.BOX))
    assert np.corrcoef(shrunk.ravel(), load_digits().data[0])[0, 1] > 0.98


@pytest.mark.parametrize(
    ("source", "message"),
    [("mnist", "say which split"), ("mnist:val", "say which split"), ("mnst:test", "sets are digits, mnist")],
)
def test_a_mistyped_source_says_what_is_possible(source, message):
    with pytest.raises(InputError, match=message):
        load_set(source)


def test_class_names_are_torchvisions():
    assert list(built_in.FASHION_CLASSES) == torchvision.datasets.FashionMNIST.classes


@pytest.fixture
def mnist(server, datasets, monkeypatch):
    resources, sums = [], {}
    for name, _ in torchvision.datasets.MNIST.resources:
        array = GREY if "images" in name else np.array([7, 2], np.uint8)
        content = struct.pack(f">{array.ndim + 1}I", 0x800 + array.ndim, *array.shape) + array.tobytes()
        (server.folder / name).write_bytes(packed := gzip.compress(content))
        resources.append((name, md5(packed)))
        sums[array.ndim] = md5(content)
    monkeypatch.setattr(torchvision.datasets.MNIST, "mirrors", [server.url])
    monkeypatch.setattr(torchvision.datasets.MNIST, "resources", resources)
    monkeypatch.setitem(built_in.IDX_MD5, ("MNIST", "test"), (sums[3], sums[1]))
    monkeypatch.setitem(built_in.BUILT_IN, "mnist", partial(built_in.idx_set, "MNIST", server.url, None))
    return datasets / "MNIST/raw"


def test_a_download_happens_once_and_keeps_off_standard_output(mnist, server, capfd):
    images = load_set("mnist:test")
    np.testing.assert_array_equal(images.images[..., 0], GREY)
    assert (images.labels.tolist(), images.edition) == ([7, 2], "MNIST (official)")
    printed = capfd.readouterr()
    assert (printed.out, "Downloading" in printed.err) == ("", True)
    server.requests.clear()
    load_set("mnist:train")
    assert not server.requests


@pytest.mark.parametrize("cause", ["404", "corrupted"])
def test_a_failed_download_says_what_to_put_where_and_that_works(mnist, server, cause):
    file = server.folder / "t10k-images-idx3-ubyte.gz"
    content = file.read_bytes()
    file.unlink() if cause == "404" else file.write_text("Please log in")
    with pytest.raises(InputError, match=cause) as raised:
        load_set("mnist:test")
    assert str(mnist) in str(raised.value) and server.url + file.name in str(raised.value)
    assert not list(mnist.parent.iterdir())
    file.write_bytes(content)
    shutil.copytree(server.folder, mnist)
    assert load_set("mnist:test").edition == "MNIST (official)"


def test_a_silent_server_times_out(mnist, monkeypatch):
    monkeypatch.setattr(downloads, "TIMEOUT_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(InputError, match="timed out"):
        mirrors = [f"http://127.0.0.1:{silent.getsockname()[1]}/"]
        monkeypatch.setattr(torchvision.datasets.MNIST, "mirrors", mirrors)
        load_set("mnist:test")
    assert socket.getdefaulttimeout() is None


def test_changed_idx_files_are_not_called_official(mnist):
    load_set("mnist:test")
    labels = mnist / "t10k-labels-idx1-ubyte"
    labels.write_bytes(struct.pack(">2I2B", 0x801, 2, 7, 3))
    assert load_set("mnist:test").edition.startswith("MNIST (unofficial copy, content ")
    labels.write_bytes(labels.read_bytes()[:-1])
    with pytest.raises(InputError, match=f"{labels.name} is damaged"):
        load_set("mnist:test")


def test_an_absent_split_is_not_called_damaged(mnist, server):
    mnist.mkdir(parents=True)
    with pytest.raises(InputError, match=f"lacks the test set. Put {server.url}t10k-images"):
        load_set("mnist:test")


def test_idx_files_keep_to_the_limit(mnist, server, monkeypatch):
    shutil.copytree(server.folder, mnist)
    monkeypatch.setattr("adequacy.data.limits.MAX_SET_BYTES", 1000)
    with pytest.raises(InputError, match="limit"):
        load_set("mnist:test")


@pytest.fixture
def cifar(server, datasets, tmp_path, monkeypatch):
    (tmp_path / "cifar-10-batches-py").mkdir()
    batch = pickle.dumps({"data": PIXELS.transpose(0, 3, 1, 2).reshape(2, -1), "labels": [3, 9]}, protocol=2)
    (tmp_path / "cifar-10-batches-py/test_batch").write_bytes(batch)
    (tmp_path / "cifar-10-batches-py/batches.meta").write_bytes(meta := pickle.dumps({"label_names": []}))
    archive = shutil.make_archive(server.folder / "cifar-10-python", "gztar", tmp_path, "cifar-10-batches-py")
    published = {
        "url": server.url + "cifar-10-python.tar.gz",
        "tgz_md5": md5(Path(archive).read_bytes()),
        "train_list": [["test_batch", md5(batch)]],
        "test_list": [["test_batch", md5(batch)]],
        "meta": torchvision.datasets.CIFAR10.meta | {"md5": md5(meta)},
    }
    for name, value in published.items():
        monkeypatch.setattr(torchvision.datasets.CIFAR10, name, value)


def test_cifar10_unpickles_only_the_published_bytes(cifar, datasets):
    images = load_set("cifar10:test")
    np.testing.assert_array_equal(images.images, PIXELS)
    assert [images.class_name(label) for label in images.labels] == ["cat", "truck"]
    (datasets / "cifar-10-batches-py/test_batch").write_text(f"cos\nmkdir\n(V{datasets / 'ran'}\ntR.")
    with pytest.raises(InputError, match="published MD5"):
        load_set("cifar10:test")
    assert not (datasets / "ran").exists()


def test_cifar10_prefers_official_files_then_the_jpeg_copy_to_a_download(cifar, datasets, server):
    with pytest.raises(InputError, match="no download"):
        load_set("cifar10-jpeg:test")
    for name in built_in.CIFAR10_CLASSES:
        save(Image.fromarray(PIXELS[0]), datasets / "cifar10-jpeg/test" / name / "0.jpg")
    edition = "CIFAR-10 (JPEG copy), 10 images where the published split has 10,000"
    assert load_set("cifar10:test").edition == edition
    shutil.unpack_archive(server.folder / "cifar-10-python.tar.gz", datasets)
    assert load_set("cifar10:test").edition == "CIFAR-10 (official)"
    assert load_set("cifar10-jpeg:test").edition == edition
    assert not server.requests


def test_a_wrong_archive_is_neither_unpacked_nor_replaced(cifar, datasets):
    (datasets / "cifar-10-python.tar.gz").write_text("mine")
    assert load_set("cifar10:test").edition == "CIFAR-10 (official)"
    assert (datasets / "cifar-10-python.tar.gz").read_text() == "mine"


@pytest.mark.parametrize(("size", "copy"), [((29, 41), "original sizes"), ((32, 32), "already resized")])
def test_gtsrb(server, datasets, tmp_path, monkeypatch, size, copy):
    for row, (label, colour) in enumerate([(2, "red"), (42, "blue")]):
        image = Image.new("RGB", size, colour)
        save(image, tmp_path / f"GTSRB/Final_Training/Images/{label:05}/00000_00000.ppm")
        save(image, tmp_path / f"GTSRB/Final_Test/Images/{row:05}.ppm")
    (tmp_path / "GTSRB/Final_Training/Images/00002/GT-00002.csv").touch()
    (tmp_path / "GT-final_test.csv").write_text(
        "Filename;Width;Height;Roi.X1;Roi.Y1;Roi.X2;Roi.Y2;ClassId\n"
        "00000.ppm;29;41;5;5;24;36;2\n00001.ppm;29;41;5;5;24;36;42\n"
    )
    monkeypatch.setattr(built_in, "GTSRB_URL", server.url)
    for part, (name, _) in built_in.GTSRB_ARCHIVES.items():
        archive = shutil.make_archive(server.folder / name[:-4], "zip", tmp_path, part)
        monkeypatch.setitem(built_in.GTSRB_ARCHIVES, part, (name, md5(Path(archive).read_bytes())))
    for split in ("train", "test"):
        images = load_set(f"gtsrb:{split}")
        assert (images.images.shape, images.labels.tolist()) == ((2, 32, 32, 3), [2, 42])
        assert images.images[:, 0, 0].tolist() == [[255, 0, 0], [0, 0, 255]]
        assert copy in images.edition


def test_svhn(server, datasets, monkeypatch):
    arrays = {"X": PIXELS.transpose(1, 2, 3, 0), "y": np.array([[10], [4]], np.uint8)}
    scipy.io.savemat(file := server.folder / "test_32x32.mat", arrays)
    published = [server.url + file.name, file.name, md5(file.read_bytes())]
    monkeypatch.setitem(torchvision.datasets.SVHN.split_list, "test", published)
    images = load_set("svhn:test")
    np.testing.assert_array_equal(images.images, PIXELS)
    assert (images.labels.tolist(), images.edition) == ([0, 4], "SVHN cropped digits (official)")
    (datasets / file.name).write_text("cut")
    with pytest.raises(InputError, match="published MD5"):
        load_set("svhn:test")


def test_importing_needs_no_heavy_extras():
    extras = {"torchvision", "sklearn", "albumentations", "pydantic"}
    code = f"import sys, adequacy.data; print(sorted({extras} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
