"""`adequacy assess`"""

import math
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

from . import options
from .outcome import Outcome

MODEL = "A Hugging Face or timm folder or name, an ONNX file, or the function that builds a PyTorch model."


def assess(
    test: Annotated[
        list[str],
        Option(metavar="SET", help="A table of predictions, a test set or its trace. Repeat it for several."),
    ],
    model: Annotated[str | None, Option(metavar="FOLDER|FILE.onnx|FILE.py:NAME", help=MODEL)] = None,
    train: Annotated[
        str | None, Option(metavar="SET", help="The training set. Most proxies need it.")
    ] = None,
    reseed: Annotated[
        list[str] | None,
        Option(
            metavar="FILE", help="A harmless retraining: its predictions, weights or model. May be repeated."
        ),
    ] = None,
    noise_from: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="A run of an earlier recipe, which lends its spread. Repeat it."),
    ] = None,
    refit: Annotated[
        int, Option(min=0, metavar="N", help="Make N reseeds, by fitting an estimator to --train again.")
    ] = 0,
    metric: options.Metric = None,
    threshold: options.Threshold = None,
    positive: options.Positive = None,
    lower_is_better: options.LowerIsBetter = False,
    groups: options.Groups = None,
    weights: options.Weights = None,
    mean: options.Mean = None,
    std: options.Std = None,
    size: Annotated[
        str | None, Option(metavar="H[xW]", help="Resize the images. Default: the training set's size.")
    ] = None,
    channels: Annotated[int | None, Option(help="1 or 3. Default: as the training set.")] = None,
    classes: options.Classes = None,
    transform: Annotated[
        str | None, Option(metavar="FILE.py:NAME", help="Turns a PIL image into the model's input.")
    ] = None,
    label_column: options.LabelColumn = None,
    text_column: options.TextColumn = None,
    prediction_column: options.PredictionColumn = None,
    score_column: options.ScoreColumn = None,
    weight_column: options.WeightColumn = None,
    id_column: options.IdColumn = None,
    latent: options.Latent = "logits",
    layers: options.Layers = None,
    features: Annotated[
        str | None, Option(metavar="LAYER", help="What the forecast reads. Default: the head's input.")
    ] = None,
    proxies: options.Proxies = None,
    subsample: Annotated[
        int | None, Option(min=1, metavar="N", help="dsa, dsc, lsa and lsc use only N training inputs.")
    ] = None,
    corruptions: Annotated[bool, Option(help="Try the model on corrupted training images.")] = True,
    corruption: Annotated[
        list[str] | None,
        Option(metavar="NAME|FILE.py:NAME", help="Try only this corruption. May be repeated."),
    ] = None,
    pool: Annotated[
        str | None, Option(metavar="SET", help="Inputs, labelled or not, to rank as additions.")
    ] = None,
    add: Annotated[int | None, Option(min=1, metavar="N", help="How many of the pool. Default: 100.")] = None,
    keep: Annotated[
        int | None, Option(min=1, metavar="N", help="Pick the N test inputs that best detect faults.")
    ] = None,
    fail_under: Annotated[
        list[str] | None,
        Option(metavar="[PROXY=]X", help="Exit with 1 if a set's value is lower. Default: detection."),
    ] = None,
    fail_over: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]X", help="Exit with 1 if a set's value is higher. Default: smallest_drop."),
    ] = None,
    cleaning: Annotated[bool, Option(help="Look for copies, shared groups and wrong labels.")] = True,
    embedding: options.Embedding = None,
    save_traces: Annotated[
        Path | None, Option(metavar="DIR", file_okay=False, help="Write each set's trace there.")
    ] = None,
    study: Annotated[
        str | None,
        Option(
            metavar="DIR",
            help="Use this study's mutants and originals. Its first original is the default model.",
        ),
    ] = None,
    device: options.Device = None,
    batch_size: Annotated[int | None, Option(min=1, help="Default: as many as suit the device.")] = None,
    details: Annotated[
        bool, Option("--details", help="Also print the proxies and the forecasts. --proxies implies it.")
    ] = False,
    out: options.Out = None,
    as_json: options.Json = False,
) -> Outcome:
    """Say whether a test set would notice a worse model, what is wrong with it, and what to add."""
    tracing = any((mean, std, size, transform, layers, features, batch_size, latent != "logits"))
    if not model and (weights or (tracing and not study)):
        raise BadParameter("These options say how to run a model, so they need --model.")
    if study and not weights and any((mean, std, size, channels, transform)):
        raise BadParameter(
            "A study's original takes pixel / 255 at the study's size. Other preprocessing needs --weights."
        )
    if corruption and not (corruptions and (model or study)):
        raise BadParameter("--corruption needs --model, and does not go with --no-corruptions.")
    if add and not pool:
        raise BadParameter("--add needs --pool, the inputs to choose from.")
    steps = {"mean": options.numbers(mean), "std": options.numbers(std), "size": options.size(size)}
    names = options.names(proxies)
    own = [name.rpartition(":")[2] for name in names or [] if ":" in name]
    floors = dict(_limit("--fail-under", text, "detection", own, metric) for text in fail_under or [])
    ceilings = dict(_limit("--fail-over", text, "smallest_drop", own, metric) for text in fail_over or [])
    if model or study:
        _check_quickly(model, weights, [train, *test, pool], names)

    from .. import assessment
    from ..assessment.results import DETECTION, FORECAST, OF_SENSITIVITY, trace_folder
    from ..data.output_folder import OutputFolder
    from ..reports import assessment as report

    runs = {"reseeds": reseed or [], "noise_from": noise_from or []}
    inputs = [train, pool, *test, *runs["reseeds"], *runs["noise_from"], classes]
    written = report.file_names(len(test), cleaning=cleaning, pool=bool(pool), keep=bool(keep))
    folder = OutputFolder(out, "assess", written, inputs) if out else None
    if save_traces:
        trace_folder(save_traces, len(test), bool(train or study), inputs)
    given: dict[str, Any] = {"train": train, **runs}
    if model or study:
        given |= _loaded(model, weights, transform, study, train, runs)
    limited = [FORECAST if name == DETECTION else name for name in floors | ceilings]
    result = assessment.assess(
        test=test,
        refit=refit,
        metric=metric,
        threshold=options.thresholds(threshold),
        positive=positive,
        lower_is_better=lower_is_better,
        groups=groups,
        proxies=names and [*names, *(name for name in limited if name not in (*OF_SENSITIVITY, *own))],
        channels=channels,
        classes=classes,
        latent=latent,
        layers=options.names(layers),
        features=features,
        subsample=subsample,
        corruptions=(corruption and options.corruptions(corruption)) or corruptions,
        cleaning=cleaning,
        embedding=embedding,
        pool=pool,
        add=add or 100,
        keep=keep,
        device=device,
        batch_size=batch_size,
        label_column=label_column,
        text_column=text_column,
        prediction_column=prediction_column,
        score_column=score_column,
        weight_column=weight_column,
        id_column=id_column,
        **steps,
        **given,
    )
    if save_traces:
        result.save_traces(save_traces)
    page = report.write(result, folder) if folder else None
    misses = result.below(floors) + result.above(ceilings)
    data = result.to_dict() | {"passed": not misses, "misses": misses}
    return Outcome(data, lambda: report.show(result, page, misses, details or bool(names)), passed=not misses)


def _check_quickly(
    model: str | None,
    weights: Path | None,
    sets: list[str | None],
    proxies: list[str] | None,
) -> None:
    """Refuse what can be refused before torch is imported, which takes seconds."""
    from ..data.sources import check_source
    from ..data.user_names import split_code
    from ..models import check_model

    if model:
        check_model(model, weights)
    for source in filter(None, sets):
        check_source(source)
    for name in proxies or []:
        from ..proxies.registry import as_proxy

        split_code(name) if ":" in name else as_proxy(name)


def _loaded(
    model: str | None,
    weights: Path | None,
    transform: str | None,
    study: str | None,
    train: str | None,
    runs: dict[str, list[str]],
) -> dict[str, Any]:
    """The arguments of `assess` that name models or code."""
    from ..assessment.reseeds import is_answers
    from ..models import load_model
    from ..models.loading import load_callable, load_transform
    from ..studies import load_study

    def retrained(source: str) -> Any:
        if is_answers(source):
            return source
        return load_model(model, source) if model and weights else load_model(source)

    given: dict[str, Any] = {role: list(map(retrained, sources)) for role, sources in runs.items()}
    given["transform"] = load_transform(transform) if transform else None
    if study:
        loaded, network = load_study(study), load_callable(model) if model else None
        given |= {"study": loaded, "network": network, "train": train or loaded.train_set()}
        if not weights:
            return given | {"model": loaded.original(network)}
    return given | {"model": load_model(model or "", weights)}


def _limit(flag: str, text: str, default: str, own: list[str], metric: str | None) -> tuple[str, float]:
    from ..assessment.results import DETECTION, OF_SENSITIVITY
    from ..decisions.metrics import find_metric
    from ..proxies import proxy

    name, _, number = (part.strip() for part in text.rpartition("="))
    name = name if name in own else name.lower() or default
    try:
        limit = float(number)
    except ValueError:
        limit = math.nan
    if name in OF_SENSITIVITY and find_metric(metric).in_points and not 0 < limit < 1:
        raise BadParameter(
            f"{flag} takes {name} as a share, such as {name}=0.02 for two points, not {text!r}."
        )
    if not math.isfinite(limit):
        raise BadParameter(f"{flag} takes a number such as 0.6, or one such as lscd=8, not {text!r}.")
    return name if name in (*OF_SENSITIVITY, DETECTION, *own) else proxy(name).name, limit
