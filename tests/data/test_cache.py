import os
import stat

import numpy as np
import pytest

from adequacy.data import cache
from adequacy.data.hashing import digest


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("ADEQUACY_CACHE", str(tmp_path))
    return tmp_path


def is_computed(name, shelf="decoded"):
    calls = []

    def compute():
        calls.append(name)
        return {"values": np.arange(1000)}

    assert cache.cached_arrays(shelf, digest(name), compute)["values"].tolist() == list(range(1000))
    return bool(calls)


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-1], lambda b: b[:4000] + b"\xff" + b[4001:]], ids=range(3)
)
def test_a_damaged_entry_is_made_again(root, damage):
    assert [is_computed("a"), is_computed("a")] == [True, False]
    (entry,) = (root / "decoded").iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    os.utime(entry, (0, 0))  # the clock may not have ticked since it was checked
    assert [is_computed("a"), is_computed("a")] == [True, False]


def test_only_its_user_can_read_it_and_what_an_earlier_release_left(root):
    (root / "traces").mkdir(mode=0o755)
    is_computed("a")
    assert {path.name[:7]: stat.S_IMODE(path.stat().st_mode) for path in root.rglob("*")} == {
        "traces": 0o700,
        "decoded": 0o700,
        digest("a")[:7]: 0o600,
    }


def test_all_shelves_share_one_limit_and_the_least_used_goes(root, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 20_000)  # two entries
    (root / "traces").mkdir()
    (root / "traces/train.npz").write_bytes(bytes(30_000))
    is_computed("a"), is_computed("b", "embeddings")
    os.utime(root / "embeddings" / digest("b"), (1, 1))
    is_computed("c", "timings")
    assert [is_computed("a"), is_computed("c", "timings"), is_computed("b", "embeddings")] == [0, 0, 1]
    assert (root / "traces/train.npz").exists()  # it is the user's own


def test_a_cache_that_cannot_be_written_only_costs_time(root):
    (root / "decoded").touch()
    with pytest.warns(UserWarning, match="could not be cached"):
        assert [is_computed("a"), is_computed("a")] == [True, True]
