"""Hugging Face and timm models, each loaded and fed by its own library."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from torch import nn

from ..data.classes import ClassNames, listing
from ..data.errors import ONE_LABEL, InputError, describe
from ..data.extras import library
from ..data.hashing import digest
from .predictor import Predictor
from .preprocessing import PLAIN, Preprocessing
from .specs import hub_config, hub_file, hub_location

MODEL_SUFFIXES = (".safetensors", ".bin", ".pth", ".json", ".txt", ".model")
TASKS: dict[str, Literal["image", "text"]] = {
    "ForImageClassification": "image",
    "ForSequenceClassification": "text",
}
POSITIONS = ("max_position_embeddings", "n_positions", "max_seq_len")
MOST_TOKENS = 2**13  # for a model that states no limit
# These count positions from behind their padding token.
AFTER_ROBERTA = "roberta|camembert|mpnet|longformer|luke|data2vec|ibert|xmod|esm|markuplm"
NO_TOKENIZER = (
    "The model reads tokens, and came without its tokenizer. Save both in one folder with save_pretrained, "
    "and pass that folder."
)
NO_PROCESSOR = (
    "{} has no image processor, so the scale of its inputs is unknown. Save the processor there with "
    "save_pretrained, or give the mean and std, or the transform, that the model was trained with."
)


def load_from_hub(spec: str | Path) -> Predictor:
    """Load a classifier from a folder or by its name. Code that comes with a model is never run."""
    location, config = hub_location(spec), hub_config(spec)
    require_one_label(config, spec)
    with loading(location):
        load = _transformers_classifier if "model_type" in config else _timm_classifier
        return load(location, config)


def require_one_label(config: Mapping[str, Any], name: object) -> None:
    if config.get("problem_type") == "multi_label_classification":
        raise InputError(f"{name} is a multi-label model. {ONE_LABEL}")
    if config.get("problem_type") == "regression":
        raise InputError(f"{name} is a regression model. Assess a table of its predictions, with --metric.")


@contextmanager
def loading(location: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # those of the libraries, the Hub and its HTTP client share no base class
        if "trust_remote_code" in str(error):
            raise _remote_code(location) from error
        if "weights_only" in str(error):
            raise InputError(
                f"The weights of {location} hold pickled objects, and loading them could run code. "
                "Where you trust it, load the model and save it again with save_pretrained."
            ) from error
        raise InputError(f"{location} cannot be loaded: {' '.join(describe(error).split())[:500]}") from error


def transformers_model(auto_class: str, location: str, **options: Any) -> tuple[Any, list[str], list[str]]:
    """The model, the weights that its file lacks, and those of the file that it has no place for."""
    transformers = library("transformers", "hub")
    logging = transformers.logging
    verbosity, had_bar = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()  # its report on the weights is returned instead
    logging.disable_progress_bar()
    try:
        model, report = getattr(transformers, auto_class).from_pretrained(
            location, trust_remote_code=False, weights_only=True, output_loading_info=True, **options
        )
    finally:
        logging.set_verbosity(verbosity)
        if had_bar:
            logging.enable_progress_bar()
    return model, sorted(report["missing_keys"]), sorted(report["unexpected_keys"])


def require_weights(missing: Sequence[str], location: str) -> None:
    if missing:
        raise InputError(f"{location} lacks the weights {listing(missing, 4)}, which would stay random.")


def label_names(config: Mapping[str, Any]) -> ClassNames:
    return telling_names(config.get("id2label") or config.get("label_names") or ())


def telling_names(stored: Sequence[Any] | Mapping[Any, Any]) -> ClassNames:
    """None for the placeholders 0, 1, … and LABEL_0, LABEL_1, … A lone output's name is the second class."""
    if isinstance(stored, Mapping):
        by_place = {str(place): name for place, name in stored.items()}
        if by_place.keys() != set(map(str, range(len(stored)))):
            raise InputError(f"The model's class names are numbered {listing(stored)}, and not 0, 1, 2, …")
        stored = [by_place[str(place)] for place in range(len(stored))]
    names = tuple(map(str, stored))
    if all(re.fullmatch(rf"(LABEL_)?{place}", name) for place, name in enumerate(names)):
        return None
    return (f"not {names[0]}", *names) if len(names) == 1 else names


def saved_steps(
    location: str, kind: str, config: Mapping[str, Any], length: int | None = None
) -> Preprocessing:
    """The tokenizer or the image processor that was saved with a model. It may take only one `length`."""
    if kind == "text":
        tokenizer = saved_tokenizer(location, config, length)
        return Preprocessing(function=tokenizer, identity=tokenizer.identity)
    try:
        processors = library("transformers", "hub").AutoImageProcessor
        processor = processors.from_pretrained(location, trust_remote_code=False)
    except OSError:
        return PLAIN
    channels, identity = 1 if config.get("num_channels") == 1 else 3, digest(processor.to_json_string())
    return Preprocessing(transform=partial(_processed, processor), channels=channels, identity=identity)


def saved_tokenizer(location: str, config: Mapping[str, Any], length: int | None = None) -> "_Tokenizer":
    """It pads so that the model answers as it does to one text at a time, whatever its own settings are."""
    tokenizer = library("transformers", "hub").AutoTokenizer.from_pretrained(
        location, trust_remote_code=False
    )
    if len(tokenizer) <= len(tokenizer.all_special_tokens):  # it would read every word as unknown
        raise InputError(f"{location} has no tokenizer. Add it with tokenizer.save_pretrained({location!r}).")
    # A decoder classifies the last token that is not the padding of the model's own configuration.
    if isinstance(padding := config.get("pad_token_id"), int) and 0 <= padding < len(tokenizer):
        tokenizer.pad_token_id = padding
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token or tokenizer.unk_token
    # Padding on the left shifts the positions. XLNet alone reads the last position, and has relative ones.
    tokenizer.padding_side = "left" if config.get("model_type") == "xlnet" else "right"
    return _Tokenizer(tokenizer, length or min(tokenizer.model_max_length, _positions(config)), bool(length))


def _positions(config: Mapping[str, Any]) -> int:
    settings = {**config, **(config.get("text_config") or {})}
    limits = [limit for name in POSITIONS if isinstance(limit := settings.get(name), int) and limit > 0]
    counts_from_padding = re.search(AFTER_ROBERTA, config.get("model_type", ""))
    return min(limits, default=MOST_TOKENS) - (2 if counts_from_padding else 0)


def _processed(processor: Any, picture: Any) -> Any:
    return processor(images=picture, return_tensors="pt")["pixel_values"][0]


@dataclass(frozen=True)
class _Tokenizer:
    tokenizer: Any
    longest: int
    fills: bool = False  # whether every text is padded to the longest length

    @property
    def identity(self) -> str:
        own = self.tokenizer
        return digest(own.backend_tokenizer.to_str() if own.is_fast else own.get_vocab(), self.longest)

    def __call__(self, texts: Any) -> dict[str, Any]:
        options = {"padding": "max_length" if self.fills else True, "max_length": self.longest}
        return dict(self.tokenizer(list(texts), return_tensors="np", truncation=True, **options))


def transformers_object(model: Any) -> Predictor | None:
    """What a transformers classifier that comes as an object says of itself. None for any other."""
    transformers = sys.modules.get("transformers")
    if not transformers or not isinstance(model, transformers.PreTrainedModel):
        return None
    if not (task := _task(type(model).__name__)):
        return None
    require_one_label(config := model.config.to_dict(), f"This {type(model).__name__}")
    unprepared = NO_TOKENIZER if TASKS[task] == "text" else None
    return Predictor(
        model, PLAIN, label_names(config), TASKS[task], identity=digest(config), unprepared=unprepared
    )


def _task(architecture: str) -> str | None:
    return next((task for task in TASKS if task in architecture), None)


def _transformers_classifier(location: str, config: dict[str, Any]) -> Predictor:
    if config["model_type"] not in library("transformers", "hub").CONFIG_MAPPING and "auto_map" in config:
        raise _remote_code(location)
    saved_as = "".join(config.get("architectures") or ["unnamed"])
    if not (task := _task(saved_as)):
        raise InputError(
            f"{location} is a {saved_as} model, with no head that classifies images or texts. Fine-tune it "
            "first. Any other model can be assessed from a table of its predictions."
        )
    model, missing, unused = transformers_model(f"AutoModel{task}", location)
    require_weights(missing, location)
    kind, notes, unprepared = TASKS[task], [], None
    if unused := [name for name in unused if "pooler." not in name]:  # RoBERTa's head does without it
        notes.append(f"The model has no place for the weights {listing(unused, 4)} in {location}.")
    steps = saved_steps(location, kind, model.config.to_dict())
    if isinstance(steps.function, _Tokenizer):
        model.config.pad_token_id = steps.function.tokenizer.pad_token_id  # in case it has none
    # The library's processors are for colour, so a grey model is fed as the user's own network is.
    if kind == "image" and not steps.transform and config.get("num_channels") != 1:
        unprepared = NO_PROCESSOR.format(location)
    return Predictor(
        model,
        steps,
        label_names(config),
        kind,
        identity=digest(config),
        files=_files(location),
        notes=notes,
        unprepared=unprepared,
    )


def timm_model(location: str) -> Any:
    """With the head that it was saved with, since timm only then insists on every weight."""
    source = "local-dir" if Path(location).is_dir() else "hf-hub"
    return library("timm", "hub").create_model(f"{source}:{location}", pretrained=True).eval()


def _timm_classifier(location: str, config: dict[str, Any]) -> Predictor:
    if not (model := timm_model(location)).num_classes:
        raise InputError(f"{location} has no head that classifies. Fine-tune it first.")
    if (names := label_names(config)) and len(names) != max(2, model.num_classes):
        raise InputError(f"{location} has {model.num_classes} outputs, and {len(names)} label_names.")
    return Predictor(
        model, timm_steps(model), names, "image", identity=digest(config), files=_files(location)
    )


def _files(location: str) -> tuple[Path, ...]:
    """Its weights, its settings and its vocabulary, in the folder or in the Hub's cache."""
    folder = hub_file(location, "config.json").parent
    return tuple(sorted(file for file in folder.iterdir() if file.suffix in MODEL_SUFFIXES))


def timm_steps(model: nn.Module) -> Preprocessing:
    data = library("timm.data", "hub")
    settings = data.resolve_model_data_config(model, use_test_size=True)  # as timm validates
    transform, channels = data.create_transform(**settings), settings["input_size"][0]
    return Preprocessing(transform=transform, channels=channels, identity=digest(settings))


def _remote_code(location: str) -> InputError:
    return InputError(
        f"{location} needs remote code, which adequacy never runs. Where you trust it, load the model in a "
        "function of your own and name that as file.py:name, or assess a table of its predictions."
    )
