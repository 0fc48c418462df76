"""The user's own study, from a TOML file. Paths in it are relative to it."""

import difflib
import tomllib
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from ..data import InputError
from ..data.built_in import BUILT_IN
from ..models import FineTuning, Recipe, check_model
from ..models.loading import call_factory, load_callable
from .settings import ESTIMATOR_MUTANTS, FINE_TUNING_MUTANTS, StudySettings

MOST_BYTES = 2**20
ENOUGH_ORIGINALS = 30
STRICT = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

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
    return StudySettings(**{"name": path.stem} | given)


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


def read_toml(path: Path, schema: type[BaseModel]) -> Any:
    """Parse and validate. Every fault is named by its key."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"{path} is over 1 MiB, too large for a settings file.")
        return schema.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except tomllib.TOMLDecodeError as error:
        hint = " Put Windows paths in 'single quotes'." if "\\" in path.read_text("utf-8-sig") else ""
        raise InputError(f"{path} is not valid TOML: {error}.{hint}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except ValidationError as error:
        known = _keys(schema.model_json_schema())
        raise InputError(f"{path}: {' '.join(_explain(fault, known) for fault in error.errors())}") from error


def _explain(fault: Any, known: dict[str, str]) -> str:
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "missing":
        return f"The key {key} is missing."
    if fault["type"] != "extra_forbidden":
        return f"{key} is {fault['input']!r}. {fault['msg']}."
    name = str(fault["loc"][-1]).lower()
    if name == fault["loc"][-1] and name in known:
        return f"The key {key} belongs {known[name]}."
    closest = difflib.get_close_matches(name, known, n=1)
    return f"There is no key {key}." + "".join(f" Did you mean {other}?" for other in closest)


def _keys(schema: dict[str, Any]) -> dict[str, str]:
    """Each key, with where it belongs."""
    tables = {
        name.strip("_").lower().removesuffix("table"): table
        for name, table in schema.get("$defs", {}).items()
    }
    inner = {key: f"under [{name}]" for name, table in tables.items() for key in table.get("properties", {})}
    return inner | dict.fromkeys(schema["properties"], "above the first [table]")


def set_beside(source: str, settings_file: Path) -> str:
    built_in = ":" in source and source.lower().partition(":")[0] in BUILT_IN
    return source if built_in else str(path_beside(settings_file, source))


def code_beside(spec: str, settings_file: Path) -> str:
    location, is_file, name = spec.partition(".py:")
    return f"{path_beside(settings_file, location + '.py')}:{name}" if is_file else spec


def path_beside(settings_file: Path, path: str) -> Path:
    if not path.isprintable():  # "data\test" holds a tab
        raise InputError(f"{settings_file}: {path!r} is no path. Put Windows paths in 'single quotes'.")
    return settings_file.parent / Path(path.replace("\\", "/")).expanduser()
