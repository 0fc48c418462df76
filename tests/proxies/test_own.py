"""One's own proxy, and the laws that `check_proxy` holds it to."""

import json
import subprocess
import sys
import threading
from dataclasses import dataclass

import numpy as np
import pytest

from adequacy import assess
from adequacy.data import InputError
from adequacy.proxies import Proxy, check_proxy, proxy_names
from adequacy.proxies.conformance import made_up_trace
from adequacy.proxies.registry import as_proxy
from adequacy.proxies.tabulation import Mean

TRAIN, TEST = made_up_trace(200, 0), made_up_trace(90, 1)


def lead(train, test):
    return test.logits.max(1).mean() - train.logits.max(1).mean()


@dataclass(frozen=True)
class Centred(Proxy):
    has_per_input = True

    def tabulate(self, learnt, pool):
        return Mean(np.abs(pool.logits[:, 0] - pool.logits[:, 0].mean()), pool)


class Boastful(Proxy):
    grows_with_size = True

    def tabulate(self, learnt, pool):
        return Mean(pool.confidences, pool)


class Locked(Boastful):
    def learn(self, training):
        return threading.Lock()


@pytest.mark.parametrize("name", [*proxy_names(), lead])
def test_a_sound_proxy_passes(name):
    assert check_proxy(name) is None


@pytest.mark.filterwarnings("ignore:The proxy")
@pytest.mark.parametrize(
    ("proxy", "law"),
    [
        (lambda train, test: 1 / 0, "raised ZeroDivisionError"),
        (lambda train, test: np.nan, "no finite number"),
        (lambda train, test: train.logits.sort() or 1, "changes its traces"),
        (lambda train, test: np.random.default_rng().random(), "the second time"),
        (lambda train, test: train.logits[0, 0], "order of the inputs"),
        (Centred, "rows of a pool differently.*depends on the other inputs"),
        (Boastful, "falls when an input is added"),
        (Locked, "cannot be sent to a worker"),
    ],
)
def test_each_broken_law_is_named(proxy, law):
    with pytest.raises(AssertionError, match=law):
        check_proxy(proxy)


def test_one_that_raises_is_named_and_the_rest_go_on():
    def broken(train, test):
        raise KeyError("oops")

    with pytest.warns(UserWarning, match="The proxy broken raised"):
        found = assess(None, TRAIN, TEST, proxies=[broken, lead, "size"]).sets[0].proxies
    assert "broken raised KeyError" in found["broken"].reason
    assert (found["lead"].value, found["size"].value) == (pytest.approx(lead(TRAIN, TEST)), 90)


def test_from_a_file_with_a_floor(adequacy, tmp_path):
    (tmp_path / "mine.py").write_text("def Lead(train, test): return test.labels.sum() + len(train)")
    np.savez("test.npz", logits=TEST.logits, labels=TEST.labels)
    result = adequacy(
        "assess", "--test", "test.npz", "--proxies", "mine.py:Lead,gini", "--fail-under", "Lead=999", "--json"
    )
    assert result.status == 1
    assert json.loads(result.out)["sets"][0]["proxies"]["Lead"]["value"] == TEST.labels.sum()


def test_a_file_that_it_leaves_open_is_written_out(tmp_path):
    code = "LOG = open('calls.txt', 'w')\ndef count(train, test): return LOG.write('called')"
    (tmp_path / "mine.py").write_text(code)
    np.savez(tmp_path / "test.npz", logits=TEST.logits, labels=TEST.labels)
    command = [sys.executable, "-m", "adequacy", "assess", "--test", "test.npz", "--proxies", "mine.py:count"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert "called" in (tmp_path / "calls.txt").read_text()


def test_from_an_installed_package(tmp_path, monkeypatch):
    (tmp_path / "theirs.py").write_text("def count(train, test): return 2 * len(test)")
    (about := tmp_path / "theirs-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: theirs\nVersion: 1")
    (about / "entry_points.txt").write_text("[adequacy.proxies]\ntwice = theirs:count")
    monkeypatch.syspath_prepend(tmp_path)
    assert as_proxy("twice").fit(TRAIN).score(TEST).value == 180


def test_a_built_in_name_is_not_taken():
    def lscd(train, test):
        return 1

    with pytest.raises(InputError, match="name of a built-in proxy"):
        as_proxy(lscd)


def test_ones_own_corruption_in_an_assessment(digits, digits_model):
    from adequacy.corner_cases.transforms import A

    result = assess(digits_model, *digits, proxies="size", corruptions=[A.InvertImg(), A.NoOp(), A.ToSepia])
    assert result.corruptions.set_index("corruption")["fragile"].to_dict() == {
        "InvertImg": True,
        "NoOp": False,
    }
    assert any("ToSepia is a class" in note for note in result.notes)
