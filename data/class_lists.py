"""A model's class names, in the order of its outputs."""

import json
from collections.abc import Sequence
from pathlib import Path

from .classes import told_apart
from .errors import InputError
from .files import as_path
from .limits import MAX_CSV_BYTES, check_bytes


def class_list(classes: str | Path | Sequence[str]) -> tuple[str, ...]:
    """From names, names with commas between them, or a file: one name a line, or JSON."""
    if isinstance(classes, str) and "," in classes and not classes.lower().endswith((".txt", ".json")):
        classes = classes.split(",")
    elif isinstance(classes, str | Path):
        classes = _read(as_path(classes))
    names = told_apart(str(name).strip() for name in classes)
    if len(names) < 2 or not all(names):
        raise InputError(
            "Name every class, in the order of the model's outputs; in a file, one on each line."
        )
    return names


def _read(path: Path) -> list[str]:
    try:
        check_bytes(str(path), path.stat().st_size, MAX_CSV_BYTES)
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix.lower() != ".json":
            return [line for line in text.splitlines() if line.strip()]
        content = json.loads(text)
    except OSError as error:
        raise InputError(f"The classes are names with commas between them, or a file. {error}") from error
    except (UnicodeDecodeError, json.JSONDecodeError) as error:
        raise InputError(f"{path} is not UTF-8 text or valid JSON: {error}") from error
    if isinstance(content, dict):
        content = content.get("id2label", content)
    if isinstance(content, dict):
        by_index = {str(v): k for k, v in content.items()} if 0 in content.values() else content
        content = [by_index.get(str(index)) for index in range(len(content))]
    if not isinstance(content, list) or not all(isinstance(name, str) for name in content):
        raise InputError(f"{path} must hold a list of names, or map names to the indices 0, 1, 2, … or back.")
    return list(map(str, content))
