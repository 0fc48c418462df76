"""Time each proxy beside its peer, on MNIST's 60,000 training and 10,000 test images.

    python benchmarks/proxies.py --model lenet5.py:build --weights lenet5.safetensors

Or time dsa and lsa on a pretrained ResNet-18's features of width 512, which are kept in a folder. The peer of
lsa is an earlier checkout of adequacy.

    python benchmarks/proxies.py --features FOLDER --sets cifar10:train cifar10:test --earlier CHECKOUT

Our times are `fit` and `score`, with the interval and the per-class values, which no other library computes.
"""

import argparse
import contextlib
import importlib.util
import io
import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import process_time

import numpy as np
import torch
from dnn_tip import neuron_coverage, surprise
from PIL import Image
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import pairwise_distances_argmin_min
from timing import best_times

from adequacy.data import ImageSet, Trace, load_set, open_set
from adequacy.models import Preprocessing, Tracer, load_model
from adequacy.proxies import proxy, proxy_names

DNN_TIP_DSA_SLICE = 200
SETS = 500
RESNET, SIDE = "timm/resnet18.a1_in1k", 64
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
Peer = Callable[[Trace, Trace], float]


def ours(name: str, train: Trace, test: Trace) -> float | None:
    return proxy(name).fit(train).score(test).value


def scikit_learn_dsa(train: Trace, test: Trace) -> float:
    """Inputs that have the same a share the search for b, as they do in ours."""
    surprises = []
    for c in np.unique(test.predictions):
        same, others = train.latent[train.predictions == c], train.latent[train.predictions != c]
        nearest, distances = pairwise_distances_argmin_min(test.latent[test.predictions == c], same)
        asked, back = np.unique(nearest, return_inverse=True)
        surprises.append(distances / pairwise_distances_argmin_min(same[asked], others)[1][back])
    return np.concatenate(surprises).mean()


def dnn_tip_dsa(train: Trace, test: Trace) -> float:
    return surprise.DSA(train.latent, train.predictions)(test.latent, test.predictions).mean()


def dnn_tip_by_class(kind: type, power: float, train: Trace, test: Trace) -> float:
    fitted = surprise.MultiModalSA.build_by_class(train.latent, train.predictions, lambda z, _: kind(z))
    return np.mean(fitted(test.latent, test.predictions) ** power)


def dnn_tip_kmnc(train: Trace, test: Trace) -> float:
    layers = train.neurons.values()
    fitted = neuron_coverage.KMNC([each.min(0) for each in layers], [each.max(0) for each in layers], 100)
    return fitted(list(test.neurons.values()))[1].any(axis=0).mean()


def quietly(peer: Peer, train: Trace, test: Trace) -> float:
    with (
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
        warnings.catch_warnings(action="ignore"),
    ):
        return peer(train, test)


@torch.inference_mode()
def forward_pass(model: torch.nn.Module, *sets: ImageSet) -> None:
    for images in sets:
        for batch in torch.tensor(images.images).split(256):
            model(batch.permute(0, 3, 1, 2) / 255)


def compare(model: torch.nn.Module, images: list[ImageSet], wide: list[Trace], repeats: int) -> None:
    logits = [Trace(trace.logits, trace.labels) for trace in wide]
    sliced = [wide[0], wide[1].take(slice(DNN_TIP_DSA_SLICE))]
    dsa_scale = len(wide[1]) / len(sliced[1])
    mahalanobis, likelihood = (
        partial(dnn_tip_by_class, *how) for how in [(surprise.MDSA, 0.5), (surprise.LSA, 1)]
    )
    rows = [
        ("dsa", wide, "scikit-learn", partial(scikit_learn_dsa, *wide), 1, 3),
        (
            "dsa",
            wide,
            f"dnn-tip, slice × {dsa_scale:g}",
            partial(quietly, dnn_tip_dsa, *sliced),
            dsa_scale,
            200,
        ),
        ("kmnc", wide, "dnn-tip", partial(quietly, dnn_tip_kmnc, *wide), 1, 20),
        ("lsa", logits, "dnn-tip, on logits", partial(quietly, likelihood, *logits), 1, 2),
        ("mdsa", wide, "dnn-tip", partial(quietly, mahalanobis, *wide), 1, 2),
        ("lscd", wide, "forward pass", partial(forward_pass, model, *images), 1, 20),
    ]
    print(f"{'proxy':<6}{'peer':<22}{'ours s':>8}{'peer s':>9}{'ratio':>8}{'target':>8}")
    for name, traces, peer_name, peer, scale, target in rows:
        our_time, peer_time = best_times(partial(ours, name, *traces), peer, repeats=repeats)
        ratio = peer_time * scale / our_time
        print(
            f"{name:<6}{peer_name:<22}{our_time:8.3f}{peer_time * scale:9.3f}{ratio:7.1f}×{target:7}×"
            f"  {'met' if ratio >= target else 'MISSED'}"
        )


def time_every_proxy(train: Trace, test: Trace, repeats: int) -> None:
    rng = np.random.default_rng(0)
    small, large = (list(rng.integers(len(test), size=(SETS, size))) for size in (50, 1000))
    print(f"\n{'proxy':<16}{'fit and score s':>16}{'µs per set of 50':>18}{'of 1,000':>10}")
    for name in proxy_names():
        scorer = proxy(name).fit(train).on(test)
        jobs = partial(ours, name, train, test), partial(scorer, small), partial(scorer, large)
        whole, per_small, per_large = best_times(*jobs, repeats=repeats)
        print(f"{name:<16}{whole:16.3f}{per_small * 1e6 / SETS:18.0f}{per_large * 1e6 / SETS:10.0f}")


def resnet_traces(folder: Path, sets: list[str], rows: int) -> list[Trace]:
    """Of `rows` training pictures and a fifth as many test pictures. A ridge regression gives the logits."""
    files = [folder / "train.npz", folder / "test.npz"]
    if not all(map(Path.exists, files)):
        folder.mkdir(parents=True, exist_ok=True)
        steps = Preprocessing(transform=lambda picture: picture.resize((SIDE, SIDE), Image.BICUBIC))
        tracer = Tracer(RESNET, mean=MEAN, std=STD, layers=[], preprocessing=steps)
        for file, pictures, count in zip(files, map(open_set, sets), (rows, rows // 5), strict=True):
            trace = tracer(pictures, np.random.default_rng(0).permutation(len(pictures))[:count])
            np.savez(file, features=trace.features, labels=trace.labels)
    train, test = (dict(np.load(file)) for file in files)
    head = RidgeClassifier(alpha=10).fit(train["features"], train["labels"])
    return [Trace(head.decision_function(s["features"]), s["labels"], s["features"]) for s in (train, test)]


def earlier_lsa(checkout: Path) -> Peer:
    spec = importlib.util.spec_from_file_location("earlier", checkout / "__init__.py")
    sys.modules["earlier"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["earlier"])
    data, proxies = (importlib.import_module(f"earlier.{name}") for name in ("data", "proxies"))

    def lsa(*traces: Trace) -> float:
        train, test = (data.Trace(each.logits, each.labels, each.latent) for each in traces)
        return proxies.proxy("lsa").fit(train).score(test).value

    return lsa


def compare_wide(train: Trace, test: Trace, earlier: Path | None, repeats: int) -> None:
    """In CPU seconds, so run it on one thread."""
    peers = [("dsa", "scikit-learn", scikit_learn_dsa, 3)]
    if earlier:
        peers.append(("lsa", "the earlier checkout", earlier_lsa(earlier), 2))
    print(f"{len(train):,} × {len(test):,} features of width {train.latent.shape[1]}")
    for name, peer_name, peer, target in peers:
        jobs = partial(ours, name, train, test), partial(peer, train, test)
        difference = abs(jobs[0]() / jobs[1]() - 1)
        our_time, peer_time = best_times(*jobs, repeats=repeats, timer=process_time)
        print(
            f"{name}: {our_time:.2f} s, and {peer_time:.2f} s for {peer_name}: {peer_time / our_time:.2f}×, "
            f"where the target is {target}×. The values differ by {difference:.0e}."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", help="file.py:name of an MNIST classifier")
    parser.add_argument("--weights", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--features", type=Path, help="the folder that keeps ResNet-18's features")
    parser.add_argument("--sets", nargs=2, default=["cifar10:train", "cifar10:test"])
    parser.add_argument("--rows", type=int, default=50_000)
    parser.add_argument("--earlier", type=Path)
    arguments = parser.parse_args()
    if arguments.features:
        traces = resnet_traces(arguments.features, arguments.sets, arguments.rows)
        compare_wide(*traces, arguments.earlier, arguments.repeats)
        return
    if not (arguments.model and arguments.weights):
        parser.error("give --model and --weights, or --features")
    model = load_model(arguments.model, weights=arguments.weights).eval()
    images = [load_set("mnist:train"), load_set("mnist:test")]
    traces = list(map(Tracer(model, latent="penultimate"), images))
    print(f"{traces[0].latent.shape[1]}-wide latent vectors, {torch.get_num_threads()} threads\n")
    ours("gini", *traces)  # the first interval imports scipy.stats
    compare(model, images, traces, arguments.repeats)
    time_every_proxy(*traces, arguments.repeats)


if __name__ == "__main__":
    main()
