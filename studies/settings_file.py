"""The user's own study, from a TOML file. Paths in it are relative to it."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, create_model

from ..data import InputError
from ..data.toml_files import STRICT, code_beside, path_beside, read_toml, set_beside
from ..models import FineTuning, Recipe, check_model
from ..models.loading import call_factory, load_callable
from .settings import ESTIMATOR_MUTANTS, FINE_TUNING_MUTANTS, StudySettings

ENOUGH_ORIGINALS = 30

RECIPE_KEYS: dict[str, Any] = {field.name: (field.type, field.default) for field in fields(Recipe)}
_Recipe = create_model("_Recipe", __config__=STRICT, function=(str | None, None), **RECIPE_KEYS)


class _Preprocessing(BaseModel):
    model_config = STRICT

    size: int | None = None
    mean: float | list[float] | None = None
    std: float | list[float] | None = None


class _Study(BaseModel):
    model_config = STRICT

    train: str
    test: str
    model: str
    recipe: _Recipe = _Recipe()  # pyright: ignore[reportInvalidTypeForm]
    preprocessing: _Preprocessing = _Preprocessing()
    layers: str | list[str] | None = None
    label_column: str | None = None
    text_column: str | None = None
    proxies: list[str] | None = None
    corruptions: list[str] | None = None
    name: str | None = None
    minutes: float | None = None
    mutants: list[str] | None = None
    instances: int | None = None
    originals: int | None = None
    seed: int | None = None
    sets: int | None = None
    resamples: int | None = None
    corner_cases: int | None = None


def read_settings(path: str | Path) -> StudySettings:
    path = Path(path)
    given = read_toml(path, _Study).model_dump(exclude_unset=True)
    recipe = given.pop("recipe", {})
    if "function" in recipe and len(recipe) > 1:
        raise InputError(f"{path}: recipe.function replaces the built-in recipe, so it takes no other key.")
    given["recipe"] = (
        load_callable(code_beside(recipe["function"], path)) if "function" in recipe else Recipe(**recipe)
    )
    given |= _model(given.pop("model"), given.pop("layers", None), path, given)
    for key, value in given.pop("preprocessing", {}).items():
        given[key] = value if key == "size" else tuple(np.atleast_1d(value).tolist())
    for split in ("train", "test"):
        given[split] = set_beside(given[split], path)
    given.setdefault("originals", max(given.get("instances", 0), StudySettings.originals))
    for key in given.keys() & {"mutants", "proxies", "corruptions"}:
        given[key] = tuple(code_beside(entry, path) for entry in given[key])
    if given.get("corruptions"):
        given["corruptions"] = tuple(load_callable(c) if ":" in c else c for c in given["corruptions"])
    given.setdefault("name", path.stem)
    return StudySettings(**given)


def _model(spec: str, layers: str | list[str] | None, path: Path, given: dict[str, Any]) -> dict[str, Any]:
    """The network, and the defaults that suit its kind."""
    beside = path_beside(path, spec)
    spec = str(beside) if beside.exists() else code_beside(spec, path)
    if (stored_as := check_model(spec)) == "onnx":
        raise InputError(f"{path}: an ONNX file cannot be trained. Name a pretrained model, or FILE.py:NAME.")
    if stored_as == "hub":
        trained = [name for name in ([layers] if isinstance(layers, str) else layers or []) if name != "head"]
        network: Any = FineTuning(str(beside.resolve()) if beside.exists() else spec, tuple(trained))
        defaults: dict[str, Any] = {"mutants": FINE_TUNING_MUTANTS, "corner_cases": 0, "corruptions": ()}
    elif layers is not None:
        raise InputError(f"{path}: layers is for a pretrained model. In your own code, set requires_grad.")
    elif hasattr(call_factory(network := load_callable(spec), spec), "get_params"):
        defaults = {"mutants": ESTIMATOR_MUTANTS}
    else:
        return {"network": network}
    defaults["originals"] = max(given.get("instances", 0), ENOUGH_ORIGINALS)
    return {"network": network} | {key: value for key, value in defaults.items() if key not in given}
