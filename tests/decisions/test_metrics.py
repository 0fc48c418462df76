"""Values against scikit-learn, and intervals against a bootstrap, DeLong's test and Student's."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, softmax
from sklearn import metrics as sk

from adequacy import compare
from adequacy.assessment import measure_sensitivity
from adequacy.data import InputError
from adequacy.decisions.tally import metric_value

SIZE = 600
RNG = np.random.default_rng(0)
RARE = 1 * (RNG.random(SIZE) < 0.2)
SCORES = expit(2 * RARE + RNG.normal(-1.5, 1, (2, SIZE))).round(2).clip(0.01, 0.99)  # with ties
MANY = RNG.integers(0, 4, SIZE)
PROBABILITIES = softmax(2 * np.eye(4)[MANY] + RNG.normal(size=(2, SIZE, 4)), axis=2)
TAGS = 1 * (RNG.random((SIZE, 3)) < 0.3)
TAG_SCORES = expit(2 * TAGS + RNG.normal(-1, 1, (2, SIZE, 3)))
TARGETS = RNG.normal(size=SIZE)
ESTIMATES = TARGETS + RNG.normal(size=(2, SIZE))


def recall_at_half(labels, scores):
    precisions, recalls, _ = sk.precision_recall_curve(labels, scores)
    return recalls[precisions >= 0.5].max()


def of_classes(function, **options):
    return lambda labels, scores: function(
        labels, scores > 0.5 if scores.ndim == labels.ndim else scores.argmax(1), **options
    )


def over_labels(function):
    return lambda labels, scores: np.mean([function(*pair) for pair in zip(labels.T, scores.T, strict=True)])


OF_TWO = {
    "accuracy": of_classes(sk.accuracy_score),
    "balanced_accuracy": of_classes(sk.balanced_accuracy_score),
    "f1": of_classes(sk.f1_score),
    "precision": of_classes(sk.precision_score),
    "recall": of_classes(sk.recall_score),
    "roc_auc": sk.roc_auc_score,
    "average_precision": sk.average_precision_score,
    "recall_at_precision=0.5": recall_at_half,
    "log_loss": sk.log_loss,
    "brier": sk.brier_score_loss,
}
OF_MANY = {
    "balanced_accuracy": of_classes(sk.balanced_accuracy_score),
    "macro_f1": of_classes(sk.f1_score, average="macro"),
    "precision": of_classes(sk.precision_score, average="macro"),
    "roc_auc": partial(sk.roc_auc_score, multi_class="ovr"),
    "average_precision": sk.average_precision_score,
    "log_loss": sk.log_loss,
    "brier": lambda labels, scores: np.square(scores - np.eye(4)[labels]).sum(1).mean(),
}
OF_VALUES = {"mae": sk.mean_absolute_error, "mse": sk.mean_squared_error, "rmse": sk.root_mean_squared_error}
CASES = [
    *((name, reference, RARE, SCORES) for name, reference in OF_TWO.items()),
    *((name, reference, MANY, PROBABILITIES) for name, reference in OF_MANY.items()),
    *((name, over_labels(reference), TAGS, TAG_SCORES) for name, reference in OF_TWO.items()),
    *((name, reference, TARGETS, ESTIMATES) for name, reference in OF_VALUES.items()),
]


@pytest.mark.parametrize(("name", "reference", "labels", "models"), CASES, ids=[case[0] for case in CASES])
def test_values_equal_scikit_learns(name, reference, labels, models):
    odd = np.arange(SIZE) % 2 == 1
    found = compare(labels, *models, metric=name, slices={"odd": odd})
    assert [found.total.old, found.total.new] == pytest.approx([reference(labels, each) for each in models])
    assert found.slices[1].new == pytest.approx(reference(labels[odd], models[1][odd]))
    json.dumps(found.to_dict(), allow_nan=False)
    assert measure_sensitivity(labels, models[0], metric=name).smallest_drop > 0


@pytest.mark.parametrize(
    ("name", "labels", "models"),
    [
        ("f1", RARE, SCORES),
        ("average_precision", RARE, SCORES),
        ("macro_f1", MANY, PROBABILITIES),
        ("roc_auc", TAGS, TAG_SCORES),
        ("rmse", TARGETS, ESTIMATES),
    ],
)
def test_intervals_are_a_paired_bootstraps(name, labels, models):
    draws = np.random.default_rng(1).integers(SIZE, size=(250, SIZE))
    differences = [
        np.diff([metric_value(labels[rows], each[rows], name) for each in models]) for rows in draws
    ]
    found = compare(labels, *models, metric=name)
    assert np.ptp(found.interval) / 2 == pytest.approx(1.645 * np.std(differences), rel=0.12)


def test_roc_auc_has_delongs_p_value():
    wins = np.sign(SCORES[:, RARE == 1, None] - SCORES[:, None, RARE == 0]) / 2 + 0.5
    gains = wins[1] - wins[0]
    variance = sum(gains.mean(axis).var(ddof=1) / gains.shape[1 - axis] for axis in (0, 1))
    expected = stats.norm.cdf(gains.mean() / np.sqrt(variance))
    assert compare(RARE, *SCORES, metric="roc_auc").total.p_value == pytest.approx(expected, abs=1e-3)


def test_a_function_gets_what_a_built_in_metric_gets(tmp_path):
    (tmp_path / "own.py").write_text("def error(true, said):\n    return abs(true - said).mean()\n")
    labels, old, new = (np.repeat(each, 3) for each in (TARGETS, ESTIMATES[0], 1.3 * ESTIMATES[1]))
    groups = np.arange(SIZE).repeat(3)
    own = compare(labels, old, new, groups=groups, metric=f"{tmp_path}/own.py:error", lower_is_better=True)
    built_in = compare(TARGETS, ESTIMATES[0], 1.3 * ESTIMATES[1], metric="mae")
    assert (own.verdict, built_in.verdict) == ("worse", "worse")
    assert own.difference == pytest.approx(built_in.difference)
    assert np.ptp(own.interval) == pytest.approx(np.ptp(built_in.interval), rel=0.15)


def test_a_slice_with_one_class_has_a_reason():
    found = compare(RARE, *SCORES, metric="roc_auc", slices={"shop": np.where(RARE, 0, np.arange(SIZE) % 2)})
    assert [each.verdict is None for each in found.slices] == [False, True]
    assert "has no value on slice shop = 1" in repr(found)


def test_each_of_several_labels_is_checked():
    names = ["cough", "fever", "rash"]
    new = np.where([False, True, False], RNG.random((SIZE, 3)), TAG_SCORES[1])
    labels, old, new = (pd.DataFrame(each, columns=names) for each in (TAGS, TAG_SCORES[0], new))
    found = compare(labels, old, new.iloc[:, ::-1], metric="roc_auc")
    assert [each.name for each in found.classes if each.decisive] == ["fever"]


def test_the_positive_class_is_never_guessed():
    names = np.array(["honest", "fraud"])[RARE]
    with pytest.raises(InputError, match="Which class are they for"):
        compare(names, *SCORES, metric="roc_auc")
    with pytest.raises(InputError, match="is the positive class"):
        compare(names, names, names, metric="f1")
    found = compare(names, *SCORES, metric="recall", positive="Fraud", threshold=0.3)
    assert found.total.new == pytest.approx(sk.recall_score(RARE, SCORES[1] >= 0.3))


def test_accuracy_gives_no_pass_where_it_cannot_tell():
    with pytest.raises(InputError, match=r"cannot tell.*average_precision"):
        compare(RARE, SCORES[0] * 0.55, RNG.random(SIZE) / 2)
    assert measure_sensitivity(RARE, SCORES[0] * 0.55).smallest_drop is None
    assert compare(RARE, SCORES[0] * 0.55, RNG.random(SIZE) / 2, metric="roc_auc").verdict == "worse"


def test_weights_give_a_word_error_rate():
    words = RNG.integers(5, 30, SIZE)
    old, new = (RNG.binomial(words, rate) for rate in (0.1, 0.12))
    found = compare(None, old / words, new / words, metric="score", weights=words, lower_is_better=True)
    assert (found.verdict, found.total.new) == ("worse", pytest.approx(new.sum() / words.sum()))


def test_samples_are_repeats_of_their_question():
    chances = RNG.beta(0.5, 0.5, (200, 1))
    old, new = (1.0 * (RNG.random((200, 8)) < share * chances) for share in (1, 0.95))
    found = compare(None, old, new, metric="score")
    expected = stats.ttest_rel(new.mean(1), old.mean(1), alternative="less").pvalue
    assert (found.total.p_value, found.retrained) == (pytest.approx(expected), False)
    assert found.noise == pytest.approx(np.sqrt(np.mean(chances * (1 - chances)) / 1600), rel=0.1)
    assert "samples help far less" in repr(measure_sensitivity(None, old, metric="score"))
    assert "samples help nearly" in repr(measure_sensitivity(None, RNG.random((200, 2)), metric="score"))
