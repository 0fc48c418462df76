import copy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from adequacy.data import ImageSet, InputError
from adequacy.models import Tracer
from adequacy.proxies import proxy, proxy_names

IMAGES = ImageSet(np.random.default_rng(0).integers(0, 256, (13, 8, 8, 3), np.uint8), np.arange(13) % 3)
INPUTS = torch.from_numpy(IMAGES.images).permute(0, 3, 1, 2).contiguous() / 255


class Net(nn.Module):
    def __init__(self, first=None, second=None, wrap=lambda logits: logits):
        super().__init__()
        torch.manual_seed(0)
        self.conv, self.hidden, self.out = nn.Conv2d(3, 4, 3), nn.Linear(144, 5), nn.Linear(5, 3)
        self.unused = nn.Linear(1, 1)
        self.first, self.second, self.wrap = first or nn.ReLU(), second or nn.ReLU(), wrap

    def forward(self, x):
        maps = self.first(self.conv(x))
        return self.wrap(self.out(self.second(self.hidden(maps.view(-1, 144)))))


def by_hand():
    net = Net().requires_grad_(False)
    maps = net.conv(INPUTS)
    hidden = net.hidden(maps.clamp(min=0).flatten(1)).clamp(min=0)
    return SimpleNamespace(maps=maps, hidden=hidden, logits=net.out(hidden))


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def trace(model, **options):
    return Tracer(model, device="cpu", **options)(IMAGES)


@pytest.mark.parametrize(
    "activations",
    [
        (),
        (nn.ReLU(),) * 2,
        (nn.ReLU(inplace=True),) * 2,
        (functional.relu, torch.relu),
        (torch.Tensor.relu_,) * 2,
    ],
    ids=["own modules", "shared module", "in place", "functions", "method"],
)
@pytest.mark.parametrize("batch_size", [1, 5, None])
def test_a_network_gives_the_same_trace_however_it_is_written(activations, batch_size):
    found, expected = trace(Net(*activations), latent="penultimate", batch_size=batch_size), by_hand()
    assert list(found.neurons) == ["relu1", "relu2"]
    close(found.neurons["relu1"], expected.maps.clamp(min=0).mean((2, 3)))
    close(found.neurons["relu2"], expected.hidden)
    close(found.latent, expected.hidden)
    close(found.logits, expected.logits)


def test_a_layer_keeps_its_negative_values_before_an_in_place_relu():
    found = trace(Net(*[nn.ReLU(inplace=True)] * 2), layers=["conv", "hidden"], latent="hidden")
    close(found.neurons["conv"], by_hand().maps.mean((2, 3)))
    assert found.neurons["hidden"].min() < 0
    close(found.latent, found.neurons["hidden"])
    close(found.logits, by_hand().logits)


def test_mean_and_std_are_applied_per_channel():
    found = trace(Net(), mean=[0.1, 0.2, 0.3], std=0.5)
    close(found.logits, Net()((INPUTS - torch.tensor([0.1, 0.2, 0.3]).view(3, 1, 1)) / 0.5).detach())
    with pytest.raises(InputError, match="one per channel"):
        trace(Net(), mean=[0.1, 0.2])


class Joined(nn.Module):
    """An activation after a join or a gate, on a map that is as wide as the latest layer has units."""

    def __init__(self, gated):
        super().__init__()
        self.conv, self.gate, self.gated = nn.Conv2d(3, 8, 1), nn.Linear(8, 8), gated

    def maps(self, x):
        y = self.conv(x)
        return y * self.gate(y.mean((2, 3)))[..., None, None] if self.gated else torch.cat([x, y], 1)

    def forward(self, x):
        return self.maps(x).relu().mean((2, 3))


@pytest.mark.parametrize("gated", [False, True], ids=["DenseNet", "squeeze and excitation"])
def test_image_columns_are_not_taken_for_channels(gated):
    model = Joined(gated)
    close(trace(model).neurons["relu1"], model(INPUTS).detach())


class Tokens(nn.Module):
    """Eight tokens of width six, so that a batch of eight looks the same either way round."""

    def __init__(self, batch_first):
        super().__init__()
        torch.manual_seed(0)
        self.embed, self.out, self.batch_first = nn.Linear(24, 6), nn.Linear(6, 3), batch_first

    def forward(self, x):
        tokens = x.transpose(1, 2).flatten(2)
        if self.batch_first:
            return self.out(functional.gelu(self.embed(tokens)).mean(1))
        return self.out(functional.gelu(self.embed(tokens.transpose(0, 1))).mean(0))


@pytest.mark.parametrize("batch_first", [True, False])
def test_a_token_sequence_is_averaged_over_tokens(batch_first):
    model = Tokens(batch_first)
    expected = functional.gelu(model.embed(INPUTS.transpose(1, 2).flatten(2))).mean(1).detach()
    close(trace(model, batch_size=8).neurons["gelu1"], expected)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda z: (z, None),
        lambda z: {"hidden": z * 2, "logits": z},
        lambda z: SimpleNamespace(logits=z),
        lambda z: z[:, :, None, None],
        lambda z: z.softmax(1),
        lambda z: functional.log_softmax(z, 1),
    ],
    ids=["tuple", "dict", "object", "1x1 map", "softmax", "log softmax"],
)
def test_logits_are_found(wrap):
    close(trace(Net(wrap=wrap)).logits, by_hand().logits)


@pytest.mark.parametrize("wrap", [lambda z: z[:, 0] - 5, lambda z: (z[:, :1] - 5).sigmoid().squeeze(1)])
def test_one_logit_means_two_classes(wrap):
    found = Tracer(Net(wrap=wrap), device="cpu")(ImageSet(IMAGES.images, IMAGES.labels % 2))
    close(torch.from_numpy(found.logits).softmax(1)[:, 1], (by_hand().logits[:, 0] - 5).sigmoid())


@pytest.mark.parametrize(
    "wrap",
    [
        lambda z: (z, z + 1),
        lambda z: z - z.logsumexp(1, keepdim=True),
        lambda z: z.exp() / z.exp().sum(1, keepdim=True),
        str,
    ],
)
def test_other_outputs_are_refused_with_advice(wrap):
    with pytest.raises(InputError, match="returns logits"):
        trace(Net(wrap=wrap))


def test_a_layer_that_never_runs_gives_the_reason():
    found = trace(Net(), layers=["conv", "unused"], latent="unused")
    assert "unused did not run" in proxy("nc").fit(found).score(found).reason
    assert "unused did not run" in proxy("lscd").fit(found).score(found).reason
    with pytest.raises(InputError, match="Closest: hidden"):
        trace(Net(), layers=["hiden"])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["script", "export"])
def test_a_model_that_hides_its_layers_still_gives_logits(kind):
    if kind == "script":
        model = torch.jit.trace(Net(), INPUTS)
    else:
        model = torch.export.export(Net(), (INPUTS,), dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}]).module()
    found = trace(model)
    close(found.logits, by_hand().logits)
    assert "does not show its layers" in proxy("kmnc").fit(found).score(found).reason


@pytest.mark.parametrize("fails", [False, True])
def test_the_model_is_left_as_it_was(fails):
    model = Net(nn.BatchNorm2d(4), nn.Dropout(), wrap=lambda z: z[7, 7] if fails else z)
    model.out.eval()
    before = copy.deepcopy(model)
    if fails:
        with pytest.raises(InputError, match="The model failed"):
            trace(model, layers=["first"], latent="hidden")
    else:
        close(trace(model, layers=["first"], batch_size=2).logits, trace(model, batch_size=7).logits)
    assert [m.training for m in model.modules()] == [m.training for m in before.modules()]
    assert not any(module._forward_hooks for module in model.modules())
    torch.testing.assert_close(model.state_dict(), before.state_dict(), rtol=0, atol=0)


class Excited(nn.Module):
    """Ends as an SE-ResNet does: a gate with dense layers of its own, then the pool, then the head."""

    def __init__(self):
        super().__init__()
        self.conv, self.gate = nn.Conv2d(1, 6, 3), nn.Linear(6, 6)
        self.head = nn.Sequential(nn.Linear(6, 5), nn.ReLU(inplace=True), nn.Linear(5, 10))

    def pooled(self, images):
        maps = self.conv(images)
        return (maps * self.gate(maps.mean((2, 3))).sigmoid()[..., None, None]).mean((2, 3))

    def forward(self, images):
        return self.head(self.pooled(images))


def test_features_are_the_input_of_the_head(digits):
    model, images = Excited(), digits[1].take(slice(9))
    pixels = torch.tensor(images.images).permute(0, 3, 1, 2) / 255
    with torch.no_grad():
        np.testing.assert_allclose(Tracer(model)(images).features, model.pooled(pixels), atol=1e-6)
        maps = model.conv(pixels).flatten(1)
    np.testing.assert_allclose(Tracer(model, features="conv")(images).features, maps, atol=1e-6)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_cuda_gives_the_traces_and_scores_of_the_cpu(digits, digits_model, monkeypatch):
    monkeypatch.setattr(torch.backends.cuda.matmul, "allow_tf32", False)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    traces = {device: [*map(Tracer(digits_model, device=device), digits)] for device in ("cpu", "cuda")}
    assert next(digits_model.parameters()).device.type == "cpu"
    on_cpu, on_cuda = traces["cpu"][1], traces["cuda"][1]
    np.testing.assert_allclose(on_cuda.logits, on_cpu.logits, atol=1e-4)
    for layer, values in on_cpu.neurons.items():
        np.testing.assert_allclose(on_cuda.neurons[layer], values, atol=1e-4)
    for name in proxy_names():
        cpu, cuda = (
            proxy(name).fit(train, device).score(test).value for device, (train, test) in traces.items()
        )
        counts = proxy(name).grows_with_size  # a value on a boundary may fall to the other side
        assert cuda == pytest.approx(cpu, rel=1e-3, abs=0.01 if counts or "forecast" in name else 0), name
