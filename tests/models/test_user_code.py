import subprocess
import sys

import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from torchvision.transforms import Compose, RandomRotation

from adequacy.data import InputError
from adequacy.models.loading import load_callable
from adequacy.models.source_files import is_users_file
from adequacy.models.user_code import code_digest, dumps

NET = """
from torch import nn
import scaling_{tag} as scaling

WIDTH = 3

class Net(nn.Module):
    def forward(self, x):
        return scaling.scale(x) + WIDTH

def build():
    return Net()

def unrelated():
    return 1
"""
NEIGHBOUR = "def scale(x):\n    return 2 * x\n"


def factory(folder, tag, old="", new=""):
    (folder / f"scaling_{tag}.py").write_text(NEIGHBOUR.replace(old, new))
    (folder / f"net_{tag}.py").write_text(NET.format(tag=tag).replace(old, new))
    return load_callable(f"{folder}/net_{tag}.py:build")


@pytest.mark.parametrize(
    ("tag", "old", "new", "matters"),
    [
        ("a", "return 1", "return 2", False),
        ("b", "return Net()", "return Net( )  # a comment", False),
        ("c", "WIDTH = 3", "WIDTH = 4", True),
        ("d", "+ WIDTH", "- WIDTH", True),
        ("e", "2 * x", "3 * x", True),
    ],
)
def test_the_digest_follows_the_code_that_is_used(tmp_path, monkeypatch, tag, old, new, matters):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    digests = []
    for folder, edit in ((tmp_path / "before", ()), (tmp_path / "after", (old, new))):
        folder.mkdir()
        sys.modules.pop(f"scaling_{tag}", None)
        digests.append(code_digest(factory(folder, tag, *edit)))
    assert (digests[0] != digests[1]) == matters


def test_code_travels_without_its_files(tmp_path):
    payload = dumps(factory(tmp_path, "sent"))
    for file in tmp_path.glob("*.py"):
        file.unlink()
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer)()(5))"
    assert subprocess.run([sys.executable, "-c", code], input=payload, capture_output=True).stdout == b"13\n"


def test_a_library_objects_settings_count():
    def training(transform):
        return lambda inputs: transform(inputs)

    digests = {code_digest(training(Compose([RandomRotation(angle)]))) for angle in (5, 5, 90)}
    assert len(digests) == 2


def test_the_running_code_counts_and_not_the_edited_file(tmp_path):
    build = factory(tmp_path, "edited")
    before = code_digest(build)
    (tmp_path / "net_edited.py").write_text(NET.replace("+ WIDTH", "* 100 - WIDTH"))
    assert code_digest(build) == before


def test_what_cannot_travel_is_explained(tmp_path):
    with (tmp_path / "log").open("w") as log, pytest.raises(InputError, match="--workers 0"):
        dumps(lambda: log.write("step"))


@pytest.mark.parametrize(
    ("file", "record", "is_the_users"),
    [
        ("layer/lib/python3.11/site-packages/einops/core.py", None, False),
        ("usr/lib/python3/dist-packages/six.py", None, False),
        ("target/einops/layers/core.py", "einops/layers/core.py,sha256=x,1", False),
        ("target/six.py", "six.py,sha256=x,1", False),
        ("target/mine.py", "six.py,sha256=x,1", True),
        ("project/src/mine/net.py", "__editable__.mine.pth,sha256=x,1", True),
    ],
)
def test_an_installed_package_is_a_library_wherever_it_lies(tmp_path, file, record, is_the_users):
    if record:
        (info := tmp_path / file.split("/")[0] / "any-1.0.dist-info").mkdir(parents=True)
        (info / "RECORD").write_text(f"any-1.0.dist-info/RECORD,,\n{record}\n")
    assert is_users_file(str(tmp_path / file)) == is_the_users


def test_a_large_code_base_is_hashed_to_its_end():
    def chain(last):
        code = {"__name__": "a long project", "f2000": last}
        exec("\n".join(f"def f{i}(): return f{i + 1}" for i in range(2000)), code)
        return code_digest(code["f0"])

    assert chain(1) == chain(1) != chain(2)


def test_an_estimators_settings_count_though_it_cannot_be_called():
    def factory(depth):
        forest = RandomForestClassifier(max_depth=depth)
        return lambda: clone(forest)

    assert code_digest(factory(1)) == code_digest(factory(1)) != code_digest(factory(12))


AWKWARD = """
import dataclasses, enum, functools, logging, re, threading
import numpy as np, torch
from torch import nn

class Mode(enum.Enum):
    A = 1

@dataclasses.dataclass
class Settings:
    names: frozenset = frozenset("abcdefgh")

LOCK, RANDOM, LOG, WORD = threading.Lock(), np.random.default_rng(), logging.getLogger(), re.compile("a")

@functools.cache
def scale():
    return 2

class Net(nn.Module):
    @property
    def parts(self):
        return LOCK, RANDOM, LOG, WORD, Mode.A, Settings(), scale()

    @torch.no_grad()
    def forward(self, x):
        return x + 3 if x in {"p", "q", "r"} else super().forward(x)
"""


def test_the_digest_is_the_same_in_another_process_and_folder(tmp_path, caplog):
    def written(name, text=AWKWARD):
        (tmp_path / name).write_text(text)
        return f"{tmp_path / name}:Net"

    code = "import sys; from adequacy.models import loading, user_code as u"
    code += "; print(u.code_digest(loading.load_callable(sys.argv[1])))"
    other = subprocess.check_output([sys.executable, "-c", code, written("theirs.py")], text=True).strip()
    assert code_digest(load_callable(written("ours.py"))) == other
    for n, edit in enumerate(
        [("return 2", "return 1"), ("x + 3", "x + 4"), ('("a")', '("b")'), ("A = 1", "A = 2")]
    ):
        assert code_digest(load_callable(written(f"edit{n}.py", AWKWARD.replace(*edit)))) != other
    assert not caplog.text
