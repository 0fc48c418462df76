"""The two sides of a relation: inputs as they are, and changed."""

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data import InputError, InputSet
from ..data.classes import listing
from ..data.errors import blamed_on_input
from ..data.hashing import file_hash
from ..data.readers.input_tables import read_inputs
from ..data.readers.label_columns import Wanted
from ..data.readers.tables import FrameTable
from ..data.toml_files import code_beside, path_beside
from ..models.loading import load_callable
from ..mutation.seeding import seeded
from .identity import code_identity
from .inputs import in_memory, label_of, require_inputs
from .pipeline import Pipeline
from .retrieval import Search, table_at
from .settings import Relations, Settings
from .transformations import CHANGES, corrupted

OPTIONS = ("columns", "amount", "range", "equivalent")


@dataclass(frozen=True)
class Sides:
    """`differs` says which inputs count. `label` is the class whose score is bounded, if one is."""

    before: InputSet
    after: InputSet | None  # None where the documents change, and not the inputs
    differs: np.ndarray
    label: int | None


def sides_of(name: str, settings: Settings, pipeline: Pipeline, test: InputSet, file: Path) -> Sides:
    """`file` is the gate's. This also fills in the relation's `content`."""
    key, relation, before = f"relations.{name}", settings.relations[name], test
    label = None if relation.of_class is None else label_of(relation.of_class, test, f"{key}.of_class")
    _require_options(key, relation, test)
    # A question has a row for each relevant document.
    counts = ~pd.Series(test.inputs).duplicated().to_numpy() if settings.retrieval else True
    if relation.change.endswith("documents"):
        documents = pipeline.documents if isinstance(pipeline, Search) else None
        if documents is None or built_in_change(relation, documents, settings.seed).equals(documents):
            raise InputError(f"{key} changes no document of retrieval.documents, so it could not fail.")
        return Sides(test, None, np.asarray(counts), label)
    if relation.pairs:
        before, inputs = _pairs(path := path_beside(file, relation.pairs), test, settings)
        relation.content, counts = file_hash([path]), True
    else:
        inputs = _changed(relation, test, settings.seed, file)
    if not (differs := _differing(before.inputs, inputs) & counts).any():
        raise InputError(f"{key} changes no {test.kind}, so it could not fail.")
    for column in settings.protected_columns if test.kind == "row" and not relation.why_valid else ():
        if column in inputs and not inputs[column].equals(before.inputs[column]):
            raise InputError(
                f"{key} changes the protected attribute {column!r}. Such a row may be no real person's. "
                "Say under why_valid why it is one, or compare the real groups with [slices] and [fairness]."
            )
    return Sides(before, InputSet(inputs, None, test.kind), differs, label)


def built_in_change(relation: Relations, inputs: Any, seed: int) -> Any:
    return CHANGES[relation.change].apply(inputs, relation, np.random.default_rng(seed))


def about_change(relation: Relations) -> str:
    if relation.change:
        wording = CHANGES[relation.change].wording.format(**dict(relation))
        return f"{wording} in {' and '.join(relation.columns)}" if relation.columns else wording
    if relation.corruption:
        return f"{relation.corruption} at severity {relation.severity}"
    return f"the function {relation.function}" if relation.function else f"the changes in {relation.pairs}"


def _require_options(key: str, relation: Relations, test: InputSet) -> None:
    if not relation.change:
        kinds = {"image" if relation.corruption else test.kind: set()}
    elif relation.change in CHANGES:
        kinds = CHANGES[relation.change].keys
    else:
        raise InputError(
            f"{key} names no change. Give a severity, a function, pairs, or one of {listing(CHANGES, 20)}."
        )
    if test.kind not in kinds:
        raise InputError(f"{key} is for {' or '.join(f'{kind}s' for kind in kinds)}, not {test.kind}s.")
    if {option for option in OPTIONS if getattr(relation, option)} != kinds[test.kind]:
        needed = " and ".join(sorted(kinds[test.kind])) or "none"
        raise InputError(f"Of {', '.join(OPTIONS)}, {key} takes {needed}.")
    require_inputs(test, relation.columns, key)


def _changed(relation: Relations, test: InputSet, seed: int, file: Path) -> Any:
    if relation.change:
        return built_in_change(relation, test.inputs, seed)
    function: Any = relation.function or relation.corruption
    if ":" in function:
        function = load_callable(spec := code_beside(function, file))
        relation.content = code_identity(spec)
    if relation.severity:
        return [corrupted(each, function, relation.severity, seed) for each in test.inputs]
    with blamed_on_input(f"{relation.function} raised"), seeded(seed):
        inputs = function(copy.deepcopy(test.inputs))
    is_table = isinstance(inputs, pd.DataFrame) and test.kind == "row" and list(inputs) == list(test.inputs)
    if not hasattr(inputs, "__len__") or len(inputs) != len(test) or (test.kind == "row") != is_table:
        raise InputError(
            f"{relation.function} must return all {len(test):,} inputs, in the form that it got them."
        )
    return inputs.reset_index(drop=True) if is_table else list(inputs)


def _pairs(path: Path, test: InputSet, settings: Settings) -> tuple[InputSet, Any]:
    """Texts and paths are in two columns. A table has each original with its change below it."""
    table = table_at(str(path))
    rows = table.read(verbatim=True)
    if test.kind == "row":
        rows = table.as_pandas(rows)
        if (absent := [name for name in test.inputs if name not in rows]) or len(rows) % 2:
            raise InputError(
                f"{path} needs two rows for each pair, and the columns {listing(absent or test.inputs)}."
            )
        first, second = (rows[list(test.inputs)][start::2].reset_index(drop=True) for start in (0, 1))
        return InputSet(first, None, "row"), second
    titles = [title for title in table.titles if title.lower() != "id"]
    if len(titles) != 2 or any(pd.to_numeric(rows[title], errors="coerce").notna().all() for title in titles):
        raise InputError(
            f"{path} has the columns {listing(table.titles)}. It needs a header and exactly two, beside any "
            f"'id': each {test.kind}, and its changed form."
        )
    sides = []
    for title in titles:
        table.names(rows[title], title)
        column = FrameTable(
            pd.DataFrame({"text" if test.kind == "text" else "path": rows[title]}), str(path), path.parent
        )
        sides.append(
            in_memory(read_inputs(column, Wanted(labels_needed=False, kind=test.kind)), test, settings)
        )
    return sides[0], sides[1].inputs


def _differing(before: Any, after: Any) -> np.ndarray:
    if isinstance(before, pd.DataFrame):
        return ((before != after) & (before.notna() | after.notna())).to_numpy().any(axis=1)
    return np.array([not np.array_equal(one, other) for one, other in zip(before, after, strict=True)])
