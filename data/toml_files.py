"""Read a TOML file of settings against its schema. Paths in it are relative to it."""

import difflib
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from .built_in import BUILT_IN
from .errors import InputError

MOST_BYTES = 2**20
STRICT = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)
Schema = TypeVar("Schema", bound=BaseModel)


def read_toml(path: Path, schema: type[Schema]) -> Schema:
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
