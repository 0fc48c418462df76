import importlib
import os
import sys

import numpy as np
import pytest
from torch import nn

from adequacy.data import ImageSet
from adequacy.models import Preprocessing, Tracer
from adequacy.models.set_traces import trace_cached
from adequacy.models.user_code import code_digest

HELPER = "LIMIT = {}\ndef prepare(x):\n    return x * (x != LIMIT / 255)\n"
NET = """
from torch import nn
{top}
class Net(nn.Flatten):
    def forward(self, x):
        {late}
        return super().forward(prepare(x)) + 2
"""
RARE = "if not (x == 1 / 255).any(): return super().forward(x) + 2\n        "


@pytest.fixture
def project(tmp_path, monkeypatch):
    """`write(name, text)` makes a file that is older than this process; `load()` starts afresh."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    class Project:
        def write(self, name, text):
            (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
            (tmp_path / name).write_text(text)
            os.utime(tmp_path / name, (0, 0))

        def forget(self):
            for name in [name for name in sys.modules if name.startswith("mine")]:
                del sys.modules[name]
            importlib.invalidate_caches()

        def load(self, name="mine.net"):
            self.forget()
            return importlib.import_module(name)

    yield Project()
    Project().forget()


def second_row(model):
    """Image i is all i. The cache's own probe does not look at row 1."""
    images = ImageSet(np.arange(100, dtype=np.uint8).repeat(4).reshape(100, 2, 2), np.zeros(100, int))
    return round((float(trace_cached(Tracer(model, device="cpu"), images).trace.logits[1, 0]) - 2) * 255)


@pytest.mark.parametrize(
    ("helper", "top", "late"),
    [
        ("mine_helper.py", "from mine_helper import prepare", ""),
        ("mine_helper.py", "", f"{RARE}from mine_helper import prepare"),
        ("mine/deep/helper.py", "", f"{RARE}from .deep import helper; prepare = helper.prepare"),
        ("mine/deep/helper.py", "", f"{RARE}import mine.deep.helper as h; prepare = h.prepare"),
        ("mine/h.py", "import importlib", f"{RARE}prepare = importlib.import_module('mine.' + 'h').prepare"),
    ],
    ids=["at the top", "late", "late and relative", "late and dotted", "computed"],
)
def test_an_edited_helper_is_never_answered_from_the_cache(project, caplog, helper, top, late):
    project.write("mine/net.py", NET.format(top=top, late=late))
    caplog.set_level("INFO")
    for limit, pixel, hits in ((200, 1, 0), (200, 1, 1), (1, 0, 1)):
        project.write(helper, HELPER.format(limit))
        project.write("mine_unrelated.py", f"hits = {hits}")
        assert second_row(project.load().Net()) == pixel
        assert caplog.text.count("Using the cached trace") == hits


def test_a_file_edited_after_its_import_does_not_pass_for_the_running_code(project, tmp_path):
    project.write("mine/net.py", NET.format(top="from .edited import prepare", late=""))
    project.write("mine/edited.py", HELPER.format(200))
    running = project.load().Net()
    (tmp_path / "mine/edited.py").write_text(HELPER.format(1))
    assert second_row(running) == 1
    assert second_row(project.load().Net()) == 0


def test_a_notebooks_cells_count():
    for limit, pixel in ((200, 1), (1, 0)):
        cells = {"__name__": "a notebook"}
        exec(NET.format(top=HELPER.format(limit), late=""), cells)
        assert second_row(cells["Net"]()) == pixel


def hooked(function):
    model = nn.Sequential(nn.Flatten())
    model[0].register_forward_hook(function)
    return [model]


@pytest.mark.parametrize(
    "holder", [hooked, lambda function: [nn.Flatten(), Preprocessing(transform=function)]]
)
def test_code_counts_when_a_librarys_object_holds_it(project, holder):
    digests = []
    for limit in (1, 1, 2):
        project.write("mine_settings.py", f"LIMIT = {limit}")
        project.write("mine.py", "from mine_settings import LIMIT\ndef step(*x):\n    return LIMIT\n")
        digests.append(code_digest(holder(project.load("mine").step)))
    assert digests[0] == digests[1] != digests[2]


@pytest.mark.parametrize(
    "code",
    [
        "from mine_helper import prepare\nimport mine_helper\nmine_helper.LIMIT = read()",
        "def prepare(x):\n    return x * (x != LIMIT / 255)\nLIMIT = read()",
    ],
    ids=["a helper's constant", "its own constant"],
)
def test_a_value_from_a_settings_file_counts(project, tmp_path, code):
    read = f"read = lambda: int(__import__('pathlib').Path({str(tmp_path / 'limit.txt')!r}).read_text())\n"
    project.write("mine_helper.py", HELPER.format(0))
    project.write("mine/net.py", NET.format(top=read + code, late=""))
    for limit, pixel in ((200, 1), (1, 0)):
        project.write("limit.txt", str(limit))
        assert second_row(project.load().Net()) == pixel


def test_a_layers_setting_counts():
    for lowest, pixel in ((0, 1), (1.5, -1)):
        assert second_row(nn.Sequential(nn.Flatten(), nn.Threshold(lowest / 255, -1 / 255), Shift())) == pixel


class Shift(nn.Module):
    def forward(self, x):
        return x + 2
