"""`adequacy assess`"""

import math
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from . import options
from .outcome import Outcome


def assess(
    test: Annotated[
        list[str], Option(metavar="SET", help="A test set or its saved trace. Repeat it to compare several.")
    ],
    model: Annotated[str | None, options.MODEL] = None,
    train: Annotated[str | None, options.TRAIN] = None,
    weights: options.Weights = None,
    mean: options.Mean = None,
    std: options.Std = None,
    size: Annotated[
        str | None, Option(metavar="H[xW]", help="Resize the images. Default: the training set's size.")
    ] = None,
    channels: Annotated[int | None, Option(help="1 or 3. Default: as the training set.")] = None,
    classes: Annotated[
        str | None, Option(metavar="A,B|FILE", help="The class names, in the order of the model's outputs.")
    ] = None,
    transform: Annotated[
        str | None, Option(metavar="FILE.py:NAME", help="Turns a PIL image into the model's input.")
    ] = None,
    latent: options.Latent = "logits",
    layers: options.Layers = None,
    features: Annotated[
        str | None, Option(metavar="LAYER", help="What the forecast reads. Default: the head's input.")
    ] = None,
    proxies: Annotated[str | None, Option(metavar="A,B", help="Default: all of them.")] = None,
    subsample: Annotated[
        int | None, Option(min=1, metavar="N", help="dsa, dsc, lsa and lsc use only N training inputs.")
    ] = None,
    corruptions: Annotated[bool, Option(help="Try the model on corrupted training images.")] = True,
    pool: Annotated[
        str | None, Option(metavar="SET", help="Inputs, labelled or not, to rank as additions.")
    ] = None,
    add: Annotated[int | None, Option(min=1, metavar="N", help="How many of the pool. Default: 100.")] = None,
    fail_under: Annotated[
        list[str] | None,
        Option(metavar="[PROXY=]X", help="Exit with 1 if a set's value is lower. Default: forecast_classes."),
    ] = None,
    save_traces: Annotated[
        Path | None, Option(metavar="DIR", file_okay=False, help="Write each set's trace there.")
    ] = None,
    study: Annotated[
        str | None,
        Option(
            metavar="DIR",
            help="Add the real scores on this study's mutants. Its original is the default model.",
        ),
    ] = None,
    device: options.Device = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> Outcome:
    """Say how good test sets are, where they are weak and what to add, without training a mutant."""
    from .. import assessment, studies
    from ..models import load_model
    from ..models.loading import load_callable, load_transform
    from ..reports import assessment as report

    if not (train or study):
        raise BadParameter("Give --train, and --model unless the sets are saved traces.")
    if not model and (
        weights or (not study and any((mean, std, size, transform, layers, features, latent != "logits")))
    ):
        raise BadParameter("These options say how to run a model, so they need --model.")
    if study and not weights and any((mean, std, size, channels, transform)):
        raise BadParameter(
            "A study's original takes pixel / 255 at the study's size. Other preprocessing needs --weights."
        )
    if add and not pool:
        raise BadParameter("--add needs --pool, the inputs to choose from.")
    floors, names = dict(map(_floor, fail_under or [])), options.names(proxies)
    loaded = studies.load_study(study) if study else None
    network = load_callable(model) if loaded and model else None
    result = assessment.assess(
        loaded.original(network) if loaded and not weights else load_model(model, weights) if model else None,
        train or (loaded.train_set() if loaded else ""),
        test,
        proxies=names and [*names, *floors],
        mean=options.numbers(mean),
        std=options.numbers(std),
        size=options.size(size),
        channels=channels,
        classes=classes,
        transform=load_transform(transform) if transform else None,
        latent=latent,
        layers=options.names(layers),
        features=features,
        subsample=subsample,
        corruptions=corruptions,
        pool=pool,
        add=add or 100,
        device=device,
        study=loaded,
        network=network,
    )
    if save_traces:
        result.save_traces(save_traces)
    page, misses = report.write(result, out) if out else None, result.below(floors)
    data = result.to_dict() | {"passed": not misses, "misses": misses}
    return Outcome(data, lambda: report.show(result, page, misses), passed=not misses)


def _floor(text: str) -> tuple[str, float]:
    from ..proxies import proxy

    name, _, number = text.lower().rpartition("=")
    name = proxy(name.strip() or "forecast_classes").name
    try:
        floor = float(number)
    except ValueError:
        floor = math.nan
    if not math.isfinite(floor):
        raise BadParameter(f"--fail-under takes a number such as 0.6, or one such as lscd=8, not {text!r}.")
    return name, floor
