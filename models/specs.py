"""What a model's path or name stands for. Nothing here imports torch, so a mistake is told at once."""

import json
import re
from pathlib import Path
from typing import Any, Literal

from ..data.errors import InputError, describe
from ..data.extras import library
from ..data.user_names import split_code

Format = Literal["code", "onnx", "hub"]
EXPECTED = "Expected file.py:name, module:name, an ONNX file, or a Hugging Face or timm folder or OWNER/NAME"
WEIGHTS = (".pt", ".pth", ".ckpt", ".bin", ".safetensors", ".tar")
PICKLES = (".pkl", ".pickle", ".joblib", ".sav")
HUB_PREFIX = r"^hf[-_]hub:"  # as timm spells a name


def check_model(spec: str | Path, weights: str | Path | None = None) -> Format:
    """Return how the model is stored, or raise `InputError` if it, or its weights, cannot be there.

    Parameters
    ----------
    spec
        An ONNX file, a Hugging Face or timm folder or name, or `FILE.py:NAME` or `MODULE:NAME` for a function
        or class that builds the model.
    weights
        A checkpoint for a model that is built by code. `FILE:ENTRY` names one part of it.

    Examples
    --------
    >>> check_model("adequacy.models:lenet5")
    'code'
    """
    found = _format(str(spec))
    if weights is not None:
        if found != "code":
            raise InputError(f"{spec} has its own weights. Other weights go with a model's file.py:name.")
        split_weights(weights)
    if found == "hub":
        hub_config(spec)
    return found


def split_weights(weights: str | Path) -> tuple[Path, str | None]:
    """The file or folder, and the entry that `FILE:ENTRY` names in it."""
    if (path := Path(weights).expanduser()).exists():
        return path, None
    file, _, entry = str(path).rpartition(":")
    if not Path(file).is_file():
        raise InputError(f"There is no weights file {weights}.")
    return Path(file), entry


def hub_location(spec: str | Path) -> str:
    """The folder, or the name on the Hub, of a model or of a file in its folder."""
    path = Path(spec).expanduser()
    if path.exists():
        return str(path if path.is_dir() else path.parent)
    return re.sub(HUB_PREFIX, "", str(spec))


def hub_file(location: str, name: str) -> Path:
    """A file of a model, in its folder or else downloaded."""
    if Path(location).is_dir():
        return Path(location, name)
    return Path(library("huggingface_hub", "hub").hf_hub_download(location, name))


def hub_config(spec: str | Path) -> dict[str, Any]:
    """The config.json of a Hugging Face or timm model."""
    location = hub_location(spec)
    try:
        file = hub_file(location, "config.json")
    except InputError:
        raise
    except Exception as error:  # those of the Hub and of its HTTP client share no base class
        raise InputError(
            f"There is no folder {location}, and the Hugging Face Hub gave no model of that name "
            f"({describe(error).splitlines()[0]})"
        ) from error
    if not file.is_file():
        if file.with_name("adapter_config.json").is_file():
            raise InputError(f"{spec} holds only an adapter. Save model.merge_and_unload() in its place.")
        inside = [each.parent for each in file.parent.glob("*/config.json")] or file.parent.glob("*.onnx")
        hint = "".join(f" Did you mean {each}?" for each in sorted(inside)[-1:])
        raise InputError(f"{spec} has no config.json, so it is no Hugging Face or timm folder.{hint}")
    try:
        config = json.loads(file.read_bytes())
    except (ValueError, OSError) as error:
        raise InputError(f"{file} cannot be read: {describe(error)}") from error
    if not isinstance(config, dict) or not config.keys() & {"model_type", "architecture"}:
        raise InputError(f"{file} was written by neither transformers nor timm: it names no architecture.")
    return config


def _format(spec: str) -> Format:
    path = Path(spec).expanduser()
    suffix = path.suffix.lower()
    if spec and path.is_dir():
        return "hub"
    if path.is_file():
        return _file_format(path, suffix)
    if re.match(HUB_PREFIX, spec):
        return "hub"
    if re.fullmatch(r"(.*\.py|[\w.]+):\w*", spec):
        split_code(spec)
        return "code"
    is_path = suffix in (".onnx", ".py", *WEIGHTS, *PICKLES) or path.parent.is_dir()
    if re.fullmatch(r"\w[\w.-]*/[\w.-]+", spec) and not is_path:
        return "hub"
    raise InputError(f"There is no file or folder {spec}. {EXPECTED}.")


def _file_format(path: Path, suffix: str) -> Format:
    if suffix == ".onnx":
        return "onnx"
    if path.name in ("config.json", "model.safetensors") and path.with_name("config.json").is_file():
        return "hub"
    if suffix in PICKLES:
        raise InputError(
            f"{path} is a pickle, and loading it could run code. Where you trust it, load it in a function "
            "of your own and name that as file.py:name, or pass the loaded model to adequacy.assess."
        )
    if suffix in WEIGHTS:
        raise InputError(
            f"{path} holds weights, which need the code of their network: "
            f"--model file.py:name --weights {path}"
        )
    raise InputError(f"{EXPECTED}, and got {str(path)!r}.")
