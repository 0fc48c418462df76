import errno
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from adequacy.data import InputError
from adequacy.data.hashing import file_hash
from adequacy.data.output_folder import RECORD, OutputFolder

NAMES = ["page.html", "result.json", "tables/rows.csv"]


def run(path, text, names=NAMES, owner="ours", inputs=()):
    return OutputFolder(path, owner, names, inputs).write(dict.fromkeys(names, text))


def held(path):
    files = (file for file in path.rglob("*") if file.is_file())
    return {name: file.read_text() for file in files if (name := file.relative_to(path).as_posix())[0] != "."}


def test_a_run_replaces_all_of_the_last_one_and_nothing_else(tmp_path):
    run(tmp_path, "first")
    run(tmp_path, "another command's", ["other.html"], owner="other")
    (tmp_path / "notes.txt").write_text("mine")
    assert run(tmp_path, "second", NAMES[:1]) == tmp_path / "page.html"
    assert held(tmp_path) == {"page.html": "second", "other.html": "another command's", "notes.txt": "mine"}
    assert [path.name for path in tmp_path.glob(".*")] == [RECORD]


def test_the_check_makes_no_folder_and_refuses_one_that_cannot_be_written(tmp_path):
    OutputFolder(tmp_path / "new/report", "ours", NAMES)
    assert not list(tmp_path.iterdir())
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot write into"):
        OutputFolder(tmp_path / "file/report", "ours", NAMES)


def test_what_is_not_our_unedited_output_stops_the_run_before_the_work(tmp_path):
    run(tmp_path, "first")
    (tmp_path / "link").symlink_to(tmp_path / "result.json")
    with pytest.raises(InputError, match=r"result\.json is an input"):
        OutputFolder(tmp_path, "ours", NAMES, ["digits:test", None, tmp_path / "link"])
    with pytest.raises(InputError, match=r"page\.html holds another result"):
        OutputFolder(tmp_path, "other", NAMES)
    (tmp_path / "result.json").write_text("edited")
    with pytest.raises(InputError, match=r"result\.json was edited"):
        OutputFolder(tmp_path, "ours", NAMES)
    (tmp_path / "mine.html").touch()
    with pytest.raises(InputError, match=r"mine\.html was not written by adequacy"):
        OutputFolder(tmp_path, "other", ["mine.html", "mine.json"])


def test_an_earlier_file_stays_if_it_was_edited_or_is_read(tmp_path):
    run(tmp_path, "first")
    (tmp_path / "tables/rows.csv").write_text("filled in")
    run(tmp_path, "second", NAMES[:1], inputs=[tmp_path / "result.json"])
    assert held(tmp_path) == {"page.html": "second", "result.json": "first", "tables/rows.csv": "filled in"}


def test_an_edit_during_the_work_loses_neither(tmp_path):
    run(tmp_path, "first", NAMES[:1])
    folder = OutputFolder(tmp_path, "ours", NAMES)
    (tmp_path / "page.html").write_text("edited")
    folder.write({"page.html": "second"})
    assert held(tmp_path) == {"page.html": "second", "earlier-1/page.html": "edited"}


def test_a_result_from_before_there_were_records_is_set_aside(tmp_path):
    run(tmp_path, "released")
    (tmp_path / RECORD).unlink()
    run(tmp_path, "new")
    assert held(tmp_path) == dict.fromkeys(NAMES, "new") | {f"earlier-1/{n}": "released" for n in NAMES}


def test_a_full_disk_leaves_the_last_run(tmp_path):
    def too_large(path):
        raise OSError(errno.ENOSPC, "No space left on device")

    run(tmp_path, "first")
    with pytest.raises(OSError, match=r"No space.*result\.json"):
        OutputFolder(tmp_path, "ours", NAMES).write({"page.html": "second", "result.json": too_large})
    assert held(tmp_path) == dict.fromkeys(NAMES, "first")


def test_at_every_step_the_files_are_of_one_run_and_the_next_run_works(tmp_path, monkeypatch):
    """A copy of the folder before each rename or removal is what a kill would leave."""
    folder, states = tmp_path / "out", []
    run(folder, "first")

    def watched(step):
        def watch(*arguments, **options):
            states.append({f.relative_to(folder): f.read_bytes() for f in folder.rglob("*") if f.is_file()})
            return step(*arguments, **options)

        return watch

    with monkeypatch.context() as patch:
        for name in ("replace", "unlink"):
            patch.setattr(os, name, watched(getattr(os, name)))
        run(folder, "second")
    assert len(states) > 2 * len(NAMES)
    for number, state in enumerate(states):
        for name, content in state.items():
            (file := Path(tmp_path, str(number), name)).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        left = held(tmp_path / str(number))
        assert len(set(left.values())) <= 1
        assert "page.html" not in left or len(left) == len(NAMES)
        run(tmp_path / str(number), "third")
        assert held(tmp_path / str(number)) == dict.fromkeys(NAMES, "third")


def test_runs_at_once_take_turns(tmp_path):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda number: run(tmp_path, str(number)), range(12)))
    assert sorted(held(tmp_path)) == NAMES
    assert len(set(held(tmp_path).values())) == 1


def test_a_record_cannot_reach_out_of_its_folder(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "mine").write_text("mine")
    (tmp_path / "out" / RECORD).write_text(json.dumps({"ours": {"../mine": file_hash([tmp_path / "mine"])}}))
    run(tmp_path / "out", "first")
    assert (tmp_path / "mine").exists()
