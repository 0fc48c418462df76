"""Check that a GPU gives the CPU's traces, scores and trainings, and time tracing, `dsa` and training.

python benchmarks/gpu.py                          # CUDA; exits with 1 if a check fails
python benchmarks/gpu.py --device cpu --small     # only shows that the script works

It works offline from a checkout that is not installed, and needs no albumentations, pydantic or loky.
"""

import argparse
import copy
import importlib.util
import os
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from timing import best_times
from torch import nn
from torchvision.models import resnet18

if not (INSTALLED := importlib.util.find_spec("adequacy")):  # this checkout, whatever its folder is called
    spec = importlib.util.spec_from_file_location("adequacy", Path(__file__).parents[1] / "__init__.py")
    sys.modules["adequacy"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["adequacy"])

from adequacy.corner_cases.validity import ValidityCheck
from adequacy.data import ImageSet, InputError, Trace
from adequacy.data.examples import Examples
from adequacy.execution import run_mutants
from adequacy.models import FineTuning, Recipe, Tracer, convnet
from adequacy.models.devices import machine_fault, pick_device
from adequacy.models.training import train
from adequacy.mutation import Subject, instances
from adequacy.mutation.instances import predict
from adequacy.proxies import fit_proxies, proxy, proxy_names

CPU = torch.device("cpu")
RECIPE = Recipe(epochs=3, batch_size=32, learning_rate=0.005)
Gaps = Iterator[tuple[str, float, float]]  # what was measured, its value, and the most that it may be

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("--device", default="cuda")
parser.add_argument("--small", action="store_true", help="tiny sizes, whose times mean nothing")
arguments = parser.parse_args()
try:
    DEVICE, SMALL = pick_device(arguments.device), arguments.small
except InputError as error:
    parser.error(str(error))


def pictures(count: int, seed: int, side: int = 32) -> ImageSet:
    """Ten classes of coloured blocks, which overlap enough for a network to make mistakes."""
    random, labels = np.random.default_rng(seed), np.arange(count) % 10
    centres = np.random.default_rng(0).normal(128, 20, (10, 4, 4, 3))
    blocks = (centres[labels] + random.normal(0, 35, (count, 4, 4, 3))).clip(8, 247).astype(np.uint8)
    pixels = blocks.repeat(side // 4, 1).repeat(side // 4, 2)
    return ImageSet(pixels + random.integers(8, size=pixels.shape, dtype=np.uint8), labels)


TRAIN, TEST = pictures(400 if SMALL else 10_000, 1), pictures(100 if SMALL else 2000, 2)
PHOTOS = pictures(4, 3, 32) if SMALL else pictures(512, 3, 224)
network = partial(convnet, width=8 if SMALL else 32)


def trained(device: torch.device) -> nn.Module:
    torch.manual_seed(0)
    model = network()
    train(model, Examples.of(TRAIN), RECIPE, 0, device)
    return model.cpu()  # which also waits for the device


@cache
def traces(device: torch.device) -> tuple[Trace, Trace]:
    tracer = Tracer(original(), latent="penultimate", device=device)
    return tracer(TRAIN), tracer(TEST)


@cache
def original() -> nn.Module:
    return trained(CPU)


def relative_gap(ours: np.ndarray, reference: np.ndarray) -> float:
    return np.abs(ours - reference).max() / np.abs(reference).max()


def check_traces() -> Gaps:
    """The limit is that of the trace cache, and holds although the caller has allowed TF32."""
    torch.manual_seed(0)
    for name, model, inputs in (("convnet", original(), TEST), ("ResNet-18", resnet18(), PHOTOS)):
        reference = Tracer(model, device=CPU)(inputs)
        with torch.backends.flags(fp32_precision="tf32"):
            ours = Tracer(model, device=DEVICE)(inputs)
            yield f"{name}: caller's precision changed", torch.backends.fp32_precision != "tf32", 0
        yield f"{name}: caller's model moved", next(model.parameters()).device != CPU, 0
        yield f"{name}: logits", relative_gap(ours.logits, reference.logits), 1e-4
        yield f"{name}: features", relative_gap(ours.features, reference.features), 1e-4
        gaps = [relative_gap(ours.neurons[layer], values) for layer, values in reference.neurons.items()]
        yield f"{name}: neurons", max(gaps), 1e-4


def check_scores() -> Gaps:
    def scores(device: torch.device) -> dict[str, float | None]:
        training, test = traces(device)
        return {n: f.score(test).value for n, f in fit_proxies(proxy_names(), training, str(device)).items()}

    ours = scores(DEVICE)
    for name, reference in scores(CPU).items():
        if reference is None or ours[name] is None:
            yield f"{name}: undefined on one side only", reference != ours[name], 0
        else:  # a value on a boundary may fall to the other side, and a forecast trains heads
            loose = proxy(name).grows_with_size or name.startswith("forecast")
            yield (
                f"{name} = {reference:.4g}",
                abs(ours[name] - reference),
                1e-3 * abs(reference) + 0.01 * loose,
            )


def check_training() -> Gaps:
    test, model = Examples.of(TEST), trained(DEVICE)
    ours, on_cpu, reference = (
        predict(model, test, DEVICE),
        predict(model, test, CPU),
        traces(CPU)[1].predictions,
    )
    yield "share of predictions that differ", np.mean(ours != on_cpu), 0.005
    right, right_on_cpu = np.mean(ours == TEST.labels), np.mean(reference == TEST.labels)
    yield f"accuracy {right:.1%}, beside {right_on_cpu:.1%} on the CPU", abs(right - right_on_cpu), 0.03


def check_mutants() -> Gaps:
    """Every operator, in worker processes where they can start."""
    subject = Subject(TRAIN.take(slice(1000)), TEST, network, RECIPE)
    workers = 2 if INSTALLED and importlib.util.find_spec("loky") and not SMALL else 0
    options = {"mutants": "weight_fuzz=0.6" if SMALL else "all", "instances": 1, "originals": 2}
    with tempfile.TemporaryDirectory() as out:
        table = run_mutants(subject, out, **options, workers=workers, device=str(DEVICE))
    yield f"failed mutants, of {len(table.mutants)}", len(table.with_status("failed")), 0


def frozen_network() -> nn.Module:
    model = copy.deepcopy(original()).requires_grad_(False).eval()
    head = nn.Linear(model[-1].in_features, 10)
    return nn.Sequential(_Frozen(*model[:-1]), head)


class _Frozen(nn.Sequential):
    def train(self, mode: bool = True) -> "_Frozen":
        return super().train(False)


def own_training(model: nn.Module, inputs: torch.Tensor, targets: torch.Tensor, seed: int) -> None:
    optimiser = torch.optim.SGD([each for each in model.parameters() if each.requires_grad], 0.05)
    for rows in torch.arange(len(inputs)).split(50):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(inputs[rows]), targets[rows]).backward()
        optimiser.step()


def pretrained_subjects(folder: Path) -> Iterator[tuple[str, Subject]]:
    """They are built here with random weights, so that nothing is downloaded."""
    if not (importlib.util.find_spec("timm") and importlib.util.find_spec("transformers")):
        print("skip  pretrained models, which need timm and transformers")
        return
    import timm

    torch.manual_seed(0)
    timm.models.save_for_hf(timm.create_model("test_resnet"), folder / "resnet", safe_serialization=True)
    recipe = Recipe(epochs=1, batch_size=32, learning_rate=0.01, optimiser="sgd")
    for name, layers in (("head", ()), ("last block", ("layer4",))):
        network = FineTuning(str(folder / "resnet"), layers, 10)
        yield f"timm's ResNet, {name}", Subject(TRAIN.take(slice(100)), TEST, network, recipe)
    if SMALL:  # importing transformers takes seconds
        return
    import transformers

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"abcdefghij"]
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.BertConfig(
        vocab_size=len(words), hidden_dropout_prob=0, attention_probs_dropout_prob=0, **sizes
    )
    transformers.BertModel(config).save_pretrained(folder / "bert")
    transformers.BertTokenizer({word: n for n, word in enumerate(words)}).save_pretrained(folder / "bert")
    texts = Examples([" ".join(words[5 + n % 10] * (1 + n % 7)) for n in range(200)], np.arange(200) % 10)
    for name, layers in (("head", ()), ("last layer", ("encoder.layer.1",))):
        yield f"BERT, {name}", Subject(texts, texts, FineTuning(str(folder / "bert"), layers, 10), recipe)


def check_frozen_models() -> Gaps:
    """None of these has dropout, so a seed trains the same model on both devices."""
    some = TRAIN.take(slice(200))
    subjects = {
        "frozen layers": Subject(some, TEST, frozen_network, RECIPE),
        "own training function": Subject(some, TEST, frozen_network, own_training),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, subject in (subjects | dict(pretrained_subjects(Path(folder)))).items():
            ours, reference = (instances.train_instance(subject, None, 2, on) for on in (DEVICE, CPU))
            before, after, there = map(trained_weights, (instances.build(subject, None, 2), reference, ours))
            gap = float((there - after).norm() / (after - before).norm())
            yield f"{name}: weights, as a share of their change", gap, 0.1
            cached = instances.predict_instance(subject, None, ours, subject.test, DEVICE)
            plain = predict(ours, subject.test, CPU, subject.preprocessing)
            yield f"{name}: share of predictions that differ", np.mean(cached != plain), 0.02


def trained_weights(model: nn.Module) -> torch.Tensor:
    return torch.cat([each.detach().cpu().flatten() for each in model.parameters() if each.requires_grad])


def check_memory() -> Gaps:
    try:
        torch.empty(2**50, device=DEVICE)
    except RuntimeError as error:
        yield "a lack of memory goes unrecognised", machine_fault(error) is None, 0


def check_validity() -> Gaps:
    if not importlib.util.find_spec("albumentations"):
        print("skip  the validity check, which needs albumentations")
        return
    check = ValidityCheck.fit(TRAIN, DEVICE)
    noise = np.random.default_rng(0).integers(256, size=TEST.images.shape, dtype=np.uint8)
    yield "share of clean images rejected", 1 - np.mean(check(TEST).passed), 0.2
    yield "share of noise accepted", np.mean(check(ImageSet(noise, TEST.labels)).passed), 0.05


def time_all() -> Gaps:
    random, model = np.random.default_rng(0), resnet18()
    centres = random.normal(size=(10, 128))

    def vectors(count: int) -> Trace:
        labels = np.arange(count) % 10
        return Trace(np.eye(10)[labels], labels, centres[labels] + random.normal(size=(count, 128)))

    training, test = (vectors(count // 100 if SMALL else count) for count in (50_000, 10_000))
    jobs = {
        f"tracing {len(PHOTOS)} photos with ResNet-18": lambda device: Tracer(model, device=device)(PHOTOS),
        f"dsa, {len(test):,} × {len(training):,} vectors of 128": (
            lambda device: proxy("dsa").fit(training, str(device)).score(test)
        ),
        f"training on {len(TRAIN):,} images for {RECIPE.epochs} epochs": trained,
    }
    for name, job in jobs.items():
        ours, reference = best_times(partial(job, DEVICE), partial(job, CPU), repeats=1 if SMALL else 2)
        print(f"time  {name}: {ours:.2f} s, CPU {reference:.2f} s, ratio {reference / ours:.1f}", flush=True)
    yield from ()


def passes(step: Callable[[], Gaps]) -> bool:
    """A step that raises does not keep the others from running."""
    passed = True
    try:
        for name, value, most in step():
            passed &= (within := bool(value <= most))
            print(f"{'ok' if within else 'FAIL':6}{name}: {value:.2g} (at most {most:.2g})", flush=True)
    except Exception:
        print(f"FAIL  {step.__name__}\n{traceback.format_exc()}", flush=True)
        return False
    return passed


card = torch.cuda.get_device_name(DEVICE) if DEVICE.type == "cuda" else DEVICE
print(f"{card}, beside {torch.get_num_threads()} CPU threads, with torch {torch.__version__}")
steps = [check_traces, check_scores, check_training, time_all, check_mutants, check_frozen_models]
steps += [check_memory, check_validity]
with tempfile.TemporaryDirectory() as os.environ["ADEQUACY_CACHE"]:
    results = [passes(step) for step in steps]
sys.exit(not all(results))
