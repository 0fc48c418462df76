"""`adequacy assess`"""

from typing import Annotated

from typer import BadParameter, Option

from . import options
from .outcome import Outcome


def assess(
    test: Annotated[list[str], Option(metavar="SET", help="A test set. Repeat it to compare several.")],
    model: Annotated[str | None, options.MODEL] = None,
    train: Annotated[str | None, options.TRAIN] = None,
    weights: options.Weights = None,
    mean: options.Mean = None,
    std: options.Std = None,
    latent: options.Latent = "logits",
    layers: options.Layers = None,
    proxies: Annotated[str | None, Option(metavar="A,B", help="Default: all of them.")] = None,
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
    """Score test sets by every proxy, without training a mutant."""
    from .. import studies
    from ..models import load_model
    from ..models.loading import load_callable
    from ..reports import assessment as report

    if not (study or (model and train)) or (weights and not model):
        raise BadParameter("Give --model and --train. Only --study can stand in for them.")
    loaded = studies.load_study(study) if study else None
    network = load_callable(model) if loaded and model else None
    result = studies.assess(
        loaded.original(network) if loaded and not weights else load_model(model or "", weights),
        train or (loaded.train_set() if loaded else ""),
        test,
        proxies=options.names(proxies),
        mean=options.numbers(mean),
        std=options.numbers(std),
        latent=latent,
        layers=options.names(layers),
        device=device,
        study=loaded,
        network=network,
    )
    page = report.write(result, out) if out else None
    return Outcome(result.to_dict(), lambda: report.show(result, page))
