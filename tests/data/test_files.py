import errno
import os

import pytest

from adequacy.data.files import cache_dir, datasets_dir, write_atomically


def test_the_environment_places_the_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("ADEQUACY_CACHE", str(tmp_path))
    assert (cache_dir(), datasets_dir()) == (tmp_path, tmp_path / "datasets")
    monkeypatch.setenv("ADEQUACY_DATA", str(tmp_path / "elsewhere"))
    assert datasets_dir() == tmp_path / "elsewhere"


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "new/result.txt"
    write_atomically(path, "old é")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*result\.txt"):
        write_atomically(path, "new")
    assert path.read_bytes() == "old é".encode()
    assert list(path.parent.iterdir()) == [path]
