import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from simulated_models import Recipe

from adequacy import compare
from adequacy.data import InputError


def flipped(broken, mended, size=400):
    """One class, and two models that differ in these numbers of inputs."""
    labels, old, new = np.zeros((3, size), int)
    new[:broken], old[broken : broken + mended] = 1, 1
    return labels, old, new


def test_figures_worked_by_hand():
    labels = np.array(["cat", "dog"] * 50)
    old, new = labels.copy(), labels.copy()
    old[[0, 1]] = "fox"
    new[1:41:2] = "cat"
    found = compare(labels, old, new, ids=[f"photo{row}" for row in range(100)])
    assert (found.verdict, found.decided_by) == ("worse", "total")
    assert (found.total.old, found.total.new, found.difference) == pytest.approx((0.98, 0.8, -0.18))
    assert found.interval[0] < -0.18 < found.interval[1] < 0
    assert [(each.name, each.size) for each in found.classes] == [("cat", 50), ("dog", 50)]
    assert [each.difference for each in found.classes] == pytest.approx([0.02, -0.38])
    assert (found.broken.tolist(), found.mended.tolist()) == (list(range(3, 41, 2)), [0])
    assert found.flipped.iloc[-1].tolist() == [0, "photo0", "mended", "cat", "fox", "cat"]
    assert "accuracy fell by 18 points" in repr(found)
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["broken"] == 19
    assert compare(labels, new, old).verdict == "better"


@pytest.mark.parametrize("mended", [0, 1, 2, 5, 20, 100])
def test_without_retraining_it_is_the_exact_sign_test(mended):
    for broken in range(max(mended, 1), mended + 35):
        expected = binomtest(broken, broken + mended, alternative="greater").pvalue < 0.05
        found = compare(*flipped(broken, mended), retrained=False)
        assert (found.verdict == "worse") == expected == (found.interval[1] < 0)


def test_the_slices_share_one_percent_of_false_alarms():
    slices = {"camera": np.arange(400) // 80, "site": np.arange(400) % 2}
    for broken in range(8, 13):  # 2 columns × 5 cameras leave 0.001, which ten flips of one sign reach
        first = compare(*flipped(broken, 0), retrained=False, slices=slices).slices[0]
        assert (first.size, first.verdict == "worse") == (80, broken >= 10)


def test_flips_are_those_of_the_new_model_and_not_of_a_reseed():
    labels, old, new = flipped(3, 2)
    found = compare(labels, old, new, [np.roll(new, 100)])
    assert (found.broken.tolist(), found.mended.tolist()) == ([0, 1, 2], [3, 4])
    flips = compare(labels, old, new, [1 * (np.arange(400) < 1), 1 * (np.arange(400) < 2)]).flipped
    assert flips[["row", "new", "reseeds_flipped"]].to_numpy().tolist() == [
        *([2, "1", 0], [1, "1", 1], [0, "1", 2]),
        *([3, "0", 2], [4, "0", 2]),
    ]


def test_without_runs_nothing_excuses_a_loss_but_the_margin():
    models = flipped(380, 300, size=10_000)
    found = compare(*models)
    assert (found.verdict, found.noise, found.noise_source) == ("worse", None, "none")
    assert found.total.p_value == pytest.approx(binomtest(380, 680, alternative="greater").pvalue)
    assert "retraining alone would cause is not known" in repr(found)
    assert found.interval[1] == pytest.approx(-0.0036, abs=1e-4)
    assert [compare(*models, margin=each).verdict for each in (0.003, 0.004)] == ["worse", "within noise"]
    assert compare(*flipped(350, 300, size=10_000), level=0.01).verdict == "within noise"


@pytest.mark.parametrize("retrained", [True, False])
def test_within_noise_names_the_loss_that_could_be_missed(retrained):
    recipe = Recipe(2000)
    old = recipe.train()
    found = compare(recipe.labels, old, old, retrained=retrained)
    assert (found.verdict, found.decided_by) == ("within noise", None)
    assert found.interval[0] < 0 < found.smallest_drop < 0.02
    assert "could have been missed" in repr(found)


@pytest.mark.parametrize(
    ("size", "classes", "reseeds"),
    [(500, 10, 0), (5000, 10, 4), (3000, 2, 1), (3000, 100, 2)],
)
def test_harmless_retrainings_pass_and_real_losses_do_not(size, classes, reseeds):
    recipe = Recipe(size, classes, drift=0.02 if classes == 2 else 0.08)
    noise = np.std([np.mean(recipe.train() == recipe.labels) for _ in range(100)])

    def alarms(loss, trials):
        runs = ([recipe.train() for _ in range(reseeds + 1)] for _ in range(trials))
        found = (compare(recipe.labels, old, recipe.train(loss), others) for old, *others in runs)
        return np.mean([each.verdict == "worse" for each in found])

    assert alarms(0, 100) <= 0.1
    assert alarms(1.8 * 3.5 * noise, 30) >= 0.8


@pytest.mark.parametrize("classes", [2, 3, 10, 100])
def test_a_class_that_collapses_is_worse_though_the_total_holds(classes):
    labels = np.arange(6000) % classes
    rng = np.random.default_rng(0)
    old = np.where(rng.random(6000) < np.where(labels == 0, 0.05, 0.5 if classes == 2 else 0.3), -1, labels)
    new = old.copy()
    lost = np.flatnonzero(old == 0)[: 6000 // classes * (4 if classes == 2 else 5) // 10]
    gained = rng.permutation(np.flatnonzero((old != labels) & (labels != 0)))[: len(lost)]
    new[lost], new[gained] = 1, labels[gained]
    found = compare(labels, old, new)
    assert (found.verdict, found.decided_by, found.difference) == ("worse", "class", 0)
    assert "class 0 fell, though the total is within noise" in repr(found)


def test_a_slice_that_collapses_is_named():
    recipe = Recipe(5000)
    camera = pd.Series(["front"] * 4900 + [" Night", "night"] * 20 + [None] * 60)
    old = recipe.train()
    new = np.where(camera.str.strip().str.lower() == "night", -1, old)
    new[:1000] = np.where(np.arange(1000) % 3, new[:1000], recipe.labels[:1000])
    found = compare(recipe.labels, old, new, slices={"camera": camera})
    assert (found.verdict, found.decided_by) == ("worse", "slice")
    assert [(each.name, each.size) for each in found.changed if each.decisive] == [("camera = Night", 40)]
    assert sorted(each.size for each in found.slices) == [40, 60, 4900]


@pytest.mark.parametrize("retrained", [True, False])
def test_copies_within_groups_add_no_evidence(retrained):
    recipe = Recipe(600, copies=20)
    old, new = recipe.train(), recipe.train()
    single = compare(recipe.labels[::20], old[::20], new[::20], retrained=retrained)
    grouped = compare(recipe.labels, old, new, groups=recipe.groups, retrained=retrained)
    assert grouped.groups == 600
    assert grouped.interval == pytest.approx(single.interval, abs=0.001)
    assert np.ptp(compare(recipe.labels, old, new, retrained=retrained).interval) < 0.7 * np.ptp(
        single.interval
    )


def test_reseeds_reveal_an_unstable_recipe():
    recipe = Recipe(10_000)
    old, new = recipe.train(), recipe.train(0.03)
    assert compare(recipe.labels, old, new, [recipe.train() for _ in range(4)]).verdict == "worse"
    unstable = [recipe.train(loss) for loss in (-0.03, 0.04, -0.02, 0.025)]
    found = compare(recipe.labels, old, new, unstable)
    assert found.verdict == "within noise"
    assert found.total.baseline == pytest.approx(np.mean(np.array([old, *unstable]) == recipe.labels))


def test_the_old_model_is_never_worse_than_itself():
    recipe = Recipe(10_000)
    unlucky = recipe.train(0.1)
    assert (
        compare(recipe.labels, unlucky, unlucky, [recipe.train() for _ in range(20)]).verdict
        == "within noise"
    )


def test_every_form_of_answers_gives_the_same_result():
    recipe = Recipe(300, classes=3)
    labels, old, new = recipe.labels, recipe.train(), recipe.train(0.1)
    expected, names = compare(labels, old, new).interval, np.array(["ant", "bee", "cow"])
    scores = np.eye(3)[new]
    for arguments, options in [
        ((labels.tolist(), old.astype(float), new[:, None]), {}),
        ((labels, np.where(np.eye(3)[old], 0, -np.inf), scores), {}),
        ((labels + 1, old + 1, scores), {}),
        ((labels.astype(str), old, new), {}),
        ((pd.Series(names[labels], dtype="category"), pd.Series(names[old]).str.upper(), scores), {}),
        (
            (
                names[labels],
                names[old],
                pd.DataFrame(scores, columns=names).add_prefix("prob_").iloc[:, ::-1],
            ),
            {},
        ),
        ((names[labels], 2 - old, scores[:, ::-1]), {"class_names": names[::-1]}),
    ]:
        assert compare(*arguments, **options).interval == pytest.approx(expected)


LABELS = np.arange(60) % 3
NEW = np.where(np.arange(60) < 9, 0, LABELS)
NAMES = np.array(["ant", "bee", "cow"])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"new": NEW[:59]}, "60 labels, and the new model has 59 rows"),
        ({"noise_from": [NEW]}, "two or more runs"),
        ({"level": 0.001}, "from 0.01"),
        ({"margin": 2}, "0.02 for two points"),
        ({"old": (LABELS + 1) % 3, "metric": "accuracy"}, "Every answer of the old model is wrong"),
        ({"metric": "roc_auc"}, "the old model has only predicted classes"),
        ({"metric": "auc"}, "There is no metric"),
        ({"metric": "recall_at_precision"}, "State the precision"),
        ({"metric": lambda labels, answers: 1 / 0}, "it raised ZeroDivisionError"),
        ({"metric": "f1", "positive": 7}, "none of the labels"),
        ({"weights": LABELS}, "takes weights"),
        ({"lower_is_better": True}, "A higher accuracy is better"),
        ({"reseeds": NEW}, "is a list"),
        ({"reseeds": [NEW], "retrained": False}, "leave them out"),
        ({"labels": LABELS[:9], "old": LABELS[:9], "new": NEW[:9]}, "9 inputs is too small"),
        ({"labels": [], "old": [], "new": []}, "0 inputs is too small"),
        ({"groups": LABELS}, "3 groups is too small"),
        ({"groups": [1, 2]}, "groups have the shape"),
        ({"ids": [1, 2]}, "ids have the shape"),
        ({"slices": LABELS}, "DataFrame"),
        ({"new": np.linspace(0, 1, 60)}, "a column for each class"),
        ({"new": np.where(np.arange(60)[:, None] == 7, np.nan, np.eye(3)[NEW])}, "The first is row 7"),
        ({"labels": [None, *LABELS[1:]]}, "no class. The first is row 0"),
        ({"new": NAMES[NEW]}, "none of the labels'"),
        ({"labels": NAMES[LABELS], "old": np.eye(3)[2 - LABELS]}, "Give `class_names`"),
        ({"new": np.eye(2)[NEW % 2]}, "2 columns of the new model"),
        ({"old": pd.Series(LABELS), "new": pd.Series(NEW)[::-1]}, "in another order"),
    ],
)
def test_bad_input_names_its_cause(changes, cause):
    with pytest.raises(InputError, match=cause):
        compare(**{"labels": LABELS, "old": LABELS, "new": NEW} | changes)


def test_it_imports_neither_torch_nor_scipy_stats():
    code = (
        "import sys; from adequacy import compare; print(compare([0, 1] * 20, [0, 1] * 20, [0] * 40));"
        "assert not {'torch', 'scipy.stats'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


@pytest.mark.parametrize(("errors", "verdict"), [(4, "within noise"), (5, "worse")])
def test_a_few_errors_of_a_perfect_model_prove_no_more_than_a_sign_test_says(errors, verdict):
    labels = np.arange(120) % 3
    new, groups = np.r_[labels[:errors] + 1, labels[errors:]] % 3, np.arange(120).repeat(5)
    found = compare(labels, labels, new)
    assert found.verdict == verdict
    assert found.interval[1] <= 0  # nothing is better than perfect
    assert compare(labels[groups], labels[groups], new[groups], groups=groups).verdict == verdict
