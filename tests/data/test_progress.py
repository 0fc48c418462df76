import re
import time

from adequacy.data import progress


def work(total):
    with progress.progress_bar("Working", total) as bar:
        for _ in range(4):
            bar.update()


def test_a_short_step_prints_nothing(capsys):
    work(4)
    assert capsys.readouterr() == ("", "")


def test_a_long_step_gives_a_log_plain_lines(capsys, monkeypatch):
    monkeypatch.setattr(progress, "LOG_INTERVAL", 1e-9)
    work(4)
    assert re.fullmatch(r"(Working: \d+%, 00:00 gone, 00:00 left\n)+", capsys.readouterr().err)
    work(None)
    assert capsys.readouterr().err.endswith("Working: 4 done, 00:00 gone\n")


def test_a_long_step_is_never_silent(capsys, monkeypatch):
    def next_lines():
        deadline = time.monotonic() + 30
        while not (printed := capsys.readouterr().err).strip():
            assert time.monotonic() < deadline
            time.sleep(0.01)
        return printed

    for name in ("TICK", "LOG_INTERVAL", "LONGEST_SILENCE"):
        monkeypatch.setattr(progress, name, 0.05)
    with progress.progress_bar("One long task", 1), progress.signs_of_life():
        assert next_lines().startswith("One long task: 0%")
    with progress.signs_of_life():
        assert any("Still working: 00:0" in next_lines() for _ in range(2))
