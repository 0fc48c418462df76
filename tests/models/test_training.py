import copy

import numpy as np
import pytest
import torch
from torch import nn

from adequacy.data import InputError
from adequacy.data.examples import Examples
from adequacy.models import Recipe, convnet, lenet5
from adequacy.models.predictor import NO_CLASS
from adequacy.models.training import train
from adequacy.mutation.instances import predict

CPU = torch.device("cpu")


def test_the_recipe_equals_a_plain_loop():
    torch.manual_seed(0)
    inputs, targets, ours = torch.randn(20, 4), torch.arange(20) % 3, nn.Linear(4, 3)
    plain = copy.deepcopy(ours)
    train(ours, Examples(inputs, targets), Recipe(epochs=5, batch_size=20, learning_rate=0.1), 0, CPU)
    optimiser = torch.optim.Adam(plain.parameters())
    for share in (0.5, 0.875, 0.625, 0.375, 0.125):
        optimiser.param_groups[0]["lr"] = 0.1 * share
        optimiser.zero_grad()
        nn.functional.cross_entropy(plain(inputs), targets).backward()
        optimiser.step()
    torch.testing.assert_close(ours.state_dict(), plain.state_dict())


class UsesView(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.out = nn.Conv2d(1, 8, 7, 7), nn.Linear(128, 10)

    def forward(self, x):
        return self.out(self.conv(x).relu().view(len(x), -1))


@pytest.mark.parametrize("network", [UsesView, lenet5])
def test_networks_learn_digits(digits, network):
    torch.manual_seed(0)
    model, (training, test) = network(), map(Examples.of, digits)
    train(model, training, Recipe(epochs=3, batch_size=32, learning_rate=0.01), 0, CPU)
    assert (predict(model, test, CPU) == test.targets).mean() > 0.85


@pytest.mark.parametrize(("outputs", "squash"), [(1, nn.Sigmoid()), (2, nn.Softmax(1))])
def test_a_final_squash_changes_nothing(outputs, squash):
    torch.manual_seed(0)
    inputs, bare = torch.randn(40, 2), nn.Linear(2, outputs)
    examples, squashed = Examples(inputs, inputs[:, 0] > 0), nn.Sequential(copy.deepcopy(bare), squash)
    for model in (bare, squashed):
        train(model, examples, Recipe(epochs=30, learning_rate=0.3), 0, CPU)
    torch.testing.assert_close(squashed[0].weight, bare.weight)
    assert (predict(squashed, examples, CPU) == examples.targets).mean() > 0.9


def test_the_full_size_network_fits_its_images():
    assert convnet(43, width=64, depth=2, standardise=True)(torch.rand(2, 3, 32, 32)).shape == (2, 43)


def test_output_that_is_not_finite_is_no_class():
    model = nn.Linear(2, 3)
    nn.init.constant_(model.bias, float("nan"))
    assert predict(model, Examples(np.ones((2, 2)), [0, 0]), CPU).tolist() == [NO_CLASS] * 2


@pytest.mark.parametrize("wrong", [{"epochs": 0}, {"optimiser": "adamm"}, {"weight_decay": -1}])
def test_a_wrong_recipe_is_named(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        Recipe(**wrong)
