"""The gate's TOML file. No limit may be set so that its check cannot fail."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, StringConstraints, create_model

from ..corner_cases.corruptions import name_of
from ..data import InputError
from ..data.toml_files import STRICT, code_beside, path_beside, read_toml, set_beside
from ..decisions.bounds import check_level
from ..decisions.metrics import find_metric
from ..models import Recipe
from ..proxies.registry import as_proxy

Floor = Annotated[float, Field(gt=0, le=1)]
Ceiling = Annotated[float, Field(ge=0, lt=1)]
Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
MutantName = Literal[
    "skip_normalisation", "swap_channels", "blank_channel", "shift_crop", "dropout_on", "shuffle_labels",
    "other_resize", "other_crop", "truncate_texts", "shift_window", "wrong_sample_rate", "disable_feature",
    "swap_columns", "skip_scaling", "invert_protected", "truncated_index", "stale_index",
]  # fmt: skip
Range = Annotated[list[float], Field(min_length=2, max_length=2)]
Pair = Annotated[list[Text], Field(min_length=2, max_length=2)]
BOUNDS = ("max_distance", "same_class", "max_fall", "max_rise", "max_rank_shift", "min_overlap")
RUN_KEYS = ("reseeds", "noise_from")
SIGNED_PROXIES = ("lsa", "gd")


class _Table(BaseModel):
    model_config = STRICT


class _Owned(_Table):
    owner: Text | None = None


class Artifact(_Table):
    onnx: Text | None = None
    model: Text | None = None
    weights: Text | None = None
    function: Text | None = None
    files: list[Text] = Field(default_factory=list)  # that the code reads through native code
    columns: list[Text] = Field(default_factory=list)
    sample_rate: Count | None = None
    returns: Literal["logits", "probabilities"] = "logits"
    output: Text | None = None
    features: Text | None = None
    batch_size: Count = 64


class PreprocessingTable(_Table):
    function: Text | None = None
    size: Count | Annotated[list[Count], Field(min_length=2, max_length=2)] | None = None  # height, width
    resize: Literal["squash", "crop"] | None = None
    crop: Count | None = None
    channels: Literal["rgb", "bgr"] = "rgb"
    divide_by: Positive = 255.0
    mean: float | Annotated[list[float], Field(min_length=1)] = 0.0
    std: Positive | Annotated[list[Positive], Field(min_length=1)] = 1.0
    layout: Literal["nchw", "nhwc"] = "nchw"


class Repeatability(_Owned):
    runs: Annotated[int, Field(ge=2, le=100)] = 2
    tolerance: Ceiling = 1e-5
    samples: Annotated[int, Field(ge=1, le=1000)] = 1
    flake_budget: Ceiling = 0
    share: Floor = 0.1


class Relations(_Owned):
    """A change to the input, a comparison of the two outputs with its bound, and the share that must hold."""

    version: Count
    corruption: str = ""  # this or `change` is by default the relation's name
    severity: Annotated[int, Field(ge=1, le=5)] | None = None
    change: str = ""
    function: Text | None = None
    pairs: Text | None = None
    content: str = ""  # a hash of the function's file, or of the pairs
    columns: list[Text] = Field(default_factory=list)
    amount: Positive | None = None
    range: Range | None = None
    equivalent: list[Pair] = Field(default_factory=list)
    why_valid: Text | None = None
    max_distance: Ceiling | None = None
    same_class: Literal[True] | None = None
    max_fall: Ceiling | None = None
    max_rise: Ceiling | None = None
    of_class: int | str | None = None
    max_rank_shift: Annotated[int, Field(ge=0)] | None = None
    min_overlap: Floor | None = None
    min_share: Floor

    @property
    def bound(self) -> str:
        return next(key for key in BOUNDS if getattr(self, key) is not None)


class Retrieval(_Table):
    k: Count = 5
    documents: Text | None = None


class _Proof(_Owned):
    version: Count = 1
    of_class: int | str
    box: dict[str, Range] = Field(default_factory=dict)  # other columns span the test set's values
    seconds: Positive = 10


class Monotonic(_Proof):
    column: Text
    direction: Literal["increasing", "decreasing"] = "increasing"


class Forbidden(_Proof):
    above: Annotated[float, Field(gt=0, lt=1)] | None = None
    below: Annotated[float, Field(gt=0, lt=1)] | None = None


class Slices(_Owned):
    columns: list[str] = Field(default_factory=list)
    min_count: Count = 30
    fail_small_groups: bool = False
    min_accuracy: Floor | None = None
    max_drop: Ceiling | None = None
    floors: dict[str, float] = Field(default_factory=dict)  # the worst value that each metric may have
    positive: int | str | None = None


class Compare(_Owned):
    columns: list[str] = Field(default_factory=list)
    groups: str | None = None
    metric: Text | None = None
    positive: int | str | None = None
    threshold: float | None = None
    lower_is_better: bool = False
    margin: Annotated[float, Field(ge=0)] = 0
    level: float = 0.05
    retrained: bool = True
    reseeds: list[Text] = Field(default_factory=list)
    noise_from: list[Text] = Field(default_factory=list)
    new_reseeds: list[Text] = Field(default_factory=list)  # refused, with the reason
    max_smallest_drop: Positive | None = None


class Fairness(_Owned):
    columns: Annotated[list[str], Field(min_length=1)]
    positive_class: int | str
    min_count: Count = 30
    fail_small_groups: bool = False
    max_parity_gap: Ceiling | None = None
    max_odds_gap: Ceiling | None = None
    max_calibration_error: Ceiling | None = None
    max_increase: Ceiling | None = None


_RECIPE_KEYS: dict[str, Any] = {field.name: (field.type, field.default) for field in fields(Recipe)}
_Recipe = create_model("_Recipe", __config__=STRICT, **_RECIPE_KEYS)


class Mutants(_Owned):
    min_score: Floor
    require: list[MutantName] = Field(default_factory=list)
    columns: Pair | None = None  # the first is disabled, and the two are swapped
    series: list[Text] = Field(default_factory=list)  # the columns of a window in time, in order


class Certificates(_Owned):
    radius: Annotated[float, Field(gt=0, lt=1)]
    min_share: Floor
    inputs: Count = 100
    seconds: Positive = 10


class Settings(_Owned):
    test: Text
    train: Text | None = None
    baseline: Text | None = None
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    classes: list[str] | None = None
    label_column: Text | None = None
    text_column: Text | None = None
    protected: list[Text] = Field(default_factory=list)
    artifact: Artifact
    retrieval: Retrieval | None = None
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
    monotonic: dict[str, Monotonic] = Field(default_factory=dict)
    forbidden: dict[str, Forbidden] = Field(default_factory=dict)
    adequacy: dict[str, float] = Field(default_factory=dict)

    @property
    def protected_columns(self) -> list[str]:
        return list(dict.fromkeys([*self.protected, *(self.fairness.columns if self.fairness else ())]))


def read_settings(path: Path) -> Settings:
    """The checked settings. Their paths, which the file gives relative to itself, are ready to open."""
    settings = read_toml(path, Settings)
    try:
        if settings.adequacy:
            settings.adequacy = {code_beside(name, path): low for name, low in settings.adequacy.items()}
        _check_names(settings)
        _check_combinations(settings)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    if settings.baseline and not settings.compare:
        settings.compare = Compare()
    for table, keys, beside in (
        (settings, ["train", "test"], set_beside),
        (settings, ["baseline"], _file_beside),
        (settings.artifact, ["onnx", "weights", "files"], _file_beside),
        (settings.artifact, ["model"], _model_beside),
        (settings.artifact, ["function"], code_beside),
        (settings.preprocessing, ["function"], code_beside),
        (settings.retrieval, ["documents"], _file_beside),
        (settings.compare, ["metric"], code_beside),
        (settings.compare, RUN_KEYS, _model_beside),
    ):
        for key in keys:
            if isinstance(given := getattr(table, key, None), list):
                setattr(table, key, [beside(each, path) for each in given])
            elif given:
                setattr(table, key, beside(given, path))
    if slices := settings.slices:
        slices.floors = {code_beside(name, path): floor for name, floor in slices.floors.items()}
    _check_metrics(settings)
    return settings


def _file_beside(file: str, settings_file: Path) -> str:
    return str(path_beside(settings_file, file))


def _model_beside(model: str, settings_file: Path) -> str:
    """A file or a folder, code, or the name of a pretrained model."""
    saved = path_beside(settings_file, model)
    return str(saved) if saved.exists() else code_beside(model, settings_file)


def _check_names(settings: Settings) -> None:
    for name, relation in settings.relations.items():
        _check_relation(name, relation, settings.retrieval)
        if name in settings.retired:
            raise InputError(f"The relation {name} is both in force and under [retired].")
    for name, floor in settings.adequacy.items():
        if (found := as_proxy(name)).is_built_in and found.name not in SIGNED_PROXIES and floor <= 0:
            raise InputError(f"adequacy.{name} is never below 0, so a floor of {floor:g} could not fail.")
    for name, region in settings.forbidden.items():
        if (region.above is None) == (region.below is None):
            raise InputError(f"forbidden.{name} takes either above or below.")
    if settings.compare:
        check_level(settings.compare.level)
    if settings.recipe:
        Recipe(**settings.recipe.model_dump()).loss_name(regression=False)


def _check_relation(name: str, relation: Relations, retrieval: Retrieval | None) -> None:
    given = [key for key in ("corruption", "change", "function", "pairs") if getattr(relation, key)]
    if relation.severity is not None and not given:
        relation.corruption = name
    elif not given:
        relation.change = name
    if relation.corruption and ":" not in relation.corruption:
        name_of(relation.corruption)
    bounds = [key for key in BOUNDS if getattr(relation, key) is not None]
    for_rankings = bool({"max_rank_shift", "min_overlap"} & set(bounds))
    faults = {
        "takes only one of corruption, change, function and pairs": len(given) > 1,
        "needs a severity with a corruption, and only then": bool(relation.corruption)
        != bool(relation.severity),
        f"needs exactly one of {', '.join(BOUNDS)}": len(bounds) != 1,
        "needs of_class with max_fall or max_rise, and only then": (
            bool({"max_fall", "max_rise"} & set(bounds)) == (relation.of_class is None)
        ),
        "needs max_rank_shift or min_overlap for [retrieval], and only there": for_rankings
        != bool(retrieval),
    }
    if fault := next((message for message, present in faults.items() if present), None):
        raise InputError(f"relations.{name} {fault}.")


def _check_combinations(settings: Settings) -> None:
    artifact, compare = settings.artifact, settings.compare
    slices, fairness = settings.slices, settings.fairness
    compares = (slices and slices.max_drop is not None) or (fairness and fairness.max_increase is not None)
    given = {key for key in ("onnx", "model", "weights", "function") if getattr(artifact, key)}
    for_classes = (
        fairness or settings.adequacy or settings.certificates or settings.monotonic or settings.forbidden
    )
    faults = {
        "[artifact] takes one of onnx, model and function. Only model takes weights.": (
            given not in ({"onnx"}, {"model"}, {"model", "weights"}, {"function"})
        ),
        "artifact.files are those that code without weights reads.": artifact.files
        and given & {"onnx", "weights"},
        "artifact.function gets the inputs as they are stored, so it takes no [preprocessing].": (
            artifact.function and settings.preprocessing.model_fields_set
        ),
        "[retrieval] needs artifact.function.": settings.retrieval and not artifact.function,
        "[retrieval] has no classes, so no fairness, certificates, proxies or samples. Use [slices].": (
            settings.retrieval and (for_classes or settings.train or settings.repeatability.samples > 1)
        ),
        "artifact.output names an output of an ONNX file.": artifact.output and not artifact.onnx,
        "preprocessing.function does all of the preprocessing, so it takes no other key.": (
            settings.preprocessing.function and len(settings.preprocessing.model_fields_set) > 1
        ),
        "repeatability.flake_budget is for a stochastic model, so it needs samples above 1.": (
            settings.repeatability.flake_budget and settings.repeatability.samples == 1
        ),
        "[slices] could not fail. Give it min_accuracy, max_drop or floors.": (
            slices and slices.min_accuracy is None and slices.max_drop is None and not slices.floors
        ),
        "[fairness] could not fail. Give it max_parity_gap, max_odds_gap, max_calibration_error or "
        "max_increase.": fairness and not any(key.startswith("max_") for key in fairness.model_fields_set),
        "max_drop and max_increase need the key baseline.": compares and not settings.baseline,
        "With retrained = false, [compare] takes no other runs.": (
            compare and not compare.retrained and any(getattr(compare, key) for key in RUN_KEYS)
        ),
        "The gate judges the artifact that ships, and new_reseeds could hide its loss. "
        "List them as reseeds once it is the baseline.": compare and compare.new_reseeds,
        "compare.threshold is for one class, so compare.positive and slices.positive must be the same.": (
            compare
            and slices
            and compare.threshold is not None
            and len({compare.positive, slices.positive} - {None}) > 1
        ),
        "[retrieval] is judged by its recall at k, so it takes no metric and no floors.": (
            settings.retrieval and ((compare and compare.metric) or (slices and slices.floors))
        ),
        "[compare] needs the key baseline.": compare and not settings.baseline,
        "[adequacy] and [recipe] need the key train.": (
            (settings.adequacy or settings.recipe) and not settings.train
        ),
        "[recipe] is for a mutant, so it needs [mutants].": settings.recipe and not settings.mutants,
        "[adequacy] names no proxy.": "adequacy" in settings.model_fields_set and not settings.adequacy,
    }
    if found := [message for message, present in faults.items() if present]:
        raise InputError(" ".join(found))


def _check_metrics(settings: Settings) -> None:
    names = [settings.compare.metric] if settings.compare else []
    for metric in map(find_metric, [*names, *(settings.slices.floors if settings.slices else ())]):
        if metric.needs in ("values", "own scores"):
            raise InputError(
                f"The gate runs classifiers and searches. For the {metric.title}, write each model's answers "
                "to a table, and run adequacy compare."
            )
