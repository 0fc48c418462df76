"""The built-in data sets, in the folders where torchvision keeps them."""

import gzip
import hashlib
import math
import re
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from .downloads import provide
from .errors import InputError, blamed_on_input
from .files import datasets_dir
from .hashing import digest
from .image_set import ImageSet
from .input_set import InputSet
from .limits import check_bytes
from .pictures import PictureFiles, decode_cached, describe_changes
from .readers.arrow_files import parquet_table
from .readers.folders import list_classes, read_folder
from .readers.input_tables import read_inputs
from .readers.label_columns import Wanted
from .readers.tables import FrameTable

SPLITS = ("train", "test")
IDX_MD5 = {  # of the unpacked images and labels, which torchvision does not check
    ("MNIST", "train"): ("6bbc9ace898e44ae57da46a324031adb", "a25bea736e30d166cdddb491f175f624"),
    ("MNIST", "test"): ("2646ac647ad5339dbf082846283269ea", "27ae3e4e09519cfbb04c329615203637"),
    ("Fashion-MNIST", "train"): ("f4a8712d7a061bf5bd6d2ca38dc4d50a", "9018921c3c673c538a1fc5bad174d6f9"),
    ("Fashion-MNIST", "test"): ("8181f5470baa50b63fa0f6fddb340f0a", "15d484375f8d13e6eb1aabb0c3f46965"),
}
FASHION_URL = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"
FASHION_CLASSES = (
    *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
    *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
)
CIFAR10_CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
GTSRB_URL = "https://sid.erda.dk/public/archives/daaeac0d7ce1152aea9b61d9f1e19370/GTSRB_Final_"
GTSRB_ARCHIVES = {  # torchvision's own GTSRB class trains on the smaller competition set
    "GTSRB/Final_Training": ("Training_Images.zip", "f33fd80ac59bff73c82d25ab499e03a3"),
    "GTSRB/Final_Test": ("Test_Images.zip", "c7e4e6327067d32654124b0fe9e82185"),
    "GT-final_test.csv": ("Test_GT.zip", "fe31e9c9270bbcd7b84b7f21a9d9d9e5"),
}
ADULT_COLUMNS = (
    *("age", "workclass", "fnlwgt", "education", "education_num", "marital_status", "occupation"),
    *("relationship", "race", "sex", "capital_gain", "capital_loss", "hours_per_week", "native_country"),
    "income",
)
FLOWERS_TESTED = 0.3  # of the photographers


def digits(split: str) -> ImageSet:
    from sklearn.datasets import load_digits

    flat, labels = map(np.asarray, load_digits(return_X_y=True))
    # Two of every five images of a class are for testing. No random generator, so no release can move them.
    place_in_class = pd.Series(labels).groupby(labels).cumcount().to_numpy()
    rows = np.isin(place_in_class % 5, (1, 3)) == (split == "test")
    small = np.rint(flat[rows] * (255 / 16)).astype(np.uint8).reshape(-1, 8, 8)
    images = np.array([Image.fromarray(image).resize((28, 28), Image.Resampling.BICUBIC) for image in small])
    return ImageSet(images, labels[rows], edition="UCI digits (scikit-learn's 8×8 copy, upscaled to 28×28)")


def idx_set(title: str, url: str, class_names: tuple[str, ...] | None, split: str) -> ImageSet:
    """MNIST or its look-alike. They are read here, as importing torchvision takes seconds."""
    name, prefix = title.replace("-", ""), "train" if split == "train" else "t10k"
    files = f"{prefix}-images-idx3-ubyte", f"{prefix}-labels-idx1-ubyte"
    urls = " and ".join(f"{url}{file}.gz" for file in files)
    folder = provide(f"{name}/raw", urls, lambda sets, root: getattr(sets, name)(root, download=True))
    if not all((folder / file).exists() or (folder / f"{file}.gz").exists() for file in files):
        raise InputError(f"{folder} lacks the {split} set. Put {urls} there, or delete it to download all.")
    (images, images_md5), (labels, labels_md5) = (_read_idx(folder / file) for file in files)
    is_official = (images_md5, labels_md5) == IDX_MD5[title, split]
    copy = "official" if is_official else f"unofficial copy, content {digest(images, labels)[:12]}"
    return ImageSet(images, labels, class_names=class_names, name=str(folder), edition=f"{title} ({copy})")


def _read_idx(path: Path) -> tuple[np.ndarray, str]:
    try:
        with path.open("rb") if path.exists() else gzip.open(f"{path}.gz") as file:
            magic = file.read(4)
            shape = np.frombuffer(sizes := file.read(4 * magic[3]), ">u4").tolist()
            check_bytes("it", math.prod(shape))
            content = file.read(math.prod(shape))
        values = np.frombuffer(content, np.uint8).reshape(shape)
    except (OSError, ValueError, IndexError, EOFError, zlib.error) as error:
        raise InputError(f"{path} is damaged ({error}). Delete its folder to download it again.") from error
    return values.copy(), hashlib.md5(magic + sizes + content, usedforsecurity=False).hexdigest()


def cifar10(split: str) -> ImageSet:
    root, name = datasets_dir(), "cifar-10-batches-py"
    if not (root / name).exists() and (root / "cifar10-jpeg").is_dir():
        return cifar10_jpeg(split)
    from torchvision.datasets import CIFAR10

    folder = provide(name, CIFAR10.url, lambda _, empty: CIFAR10(empty, download=True))
    with blamed_on_input(f"{folder} must have the published MD5 sums. Delete it to download it again."):
        found = CIFAR10(root, train=split == "train")  # which unpickles only the published bytes
    pixels = np.ascontiguousarray(found.data)
    return ImageSet(pixels, found.targets, class_names=CIFAR10_CLASSES, edition="CIFAR-10 (official)")


def cifar10_jpeg(split: str) -> ImageSet:
    folder = datasets_dir() / "cifar10-jpeg" / split
    by_class = list_classes(folder) if folder.is_dir() else {}
    if tuple(by_class) != CIFAR10_CLASSES or not all(by_class.values()):
        raise InputError(
            f"cifar10-jpeg has no download. Put its images into {folder}, in the ten folders "
            f"{', '.join(CIFAR10_CLASSES)}; or remove {folder.parent}, if it exists, and use cifar10."
        )
    files = [file for files in by_class.values() for file in files]
    labels = np.repeat(np.arange(10), [len(files) for files in by_class.values()])
    pixels, resized, converted = decode_cached(PictureFiles(files), (32, 32, 3), str(folder))
    notes = _count_note(len(files), 50_000 if split == "train" else 10_000)
    edition = ", ".join(["CIFAR-10 (JPEG copy)", *notes, *describe_changes(pixels.shape, resized, converted)])
    return ImageSet(pixels, labels, class_names=CIFAR10_CLASSES, edition=edition)


def gtsrb(split: str) -> ImageSet:
    folder = _gtsrb_part("GTSRB/Final_Training" if split == "train" else "GTSRB/Final_Test") / "Images"
    with blamed_on_input(f"{folder.parents[2]} is not laid out as GTSRB's archives unpack:"):
        if split == "train":
            labelled = {file: int(name) for name, files in list_classes(folder).items() for file in files}
        else:
            rows = pd.read_csv(_gtsrb_part("GT-final_test.csv"), sep=";", index_col="Filename")
            labelled = {folder / str(name): label for name, label in rows["ClassId"].items()}
    pixels, resized, _ = decode_cached(PictureFiles(list(labelled)), (32, 32, 3), str(folder))
    copy = "original sizes, resized to 32×32 on reading" if resized else "copy already resized to 32×32"
    notes = _count_note(len(pixels), 39_209 if split == "train" else 12_630)
    edition = ", ".join([f"GTSRB (final set, {copy})", *notes])
    return ImageSet(pixels, list(labelled.values()), edition=edition)


def _gtsrb_part(name: str) -> Path:
    archive, md5 = GTSRB_ARCHIVES[name]
    url = GTSRB_URL + archive
    return provide(
        f"gtsrb/{name}",
        url,
        lambda sets, root: sets.utils.download_and_extract_archive(url, root / "gtsrb", md5=md5),
    )


def _count_note(count: int, published: int) -> list[str]:
    return [] if count == published else [f"{count:,} images where the published split has {published:,}"]


def svhn(split: str) -> ImageSet:
    from torchvision.datasets import SVHN

    url, name, _ = SVHN.split_list[split]
    path = provide(name, url, lambda _, empty: SVHN(empty, split, download=True))
    with blamed_on_input(f"{path} must have the published MD5 sum. Delete it to download it again."):
        found = SVHN(path.parent, split)
    pixels = found.data.transpose(0, 2, 3, 1).copy()
    return ImageSet(pixels, found.labels, name=str(path), edition="SVHN cropped digits (official)")


def banking77(split: str) -> InputSet:
    """Casanueva and others, PolyAI; CC BY 4.0."""
    path = provide(f"banking77/{split}.csv", "github.com/PolyAI-LDN/task-specific-datasets")
    return _titled("BANKING77", read_inputs(FrameTable(pd.read_csv(path), str(path)), Wanted(kind="text")))


def adult(split: str) -> InputSet:
    """Becker and Kohavi, UCI; CC BY 4.0."""
    path = provide(f"adult/adult.{'data' if split == 'train' else 'test'}", "archive.ics.uci.edu/dataset/2")
    rows = pd.read_csv(path, names=ADULT_COLUMNS, skipinitialspace=True, comment="|")
    table = FrameTable(rows.assign(income=rows["income"].str.rstrip(".")), str(path))
    return _titled("Adult", read_inputs(table, Wanted(label_column="income", kind="row")))


def flowers(split: str) -> InputSet:
    """TensorFlow's flower photos, CC BY 2.0. They have no split, so each photographer's name picks a side."""
    path = datasets_dir() / "flowers-128.parquet"
    if path.exists() and not path.with_name("flower_photos").exists():
        photos = read_inputs(parquet_table(path, str(path)), Wanted(kind="image"))
    else:
        path = provide("flower_photos", "tensorflow.org/datasets/catalog/tf_flowers")
        photos = read_folder(path, str(path), Wanted())
        credits = re.findall(r"(?m)^(\S+) CC-BY by (.*) - http", (path / "LICENSE.txt").read_text("utf-8"))
        photos.metadata["photographer"] = photos.metadata["path"].map(dict(credits))
    luck = np.array([int(digest(str(name))[:8], 16) / 16**8 for name in photos.metadata["photographer"]])
    return _titled("Flower photos", photos.take(np.flatnonzero((luck < FLOWERS_TESTED) == (split == "test"))))


def _titled(title: str, inputs: InputSet) -> InputSet:
    inputs._edition = f"{title} ({inputs.edition})"
    return inputs


BUILT_IN: dict[str, Callable[[str], InputSet]] = {
    "digits": digits,
    "mnist": partial(idx_set, "MNIST", "https://ossci-datasets.s3.amazonaws.com/mnist/", None),
    "fashion-mnist": partial(idx_set, "Fashion-MNIST", FASHION_URL, FASHION_CLASSES),
    "cifar10": cifar10,
    "cifar10-jpeg": cifar10_jpeg,
    "gtsrb": gtsrb,
    "svhn": svhn,
    "flowers": flowers,
    "banking77": banking77,
    "adult": adult,
}
