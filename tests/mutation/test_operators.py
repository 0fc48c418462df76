from itertools import product

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from adequacy.data import InputError
from adequacy.data.examples import Examples
from adequacy.models import Preprocessing, Recipe
from adequacy.mutation import Subject, instances, mutants
from adequacy.mutation.operators import OPERATORS, NotApplicableError

CPU = torch.device("cpu")
RNG = np.random.default_rng(0)
IMAGES = Examples(RNG.integers(0, 256, (100, 6, 6), np.uint8), np.repeat(range(4), [40, 30, 20, 10]))
TABLE = Examples(RNG.normal(size=(100, 3)), 3 * RNG.normal(size=100))
RECIPE = Recipe(epochs=1, batch_size=10)


class UsersNet(nn.Module):
    """Written as users do: a functional activation, `view`, and the output layer declared first."""

    def __init__(self):
        super().__init__()
        self.out, self.conv, self.hidden = nn.Linear(12, 4), nn.Conv2d(1, 4, 3), nn.Linear(64, 12)
        self.norms, self.drop = nn.ModuleList([nn.BatchNorm2d(4), nn.BatchNorm1d(12)]), nn.Dropout(0.1)

    def forward(self, x):
        x = functional.relu(self.norms[0](self.conv(x)), inplace=True).view(len(x), -1)
        return self.out(self.drop(self.norms[1](self.hidden(x)).relu()))


def regressor():
    return nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Linear(8, 1))


CLASSIFIER, REGRESSOR = Subject(IMAGES, IMAGES, UsersNet, RECIPE), Subject(TABLE, TABLE, regressor, RECIPE)


def outputs(subject, mutant):
    """Everything is seeded alike, so only the fault can make a difference."""
    if mutant and mutant.stage == "weights":
        model = instances.mutate_weights(
            subject, mutant, 0, instances.train_instance(subject, None, 0, CPU).state_dict()
        )
    else:
        model = instances.train_instance(subject, mutant, 0, CPU)
    restored = instances.restore(subject, mutant, model.state_dict())
    found = instances.anatomy(subject, restored).output
    torch.testing.assert_close(found, instances.anatomy(subject, model).output)
    return found


def applies(subject, mutant):
    try:
        instances.rehearse(subject, mutant)
    except NotApplicableError:
        return False
    return True


FOR_OTHER_KINDS = {"drop_column", "swap_columns", "freeze", "resize_layer"}  # tested with those kinds
FROM_SCRATCH = [
    name
    for name, each in OPERATORS.items()
    if each.stage in ("data", "program", "network", "weights") and name not in FOR_OTHER_KINDS
]


@pytest.mark.parametrize("name", FROM_SCRATCH)
def test_every_setting_changes_the_trained_model(name):
    applicable = [(s, m) for s in (CLASSIFIER, REGRESSOR) for m in mutants([name]) if applies(s, m)]
    assert {mutant for _, mutant in applicable} >= set(mutants([name])) - {
        *mutants("optimiser=adam,loss=cross_entropy")
    }
    unmutated = {subject: outputs(subject, None) for subject in (CLASSIFIER, REGRESSOR)}
    for subject, mutant in applicable:
        assert not torch.allclose(outputs(subject, mutant), unmutated[subject], atol=1e-6), mutant.name


def test_the_comparison_above_can_fail():
    assert torch.equal(outputs(CLASSIFIER, None), outputs(CLASSIFIER, *mutants("optimiser=adam")))


def test_a_resized_layer_has_that_many_units():
    model = instances.build(REGRESSOR, *mutants("resize_layer=-2:0.5"), 0)
    assert (model[0].weight.shape, model[2].weight.shape) == ((4, 3), (1, 4))


@pytest.mark.parametrize("name", ["skip_normalisation", "swap_channels", "other_resize", "other_crop"])
def test_a_fault_in_preprocessing_acts_in_its_phase_alone(name):
    pictures = Examples(RNG.integers(0, 256, (9, 16, 16, 3), np.uint8), np.arange(9) % 2)
    subject = Subject(pictures, pictures, regressor, RECIPE, Preprocessing(mean=0.5, std=0.25))
    right = subject.preprocessing.of_batch(pictures.inputs, CPU)
    for mutant, phase in product(mutants(name), ("training", "serving")):
        found = instances.steps_of(subject, mutant, phase).of_batch(pictures.inputs, CPU)
        assert found.shape == right.shape
        assert torch.equal(found, right) == (mutant.setting != phase)


@pytest.mark.parametrize(
    ("subject", "name", "reason"),
    [
        (REGRESSOR, "dropout=0.4", "no dropout"),
        (REGRESSOR, "remove_batch_norm=all", "no batch norm"),
        (REGRESSOR, "activation=tanh", "tanh already"),
        (REGRESSOR, "overlap_classes=0.5", "no classes"),
        (REGRESSOR, "loss=hinge", "no regression loss"),
        (CLASSIFIER, "loss=cross_entropy", "already"),
        (CLASSIFIER, "learning_rate=1", "already"),
        (CLASSIFIER, "epochs=0.99", "already"),
        (CLASSIFIER, "change_labels=0.001", "no training example"),
        (Subject(TABLE, TABLE, lambda: nn.Linear(3, 1)), "neuron_block=0.1", "no hidden"),
        (Subject(TABLE, TABLE, regressor, lambda *_: None), "epochs=0.5", "own training function"),
    ],
)
def test_a_fault_that_changes_nothing_is_not_applicable(subject, name, reason):
    with pytest.raises(NotApplicableError, match=reason):
        instances.rehearse(subject, *mutants(name))


def test_data_faults_have_the_stated_size():
    def mutated(name):
        return mutants(name)[0].apply(IMAGES, np.random.default_rng(0))

    assert (mutated("change_labels=0.2").targets != IMAGES.targets).sum() == 20
    assert len(mutated("delete_data=0.6")) == 40
    assert np.bincount(mutated("unbalance_classes=0.8").targets).tolist() == [40, 30, 4, 2]
    assert np.bincount(mutated("overlap_classes=0.5").targets).tolist() == [40, 50, 20, 10]
    noise = mutants("add_noise=0.5")[0].apply(TABLE, np.random.default_rng(0)).inputs - TABLE.inputs
    assert noise.std() == pytest.approx(0.5, abs=0.07)


def test_switched_neurons_take_their_bias_along():
    before = instances.build(REGRESSOR, None, 0).state_dict()
    after = instances.mutate_weights(REGRESSOR, *mutants("neuron_switch=0.25"), 0, before).state_dict()
    old, new = (
        torch.column_stack([state["0.weight"], state["0.bias"]]).tolist() for state in (before, after)
    )
    assert sorted(old) == sorted(new)
    assert sum(a != b for a, b in zip(old, new, strict=True)) == 2
    assert torch.equal(before["2.weight"], after["2.weight"])


def test_a_narrowed_layer_has_only_the_kept_units():
    model = instances.build(REGRESSOR, *mutants("layer_width=0.25"), 0)
    assert (model[0](torch.rand(5, 3)) != 0).any(0).sum() == 2


@pytest.mark.parametrize("name", ["epoch", "delete_data=1.5", "delete_data=much", "optimiser=lion"])
def test_a_wrong_mutant_is_named(name):
    with pytest.raises(InputError, match=name.partition("=")[0]):
        mutants(name)
