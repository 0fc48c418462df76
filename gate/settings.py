"""The gate's TOML file. No limit may be set so that its check cannot fail."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, StringConstraints, create_model

from ..corner_cases.corruptions import name_of
from ..data import InputError
from ..models import Recipe
from ..proxies import proxy
from ..studies.settings_file import RECIPE_KEYS, STRICT, code_beside, path_beside, read_toml, set_beside

Floor = Annotated[float, Field(gt=0, le=1)]
Ceiling = Annotated[float, Field(ge=0, lt=1)]
Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
MutantName = Literal[
    "skip_normalisation", "swap_channels", "blank_channel", "shift_crop", "dropout_on", "shuffle_labels"
]
SIGNED_PROXIES = ("lsa", "gd")


class _Table(BaseModel):
    model_config = STRICT


class Artifact(_Table):
    onnx: Text | None = None
    model: Text | None = None
    weights: Text | None = None
    returns: Literal["logits", "probabilities"] = "logits"
    output: Text | None = None
    features: Text | None = None
    batch_size: Count = 64


class PreprocessingTable(_Table):
    function: Text | None = None
    crop: Count | None = None
    channels: Literal["rgb", "bgr"] = "rgb"
    divide_by: Positive = 255.0
    mean: float | Annotated[list[float], Field(min_length=1)] = 0.0
    std: Positive | Annotated[list[Positive], Field(min_length=1)] = 1.0
    layout: Literal["nchw", "nhwc"] = "nchw"


class Repeatability(_Table):
    runs: Annotated[int, Field(ge=2, le=100)] = 2
    tolerance: Ceiling = 1e-5
    samples: Annotated[int, Field(ge=1, le=1000)] = 1
    flake_budget: Ceiling = 0


class Relations(_Table):
    version: Count
    corruption: str = ""  # by default, the relation's name
    severity: Annotated[int, Field(ge=1, le=5)]
    max_distance: Ceiling
    min_share: Floor


class Slices(_Table):
    columns: list[str] = Field(default_factory=list)
    min_count: Count = 30
    fail_small_groups: bool = False
    min_accuracy: Floor | None = None
    max_drop: Ceiling | None = None


class Compare(_Table):
    columns: list[str] = Field(default_factory=list)
    groups: Text | None = None
    retrained: bool = True
    max_smallest_drop: Annotated[float, Field(gt=0, lt=1)] | None = None


class Fairness(_Table):
    columns: Annotated[list[str], Field(min_length=1)]
    positive_class: int | str
    min_count: Count = 30
    fail_small_groups: bool = False
    max_parity_gap: Ceiling | None = None
    max_odds_gap: Ceiling | None = None
    max_calibration_error: Ceiling | None = None
    max_increase: Ceiling | None = None


_Recipe = create_model("_Recipe", __config__=STRICT, **RECIPE_KEYS)


class Mutants(_Table):
    min_score: Floor
    require: list[MutantName] = Field(default_factory=list)


class Certificates(_Table):
    radius: Annotated[float, Field(gt=0, lt=1)]
    min_share: Floor
    inputs: Count = 100
    seconds: Positive = 10


class Settings(_Table):
    test: Text
    train: Text | None = None
    baseline: Text | None = None
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    artifact: Artifact
    preprocessing: PreprocessingTable = PreprocessingTable()
    repeatability: Repeatability = Repeatability()
    relations: dict[str, Relations] = Field(default_factory=dict)
    retired: dict[str, Text] = Field(default_factory=dict)
    compare: Compare | None = None
    slices: Slices | None = None
    fairness: Fairness | None = None
    mutants: Mutants | None = None
    recipe: _Recipe | None = None  # pyright: ignore[reportInvalidTypeForm]
    certificates: Certificates | None = None
    adequacy: dict[str, float] = Field(default_factory=dict)


def read_settings(path: Path) -> Settings:
    """The checked settings. Their paths, which the file gives relative to itself, are ready to open."""
    settings: Settings = read_toml(path, Settings)
    try:
        _check_names(settings)
        _check_combinations(settings)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    artifact = settings.artifact
    for table, key in ((artifact, "onnx"), (artifact, "weights"), (settings, "baseline")):
        if given := getattr(table, key):
            setattr(table, key, str(path_beside(path, given)))
    for table, key in ((artifact, "model"), (settings.preprocessing, "function")):
        if given := getattr(table, key):
            setattr(table, key, code_beside(given, path))
    for key in ("train", "test"):
        if given := getattr(settings, key):
            setattr(settings, key, set_beside(given, path))
    return settings


def _check_names(settings: Settings) -> None:
    for name, relation in settings.relations.items():
        relation.corruption = name_of(relation.corruption or name)
        if name in settings.retired:
            raise InputError(f"The relation {name} is both in force and under [retired].")
    for name, floor in settings.adequacy.items():
        if proxy(name).name not in SIGNED_PROXIES and floor <= 0:
            raise InputError(f"adequacy.{name} is never below 0, so a floor of {floor:g} could not fail.")
    if settings.recipe:
        Recipe(**settings.recipe.model_dump()).loss_name(regression=False)


def _check_combinations(settings: Settings) -> None:
    artifact, slices, fairness = settings.artifact, settings.slices, settings.fairness
    compares = (slices and slices.max_drop is not None) or (fairness and fairness.max_increase is not None)
    given = (bool(artifact.onnx), bool(artifact.model), bool(artifact.weights))
    faults = {
        "[artifact] takes either onnx, or model and weights.": (
            given not in ((True, False, False), (False, True, True))
        ),
        "artifact.output names an output of an ONNX file.": artifact.output and not artifact.onnx,
        "preprocessing.function does all of the preprocessing, so it takes no other key.": (
            settings.preprocessing.function and len(settings.preprocessing.model_fields_set) > 1
        ),
        "repeatability.flake_budget is for a stochastic model, so it needs samples above 1.": (
            settings.repeatability.flake_budget and settings.repeatability.samples == 1
        ),
        "[slices] could not fail. Give it min_accuracy or max_drop.": (
            slices and slices.min_accuracy is None and slices.max_drop is None
        ),
        "[fairness] could not fail. Give it max_parity_gap, max_odds_gap, max_calibration_error or "
        "max_increase.": fairness and not any(key.startswith("max_") for key in fairness.model_fields_set),
        "max_drop and max_increase need the key baseline.": compares and not settings.baseline,
        "[compare] needs the key baseline.": settings.compare and not settings.baseline,
        "[adequacy] and [recipe] need the key train.": (
            (settings.adequacy or settings.recipe) and not settings.train
        ),
        "[recipe] is for a mutant, so it needs [mutants].": settings.recipe and not settings.mutants,
        "[adequacy] names no proxy.": "adequacy" in settings.model_fields_set and not settings.adequacy,
    }
    if found := [message for message, present in faults.items() if present]:
        raise InputError(" ".join(found))
