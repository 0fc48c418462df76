from dataclasses import replace

import pytest

from adequacy.data import InputError
from adequacy.models import Recipe, lenet5
from adequacy.studies import planning, preset
from adequacy.studies.run import dry_run
from adequacy.studies.settings_file import read_settings

CLEAN = """train = "digits:train"
test = 'my images\\test'
model = "adequacy.models:lenet5"
minutes = 20

[recipe]
epochs = 2
"""


def read(tmp_path, text):
    (tmp_path / "mine.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_settings(tmp_path / "mine.toml")


@pytest.mark.parametrize("text", [CLEAN, "\ufeff" + CLEAN.replace("\n", "\r\n")], ids=["clean", "Notepad"])
def test_a_study_file_is_read(tmp_path, text):
    settings = read(tmp_path, text)
    assert (settings.name, settings.train, settings.test) == (
        "mine",
        "digits:train",
        str(tmp_path / "my images/test"),
    )
    assert (settings.network, settings.recipe, settings.minutes) == (lenet5, Recipe(epochs=2), 20)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("epochs", "epoch"), r"no key recipe\.epoch\. Did you mean epochs"),
        (CLEAN.replace("minutes", "Minutes"), r"no key Minutes\. Did you mean minutes"),
        (CLEAN + "instances = 3", r"recipe\.instances belongs above the first"),
        (CLEAN.replace("[recipe]", ""), r"epochs belongs under \[recipe\]"),
        (CLEAN.replace("20", '"20 min"'), "minutes is '20 min'"),
        (CLEAN.replace("20", "true"), "minutes is True"),
        (CLEAN.replace("= 2\n", "= 2,5\n"), "not valid TOML.*line 7"),
        (CLEAN.replace("'", '"'), "single quotes"),
        (CLEAN.replace("train =", "# train ="), "train is missing"),
        (CLEAN + 'function = "net.py:fit"', "takes no other key"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_fault_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_the_plan_is_cut_to_the_time_budget(tmp_path):
    settings = replace(
        preset("digits"), recipe=Recipe(epochs=5000), mutants=("epochs", "learning_rate", "dropout", "loss")
    )

    def planned(minutes):
        limited = replace(settings, minutes=minutes)
        estimate = dry_run(limited, tmp_path, 2, None, "cpu")["estimated_seconds"]
        return planning.prepare(limited, 2, "cpu").plan, estimate

    whole, seconds = planned(None)
    cut, cut_seconds = planned(0.85 * seconds / 60)
    assert 0.75 * seconds < cut_seconds <= 0.85 * seconds
    assert set(cut.jobs) < set(whole.jobs)
    assert {mutant.operator for mutant in cut.mutants} == {mutant.operator for mutant in whole.mutants}
    with pytest.raises(InputError, match="smallest study that can judge a proxy takes"):
        planned(0.1)
    assert not list(tmp_path.iterdir())
