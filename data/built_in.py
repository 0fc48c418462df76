"""The built-in data sets, in the folders where torchvision keeps them."""

import gzip
import hashlib
import io
import math
import pickle
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from .classes import listing, number_by_name
from .decode_cache import decode_cached
from .downloads import Download, provide
from .errors import InputError
from .files import datasets_dir
from .hashing import digest
from .image_set import ImageSet
from .input_set import InputSet
from .limits import check_bytes
from .local_sets import adult, banking77, flowers
from .pictures import PictureFiles, describe_changes
from .readers.columns import column_for
from .readers.delimited_files import DelimitedTable
from .readers.folders import list_classes

SPLITS = ("train", "test")


def digits(split: str) -> ImageSet:
    from sklearn.datasets import load_digits

    flat, labels = map(np.asarray, load_digits(return_X_y=True))
    # Two of every five images of a class are for testing. No random generator, so no release can move them.
    place_in_class = pd.Series(labels).groupby(labels).cumcount().to_numpy()
    rows = np.isin(place_in_class % 5, (1, 3)) == (split == "test")
    small = np.rint(flat[rows] * (255 / 16)).astype(np.uint8).reshape(-1, 8, 8)
    images = np.array([Image.fromarray(image).resize((28, 28), Image.Resampling.BICUBIC) for image in small])
    return ImageSet(images, labels[rows], edition="UCI digits (scikit-learn's 8×8 copy, upscaled to 28×28)")


@dataclass(frozen=True)
class IdxSet:
    """MNIST and its look-alikes. `md5` maps each file to its sums: gzipped as published, and unpacked."""

    title: str
    folder: str
    url: str
    md5: dict[str, tuple[str, str]]
    class_names: tuple[str, ...] | None = None

    def __call__(self, split: str) -> ImageSet:
        folder = datasets_dir() / self.folder / "raw"
        missing = [name for name in self.md5 if not (folder / name).exists()]
        prefix = "train" if split == "train" else "t10k"
        names = f"{prefix}-images-idx3-ubyte", f"{prefix}-labels-idx1-ubyte"
        paths = [folder / (f"{name}.gz" if name in missing else name) for name in names]
        if not all(path.exists() for path in paths):
            provide(folder, *(Download(f"{self.url}{name}.gz", self.md5[name][0]) for name in missing))
        (images, images_md5), (labels, labels_md5) = map(_read_idx, paths)
        official = [images_md5, labels_md5] == [self.md5[name][1] for name in names]
        edition = _edition(self.title, official, images, labels)
        return ImageSet(images, labels, class_names=self.class_names, name=str(folder), edition=edition)


def _read_idx(path: Path) -> tuple[np.ndarray, str]:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            magic = file.read(4)
            if magic not in (b"\0\0\x08\x01", b"\0\0\x08\x03"):
                raise ValueError("it is not an IDX file")
            sizes = file.read(4 * magic[3])
            shape = np.frombuffer(sizes, ">u4").tolist()
            check_bytes("it", math.prod(shape))
            content = file.read(math.prod(shape))
        return np.frombuffer(content, np.uint8).reshape(shape).copy(), _md5(magic + sizes + content)
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged ({error}). Delete it to download it again.") from error


MNIST = IdxSet(
    "MNIST",
    "MNIST",
    "https://ossci-datasets.s3.amazonaws.com/mnist/",
    {
        "train-images-idx3-ubyte": ("f68b3c2dcbeaaa9fbdd348bbdeb94873", "6bbc9ace898e44ae57da46a324031adb"),
        "train-labels-idx1-ubyte": ("d53e105ee54ea40749a09fcbcd1e9432", "a25bea736e30d166cdddb491f175f624"),
        "t10k-images-idx3-ubyte": ("9fb629c4189551a2d022fa330f9573f3", "2646ac647ad5339dbf082846283269ea"),
        "t10k-labels-idx1-ubyte": ("ec29112dd5afa0611ce80d1b7f02629c", "27ae3e4e09519cfbb04c329615203637"),
    },
)
FASHION_MNIST = IdxSet(
    "Fashion-MNIST",
    "FashionMNIST",
    "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
    {
        "train-images-idx3-ubyte": ("8d4fb7e6c68d591d4c3dfef9ec88bf0d", "f4a8712d7a061bf5bd6d2ca38dc4d50a"),
        "train-labels-idx1-ubyte": ("25c81989df183df01b3e8a0aad5dffbe", "9018921c3c673c538a1fc5bad174d6f9"),
        "t10k-images-idx3-ubyte": ("bef4ecab320f06d8554ea6380940ec79", "8181f5470baa50b63fa0f6fddb340f0a"),
        "t10k-labels-idx1-ubyte": ("bb300cfdad3c16e7a12a480ee83cd310", "15d484375f8d13e6eb1aabb0c3f46965"),
    },
    (
        "T-shirt/top",
        "Trouser",
        "Pullover",
        "Dress",
        "Coat",
        "Sandal",
        "Shirt",
        "Sneaker",
        "Bag",
        "Ankle boot",
    ),
)

CIFAR10_CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
CIFAR10 = Download(
    "https://www.cs.toronto.edu/~kriz/cifar-10-python.tar.gz",
    "c58f30108f718f92721af3b95e74349a",
    "cifar-10-batches-py",
)
CIFAR10_BATCHES = {
    "train": {
        "data_batch_1": "c99cafc152244af753f735de768cd75f",
        "data_batch_2": "d4bba439e000b95fd0a9bffe97cbabec",
        "data_batch_3": "54ebc095f3ab1f0389bbae665268c751",
        "data_batch_4": "634d18415352ddfa80567beed471001a",
        "data_batch_5": "482c414d41f54cd18b22e5b47cb7c3cb",
    },
    "test": {"test_batch": "40351d587109b95175f43aff81a1287e"},
}


def cifar10(split: str) -> ImageSet:
    root = datasets_dir()
    has_official = any((root / str(name)).exists() for name in (CIFAR10.unpacks_to, CIFAR10.filename))
    if not has_official and (root / "cifar10-jpeg").is_dir():
        return cifar10_jpeg(split)
    (folder,) = provide(root, CIFAR10)
    batches = []
    for name, md5 in CIFAR10_BATCHES[split].items():
        content = (folder / name).read_bytes()
        if _md5(content) != md5:  # a pickle can run code, so only the published bytes are loaded
            raise InputError(
                f"{folder / name} does not have the published MD5 sum, so it is not loaded. "
                f"Delete {folder} to get it again."
            )
        batches.append(pickle.loads(content, encoding="latin1"))
    images = np.concatenate([batch["data"] for batch in batches]).reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    labels = np.concatenate([batch["labels"] for batch in batches])
    return ImageSet(images.copy(), labels, class_names=CIFAR10_CLASSES, edition="CIFAR-10 (official)")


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
    decoded = decode_cached(PictureFiles(files), (32, 32, 3), str(folder))
    notes = _count_note(len(files), 50_000 if split == "train" else 10_000) + describe_changes(
        decoded.pixels.shape, *decoded[1:]
    )
    edition = ", ".join(["CIFAR-10 (JPEG copy)", *notes])
    return ImageSet(decoded.pixels, labels, class_names=CIFAR10_CLASSES, edition=edition)


_GTSRB_URL = "https://sid.erda.dk/public/archives/daaeac0d7ce1152aea9b61d9f1e19370/GTSRB_Final_"
GTSRB = {
    # torchvision's own GTSRB class trains on the smaller competition set.
    "train": [
        Download(
            f"{_GTSRB_URL}Training_Images.zip", "f33fd80ac59bff73c82d25ab499e03a3", "GTSRB/Final_Training"
        )
    ],
    "test": [
        Download(f"{_GTSRB_URL}Test_Images.zip", "c7e4e6327067d32654124b0fe9e82185", "GTSRB/Final_Test"),
        Download(f"{_GTSRB_URL}Test_GT.zip", "fe31e9c9270bbcd7b84b7f21a9d9d9e5", "GT-final_test.csv"),
    ],
}


def gtsrb(split: str) -> ImageSet:
    folder, *label_file = provide(datasets_dir() / "gtsrb", *GTSRB[split])
    if label_file:
        table = DelimitedTable(label_file[0], str(label_file[0]))
        titles = [column_for(table.titles, role, table.name) for role in ("path", "label")]
        if None in titles:
            raise InputError(f"{table.name} needs the columns Filename and ClassId.")
        rows = table.read()
        paths, names = (rows[title].fillna("").tolist() for title in titles)
        files = [folder / "Images" / path for path in paths]
    else:
        by_class = list_classes(folder / "Images")
        files = [file for files in by_class.values() for file in files]
        names = [name for name, files in by_class.items() for _ in files]
    labels, class_names = number_by_name(names, None, str(folder))
    if class_names is not None:
        raise InputError(f"{folder}: GTSRB's classes are numbers, and these are {listing(class_names)}.")
    decoded = decode_cached(PictureFiles(files), (32, 32, 3), str(folder))
    copy = (
        "original sizes, resized to 32×32 on reading" if decoded.resized else "copy already resized to 32×32"
    )
    notes = _count_note(len(files), 39_209 if split == "train" else 12_630)
    return ImageSet(decoded.pixels, labels, edition=", ".join([f"GTSRB (final set, {copy})", *notes]))


SVHN = {
    "train": Download(
        "http://ufldl.stanford.edu/housenumbers/train_32x32.mat", "e26dedcc434d2e4c54c9b2d4a06d8373"
    ),
    "test": Download(
        "http://ufldl.stanford.edu/housenumbers/test_32x32.mat", "eb5a983be6a315427106f1b164d9cef3"
    ),
}


def svhn(split: str) -> ImageSet:
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    (path,) = provide(datasets_dir(), SVHN[split])
    content = path.read_bytes()
    try:
        arrays = loadmat(io.BytesIO(content))
        images, labels = arrays["X"].transpose(3, 0, 1, 2).copy(), arrays["y"] % 10  # the digit 0 is class 10
    except (OSError, ValueError, KeyError, IndexError, TypeError, MatReadError, zlib.error) as error:
        raise InputError(f"{path} is damaged ({error}). Delete it to download it again.") from error
    edition = _edition("SVHN cropped digits", _md5(content) == SVHN[split].md5, images, labels)
    return ImageSet(images, labels, name=str(path), edition=edition)


def _md5(content: bytes) -> str:
    return hashlib.md5(content, usedforsecurity=False).hexdigest()


def _edition(title: str, official: bool, *content: np.ndarray) -> str:
    return (
        f"{title} (official)" if official else f"{title} (unofficial copy, content {digest(*content)[:12]})"
    )


def _count_note(count: int, published: int) -> list[str]:
    return [] if count == published else [f"{count:,} images where the published split has {published:,}"]


BUILT_IN: dict[str, Callable[[str], InputSet]] = {
    "digits": digits,
    "mnist": MNIST,
    "fashion-mnist": FASHION_MNIST,
    "cifar10": cifar10,
    "cifar10-jpeg": cifar10_jpeg,
    "gtsrb": gtsrb,
    "svhn": svhn,
    "flowers": flowers,
    "banking77": banking77,
    "adult": adult,
}
