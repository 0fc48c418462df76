import gzip
import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, settings

from adequacy.cli import main
from adequacy.data import ImageSet, load_set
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


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """In parallel, one worker gets all the tests of the demo, and first. Other tests go file by file."""
    if hasattr(config, "workerinput"):
        items.sort(key=lambda item: "demo" not in item.fixturenames)
        for item in items:
            group = "demo" if "demo" in item.fixturenames else f"{item.path.parent.name}-{item.path.stem}"
            item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests never read or write the cache of whoever runs them."""
    os.environ["ADEQUACY_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.pop("ADEQUACY_DATA", None)


@pytest.fixture(autouse=True)
def own_import_path(monkeypatch):
    """Loading a user's file puts its folder on the path, where a later test would find it."""
    monkeypatch.setattr(sys, "path", sys.path.copy())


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
    return load_set("digits:train"), load_set("digits:test")


@pytest.fixture(scope="session")
def digits_model(digits):
    torch.manual_seed(0)
    model = tiny_convnet()
    recipe = Recipe(epochs=8, batch_size=64, learning_rate=0.01)
    train(model, Examples.of(digits[0]), recipe, 0, torch.device("cpu"))
    return model.to(memory_format=torch.contiguous_format)


WITHOUT_NETWORK = """
import os, sys
from adequacy.cli import main

def forbid(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"):
        print("network use:", event, arguments, file=sys.stderr)
        os._exit(9)

sys.addaudithook(forbid)
main()
"""


@pytest.fixture(scope="session")
def demo(tmp_path_factory, private_cache):
    """The demo as a user runs it, stopped if it touches the network. Tests of finished studies share it."""
    folder = tmp_path_factory.mktemp("demo")
    command = [sys.executable, "-c", WITHOUT_NETWORK, "demo", "--json"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return SimpleNamespace(folder=folder / "adequacy-out/demo", json=json.loads(result.stdout))


@pytest.fixture
def adequacy(capsys, tmp_path, monkeypatch):
    """Run a command in this process, from an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=out, err=err)

    return run
