import hashlib

import numpy as np
import pytest
import torch
from scipy.special import softmax
from torchvision.transforms import functional

from adequacy.data import ImageSet, InputError
from adequacy.gate.artifact import load_pipeline, load_served
from adequacy.gate.checks.adequacy import traces
from adequacy.gate.settings import read_settings
from adequacy.models import Preprocessing

RAW = {"crop": 4, "divide_by": 1, "layout": "nhwc"}


def pipeline(project, **tables):
    settings = read_settings(project.write(**tables))
    return load_pipeline(settings, load_served(settings), ImageSet(project.images, None))


def probabilities(project, **tables):
    return pipeline(project, **tables).outputs(ImageSet(project.images, None)).scores


@pytest.mark.parametrize(
    "tables",
    [
        lambda project: {},
        lambda project: {"artifact": project.model("softmax", returns="probabilities")},
        lambda project: {"preprocessing": {"function": "net.py:preprocess"}},
        lambda project: {"artifact": project.save_onnx()},
        lambda project: {"artifact": project.save_onnx(batch=1)},
        lambda project: {"artifact": project.save_onnx(batch=7, raw=True), "preprocessing": RAW},
    ],
)
def test_every_form_of_one_model_gives_the_same_distribution(project, tables):
    expected = softmax(12 * project.images[:, 1:5, 1:5].mean((1, 2)) / 255, axis=1)
    np.testing.assert_allclose(probabilities(project, **tables(project)), expected, rtol=1e-4)


@pytest.mark.parametrize("onnx", [False, True])
def test_the_features_are_the_input_of_the_head(project, onnx):
    artifact = project.save_onnx(batch=7) if onnx else project.model("build")
    [trace] = traces(pipeline(project, artifact=artifact), None, ImageSet(project.images, project.labels))
    np.testing.assert_allclose(trace.features, project.images[:, 1:5, 1:5].mean((1, 2)) / 255, rtol=1e-5)


def test_the_steps_match_torchvision():
    images, mean, std = torch.rand(2, 3, 9, 12), [0.1, 0.2, 0.3], [0.5, 0.6, 0.7]
    steps = Preprocessing(crop=6, bgr=True, mean=mean, std=std).of_tensor
    expected = functional.normalize(functional.center_crop(images, [6, 6]).flip(1), mean, std)
    torch.testing.assert_close(steps(images), expected)


def test_a_graph_that_wants_other_input_says_which(project):
    artifact = project.save_onnx(raw=True)
    with pytest.raises(InputError, match="divide_by = 1"):
        project.run(artifact=artifact, preprocessing={"crop": 4, "layout": "nhwc"})
    with pytest.raises(InputError, match=r"\['batch', 4, 4, 3\].*layout"):
        project.run(artifact=artifact, preprocessing={"crop": 4, "divide_by": 1})


def test_logits_and_probabilities_are_not_taken_for_each_other(project):
    with pytest.raises(InputError, match='returns = "probabilities"'):
        project.run(artifact=project.model("softmax"))
    failures = project.failures(artifact=project.model("build", returns="probabilities"))
    assert "not probabilities" in failures["outputs"]


def test_the_hash_covers_external_data(project):
    project.run(artifact=project.save_onnx(save_as_external_data=True, location="w.bin", size_threshold=0))
    content = b"".join((project.folder / name).read_bytes() for name in ("net.onnx", "w.bin"))
    assert project.result.artifact["sha256"] == hashlib.sha256(content).hexdigest()


@pytest.mark.parametrize("onnx", [False, True])
def test_a_stochastic_model_is_seeded_and_its_median_is_steadier(project, onnx):
    artifact = project.save_onnx(noise=4.0) if onnx else project.model("noisy")
    state = torch.get_rng_state()
    first, again, other = (probabilities(project, artifact=artifact, seed=seed) for seed in (0, 0, 1))
    assert np.array_equal(first, again) and not np.allclose(first, other)
    assert torch.equal(state, torch.get_rng_state())
    median = probabilities(project, artifact=artifact, repeatability={"samples": 15})
    assert (first.argmax(1) == project.labels).mean() < 0.9 < (median.argmax(1) == project.labels).mean()
