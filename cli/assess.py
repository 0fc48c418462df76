"""`adequacy assess`"""

from typing import Annotated

from typer import Option

from . import options
from .outcome import Outcome


def assess(
    model: options.Model,
    train: options.Train,
    test: Annotated[list[str], Option(metavar="SET", help="A test set. Repeat it to compare several.")],
    weights: options.Weights = None,
    mean: options.Mean = None,
    std: options.Std = None,
    latent: options.Latent = "logits",
    layers: options.Layers = None,
    proxies: Annotated[str | None, Option(metavar="A,B", help="Default: all of them.")] = None,
    device: options.Device = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> Outcome:
    """Score test sets by every proxy, without training a mutant."""
    from .. import studies
    from ..models import load_model
    from ..reports import assessment as report

    result = studies.assess(
        load_model(model, weights),
        train,
        test,
        proxies=options.names(proxies),
        mean=options.numbers(mean),
        std=options.numbers(std),
        latent=latent,
        layers=options.names(layers),
        device=device,
    )
    page = report.write(result, out) if out else None
    return Outcome(result.to_dict(), lambda: report.show(result, page))
