import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from simulated_models import Recipe

from adequacy import compare
from adequacy.data import InputError

NAMES = np.array(["ant", "bee", "<b>cow</b>"])


@pytest.fixture
def recipe():
    return Recipe(900, classes=3)


def table(recipe, predictions, **columns):
    ids = [f"photo{row}" for row in range(len(predictions))]
    scores = pd.DataFrame(0.1 + 0.7 * np.eye(3)[predictions], columns=NAMES).add_prefix("prob_")
    return scores.assign(id=ids, label=NAMES[recipe.labels], **columns)


def run(adequacy, old, new, *options):
    old.to_csv("old.csv", index=False)
    new.to_csv("new.csv", index=False)
    result = adequacy("compare", "old.csv", "new.csv", "--json", *options)
    result.data = json.loads(result.out or "{}")
    return result


def test_every_form_of_a_file_gives_the_result_of_the_arrays(adequacy, recipe):
    old, new = recipe.train(), recipe.train(0.1)
    expected = compare(recipe.labels, old, new)
    first, second = table(recipe, old), table(recipe, new)
    classes = second[["id", "label"]].assign(prediction=NAMES[new])
    for form in (
        second,
        second.sample(frac=1, random_state=0).iloc[:, ::-1],
        second.drop(columns="id"),
        second.drop(columns="label"),
        classes.assign(prediction=classes["prediction"].str.upper())[::-1],
    ):
        result = run(adequacy, first, form)
        assert (result.status, result.data["verdict"]) == (1, "worse")
        assert result.data["interval"] == pytest.approx(expected.interval)
        assert result.data["flipped"][0]["id"] == f"photo{expected.broken[0]}"
    np.savez("new.npz", logits=np.eye(3)[new], labels=recipe.labels)
    assert "accuracy fell by" in adequacy("compare", "old.csv", "new.npz").out
    assert adequacy("compare", "new.npz", "old.csv").status == 0


def test_a_key_under_any_title_pairs_the_rows(adequacy, recipe):
    old = table(recipe, recipe.train()).rename(columns={"id": "sampleId"}).sort_values("label")
    new = old.sample(frac=1, random_state=0).sort_values("label", kind="stable")
    found = run(adequacy, old.assign(index=range(900)), new.assign(index=range(900))).data
    assert (found["broken"], found["mended"]) == (0, 0)
    assert "Rows were paired by 'sampleId'." in found["sources"]
    repeated = [each.assign(sampleId=each["sampleId"].str[:7]) for each in (old, new)]
    assert "differ in 'sampleId'" in run(adequacy, *repeated).err


def test_an_index_that_only_one_file_has_reset_is_no_key(adequacy, recipe):
    old = table(recipe, recipe.train()).drop(columns="id").sample(frac=1, random_state=0)
    old.to_csv("old.csv")
    old.reset_index(drop=True).to_csv("new.csv")
    assert json.loads(adequacy("compare", "old.csv", "new.csv", "--json").out)["broken"] == 0


def test_the_served_answer_is_judged_and_not_the_scores(adequacy, recipe):
    old, served = recipe.train(), recipe.train(0.3)
    found = run(adequacy, table(recipe, old), table(recipe, old, prediction=NAMES[served])).data
    assert (found["verdict"], found["new"]) == ("worse", pytest.approx((served == recipe.labels).mean()))


def test_labels_from_one_beside_predictions_from_zero_get_no_verdict(adequacy, recipe):
    tables = [pd.DataFrame({"label": recipe.labels + 1, "prediction": recipe.train()}) for _ in range(2)]
    assert "count from 1" in run(adequacy, *tables).err
    with pytest.raises(InputError, match="count from 1"):
        compare(recipe.labels + 1, recipe.train(), recipe.train(), metric="macro_f1")


def test_several_reseeds_cannot_come_before_the_models(adequacy):
    result = adequacy("compare", "--reseed", "a.csv", "b.csv", "old.csv", "new.csv")
    assert (result.status, "Name OLD and NEW first" in result.err) == (2, True)


def test_ids_match_as_text_and_as_numbers(adequacy, recipe):
    old = table(recipe, recipe.train()).assign(id=np.arange(900))
    result = run(adequacy, old, old.assign(id=old["id"].map("{:04}".format))[::-1], "--not-retrained")
    assert (result.status, result.data["broken"], result.data["retrained"]) == (0, 0, False)


def test_reseeds_and_groups_reach_the_comparison(adequacy):
    recipe = Recipe(150, classes=3, copies=6)
    old, new, *reseeds = (recipe.train() for _ in range(5))
    for place, reseed in enumerate(reseeds):
        table(recipe, reseed)[::-1].to_parquet(f"{place}.parquet")
    tables = table(recipe, old), table(recipe, new, Patient=recipe.groups).sample(frac=1, random_state=0)
    options = ("--reseed", "0.parquet", "1.parquet", "--groups", "patient", "--reseed", "2.parquet")
    found = run(adequacy, *tables, *options).data
    assert (found["reseeds"], found["groups"]) == (3, 150)
    assert found["interval"] == pytest.approx(
        compare(recipe.labels, old, new, reseeds, recipe.groups).interval
    )


def test_shared_columns_are_slices_and_a_models_own_are_not(adequacy, recipe):
    old, site = recipe.train(), np.where(np.arange(900) < 40, "north", "south")
    new = np.where(site == "north", (recipe.labels + 1) % 3, old)
    new[100:400] = recipe.labels[100:400]
    tables = [table(recipe, each, site=site, correct=each == recipe.labels) for each in (old, new)]
    found = run(adequacy, *tables).data
    assert (found["verdict"], found["decided_by"]) == ("worse", "slice")
    assert [each["name"] for each in found["slices"]] == ["site = north", "site = south"]
    assert "'correct'" in " ".join(found["sources"])
    retyped = tables[1].drop(columns="site").assign(Site=[*np.char.upper(site[:-1]), None])
    assert run(adequacy, tables[0], retyped).data["slices"] == found["slices"]
    assert run(adequacy, *tables, "--slices", "").data["verdict"] == "within noise"


def test_a_column_that_follows_the_answers_is_no_slice_however_few_changed(adequacy, recipe):
    old = recipe.train()
    new = np.where(np.arange(900) < 5, (old + 1) % 3, old)
    tables = [
        table(recipe, each, correct=each == recipe.labels, age=np.arange(900) % 90) for each in (old, new)
    ]
    found = run(adequacy, *tables).data
    assert {each["name"].split()[0] for each in found["slices"]} == {"age"}


@pytest.mark.parametrize("dropped", [[], ["id"]])
def test_a_cleaned_list_is_read_back(adequacy, recipe, dropped):
    old, rows = recipe.train(), np.arange(900)
    new = np.where(rows < 200, (recipe.labels + 1) % 3, old)
    cleaned = table(recipe, old, keep=rows >= 100, suspect_label=rows < 200).drop(columns=dropped)
    cleaned.to_csv("cleaned.csv", index=False)
    for found in (
        run(adequacy, cleaned, table(recipe, new)).data,
        run(adequacy, table(recipe, old), table(recipe, new), "--cleaned", "cleaned.csv").data,
    ):
        assert (found["size"], found["verdict"]) == (800, "worse")
        assert found["without_suspects"] == {"size": 700, "verdict": "within noise", "difference": 0}
        assert found["flipped"][0]["row"] == np.flatnonzero((old == recipe.labels) & (rows >= 100))[0]
        assert "Left out 100 of the 900 rows" in " ".join(found["sources"])


def test_the_page_keeps_text_as_text(adequacy, recipe):
    result = run(adequacy, table(recipe, recipe.train()), table(recipe, recipe.train(0.2)), "--out", "out")
    page = Path("out/comparison.html").read_text()
    assert "&lt;b&gt;cow" in page
    assert "<b>" not in page
    assert json.loads(Path("out/comparison.json").read_text()) == result.data
    assert len(pd.read_csv("out/flipped.csv")) == result.data["broken"] + result.data["mended"]


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda new: new[:-1].drop(columns="id"), (), "old.csv has 900 rows, and new.csv has 899"),
        (lambda new: new[1:], (), "new.csv lacks 1 of the ids of old.csv: 'photo0'"),
        (
            lambda new: new.replace("photo7", "photo-7"),
            (),
            "old.csv lacks 1 of the ids of new.csv: 'photo-7'",
        ),
        (lambda new: new.replace("photo7", "photo8"), (), "the id 'photo8' is also that of"),
        (lambda new: new.replace("bee", "ant"), (), "300 of their labels. The first is that of id photo1"),
        (lambda new: new[::-1].drop(columns="id"), (), "give both an id column"),
        (lambda new: new[["id"]].assign(prediction=["x", "y"] * 450), (), "are none of those of old.csv"),
        (
            lambda new: new[::-1].drop(columns="id").assign(label=[None] + ["ant"] * 899),
            (),
            "their labels",
        ),
        (lambda new: new, ("--groups", "patient"), "no column 'patient'"),
        (lambda new: new, ("third.csv",), "put --reseed before it"),
        (lambda new: new, ("--reseed", "absent.csv"), "absent.csv is not a table of predictions"),
    ],
)
def test_bad_input_names_its_cause(adequacy, recipe, change, options, cause):
    result = run(adequacy, table(recipe, recipe.train()), change(table(recipe, recipe.train())), *options)
    assert (result.status, result.out) == (2, "")
    assert cause in result.err


def test_the_command_imports_no_torch(recipe, tmp_path):
    table(recipe, recipe.train()).to_csv(tmp_path / "old.csv")
    code = (
        "import sys; sys.modules.update(torch=None, sklearn=None, matplotlib=None);"
        "from adequacy.cli import main; main('compare old.csv old.csv --out out'.split())"
    )
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout.startswith("Within noise"), result.stderr


def test_a_set_that_a_run_chose_does_not_judge_it(adequacy, recipe):
    chooser, other, reseed = (recipe.train() for _ in range(3))
    tables = [table(recipe, each, chosen_by_1=NAMES[chooser]) for each in (chooser, other)]
    assert "chosen with the answers of new.csv" in run(adequacy, *tables[::-1]).err
    table(recipe, reseed).to_csv("reseed.csv", index=False)
    found = run(adequacy, *tables, "--reseed", "reseed.csv", "--max-changed", 0.5).data
    assert found["changed"] == pytest.approx(np.mean(chooser != other))
    assert found["comparison"]["old"] == pytest.approx(np.mean(reseed == recipe.labels))
