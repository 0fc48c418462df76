"""Options that several commands share."""

import re
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

SET_HELP = "It is a built-in set (mnist:test), class folders, or an .npz, Parquet or CSV file."


Model = Annotated[str, Option(metavar="FILE.py:NAME", help="The function or class that builds the model.")]
Weights = Annotated[Path | None, Option(help="A .safetensors file or a PyTorch state dict.")]
Train = Annotated[str, Option(metavar="SET", help=f"The training set. {SET_HELP}")]
Mean = Annotated[str | None, Option(metavar="M[,M,M]", help="Subtracted from pixel / 255.")]
Std = Annotated[str | None, Option(metavar="S[,S,S]", help="Divides pixel / 255, after --mean.")]
Latent = Annotated[str, Option(metavar="LAYER", help="The latent space: logits, penultimate or a layer.")]
Layers = Annotated[
    str | None, Option(metavar="A,B", help="The layers that hold the neurons. Default: every activation.")
]
Proxies = Annotated[
    str | None, Option(metavar="A,B", help="Names, or FILE.py:NAME for your own. Default: all built-in ones.")
]
Embedding = Annotated[
    str | None,
    Option(metavar="NAME|auto", help="Download this pretrained model, to judge pictures or texts with it."),
]
Device = Annotated[str | None, Option(help="Default: CUDA where there is one, else the CPU.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]
Out = Annotated[Path | None, Option(metavar="DIR", file_okay=False, help="The folder to write into.")]
Workers = Annotated[int | None, Option(min=0, help="Local worker processes. Default: one per core.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
Metric = Annotated[
    str | None,
    Option(metavar="NAME", help="Such as f1, roc_auc, rmse, score or FILE.py:NAME. Default: accuracy."),
]
Threshold = Annotated[
    str | None, Option(metavar="T[,T]", help="The score from which an input is positive, or one a label.")
]
Positive = Annotated[str | None, Option(metavar="CLASS", help="The positive one of two classes.")]
LowerIsBetter = Annotated[bool, Option("--lower-is-better", help="The score or function is a loss.")]
Classes = Annotated[
    str | None, Option(metavar="A,B|FILE", help="The class names, in the order of the model's outputs.")
]
_column = partial(Option, metavar="COLUMN")
Groups = Annotated[str | None, _column(help="Count patients or the like. Default: found. For none, pass ''.")]
LabelColumn = Annotated[str | None, _column(help="The true classes or values.")]
TextColumn = Annotated[str | None, _column(help="The inputs' texts.")]
PredictionColumn = Annotated[str | None, _column(help="The served answers.")]
ScoreColumn = Annotated[str | None, _column(help="The positive class's score, or each input's own.")]
WeightColumn = Annotated[str | None, _column(help="What each input's own score counts for.")]
IdColumn = Annotated[str | None, _column(help="The key that pairs the rows.")]


def size(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"\s*(\d+)(?:\s*[xX×,]\s*(\d+))?\s*", text)):
        raise BadParameter(f"{text!r} is not a size such as 224 or, height first, 224x160.")
    return int(match[1]), int(match[2] or match[1])


def default_out(name: str) -> Path:
    return Path("adequacy-out", re.sub(r"[^\w-]", "_", name))


def request(command: str, given: dict[str, Any]) -> str:
    """The owner of a saved set, so that only a run with the same options replaces it."""
    from ..data.hashing import digest

    return f"{command} {digest({k: str(v) for k, v in given.items() if k not in ('out', 'as_json')})}"


def names(text: str | None) -> list[str] | None:
    return None if text is None else [part.strip() for part in text.split(",") if part.strip()]


def numbers(text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(part) for part in text.strip("[]()").split(",")]
    except ValueError:
        raise BadParameter(f"{text!r} is not one number or several with commas between them.") from None


def thresholds(text: str | None) -> float | list[float] | None:
    found = numbers(text)
    return found[0] if found and len(found) == 1 else found


def corruptions(given: list[str] | None) -> list[Any] | None:
    """Load those that are the user's own."""
    # `transforms` switches off albumentations' update check, before the user's files can import that.
    from ..corner_cases import transforms  # noqa: F401
    from ..models.loading import load_callable

    return given and [load_callable(name) if ":" in name else name for name in given]
