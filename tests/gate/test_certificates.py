import copy
import itertools
import math
import random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F

from adequacy.gate.verifier import bounds, certificates
from adequacy.gate.verifier.bounds import Bounds
from adequacy.gate.verifier.certificates import certify
from adequacy.gate.verifier.graph import record
from adequacy.models import load_model


class Net(nn.Module):
    def __init__(self, forward, *parts):
        super().__init__()
        self.run, self.parts = forward, nn.ModuleList(parts)

    def forward(self, x):
        return self.run(x, *self.parts)


def dense(weight, bias):
    layer = nn.Linear(len(weight[0]), len(weight))
    layer.weight.data, layer.bias.data = torch.tensor(weight).float(), torch.tensor(bias).float()
    return layer


def one(model, pixels, label, radius, seconds=60):
    image = torch.as_tensor(pixels).view(1, 1, 1, -1)
    return certify(model, image, torch.tensor([label]), radius, seconds=seconds)[0]


@pytest.fixture
def no_attack(monkeypatch):
    """The verdict then rests on the bounds alone."""
    monkeypatch.setattr(certificates, "ATTACK_STARTS", 0)


def by_hand(*tail):
    """One logit: 0.3 − relu(a + b − 1) − relu(a − b). Around (½, ½) its least value is 0.3 − 2r."""
    hidden, head = dense([[1, 1], [1, -1]], [-1, 0]), dense([[-1, -1]], [0.3])
    return nn.Sequential(nn.Flatten(), hidden, nn.ReLU(), head, *tail)


def test_bounds_worked_by_hand():
    # At r = 0.1 both ReLUs see ±0.2, so each is under the chord z / 2 + 0.1. The chords add up to
    # (a − ½) + 0.2 ≤ 0.3, which leaves 0. Intervals give 0.3 − 0.2 − 0.2.
    image = torch.full((1, 1, 1, 2), 0.5)
    box = record(by_hand(), image), image - 0.1, image + 0.1
    assert Bounds(*box).margins(1).item() == pytest.approx(0, abs=1e-5)
    assert Bounds(*box, linear=False).margins(1).item() == pytest.approx(-0.1, abs=1e-5)


@pytest.mark.parametrize("linear", [True, False])
@pytest.mark.parametrize("other", [lambda x: x[..., 1:], lambda x: F.max_pool2d(x, (1, 2))])
def test_spreads_add_up_in_a_difference(other, linear):
    # a − b and a − max(a, b) are both least at a = 0.4, b = 0.55.
    image = torch.tensor([[[[0.5, 0.45]]]])
    graph = record(lambda x: x[..., :1] - other(x), image)
    assert -0.36 < Bounds(graph, image - 0.1, image + 0.1, linear=linear).margins(1) <= -0.15


@pytest.mark.parametrize("tail", [(), (nn.Sigmoid(),), (dense([[0], [1]], [0, 0]), nn.Softmax(1))])
def test_the_three_verdicts(tail):
    model = by_hand(*tail)
    verdicts = [one(model, [0.5, 0.5], 1, radius) for radius in (0, 0.099, 0.149, 0.151)]
    assert [each.status for each in verdicts] == ["certified", "certified", "unknown", "falsified"]
    assert "too loose" in verdicts[2].reason
    found = verdicts[3].counterexample
    assert found.shape == (1, 1, 2) and (found.double() - 0.5).abs().max() <= 0.151
    assert by_hand()(found[None]) < 0
    assert "the input itself" in one(model, [0.5, 0.5], 0, 0.01).reason
    assert one(model, [1.0, 1.0], 0, 0.01).status == "certified"


def test_the_ball_is_clipped():
    model = nn.Sequential(nn.Flatten(), dense([[1, -1]], [1.01]))
    assert one(model, [0.0, 1.0], 1, 0.5).status == "certified"


def preprocess_in_place(x):
    x[:, 0] = (x[:, 0] - 0.4) / 0.3
    x[:, 1].mul_(-2).sub_(torch.tensor([0.1]), alpha=-3)
    x[:, :, 0] = 0.25
    return x


def changed_through_a_view(x):
    x = x - 0.5
    flat = x.flatten(1)
    x[:, 1:, ::2].relu_()
    return flat.view_as(x)


def residual(x, conv):
    out = conv(x)
    out += x
    return F.relu(out, inplace=True)


def hooked():
    conv = nn.Conv2d(2, 2, 1)
    conv.register_forward_pre_hook(lambda module, args: 1 - args[0])
    conv.register_forward_hook(lambda module, args, output: -3 * output.relu())
    return conv


def batch_norm(affine):
    layer = nn.BatchNorm2d(2, affine=affine, eps=0.1)
    layer.running_mean.normal_()
    layer.running_var.uniform_(0.1, 2)
    for parameter in layer.parameters():
        parameter.data.normal_()
    return layer


LAYERS = {  # each keeps two channels, and takes any size
    "relu": lambda: Net(lambda x: torch.relu(x - 0.3)),
    "strided": lambda: nn.Sequential(nn.Conv2d(2, 2, 3, 2, 1), nn.ReLU(inplace=True)),
    "dilated groups": lambda: nn.Conv2d(2, 2, (3, 2), padding=2, dilation=2, groups=2, bias=False),
    "same": lambda: nn.Conv2d(2, 2, 3, padding="same", padding_mode="replicate"),
    "reflect": lambda: nn.Sequential(
        nn.ConstantPad2d(1, -0.7), nn.Conv2d(2, 2, 3, 1, 1, padding_mode="reflect")
    ),
    "transposed": lambda: nn.ConvTranspose2d(2, 2, 2),
    "max": lambda: Net(lambda x: F.max_pool2d(-x, 2, padding=1)),
    "max ceil": lambda: nn.MaxPool2d((3, 2), (2, 3), padding=1, ceil_mode=True),
    "max overlapping": lambda: nn.MaxPool2d(3, 1, padding=1),
    "max dilated": lambda: nn.Sequential(nn.ZeroPad2d(1), nn.MaxPool2d(2, 1, dilation=2)),
    "max adaptive": lambda: nn.AdaptiveMaxPool2d((4, 2)),
    "average": lambda: nn.AvgPool2d(3, 2, 1, ceil_mode=True, count_include_pad=False),
    "average divisor": lambda: nn.AvgPool2d(2, padding=1, divisor_override=-3),
    "average adaptive": lambda: nn.AdaptiveAvgPool2d((4, 2)),
    "average global": lambda: nn.AdaptiveAvgPool2d(1),
    "batch norm": lambda: batch_norm(True),
    "bare batch norm": lambda: batch_norm(False),
    "dropout": lambda: nn.Dropout2d(),
    "channels": lambda: Net(lambda x: (x[:, [1, 0]] - torch.tensor([0.5, -0.2]).view(2, 1, 1)) / -0.3),
    "moves": lambda: Net(lambda x: torch.cat([x.flip(1), x.roll(1, 2)], 3).transpose(2, 3)[:, :, 1:]),
    "in place": lambda: Net(lambda x: preprocess_in_place(x.clone())),
    "view": lambda: Net(changed_through_a_view),
    "residual": lambda: Net(residual, nn.Conv2d(2, 2, 3, padding=1)),
    "hooks": hooked,
}


def network(names, seed):
    torch.manual_seed(seed)
    image = torch.rand(1, 2, 5, 6)
    body = nn.Sequential(Net(torch.clone), *(LAYERS[name]() for name in names), nn.Flatten()).eval()
    head = nn.Linear(body(image).shape[1], 6), nn.BatchNorm1d(6), nn.ReLU(), nn.Linear(6, 3)
    return nn.Sequential(body, *head).eval(), image


def attacked_margins(model, lower, upper, label):
    """The least lead over each other class, at random corners and along gradient descents from them."""
    least = []
    for other in {0, 1, 2} - {label}:
        points, seen = torch.where(torch.rand(24, *lower.shape[1:]) < 0.5, lower, upper), []
        for step in (1, 0.5, 0.5, 0.25, 0.25, 0.1, 0):
            logits = model(points.requires_grad_())
            lead = logits[:, label] - logits[:, other]
            seen.append(lead.min().item())
            slope = torch.autograd.grad(lead.sum(), points)[0]
            points = (points.detach() - step * (upper - lower) * slope.sign()).clamp(lower, upper)
        least.append(min(seen))
    return torch.tensor(least).double()


def slack(names, seed, radius, linear=True):
    """How far the attack stays above the bounds. Below 0 they are unsound."""
    model, image = network(names, seed)
    graph, lower, upper = record(model, image), (image - radius).clamp(min=0), (image + radius).clamp(max=1)
    torch.testing.assert_close(graph(upper).float(), model(upper)[0], atol=1e-4, rtol=1e-4)
    proved = Bounds(graph, lower, upper, linear=linear).margins(seed % 3)
    return attacked_margins(model, lower, upper, seed % 3) - proved


@pytest.mark.parametrize("name", LAYERS)
def test_each_layer_is_bounded_soundly_and_tightly(name):
    assert slack([name], 0, 0.2).min() >= 0
    near = slack([name], 1, 0.001)
    assert near.min() >= 0 and near.max() < 1e-3


@given(
    st.lists(st.sampled_from(sorted(LAYERS)), min_size=2, max_size=4),
    st.integers(0, 1000),
    st.sampled_from([0, 0.003, 0.03, 0.3]),
    st.booleans(),
)
def test_no_attack_gets_below_the_bounds_of_a_random_network(names, seed, radius, linear):
    assert slack(names, seed, radius, linear).min() >= 0


def test_the_attack_exposes_unsound_bounds(monkeypatch):
    transposed = bounds._transposed
    monkeypatch.setattr(
        bounds, "_transposed", lambda node, weights: [w * 0.9 for w in transposed(node, weights)]
    )
    assert slack(["strided"], 1, 0.001).min() < 0


def test_bounds_are_the_same_row_by_row(monkeypatch):
    at_once = slack(["strided", "max"], 0, 0.1)
    monkeypatch.setattr(bounds, "COEFFICIENTS_AT_ONCE", 1)
    torch.testing.assert_close(slack(["strided", "max"], 0, 0.1), at_once)


def test_what_float32_rounds_away_is_not_certified(no_attack):
    # In real numbers the logit is x − 0.3 ≥ 0.1. In float32 a pixel between 0.4 and 0.5 is lost altogether.
    model = Net(lambda x: ((x + 2**23) - 2**23).flatten(1) - 0.3)
    assert model(torch.full((1, 1, 1, 1), 0.45)) < 0
    image = torch.full((1, 1, 1, 1), 0.7)
    assert Bounds(record(model, image), image - 0.3, image + 0.3).margins(1) < -0.3
    assert one(model, [0.7], 1, 0.3).status == "unknown"


def swallows_errors(x):
    try:
        return x.tanh()
    except Exception:
        return x


def assigns_data(x):
    x.data = x * 1.0001
    return x


def drifting():
    calls = itertools.count()
    return Net(lambda x: x + 1e-5 * next(calls))


REFUSED = [
    (nn.GELU(), "gelu"),
    (nn.ReLU6(), "hardtanh"),
    (nn.Conv2d(1, 1, 3, padding=1, padding_mode="circular"), "unsupported operation"),
    (nn.BatchNorm2d(1, track_running_stats=False), "statistics of the batch"),
    (Net(lambda x: x * x), "mul that is not linear"),
    (Net(lambda x: torch.ones(1) / (x + 1)), "div that is not linear"),
    (Net(lambda x: x.div(0.1, rounding_mode="floor") / 10), "div that is not linear"),
    (Net(lambda x: F.conv2d(x, x, padding=(0, 1))[..., :2]), "convolution that is not linear"),
    (Net(lambda x: -x if x.sum() > 5 else x), "control flow"),
    (Net(lambda x: x + 0 * x[0, 0, 0, 0].item()), "control flow"),
    (Net(lambda x: -x if x.flatten().tolist()[0] > 0.9 else x), "cannot be followed"),
    (Net(lambda x: torch.from_numpy(x.numpy())), "cannot be followed"),
    (Net(lambda x: torch.zeros(x.shape).copy_(x)), "copy_ into a tensor"),
    (Net(lambda x: x.half().float()), "float16"),
    (Net(lambda x: x.softmax(3)), "after a softmax"),
    (Net(lambda x: x.sigmoid()), "sigmoid"),
    (Net(lambda x: x + F.max_pool2d(x, 1, return_indices=True)[1]), "indices"),
    (Net(lambda x: F.dropout(x, 0.5)), "unsupported operation"),
    (Net(lambda x: x + 0 * torch.rand(1)), "random numbers"),
    (Net(lambda x: -x if random.random() > 2 else x), "random numbers"),
    (Net(swallows_errors), "tanh"),
    (Net(assigns_data), "cannot be followed"),
    (drifting(), "differ"),
    (Net(lambda x: x * math.nan), "NaN"),
    (Net(lambda x: (x * 1e38 * 4) / 1e38), "infinite"),
]


@pytest.mark.parametrize(("layer", "reason"), REFUSED)
def test_what_cannot_be_followed_is_unknown(layer, reason):
    head = nn.Flatten(), dense([[1, 1]], [100])
    assert one(nn.Sequential(*head), [0.5, 0.6], 1, 0.01).status == "certified"
    verdict = one(nn.Sequential(layer, *head), [0.5, 0.6], 1, 0.01)
    assert verdict.status == "unknown" and reason in verdict.reason


def test_an_unsupported_model_can_still_be_falsified():
    assert one(by_hand(nn.Tanh()), [0.5, 0.5], 1, 0.2).status == "falsified"
    rounded = Net(lambda x: torch.from_numpy(x.numpy().round()).flatten(1) - 0.5)
    assert one(rounded, [0.6, 0.6], 0, 0.2).status == "falsified"


def test_a_time_out_or_a_nan_input_is_unknown():
    assert one(by_hand(), [0.5, 0.5], 1, 0.01, seconds=0) == certificates.Certificate(
        "unknown", "timed out after 0 s"
    )
    assert "NaN" in one(by_hand(), [0.5, math.nan], 1, 0.01).reason


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize(
    "wrap",
    [
        torch.jit.script,
        lambda model: Net(lambda x, inner: {"logits": inner(x)}, model),
        lambda model: Net(lambda x, inner: inner(x).squeeze(), model),
        lambda model: Net(lambda x, inner: inner(x.double()), model.double()),
    ],
)
def test_other_forms_of_a_model(wrap):
    model = wrap(by_hand(nn.Sigmoid()))
    with torch.inference_mode():
        assert [one(model, [0.5, 0.5], 1, radius).status for radius in (0.09, 0.2)] == [
            "certified",
            "falsified",
        ]


def test_the_model_and_the_inputs_are_left_as_they_were():
    model, image = network(["batch norm", "dropout"], 0)
    model = nn.Sequential(Net(preprocess_in_place), model).eval()
    label = model(image.clone()).argmax(1)
    state, pixels = copy.deepcopy(model.train().state_dict()), image.clone()
    assert certify(model, image, label, 1e-4, seconds=60)[0].status == "certified"
    torch.testing.assert_close((model.state_dict(), image), (state, pixels), atol=0, rtol=0)
    assert all(part.training for part in model.modules())
    assert all(parameter.grad is None for parameter in model.parameters())


def test_the_reference_lenet5(shared, mnist):
    folder = shared / "reference"
    model = load_model(f"{folder / 'lenet5.py'}:build", folder / "lenet5-mnist.safetensors")
    inputs = torch.tensor(mnist[1].images[:3, None, :, :, 0]) / 255
    labels = torch.tensor(mnist[1].labels[:3])
    assert {each.status for each in certify(model, inputs, labels, 1 / 255, seconds=60)} == {"certified"}
    found = torch.stack([each.counterexample for each in certify(model, inputs, labels, 0.3, seconds=60)])
    assert (model(found).argmax(1) != labels).all()
    assert (found.double() - inputs).abs().max() <= 0.3 and found.min() >= 0 and found.max() <= 1


@pytest.mark.parametrize(("radius", "status"), [(0.05, "unknown"), (0.2, "falsified")])
def test_a_lone_probability_turns_at_one_half(radius, status):
    first_pixel = nn.Sequential(nn.Flatten(), dense([[1, 0]], [0]))
    inputs, labels = torch.tensor([[[[0.6, 0.6]]]]), torch.tensor([1])
    assert certify(first_pixel, inputs, labels, radius, seconds=9)[0].status == "certified"
    assert certify(first_pixel, inputs, labels, radius, seconds=9, probabilities=True)[0].status == status
