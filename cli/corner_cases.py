"""`adequacy corner-cases`"""

from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from . import options
from .outcome import Outcome


def corner_cases(
    model: options.Model,
    train: options.Train,
    seeds: Annotated[str, Option(metavar="SET", help="The images to make variants of.")],
    weights: options.Weights = None,
    count: Annotated[int, Option(min=1, help="How many corner cases to find.")] = 500,
    seed: options.Seed = 0,
    guide: Annotated[str, Option(metavar="PROXY", help="The proxy to raise, or none.")] = "lscd",
    failures_only: Annotated[
        bool, Option("--failures-only", help="Keep only what the model gets wrong.")
    ] = False,
    corruptions: Annotated[
        str | None, Option(metavar="A,B", help="Built-in names, or FILE.py:NAME. Default: all built-in ones.")
    ] = None,
    per_seed: Annotated[int, Option(min=1, help="The most corner cases from one seed image.")] = 3,
    attempts: Annotated[
        int | None, Option(min=1, help="The budget. Default: 50 per corner case, and at least 5000.")
    ] = None,
    sample: Annotated[
        int, Option(min=1, help="How many seeds measure the accuracy under each corruption and severity.")
    ] = 200,
    mean: options.Mean = None,
    std: options.Std = None,
    latent: options.Latent = "logits",
    layers: options.Layers = None,
    embedding: options.Embedding = None,
    device: options.Device = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> Outcome:
    """Show which corruptions the model is weak under, and make valid test images that trouble it."""
    owner = options.request("corner-cases", locals())
    from ..corner_cases import ValidityCheck, find_corner_cases, measure_robustness
    from ..data import load_set
    from ..data.checks import require_better_than_chance
    from ..data.output_folder import OutputFolder
    from ..data.readers.folders import refuse_class_folders
    from ..models import Tracer, load_model
    from ..reports import corner_cases as report

    if out and out.resolve() in (Path(train).resolve(), Path(seeds).resolve()):
        raise BadParameter("--out is an input folder, which would then read as the corner cases.")
    if out:
        refuse_class_folders(out)
    folder = out and OutputFolder(out, owner, report.FILES, [train, seeds])
    chosen = options.corruptions(options.names(corruptions))
    tracer = Tracer(
        load_model(model, weights),
        mean=options.numbers(mean),
        std=options.numbers(std),
        latent=latent,
        layers=options.names(layers),
        device=device,
    )
    training = tracer.numbered(load_set(train))
    tracer.predictor = tracer.predictor.checked(training)
    seed_set, train_trace = load_set(seeds, like=training), tracer(training)
    require_better_than_chance(train_trace)
    check = ValidityCheck.fit(training, device, embedding=embedding) if embedding else None
    found = find_corner_cases(
        tracer,
        training,
        seed_set,
        count=count,
        seed=seed,
        guide=None if guide == "none" else guide,
        failures_only=failures_only,
        corruptions=chosen,
        per_seed=per_seed,
        attempts=attempts,
        check=check,
        train_trace=train_trace,
    )
    robustness = measure_robustness(
        tracer, training, seed_set, sample=sample, seed=seed, corruptions=chosen, check=check
    )
    page = report.write(found, robustness, folder) if folder else None
    data = found.to_dict() | {"robustness": robustness.to_dict()}
    return Outcome(data, lambda: report.show(found, robustness, page))
