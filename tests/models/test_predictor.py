"""One model gives one answer, whichever command runs it and however its sets were loaded."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
from PIL import Image
from saved_models import save_text_model, text_table
from scipy.special import softmax
from torch import nn

from adequacy import assess
from adequacy.data import ImageSet, InputError, InputSet, load_set, open_set, save_set
from adequacy.data.input_set import PAIR_SEPARATOR
from adequacy.gate import run_gate
from adequacy.gate.baseline import read_baseline
from adequacy.models import FineTuning, Preprocessing, Recipe, Tracer
from adequacy.models.loading import load_callable, load_predictor
from adequacy.mutation import Subject
from adequacy.studies import StudySettings, run_study

NETWORKS = """
from torch import nn
def pictures(): return nn.Sequential(nn.Flatten(), nn.Linear(192, 3))
def rows(): return nn.Linear(3, 2)
"""
SMALL = {"instances": 2, "originals": 3, "sets": 8, "resamples": 10, "proxies": ("lscd",), "corruptions": ()}
QUICK = {"proxies": ["error_rate"], "corruptions": False}
MEAN, STD = (0.2, 0.5, 0.7), (0.2, 0.3, 0.4)


@pytest.fixture(autouse=True)
def networks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "nets.py").write_text(NETWORKS)


def studied(network, train, test, **more):
    """A study, and what its first original said of the test set."""
    recipe = Recipe(epochs=8, batch_size=32, learning_rate=0.05)
    data = {"train": train, "test": test, "mutants": ("change_labels=0.5",), "corner_cases": 0}
    study = run_study(
        StudySettings(name="s", network=network, recipe=recipe, **data, **SMALL, **more), "s", workers=0
    )
    return study, study.table.originals[0]


def assessed_logits(model, train, test, **options):
    assess(model, train, test, **QUICK, **options).save_traces("traces")
    return np.load(next(Path("traces").glob("*test*.npz")))["logits"]


def require_gate_gives(logits, test, settings):
    """The baseline holds the class and its probability for each input."""
    Path("gate.toml").write_text(f'baseline = "baseline.json"\n{settings}')
    assert run_gate("gate.toml", save_baseline=True).passed
    served = read_baseline(Path("baseline.json")).runs_on(test)[0].answers
    np.testing.assert_array_equal(served.classes, logits.argmax(1))
    np.testing.assert_allclose(served.confidences, softmax(logits, axis=1).max(1), atol=2e-5)


def test_a_study_assess_and_the_gate_agree_on_wide_pictures():
    rng, labels = np.random.default_rng(0), np.arange(120) % 3
    pixels = rng.integers(150, size=(2, 120, 12, 20, 3), dtype=np.uint8)
    pixels[:, np.arange(120), :, 4:16, labels] += 30
    for name, each in zip(("train.npz", "test.npz"), pixels, strict=True):
        save_set(ImageSet(each, labels), name)
    network = load_callable("nets.py:pictures")
    study, answers = studied(network, "train.npz", "test.npz", size=8, mean=MEAN, std=STD)
    model = study.original(network)
    squares = np.array([Image.fromarray(each[:, 4:16]).resize((8, 8), Image.BILINEAR) for each in pixels[1]])
    logits = model(torch.tensor((squares / 255 - MEAN) / STD).float().permute(0, 3, 1, 2)).detach().numpy()

    np.testing.assert_array_equal(answers, logits.argmax(1))
    np.testing.assert_allclose(assessed_logits(model, "train.npz", "test.npz"), logits, atol=1e-4)
    bare = network()
    bare.load_state_dict(model.state_dict())
    found = assessed_logits(bare, "train.npz", "test.npz", study=study, network=network)
    np.testing.assert_allclose(found, logits, atol=1e-4)
    safetensors.torch.save_file({k: v.contiguous() for k, v in model.state_dict().items()}, "w.safetensors")
    steps = f'preprocessing = {{ size = 8, resize = "crop", mean = {list(MEAN)}, std = {list(STD)} }}'
    artifact = 'artifact = { model = "nets.py:pictures", weights = "w.safetensors" }'
    require_gate_gives(logits, ImageSet(squares, labels), f'test = "test.npz"\n{artifact}\n{steps}')


def test_they_agree_on_texts():
    bert, tokenizer = save_text_model("bert")
    for seed, name in enumerate(("train.csv", "test.csv")):
        text_table(120, seed).to_csv(name, index=False)
    alone = [tokenizer(text, return_tensors="pt") for text in text_table(120, 1).text]

    study, answers = studied(FineTuning("bert"), "train.csv", "test.csv")
    tuned = study.original()
    logits = torch.cat([tuned(**tokens) for tokens in alone]).detach().numpy()
    np.testing.assert_array_equal(answers, logits.argmax(1))
    np.testing.assert_allclose(assessed_logits(tuned, "train.csv", "test.csv"), logits, atol=1e-4)

    logits = torch.cat([bert(**tokens).logits for tokens in alone]).detach().numpy()
    np.testing.assert_allclose(assessed_logits("bert", "train.csv", "test.csv"), logits, atol=1e-4)
    test = open_set("test.csv", tuple(bert.config.id2label.values()))
    require_gate_gives(logits, test, 'test = "test.csv"\nartifact.model = "bert"')

    pair = InputSet([f"red one{PAIR_SEPARATOR}blue two"], None, "text")
    wanted = bert(**tokenizer("red one", "blue two", return_tensors="pt")).logits.detach()
    np.testing.assert_allclose(load_predictor("bert").predict(pair).scores, wanted, atol=1e-5)


def test_they_agree_on_a_table_whose_columns_come_in_another_order():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(240, 3)).round(3), columns=["a", "b", "c"])
    rows["label"] = (rows.a > rows.b / 3).astype(int)
    rows[:120].to_csv("train.csv", index=False)
    rows[120:][["c", "label", "a", "b"]].to_csv("test.csv", index=False)
    network = load_callable("nets.py:rows")
    study, answers = studied(network, "train.csv", "test.csv")
    model = study.original(network)
    logits = model(torch.tensor(rows[120:][["a", "b", "c"]].to_numpy(np.float32))).detach().numpy()

    np.testing.assert_array_equal(answers, logits.argmax(1))
    np.testing.assert_allclose(assessed_logits(model, "train.csv", "test.csv"), logits, atol=1e-4)
    safetensors.torch.save_file(model.state_dict(), "w.safetensors")
    artifact = 'artifact = { model = "nets.py:rows", weights = "w.safetensors" }\npreprocessing.divide_by = 1'
    require_gate_gives(logits, open_set("test.csv"), f'train = "train.csv"\ntest = "test.csv"\n{artifact}')
    with pytest.raises(InputError, match="The model reads 'b'"):
        assess(model, "train.csv", rows.rename(columns={"b": "d"}), **QUICK)


def test_sets_that_were_loaded_apart_meet_by_their_class_names():
    for folder in ("train/ant", "train/bee", "train/cat", "test/bee", "test/cat"):
        Path(folder).mkdir(parents=True)
        Image.new("RGB", (8, 8), "red").save(f"{folder}/0.png")
    train, test, network = load_set("train"), load_set("test"), load_callable("nets.py:pictures")
    subject, tracer = Subject(train, test, network), Tracer(network())
    assert subject.test.targets.tolist() == subject.examples_of(test).targets.tolist() == [1, 2]
    assert [tracer(each).labels.tolist() for each in (train, test)] == [[0, 1, 2], [1, 2]]


def test_a_model_that_looks_across_its_batch_gets_one_input_at_a_time():
    class Scaled(nn.Module):
        def forward(self, rows):
            return rows / rows.abs().max() * 3

    values = np.random.default_rng(0).normal(size=(40, 2)).astype(np.float32)
    rows = pd.DataFrame(values, columns=["a", "b"]).assign(label=values.argmax(1))
    np.testing.assert_allclose(
        assessed_logits(Scaled(), None, rows), 3 * values / abs(values).max(1)[:, None], 1e-5
    )


def test_a_planted_fault_acts_before_the_transform():
    steps = Preprocessing(
        transform=lambda picture: np.float32(picture).mean((0, 1)), fault=lambda x: x[..., ::-1]
    )
    pictures = ImageSet(np.broadcast_to(np.uint8([10, 20, 30]), (2, 4, 4, 3)), None)
    assert load_predictor(nn.Identity()).prepared(steps).predict(pictures).scores[0].tolist() == [30, 20, 10]
