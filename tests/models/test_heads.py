"""Heads and outputs as people write them give the right logits, features and penultimate layer."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils import prune

from adequacy.data import ImageSet
from adequacy.models import Tracer
from adequacy.models.devices import on_device

PIXELS = np.random.default_rng(0).integers(256, size=(9, 6, 6), dtype=np.uint8)
IMAGES = ImageSet(PIXELS, np.arange(9) % 3)
HEADS = {
    "pair": lambda net, maps, x: (net.dense(x), x),
    "pair, features first": lambda net, maps, x: {"embedding": x.clone(), "scores": net.dense(x)},
    "convolution": lambda net, maps, x: net.pointwise(maps).mean((2, 3)),
    "product": lambda net, maps, x: x @ functional.normalize(net.dense.weight).T * 10,
    "cosine": lambda net, maps, x: 10 * functional.cosine_similarity(x[:, None], net.dense.weight[None], -1),
    "adapter": lambda net, maps, x: net.dense(x) + net.up(net.down(x)),
}


class Net(nn.Module):
    def __init__(self, head):
        super().__init__()
        self.head, self.body, self.pointwise = head, nn.Conv2d(1, 5, 3), nn.Conv2d(5, 3, 1)
        self.dense, self.down, self.up = nn.Linear(5, 3), nn.Linear(5, 2), nn.Linear(2, 3)

    def forward(self, images):
        maps = self.body(images).relu()
        self.pooled = maps.mean((2, 3))
        return self.head(self, maps, self.pooled)


@pytest.mark.parametrize("head", HEADS)
def test_heads(head):
    torch.manual_seed(0)
    trace = Tracer(net := Net(HEADS[head]), latent="penultimate")(IMAGES)
    with torch.no_grad():
        output = net(torch.tensor(PIXELS)[:, None] / 255)
    logits = output["scores"] if isinstance(output, dict) else output[0] if head == "pair" else output
    for found, wanted in ((trace.logits, logits), (trace.features, net.pooled), (trace.latent, net.pooled)):
        np.testing.assert_allclose(found, wanted, atol=1e-5)


def test_a_pruned_model_moves_to_another_device():
    model = nn.Sequential(prune.l1_unstructured(nn.Linear(4, 2), "weight", 0.5))
    assert on_device(model, torch.device("meta"))(torch.ones(1, 4, device="meta")).shape == (1, 2)
    assert model[0].weight.device.type == "cpu"
