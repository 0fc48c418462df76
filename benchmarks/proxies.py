"""Time each proxy beside its peer, on MNIST's 60,000 training and 10,000 test images.

    python benchmarks/proxies.py --model lenet5.py:build --weights lenet5.safetensors

Our times are `fit` and `score`, with the interval and the per-class values, which no peer computes.
"""

import argparse
import contextlib
import io
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from dnn_tip import neuron_coverage, surprise
from sklearn.metrics import pairwise_distances_argmin_min
from timing import best_times

from adequacy.data import ImageSet, Trace, load_set
from adequacy.models import Tracer, load_model
from adequacy.proxies import proxy, proxy_names

DNN_TIP_DSA_SLICE = 200
SETS = 500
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", required=True, help="file.py:name of an MNIST classifier")
    parser.add_argument("--weights", required=True, type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    model = load_model(arguments.model, weights=arguments.weights).eval()
    images = [load_set("mnist:train"), load_set("mnist:test")]
    traces = list(map(Tracer(model, latent="penultimate"), images))
    print(f"{traces[0].latent.shape[1]}-wide latent vectors, {torch.get_num_threads()} threads\n")
    ours("gini", *traces)  # the first interval imports scipy.stats
    compare(model, images, traces, arguments.repeats)
    time_every_proxy(*traces, arguments.repeats)


if __name__ == "__main__":
    main()
