"""Each kind of saved model is assessed as it is, and gives the answers that its own library gives."""

import json

import numpy as np
import pandas as pd
import pytest
import timm
import torch
import transformers
from PIL import Image
from safetensors.torch import save_file
from saved_models import save_text_model, text_table
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from torch import nn

from adequacy import assess
from adequacy.data import InputError, open_set
from adequacy.models import FineTuning, Tracer, load_model
from adequacy.models.embeddings import Embedding

TRAIN, TEST = text_table(200, 1), text_table(100, 2)
PHOTOS = [
    Image.fromarray(np.random.default_rng(n).integers(256, size=(40, 30 + n, 3), dtype="u1"))
    for n in range(5)
]
VIT = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return (folder := tmp_path_factory.mktemp("bert")), *save_text_model(folder)


def traced(model, inputs=PHOTOS, **options):
    found = open_set((list(inputs), [0] * len(inputs)))
    return Tracer(model, like=found, **options)(found)


def test_a_text_model_from_the_command_line(bert, adequacy, tmp_path):
    TRAIN.to_csv("train.csv")
    TEST.to_json("test.jsonl", orient="records", lines=True)
    result = adequacy("assess", "--model", bert[0], "--train", "train.csv", "--test", "test.jsonl", "--json")
    own = transformers.pipeline("text-classification", str(bert[0]))(TEST.text.tolist())
    found = json.loads(result.out)["sets"][0]
    assert found["accuracy"] == (TEST.label == [each["label"] for each in own]).mean() > 0.8
    # A forecast that declines gives only its range.
    assert all(score["value"] is not None or score["interval"] for score in found["proxies"].values())


def test_padding_does_not_change_a_trace(bert):
    together, apart = (traced(bert[0], TEST.text[:12], batch_size=size) for size in (12, 1))
    np.testing.assert_allclose(together.neurons["gelu1"], apart.neurons["gelu1"], atol=1e-5)


def test_an_image_model_with_its_processor_and_renamed_weights(tmp_path):
    config = transformers.ViTConfig(image_size=16, patch_size=8, id2label={0: "cat", 1: "dog"}, **VIT)
    model = transformers.ViTForImageClassification(config).eval()
    processor = transformers.ViTImageProcessor(size={"height": 16, "width": 16})
    model.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    wanted = model(**processor(PHOTOS, return_tensors="pt")).logits.detach()
    np.testing.assert_allclose(traced(tmp_path).logits, wanted, atol=1e-5)
    assert Tracer(tmp_path).class_names == ("cat", "dog")
    (tmp_path / "net.py").write_text(
        "import transformers as t\n"
        f"def build(): return t.ViTForImageClassification(t.ViTConfig.from_pretrained({str(tmp_path)!r}))"
    )
    again = load_model(f"{tmp_path}/net.py:build", tmp_path / "model.safetensors").state_dict()
    assert all(torch.equal(value, again[name]) for name, value in model.state_dict().items())


def test_a_timm_folder(tmp_path):
    model = timm.create_model("test_resnet", num_classes=3).eval()
    timm.models.save_for_hf(model, tmp_path, {"label_names": ["a", "b", "c"]}, safe_serialization=True)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    wanted = model(torch.stack([transform(photo) for photo in PHOTOS])).detach()
    np.testing.assert_allclose(traced(tmp_path).logits, wanted, atol=1e-5)
    assert Tracer(tmp_path).class_names == ("a", "b", "c")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "mine", "auto_map": {"AutoConfig": "mine.Config"}}, "needs remote code"),
        ({"architectures": ["BertModel"]}, "no head that classifies"),
        ({"problem_type": "multi_label_classification"}, "Several labels"),
        ({"problem_type": "regression"}, "is a regression model"),
        ({"num_hidden_layers": 2}, "lacks the weights"),
        ({}, "has no tokenizer"),
    ],
)
def test_a_folder_that_will_not_do_names_the_cause(bert, tmp_path, changes, message):
    bert[1].save_pretrained(tmp_path)
    config = tmp_path / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))
    with pytest.raises(InputError, match=message):
        load_model(tmp_path)


def test_onnx_with_a_softmax_and_weights_behind_a_link(digits, digits_model, tmp_path):
    served = nn.Sequential(digits_model, nn.Softmax(1)).eval()
    torch.onnx.export(served, (torch.zeros(4, 1, 28, 28),), tmp_path / "net.onnx", verbose=False)
    (tmp_path / "blobs").mkdir()
    (tmp_path / "net.onnx.data").symlink_to((tmp_path / "net.onnx.data").rename(tmp_path / "blobs/0"))
    found, wanted = (Tracer(model)(digits[1]) for model in (tmp_path / "net.onnx", digits_model))
    np.testing.assert_allclose(found.logits, wanted.logits, atol=1e-4)
    np.testing.assert_allclose(found.features, wanted.features, atol=1e-4)
    scores = assess(tmp_path / "net.onnx", *digits, proxies=["forecast_classes", "nc"]).sets[0].proxies
    assert 0.5 < scores["forecast_classes"].value <= 1
    assert "does not show its neurons" in scores["nc"].reason


def test_a_text_model_as_onnx(bert, tmp_path):
    _, model, tokenizer = bert
    model.config.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    batch = dict(tokenizer(TEST.text[:3].tolist(), padding=True, return_tensors="pt"))
    shapes = {name: {0: "texts", 1: "tokens"} for name in batch}
    torch.onnx.export(model, (), tmp_path / "model.onnx", kwargs=batch, dynamic_shapes=shapes, verbose=False)
    found, wanted = (traced(each, TEST.text) for each in (tmp_path / "model.onnx", bert[0]))
    np.testing.assert_allclose(found.logits, wanted.logits, atol=1e-4)
    np.testing.assert_allclose(found.features, wanted.features, atol=1e-4)


def test_pipelines_on_a_table_and_on_texts():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.normal(size=400), "job": rng.choice(["a", "b"], 400), "id": range(400)})
    table["grade"] = np.where(table.age + (table.job == "a") + rng.normal(size=400) > 0.5, 7, 3)
    train, test = table[:300], table[300:]
    columns = make_column_transformer((OneHotEncoder(), ["job"]), remainder="passthrough")
    forest = make_pipeline(columns, RandomForestClassifier(20, random_state=0)).fit(
        train[["job", "age"]], train.grade
    )
    result = assess(forest, train, test, label_column="grade")
    assert result.sets[0].accuracy == forest.score(test[["job", "age"]], test.grade)
    assert result.class_names == ["3", "7"]
    assert any("stand in for logits" in note for note in result.notes)

    words = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(TRAIN.text, TRAIN.label)
    result = assess(words, (TRAIN.text, TRAIN.label), (TEST.text, TEST.label))
    assert result.sets[0].accuracy == words.score(TEST.text, TEST.label)
    assert result.sets[0].proxies["forecast_classes"].value > 0.5


TINY = {"vocab_size": 14, **VIT, "initializer_range": 1.0}


@pytest.mark.parametrize(
    "config",
    [
        transformers.GPT2Config(n_positions=8, pad_token_id=4, bos_token_id=2, eos_token_id=3, **TINY),
        transformers.LongformerConfig(max_position_embeddings=10, attention_window=4, **TINY),
    ],
)
def test_texts_are_padded_and_cut_as_the_model_needs(bert, config, tmp_path):
    model = transformers.AutoModelForSequenceClassification.from_config(config).eval()
    model.save_pretrained(tmp_path)
    transformers.AutoTokenizer.from_pretrained(bert[0], padding_side="left").save_pretrained(tmp_path)
    alone = [bert[2](text, truncation=True, max_length=8, return_tensors="pt") for text in TEST.text[:9]]
    wanted = torch.cat([model(**tokens).logits.detach() for tokens in alone])
    tracer = Tracer(tmp_path)  # which would take one text at a time, if padding changed the answers
    found = tracer.predictor.predict(open_set((list(TEST.text[:9]), [0] * 9)))
    np.testing.assert_allclose(found.scores, wanted, atol=1e-3)


def test_a_colour_model_without_its_processor_needs_the_callers_steps(tmp_path):
    config = transformers.ViTConfig(image_size=16, patch_size=8, id2label={0: "odd"}, **VIT)
    transformers.ViTForImageClassification(config).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="has no image processor"):
        Tracer(tmp_path)
    assert Tracer(tmp_path, mean=0.5, std=0.5).class_names == ("not odd", "odd")


def test_a_backbone_has_its_processors_settings_its_width_and_all_its_weights(tmp_path):
    sizes = {"image_size": 32, "hidden_sizes": [16] * 3, "neck_hidden_sizes": [8] * 6 + [24]}
    model = transformers.MobileViTModel(transformers.MobileViTConfig(**sizes))
    for name in ("whole", "holed"):
        kept = {
            key: value for key, value in model.state_dict().items() if name == "whole" or "stem" not in key
        }
        model.save_pretrained(tmp_path / name, state_dict=kept)
        transformers.MobileViTImageProcessor().save_pretrained(tmp_path / name)  # BGR, not normalised
    verbosity = transformers.logging.get_verbosity()
    backbone = FineTuning(str(tmp_path / "whole")).backbone
    assert (backbone.steps.mean, backbone.steps.std, backbone.steps.bgr) == ([0] * 3, [1] * 3, True)
    assert backbone.width == 24 and transformers.logging.get_verbosity() == verbosity
    with pytest.raises(InputError, match="lacks the weights 'conv_stem"):
        FineTuning(str(tmp_path / "holed"))()


@pytest.mark.parametrize(("mode", "place"), [("cls_token", 0), ("lasttoken", -1)])
def test_an_embedding_pools_as_its_files_say(bert, tmp_path, mode, place):
    config = transformers.T5Config(vocab_size=14, d_model=16, d_ff=16, d_kv=8, num_layers=1, num_heads=2)
    (model := transformers.T5EncoderModel(config).eval()).save_pretrained(tmp_path)
    bert[2].save_pretrained(tmp_path)
    dense = {"in_features": 16, "out_features": 3, "bias": False, "activation_function": "torch.nn.Tanh"}
    parts = {"Pooling": {f"pooling_mode_{mode}": True, "pooling_mode_mean_tokens": False}, "Dense": dense}
    for name, settings in parts.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "config.json").write_text(json.dumps(settings))
    save_file({"linear.weight": (weight := torch.randn(3, 16) / 4)}, tmp_path / "Dense/model.safetensors")
    (tmp_path / "modules.json").write_text(json.dumps([{"path": n, "type": f"models.{n}"} for n in parts]))
    texts = list(TEST.text[:5])
    states = [model(bert[2](text, return_tensors="pt").input_ids)[0][0, place].detach() for text in texts]
    found = Embedding(str(tmp_path), "text", "cpu").vectors(texts)
    np.testing.assert_allclose(
        found, (torch.stack(states) @ weight.T).tanh(), atol=0.05
    )  # it may be bfloat16


def test_an_embedding_without_a_class_token_takes_the_mean(tmp_path):
    config = transformers.SwinConfig(image_size=16, embed_dim=8, depths=[1], num_heads=[2], window_size=2)
    (model := transformers.SwinModel(config).eval()).save_pretrained(tmp_path)
    processor = transformers.ViTImageProcessor(size={"height": 16, "width": 16})
    processor.save_pretrained(tmp_path)
    pictures = [np.asarray(photo)[:16, :16] for photo in PHOTOS]
    wanted = model(**processor(pictures, return_tensors="pt")).pooler_output.detach()
    np.testing.assert_allclose(Embedding(str(tmp_path), "image", "cpu").vectors(pictures), wanted, atol=0.03)
