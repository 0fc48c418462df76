"""What other runs add to a comparison, and which of them must not count."""

import numpy as np
import pytest
from scipy import stats
from simulated_models import Recipe

from adequacy import compare
from adequacy.data import InputError
from adequacy.decisions import ModelAnswers

RECIPE = Recipe(5000, drift=0.02)
LABELS = RECIPE.labels
OLD, HARMLESS, *GOOD = (RECIPE.train() for _ in range(6))
WORSE = RECIPE.train(0.05)


def accuracies(models):
    return np.mean(np.array(models) == LABELS, axis=1)


def with_errors(count, seed):
    """The old model's 500 or so errors, of which a few are mended and others added, to make `count`."""
    wrong = np.argsort(np.random.default_rng(seed).normal(0, 0.25, len(OLD)) + (OLD == LABELS))[:count]
    return np.where(np.isin(np.arange(len(OLD)), wrong), (LABELS + 1) % 10, LABELS)


def test_the_interval_is_the_prediction_bound_of_the_runs():
    references = [with_errors(count, count) for count in (500, 525, 475, 515, 485)]
    new, values = with_errors(540, 0), accuracies(references)
    found = compare(LABELS, references[0], new, references[1:])
    half_width = stats.t.ppf(0.95, 4) * values.std(ddof=1) * np.sqrt(1.2)
    assert found.difference == pytest.approx(accuracies([new])[0] - values.mean())
    assert np.ptp(found.interval) / 2 == pytest.approx(half_width)
    assert (found.verdict, found.total.paired_verdict) == ("within noise", "worse")
    assert "retraining alone would explain it" in repr(found)

    lent = compare(LABELS, OLD, new, noise_from=references)
    assert lent.difference == pytest.approx(np.diff(accuracies([OLD, new]))[0])
    assert np.ptp(lent.interval) / 2 == pytest.approx(half_width * np.sqrt(2 / 1.2))


def test_where_drift_dominates_the_bound_is_taken_on_the_logit_scale():
    references = [with_errors(count, count) for count in (500, 700, 300, 600, 400)]
    values = accuracies(references)
    mean, half_width = values.mean(), stats.t.ppf(0.95, 4) * values.std(ddof=1) * np.sqrt(1.2)
    odds = mean / (1 - mean) * np.exp(-half_width / mean / (1 - mean))
    found = compare(LABELS, references[0], WORSE, references[1:])
    assert found.difference - found.interval[0] == pytest.approx(mean - odds / (1 + odds))


def test_several_runs_on_each_side_give_students_test():
    old, new = ([with_errors(count, count) for count in (mean, mean + 20, mean - 20)] for mean in (500, 550))
    found = compare(LABELS, old[0], new[0], old[1:], new_reseeds=new[1:])
    expected = stats.ttest_ind(accuracies(new), accuracies(old)).confidence_interval(0.9)
    assert found.interval == pytest.approx(tuple(expected))


def test_runs_that_are_all_the_same_have_no_noise():
    found = compare(LABELS, OLD, WORSE, [OLD, OLD])
    assert (found.verdict, found.noise, found.noise_source, found.notes) == ("worse", 0, "measured", ())
    assert compare(LABELS, OLD, OLD, [OLD]).verdict == "within noise"


@pytest.mark.parametrize("others", [0, 1, 3])
@pytest.mark.parametrize("bad", [WORSE, 0 * LABELS], ids=["the new model", "diverged"])
def test_a_bad_reseed_hides_no_loss(bad, others):
    found = compare(LABELS, OLD, WORSE, [*GOOD[:others], ModelAnswers(bad, name="bad.csv")])
    assert (found.verdict, found.reseeds) == ("worse", others)
    assert "leaves out bad.csv" in found.notes[0]


@pytest.mark.parametrize("loss", [0.1, -0.07])
def test_a_reseed_of_another_recipe_hides_no_loss(loss):
    other = Recipe(5000, drift=0.02).train(loss)
    assert compare(LABELS, OLD, WORSE, [GOOD[0], other]).verdict == "worse"
    assert compare(LABELS, OLD, WORSE, noise_from=[*GOOD, other]).verdict == "worse"


def test_reseeds_that_are_all_of_a_weaker_recipe_are_refused():
    with pytest.raises(InputError, match=r"reseed 1.* far worse than the old model"):
        compare(LABELS, OLD, WORSE, [with_errors(1000, seed) for seed in range(3)])


@pytest.mark.parametrize("rows", [OLD == LABELS, OLD != LABELS], ids=["hits", "misses"])
def test_a_set_chosen_with_the_old_model_is_judged_by_the_reseeds(rows):
    reseeds = [each[rows] for each in GOOD]
    found = [
        compare(LABELS[rows], OLD[rows], new[rows], reseeds, metric="accuracy") for new in (HARMLESS, WORSE)
    ]
    assert [each.verdict for each in found] == ["within noise", "worse"]
    assert "leaves out the old model" in found[0].notes[0]


@pytest.mark.parametrize(("lost", "verdict"), [(30, "within noise"), (130, "worse")])
def test_it_is_never_better_while_a_class_clearly_fell(lost, verdict):
    labels, rows = np.repeat([1, 0], [500, 9500]), np.arange(10_000)
    old = np.where(labels, rows < 300, rows > 9600) * 1
    new = np.where(labels, rows < 300 - lost, rows > 9900) * 1
    found = compare(labels, old, new, class_names=["honest", "fraud"])
    assert (found.total.verdict, found.verdict) == ("better", verdict)
    assert "class fraud fell" in found.sentences[0]
    assert compare(labels, old, new, retrained=False).verdict == "worse"


def test_a_numeric_column_is_cut_at_its_quantiles():
    age = np.r_[np.arange(4990) % 100, [np.nan] * 10]
    found = compare(LABELS, OLD, np.where(age >= 80, WORSE[::-1], OLD), slices={"age": age})
    assert [each.name for each in found.slices][-3:] == [
        "age = 60 to 79",
        "age = 80 to 99",
        "age = (missing value)",
    ]
    assert [each.name for each in found.slices if each.decisive] == ["age = 80 to 99"]
