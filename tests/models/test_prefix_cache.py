"""Training from the cached output of a frozen prefix gives the model that plain training gives."""

import numpy as np
import pytest
import timm
import torch
from saved_models import COLOURS, save_text_model, text_table
from torch import nn

from adequacy.data import Examples, cache
from adequacy.data.errors import NotApplicableError
from adequacy.execution.jobs import plan_jobs
from adequacy.execution.runner import Runner
from adequacy.execution.workers import Workers
from adequacy.models import FineTuning, Preprocessing, Recipe, prefix_cache
from adequacy.models.splitting import split_model
from adequacy.models.training import train
from adequacy.mutation import Subject, instances, mutants
from adequacy.mutation.instances import predict
from adequacy.studies.packed_weights import packed, unpacked

CPU = torch.device("cpu")
RECIPE = Recipe(epochs=2, batch_size=16, learning_rate=0.01, optimiser="sgd")
PICTURES = Examples(np.random.default_rng(0).integers(0, 256, (48, 64, 64, 3), np.uint8), np.arange(48) % 3)


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("resnet")
    timm.models.save_for_hf(timm.create_model("test_resnet"), folder, safe_serialization=True)
    return str(folder)


def subject_of(network, examples=PICTURES):
    return Subject(examples, examples, network, RECIPE, network.backbone.steps)


def trained_plainly(subject, mutant, seed):
    model, steps = instances.build(subject, mutant, seed), instances.steps_of(subject, mutant, "training")
    with instances.seeded(seed + 1):
        train(model, instances.examples_of(subject, mutant, seed), RECIPE, seed, CPU, steps)
    return model


def assert_trains_alike(subject, mutant, seed=3):
    assert prefix_cache.split_for(subject.network(), subject.train, subject.preprocessing, CPU)
    quick, plain = (
        instances.train_instance(subject, mutant, seed, CPU),
        trained_plainly(subject, mutant, seed),
    )
    torch.testing.assert_close(quick.state_dict(), plain.state_dict(), atol=1e-4, rtol=1e-3)
    assert not torch.allclose(quick.head.weight, instances.build(subject, mutant, seed).head.weight)
    answers = instances.predict_instance(subject, None, quick, subject.test, CPU)
    assert answers.tolist() == predict(quick, subject.test, CPU, subject.preprocessing).tolist()


@pytest.mark.parametrize("layers", [(), ("layer4",), ("layer4.0.conv2",)])
@pytest.mark.parametrize("name", ["", "delete_data=0.3", "change_labels=0.5", "swap_channels=training"])
def test_pictures(resnet, layers, name):
    assert_trains_alike(subject_of(FineTuning(resnet, layers, 3)), mutants(name)[0] if name else None)


def test_a_cache_that_stays_on_disk(resnet, monkeypatch):
    monkeypatch.setattr(prefix_cache, "MEMORY_BYTES", 0)
    monkeypatch.setattr(prefix_cache, "ROWS_PER_PART", 20)
    subject = subject_of(FineTuning(resnet, ("layer4",), 3))
    cached = prefix_cache.from_the_cut(subject.network(), PICTURES, subject.preprocessing, CPU)[1]
    assert isinstance(cached.inputs, prefix_cache.StoredRows)
    assert_trains_alike(subject, None)


def test_past_its_limit_the_whole_network_runs(resnet, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 100)
    subject = subject_of(FineTuning(resnet, ("layer3", "layer4"), 3))
    model = subject.network()
    assert prefix_cache.from_the_cut(model, PICTURES, subject.preprocessing, CPU)[0] is model


@pytest.mark.parametrize("layers", [(), ("encoder.layer.0",)])
def test_texts(tmp_path, layers, monkeypatch):
    monkeypatch.setattr(prefix_cache, "ROWS_PER_PART", 5)  # so that the parts differ in length
    model, _ = save_text_model(tmp_path)
    model.config.hidden_dropout_prob = model.config.attention_probs_dropout_prob = 0
    model.config.save_pretrained(tmp_path)
    table = text_table(48, 1)
    texts = Examples(table.text.tolist(), table.label.map(COLOURS.index).to_numpy(int))
    assert_trains_alike(subject_of(FineTuning(str(tmp_path), layers, 3), texts), None)


def test_the_key_is_the_content_and_a_damaged_part_is_made_again(tmp_path, monkeypatch):
    """The trial sees only the first, the middle and the last row, which no edit changes."""
    monkeypatch.setenv("ADEQUACY_CACHE", str(tmp_path))
    rows = Examples(np.array([[0.0], [5.0], [0.0], [0.0], [0.0]]), [0, 1, 0, 0, 0])

    def second(input_limit=9, layer_limit=9):
        frozen = nn.Linear(1, 1, bias=False).requires_grad_(False)
        frozen.weight.fill_(1)
        model = nn.Sequential(nn.Hardtanh(-1, layer_limit), frozen, nn.Linear(1, 2))
        steps = Preprocessing(function=lambda batch: batch.clip(max=input_limit))
        return prefix_cache.from_the_cut(model, rows, steps, CPU)[1].inputs[1, 0]

    assert [second(), second(input_limit=4), second(layer_limit=3), second()] == [5, 4, 3, 5]
    parts = list((tmp_path / "prefixes").iterdir())
    assert len(parts) == 3
    for part in parts:
        part.write_bytes(part.read_bytes()[:-10])
    assert second() == 5


ROWS = Examples(np.random.default_rng(0).normal(size=(32, 4)), np.arange(32) % 2)


class Written(nn.Module):
    """`code` runs its layers."""

    def __init__(self, code):
        super().__init__()
        self.frozen, self.second = (nn.Linear(4, 4).requires_grad_(False) for _ in range(2))
        self.drop, self.hidden, self.head = nn.Dropout(), nn.Linear(4, 4), nn.Linear(4, 2)
        self.code = code

    def forward(self, rows):
        return self.code(self, rows)


@pytest.mark.parametrize(
    "code",
    [
        lambda net, x: net.head(net.hidden(net.frozen(x).relu_()).tanh()).log_softmax(1),
        lambda net, x: net.head(net.drop(net.frozen(x).view(len(x), -1))),
    ],
    ids=["functions between the layers", "dropout before the head"],
)
def test_a_users_own_network(code):
    assert_trains_alike(Subject(ROWS, ROWS, lambda: Written(code), RECIPE), None)


@pytest.mark.parametrize(
    "code",
    [
        lambda net, x: net.head(net.hidden(net.frozen(x)) + x),
        lambda net, x: net.head(net.hidden(net.second(first := net.frozen(x))) + first),
        lambda net, x: net.head(net.frozen(x) + net.hidden.bias),
    ],
    ids=["the input goes past the cut", "a frozen output does", "a weight before it trains"],
)
def test_weights_of_zero_do_not_hide_from_the_trial_what_the_tail_lacks(code):
    model = Written(code)
    nn.init.zeros_(model.head.weight)
    assert prefix_cache.from_the_cut(model, ROWS, Preprocessing(), CPU)[0] is model


def test_dropout_in_the_prefix_takes_the_plain_way_and_says_so(tmp_path):
    def network():
        frozen = nn.Sequential(nn.Linear(4, 8), nn.Dropout(), nn.Linear(8, 8)).requires_grad_(False)
        return nn.Sequential(*frozen, nn.Linear(8, 2))

    subject = Subject(ROWS, ROWS, network, RECIPE)
    (note,) = Runner(subject, plan_jobs(subject, [], 1, 2, 0), tmp_path, Workers(), "cpu").shortcuts
    assert "dropout is active in the frozen part" in note


def test_packed_weights_are_within_a_quarter_of_the_changes_deviation():
    before = {"large": torch.randn(300, 300, generator=torch.Generator().manual_seed(0))}
    after = {"large": before["large"] + 0.01 * before["large"].T, "head": torch.ones(3)}
    again = unpacked(packed(after, before), before)
    assert 0 < (again["large"] - after["large"]).abs().max() < 0.0026
    assert again["head"].tolist() == [1, 1, 1]


def test_freezing_more_or_less_moves_the_cut_by_a_block(resnet):
    subject = subject_of(FineTuning(resnet, ("layer4",), 3))

    def trained(mutant):
        names = [n for n, p in instances.build(subject, mutant, 0).named_parameters() if p.requires_grad]
        return {name.removeprefix("backbone.").partition(".")[0] for name in names}

    assert trained(*mutants("freeze=more")) == {"head"}
    assert trained(*mutants("freeze=less")) == {"head", "layer3", "layer4"}


def test_a_head_of_zeros_does_not_hide_that_the_model_pools_by_its_tokens():
    class LastToken(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.tokens, self.head = torch.nn.Embedding(9, 4).requires_grad_(False), torch.nn.Linear(4, 2)
            torch.nn.init.zeros_(self.head.weight)

        def forward(self, input_ids, attention_mask):
            return self.head(self.tokens(input_ids))[range(len(input_ids)), (input_ids > 0).sum(1) - 1]

    ids, model = torch.tensor([[1, 2, 3], [4, 5, 0], [6, 0, 0]]), LastToken()
    with pytest.raises(NotApplicableError):
        split_model(model, {"input_ids": ids, "attention_mask": (ids > 0).long()})
    assert not model.head.weight.any()
