"""Weights as trainers write them, read without running any code."""

import argparse
import json
import pickle
import re
import sys
import types
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import nn

from ..data.classes import listing
from ..data.errors import InputError, describe
from .specs import WEIGHTS, split_weights

USUAL_ENTRIES = ("state_dict", "model_state_dict", "model", "")
AVERAGED = re.compile(r"(?i)(?<![a-z])(ema|swa|avg|averaged?)(?![a-z])")
BESIDE_THE_MODEL = re.compile(r"(loss|loss_fn|criterion)\.|n_averaged$")


def load_weights(model: nn.Module, weights: str | Path) -> list[str]:
    """Set every parameter, or raise. Return a sentence for each choice that had to be made."""
    path, entry = split_weights(weights)
    stored, own = dict(_flattened(_read(path))), model.state_dict(keep_vars=True)
    names = {_uncompiled(name): name for name in own}
    prefix, notes = _choose(_fitting_prefixes(stored, names), entry, path)
    state = {
        names.get(inner, inner): value
        for name, value in stored.items()
        if name.startswith(prefix) and _belongs(inner := name.removeprefix(prefix), value, names)
    }
    if state.keys() != own.keys():
        state = _as_transformers_renames(model, state)
    # safetensors keeps one name of a tied weight.
    given = {id(own[name]): value for name, value in state.items() if name in own}
    tied = {name: given[id(tensor)] for name, tensor in own.items() if id(tensor) in given}
    try:
        model.load_state_dict(tied | state)
    except RuntimeError as error:
        causes = " ".join(str(error).split("\n", 1)[-1].split())
        raise InputError(f"{path} does not fit the model. {causes[:600]}") from error
    return notes


def _belongs(name: str, value: Any, names: Mapping[str, str]) -> bool:
    return name in names or (isinstance(value, torch.Tensor) and not BESIDE_THE_MODEL.match(name))


def _read(path: Path) -> Mapping[str, Any]:
    if path.is_dir():
        files = sorted(path.glob("*.index.json")) or [f for f in path.iterdir() if f.suffix in WEIGHTS]
        if len(files := [file for file in files if ".safetensors" in file.name] or files) != 1:
            raise InputError(f"{path} holds {len(files)} files of weights. Name one.")
        path = files[0]
    try:
        if path.suffix.lower() == ".json":
            shards = sorted(set(json.loads(path.read_bytes())["weight_map"].values()))
            return {name: value for shard in shards for name, value in _read_file(path.with_name(shard))}
        return dict(_read_file(path))
    except InputError:
        raise
    except (SafetensorError, RuntimeError, EOFError, LookupError, ValueError, TypeError, OSError) as error:
        raise InputError(f"{path} cannot be read as weights: {describe(error).splitlines()[0]}") from error


def _read_file(path: Path) -> Any:
    if path.suffix.lower() == ".safetensors":
        return safetensors.torch.load_file(path).items()
    try:
        with torch.serialization.safe_globals(_plain_values()):
            state = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        named = "".join(f" ({name})" for name in re.findall(r"GLOBAL (\S+)", str(error))[:1])
        raise InputError(
            f"{path} is not a file of plain tensors{named}, and loading pickled objects could run code. "
            "Where you trust it, export it again: safetensors.torch.save_model(model, 'weights.safetensors')."
        ) from error
    if not isinstance(state, Mapping):
        raise InputError(f"{path} holds a {type(state).__name__}, not a state dict.")
    return state.items()


def _plain_values() -> list[Any]:
    """The types in which trainers store their settings. Building one has no effect."""
    builders = np.float64(0).__reduce__()[0], np.zeros(0).__reduce__()[0]
    numbers = {type(np.dtype(code)) for code in "?bhilqBHILQefdU"}
    paths = {"PosixPath": PurePosixPath, "WindowsPath": PureWindowsPath}
    lightning = ("lightning.fabric.utilities.data", "lightning_fabric.utilities.data")
    return [
        *(argparse.Namespace, types.SimpleNamespace, np.ndarray, np.dtype, *numbers),
        *((f, f"numpy.{core}.multiarray.{f.__name__}") for f in builders for core in ("core", "_core")),  # pyright: ignore
        *((kind, f"pathlib{inner}.{name}") for name, kind in paths.items() for inner in ("", "._local")),
        *((dict, f"{module}.AttributeDict") for module in lightning),
    ]


def _flattened(state: Mapping[Any, Any], prefix: str = "", depth: int = 4) -> Iterator[tuple[str, Any]]:
    for key, value in state.items():
        if depth and isinstance(value, Mapping) and not str(key).endswith("_extra_state"):
            yield from _flattened(value, f"{prefix}{key}.", depth - 1)
        else:
            yield prefix + _uncompiled(str(key)), value


def _uncompiled(name: str) -> str:
    return name.replace("_orig_mod.", "")


def _fitting_prefixes(stored: Mapping[str, Any], names: Mapping[str, str]) -> list[str]:
    """Those that most of the model's names follow in the file."""
    starts = ((name, found.end()) for name in stored for found in re.finditer(r"^|\.", name))
    counts = Counter(name[:start] for name, start in starts if name[start:] in names)
    return [prefix for prefix, count in counts.items() if count == max(counts.values())] or [""]


def _choose(prefixes: list[str], entry: str | None, path: Path) -> tuple[str, list[str]]:
    """A file may hold the network several times, as it does with averaged weights."""
    entries = {prefix.removesuffix("."): prefix for prefix in prefixes}
    if entry is not None:
        found = [entry] if entry in entries else [e for e in entries if f".{entry}." in f".{e}."]
    else:
        found = [each for each in entries if not AVERAGED.search(each)] or list(entries)
        usual = ([each for each in found if each.partition(".")[0] == first] for first in USUAL_ENTRIES)
        found = next(filter(None, usual), found)
    if len(found) != 1:
        raise InputError(
            f"{path} holds the model's weights under {listing(entries)}. "
            f"Name one of them, as in --weights {path}:{next(iter(entries))}"
        )
    notes = [
        f"Used the weights under {found[0]!r} in {path}, and not those under {other!r}. "
        f"For those, pass --weights {path}:{other}"
        for other in entries
        if other != found[0] and entry is None
    ]
    return entries[found[0]], notes


def _as_transformers_renames(model: nn.Module, state: dict[str, Any]) -> dict[str, Any]:
    """`save_pretrained` writes some weights under older names, and only its own loader knows them."""
    transformers = sys.modules.get("transformers")
    if transformers and isinstance(model, transformers.PreTrainedModel):
        with suppress(RuntimeError, ValueError):  # strict loading then names what does not fit
            options = {"config": model.config, "state_dict": state, "output_loading_info": True}
            loaded, report = type(model).from_pretrained(None, **options)  # pyright: ignore
            if not report["missing_keys"] and not report["unexpected_keys"]:
                return loaded.state_dict()
    return state
