"""Hugging Face and timm models, each loaded and fed by its own library."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import nn

from ..data.classes import ClassNames, listing
from ..data.errors import ONE_LABEL, InputError, describe
from ..data.extras import library
from ..data.hashing import digest
from .card import Card
from .preprocessing import Preprocessing
from .specs import hub_config, hub_location

TASKS = {"ForImageClassification": "image", "ForSequenceClassification": "text"}


def load_from_hub(spec: str | Path) -> nn.Module:
    """Load a classifier from a folder or by its name. Code that comes with a model is never run."""
    location, config = hub_location(spec), hub_config(spec)
    if config.get("problem_type") == "multi_label_classification":
        raise InputError(f"{spec} is a multi-label model. {ONE_LABEL}")
    with loading(location):
        return (
            _transformers_model(location, config) if "model_type" in config else _timm_model(location, config)
        )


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


def transformers_library() -> Any:
    transformers = library("transformers", "hub")
    transformers.logging.disable_progress_bar()
    return transformers


def label_names(config: Mapping[str, Any]) -> ClassNames:
    """None for the placeholders LABEL_0, LABEL_1, …, which name nothing."""
    names = config.get("id2label") or config.get("label_names") or ()
    names = [names[key] for key in sorted(names, key=int)] if isinstance(names, Mapping) else names
    return None if all(re.fullmatch(rf"(LABEL_)?{i}", str(n)) for i, n in enumerate(names)) else (*names,)


def saved_steps(location: str, kind: str, config: Mapping[str, Any]) -> Preprocessing:
    """The tokenizer or the image processor that was saved with a model."""
    transformers = transformers_library()
    if kind == "image":
        try:
            processor = transformers.AutoImageProcessor.from_pretrained(location, trust_remote_code=False)
        except OSError:
            return Preprocessing()
        grey = config.get("num_channels") == 1
        identity = digest(processor.to_json_string())
        return Preprocessing(transform=_Processor(processor), channels=1 if grey else 3, identity=identity)
    tokenizer = transformers.AutoTokenizer.from_pretrained(location, trust_remote_code=False)
    if len(tokenizer) <= len(tokenizer.all_special_tokens):  # it would read every word as unknown
        raise InputError(f"{location} has no tokenizer. Add it with tokenizer.save_pretrained({location!r}).")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    # Models after RoBERTa count positions from behind their padding token.
    unused = 2 if re.search("roberta|camembert|mpnet", config.get("model_type", "")) else 0
    longest = min(tokenizer.model_max_length, config.get("max_position_embeddings", 2**13) - unused)
    described = tokenizer.backend_tokenizer.to_str() if tokenizer.is_fast else tokenizer.get_vocab()
    return Preprocessing(function=_Tokenizer(tokenizer, longest), identity=digest(described, longest))


@dataclass(frozen=True)
class _Processor:
    processor: Any

    def __call__(self, picture: Any) -> Any:
        return self.processor(images=picture, return_tensors="pt")["pixel_values"][0]


@dataclass(frozen=True)
class _Tokenizer:
    tokenizer: Any
    longest: int

    def __call__(self, texts: Any) -> dict[str, Any]:
        options = {"padding": True, "truncation": True, "max_length": self.longest}
        return dict(self.tokenizer(list(texts), return_tensors="np", **options))


def _transformers_model(location: str, config: dict[str, Any]) -> nn.Module:
    transformers = transformers_library()
    if config["model_type"] not in transformers.CONFIG_MAPPING and "auto_map" in config:
        raise _remote_code(location)
    saved_as = "".join(config.get("architectures") or ["unnamed"])
    if not (task := next((task for task in TASKS if task in saved_as), None)):
        raise InputError(
            f"{location} is a {saved_as} model, with no head that classifies images or texts. Fine-tune it "
            "first. Any other model can be assessed from a table of its predictions."
        )
    model, report = getattr(transformers, f"AutoModel{task}").from_pretrained(
        location, trust_remote_code=False, weights_only=True, output_loading_info=True
    )
    if missing := sorted(report["missing_keys"]):
        raise InputError(f"{location} lacks the weights {listing(missing, 4)}, which would stay random.")
    steps = saved_steps(location, TASKS[task], config)
    if isinstance(steps.function, _Tokenizer) and getattr(model.config, "pad_token_id", None) is None:
        model.config.pad_token_id = steps.function.tokenizer.pad_token_id
    notes = [] if steps.function or steps.transform else [f"{location} has no image processor."]
    kind: Any = TASKS[task]
    return Card(kind, label_names(config), steps, digest(config), notes).attached_to(model)


def _timm_model(location: str, config: dict[str, Any]) -> nn.Module:
    timm = library("timm", "hub")
    source = "local-dir" if Path(location).is_dir() else "hf-hub"
    model = timm.create_model(f"{source}:{location}", pretrained=True).eval()
    if not model.num_classes:
        raise InputError(f"{location} has no head that classifies. Fine-tune it first.")
    return Card("image", label_names(config), timm_steps(model), digest(config)).attached_to(model)


def timm_steps(model: nn.Module) -> Preprocessing:
    data = library("timm.data", "hub")
    settings = data.resolve_model_data_config(model)
    transform, channels = data.create_transform(**settings), settings["input_size"][0]
    return Preprocessing(transform=transform, channels=channels, identity=digest(settings))


def _remote_code(location: str) -> InputError:
    return InputError(
        f"{location} needs remote code, which adequacy never runs. Where you trust it, load the model in a "
        "function of your own and name that as file.py:name, or assess a table of its predictions."
    )
