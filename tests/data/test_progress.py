import re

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
