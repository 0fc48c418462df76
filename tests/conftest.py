import gzip
import os
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, settings

from adequacy.data import ImageSet
from adequacy.data.examples import Examples
from adequacy.models import Recipe, tiny_convnet
from adequacy.models.training import train

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests never read or write the cache of whoever runs them."""
    os.environ["ADEQUACY_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.pop("ADEQUACY_DATA", None)


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "reference").is_dir():
        pytest.skip("the outside references in ../shared are absent")
    return SHARED


@pytest.fixture(scope="session")
def mnist(shared):
    def read(name, header):
        return np.frombuffer(gzip.decompress((shared / "data/mnist" / name).read_bytes()), np.uint8)[header:]

    return tuple(
        ImageSet(
            read(f"{split}-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28).copy(),
            read(f"{split}-labels-idx1-ubyte.gz", 8),
        )
        for split in ("train", "t10k")
    )


@pytest.fixture(scope="session")
def digits(private_cache):
    from adequacy.data import load_set

    return load_set("digits:train"), load_set("digits:test")


@pytest.fixture(scope="session")
def digits_model(digits):
    torch.manual_seed(0)
    model = tiny_convnet()
    recipe = Recipe(epochs=8, batch_size=64, learning_rate=0.01)
    train(model, Examples.of(digits[0]), recipe, 0, torch.device("cpu"))
    return model.to(memory_format=torch.contiguous_format)
