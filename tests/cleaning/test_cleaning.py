"""Near copies, shared groups and wrong labels, planted so that the answer is known."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageOps
from scipy.ndimage import gaussian_filter
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from torch import nn

from adequacy import assess
from adequacy.cleaning.labels import find_suspects
from adequacy.data import ImageSet
from adequacy.data.copies import exact_copies

QUICK = {"proxies": "size", "corruptions": False}


def codes(found):
    return {warning.code for warning in found.warnings}


def clouds(count, seed):
    """Smooth random pictures, whose class is their strongest colour."""
    labels, rng = np.arange(count) % 3, np.random.default_rng(seed)
    pixels = 100 + 260 * gaussian_filter(rng.normal(size=(count, 32, 32, 1)), (0, 2, 2, 0))
    return (pixels + 50 * np.eye(3)[labels][:, None, None]).clip(0, 255).astype(np.uint8), labels


def recompressed(picture):
    picture.save(file := io.BytesIO(), "JPEG", quality=60)
    return Image.open(file)


@pytest.mark.parametrize(
    "change",
    [
        None,
        recompressed,
        ImageOps.mirror,
        lambda picture: picture.resize((24, 24)).resize((32, 32)),
        lambda picture: picture.crop((0, 0, 29, 29)).resize((32, 32)),
    ],
)
def test_altered_pictures_are_paired_with_their_originals(change):
    (known, labels), (pixels, given) = clouds(600, 0), clouds(150, 1)
    if change:
        pixels[:30] = [np.array(change(Image.fromarray(each))) for each in known[300:330]]
    model = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), last := nn.Linear(3, 3, bias=False))
    nn.init.eye_(last.weight).data *= 30
    (found,) = assess(model, ImageSet(known, labels), ImageSet(pixels, given), **QUICK).sets
    pairs = {(each["row"], each["train_row"]) for each in found.near_copies}
    assert pairs <= {(row, 300 + row) for row in range(30)}
    assert (len(pairs) >= 27, "leak" in codes(found)) == (bool(change), bool(change))


def sentences(count, seed):
    rng, labels = np.random.default_rng(seed), np.resize(["card", "loan"], count)
    words = ["".join(each) for each in np.random.default_rng(0).choice(list("aeiostrnlm"), (400, 5))]
    return pd.DataFrame({"text": [f"{' '.join(rng.choice(words, 9))} {x}" for x in labels], "label": labels})


def test_edited_sentences_are_copies_and_other_sentences_are_not():
    train, test = sentences(400, 1), sentences(100, 2)
    model = make_pipeline(CountVectorizer(), LogisticRegression()).fit(train.text, train.label)
    assert assess(model, train, test, **QUICK).sets[0].near_copies == []
    test.loc[:19, "text"] = [text.upper().replace(" ", "  ")[1:] + "?" for text in train.text[50:70]]
    pairs = {(e["row"], e["train_row"]) for e in assess(model, train, test, **QUICK).sets[0].near_copies}
    assert pairs == {(row, 50 + row) for row in range(20)}


def test_copied_rows_flatter_the_accuracy_and_the_result_says_by_how_much():
    rng = np.random.default_rng(0)
    train, test = (
        pd.DataFrame(rng.normal(size=(n, 8)).round(3), columns=list("abcdefgh")) for n in (500, 200)
    )
    for rows in (train, test):
        rows["label"] = (rows.a + rng.normal(size=len(rows)) > 0).astype(int)
    test.iloc[:50] = train.iloc[:50]
    model = KNeighborsClassifier(1).fit(train.drop(columns="label"), train.label)
    (found,) = assess(model, train, test, **QUICK).sets
    assert sorted(each["row"] for each in found.near_copies) == list(range(50))
    honest = model.score(test.drop(columns="label")[50:], test.label[50:])
    assert found.audit["copies"]["accuracy_without"] == pytest.approx(honest)
    assert found.audit["copies"]["accuracy_on"] == 1


def test_a_running_id_hides_no_copy_and_rows_of_common_values_are_none():
    rng = np.random.default_rng(0)
    floats = pd.DataFrame(rng.normal(size=(300, 4))).assign(id=range(300))
    test = floats.iloc[[250, 7, 251]].assign(id=[900, 901, 902])
    assert exact_copies(test, floats[:200])[0].tolist() == [-1, 7, -1]
    answers = pd.DataFrame(rng.integers(3, size=(300, 4))).assign(id=range(300))
    assert (np.array(exact_copies(answers[200:], answers[:200])) == -1).all()


def test_texts_in_tables_of_predictions_leak_however_often_they_were_trained_on():
    train, test = (each.assign(prediction=each.label) for each in (sentences(200, 1), sentences(100, 2)))
    test.loc[:9, "text"] = train.text[:10]
    (found,) = assess(None, pd.concat([train, *[train[:10]] * 7]), test, **QUICK).sets
    assert sorted(each["row"] for each in found.near_copies) == list(range(10))


def test_texts_with_no_words():
    texts = pd.DataFrame({"text": ["😀" * 3, "😡" * 4, "!!", ""] * 10, "label": [0, 1] * 20})
    assert assess(test=texts.assign(prediction=texts.label), **QUICK).sets[0].size == 40


def test_thresholds_are_judged_without_the_leaked_inputs():
    train, fresh = (predictions(n, seed, 0).drop(columns="patient_id") for n, seed in ((900, 0), (300, 1)))
    honest, padded, leaked = (
        assess(None, train, test, proxies="size") for test in (fresh, pd.concat([train, fresh]), train)
    )
    assert padded.sets[0].without_leaks.sensitivity.smallest_drop == honest.sets[0].sensitivity.smallest_drop
    assert "size is 300" in padded.below({"size": 301})[0]
    assert "has no value" in leaked.above({"smallest_drop": 0.5})[0]


def test_our_own_corrupted_images_are_neither_leaks_nor_badly_prepared(digits, digits_model):
    train, seeds = digits[0], np.arange(200) // 2
    made = pd.DataFrame({"corruption": "fog", "severity": 1, "corruption_seed": 0, "seed_row": seeds})
    parts = train.images[seeds], (train.labels[seeds] + 1) % 10
    foreign, ours = (
        assess(digits_model, train, ImageSet(*parts, metadata=each), **QUICK).sets[0] for each in (None, made)
    )
    assert codes(foreign) >= {"leak", "duplicates", "unlike_training"}
    assert (codes(ours), ours.sensitivity.groups) == ({"thin"}, 100)


def predictions(count, seed, patients):
    labels, rng = np.arange(count) % 3, np.random.default_rng(seed)
    logits = pd.DataFrame(2.5 * np.eye(3)[labels] + rng.normal(size=(count, 3)), columns=[*"abc"])
    return logits.add_prefix("logit_").assign(label=np.array([*"abc"])[labels], patient_id=patients)


@pytest.mark.parametrize(("first", "warned"), [(90, True), (100, False)])
def test_patients_on_both_sides_are_named(first, warned):
    train, test = predictions(500, 0, np.arange(500) // 5), predictions(300, 1, first + np.arange(300) // 5)
    messages = assess(None, train, test, **QUICK).warnings
    assert any("The column patient_id" in message for message in messages) == warned


def test_the_cleaned_list_is_read_back(adequacy, tmp_path):
    predictions(500, 0, np.arange(500) // 5).to_csv("train.csv", index=False)
    (test := predictions(300, 1, 90 + np.arange(300) // 5)).to_csv("test.csv", index=False)
    before = (tmp_path / "test.csv").read_bytes()
    sets = ["--train", "train.csv", "--test", "test.csv", "--proxies", "size"]
    assert adequacy("assess", *sets, "--groups", "patient_id", "--out", "out").status == 0
    assert pd.read_csv("out/cleaned.csv")["keep"].tolist() == [False] * 50 + [True] * 250
    assert json.loads(adequacy("assess", "--test", "out/cleaned.csv", "--json").out)["sets"][0]["size"] == 250
    assert adequacy("assess", "--test", "out/cleaned.csv", "--out", "out").status == 2

    test.loc[:49, "logit_a"] = 99  # the new model is worse on the leaked rows alone
    test.to_csv("new.csv", index=False)
    assert adequacy("compare", "test.csv", "new.csv").status == 1
    assert adequacy("compare", "test.csv", "new.csv", "--cleaned", "out/cleaned.csv").status == 0
    assert (tmp_path / "test.csv").read_bytes() == before


@pytest.mark.parametrize("scale", [0.1, 1, 50])
@pytest.mark.parametrize("strength", [0.7, 2, 4])
def test_no_weak_model_or_large_logit_blames_clean_labels(strength, scale):
    labels = np.arange(3000) % 5
    logits = strength * np.eye(5)[labels] + np.random.default_rng(0).normal(size=(3000, 5))
    assert find_suspects(labels, scale * logits).share is None


def test_wrong_labels_are_ranked_first_and_their_share_is_estimated():
    true = np.arange(3000) % 5
    logits = 4 * np.eye(5)[true] + np.random.default_rng(0).normal(size=(3000, 5))
    found = find_suspects(np.r_[(true[:150] + 1) % 5, true[150:]], logits)
    assert found.share == pytest.approx(0.05, abs=0.015)
    assert (found.ranked(150) < 150).mean() > 0.9
    assert (found.likely[:150] == true[:150]).mean() > 0.95


def test_the_honest_misses_of_a_rare_class_are_not_the_suspects():
    rng = np.random.default_rng(0)
    true = (rng.random(6000) < 0.1) * 1
    sign = rng.normal(size=6000) + 3 * true
    wrong = np.flatnonzero((true == 1) & (sign > 4))[:20]
    logits = np.column_stack([0 * sign, 3 * sign - 4.5 + np.log(1 / 9)])  # the best possible model
    labels = np.where(np.isin(np.arange(6000), wrong), 0, true)
    found = find_suspects(labels, logits)
    assert np.isin(found.ranked(25), wrong).sum() == 20
    assert found.firm[labels == 1].sum() < 10


@pytest.mark.parametrize(("strength", "blamed"), [(2.5, False), (4, True)])
def test_one_sure_confusion_is_evidence_only_from_a_strong_model(strength, blamed):
    labels = np.arange(3000) % 5
    logits = strength * np.eye(5)[labels]
    logits[::25] = (strength + 1) * np.eye(5)[1]  # a fifth of class 0 is firmly taken for class 1
    logits += np.random.default_rng(0).normal(size=(3000, 5))
    assert (find_suspects(labels, logits).share is not None) == blamed


@pytest.mark.parametrize("form", [np.asarray, csr_matrix])
def test_rows_in_plain_arrays(form):
    rows = np.random.default_rng(0).normal(size=(400, 8))
    labels = (rows[:, 0] > 0).astype(int)
    model = LogisticRegression().fit(rows[:300], labels[:300])
    (found,) = assess(model, (form(rows[:300]), labels[:300]), (form(rows[280:]), labels[280:]), **QUICK).sets
    assert sorted(each["train_row"] for each in found.near_copies) == list(range(280, 300))
