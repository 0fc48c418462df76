"""The two sides of a relation: inputs as they are, and changed."""

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data import InputError, InputSet
from ..data.classes import listing
from ..data.errors import describe
from ..data.hashing import file_hash
from ..data.readers.input_tables import read_inputs
from ..data.readers.label_columns import Wanted
from ..data.readers.tables import FrameTable
from ..data.toml_files import code_beside, path_beside
from ..models.loading import load_callable
from ..mutation.seeding import seeded
from .identity import code_identity
from .inputs import in_memory, label_of, require_inputs
from .retrieval import table_at
from .settings import CHANGES, Relations, Settings
from .transformations import BUILT_IN, corrupted

OPTIONS = ("columns", "amount", "range", "equivalent")


@dataclass(frozen=True)
class Sides:
    """`differs` says which inputs count. `label` is the class whose score is bounded, if one is."""

    before: InputSet
    after: InputSet | None  # None where the documents change, and not the inputs
    differs: np.ndarray
    label: int | None


def sides_of(
    name: str,
    relation: Relations,
    test: InputSet,
    documents: pd.DataFrame | None,
    settings: Settings,
    file: Path,
) -> Sides:
    """`file` is the gate's. This also fills in the relation's `content`."""
    key, before = f"relations.{name}", test
    label = None if relation.of_class is None else label_of(relation.of_class, test, f"{key}.of_class")
    _require_options(key, relation, test)
    if relation.change.endswith("documents"):
        if documents is None or changed_documents(relation, documents, settings.seed).equals(documents):
            raise InputError(f"{key} changes no document, so it could not fail.")
        return Sides(test, None, ~pd.Series(test.inputs).duplicated().to_numpy(), label)
    if relation.pairs:
        before, inputs = _pairs(path := path_beside(file, relation.pairs), test, settings)
        relation.content = file_hash([path])
    else:
        inputs = _changed(relation, test, settings.seed, file)
    differs = _differing(before.inputs, inputs)
    if not differs.any():
        raise InputError(f"{key} changes no {test.kind}, so it could not fail.")
    if settings.retrieval and not relation.pairs:  # a question has a row for each relevant document
        differs &= ~pd.Series(test.inputs).duplicated().to_numpy()
    protected = [
        c for c in settings.protected_columns if test.kind == "row" and c in inputs and c in before.inputs
    ]
    if (
        touched := [c for c in protected if not inputs[c].equals(before.inputs[c])]
    ) and not relation.why_valid:
        raise InputError(
            f"{key} changes the protected attribute {touched[0]!r}. Such a row may be no real person's. "
            "Say under why_valid why it is one, or compare the real groups with [slices] and [fairness]."
        )
    return Sides(before, InputSet(inputs, None, test.kind), differs, label)


def changed_documents(relation: Relations, documents: pd.DataFrame, seed: int) -> pd.DataFrame:
    return BUILT_IN[relation.change](documents, relation, np.random.default_rng(seed))


def _require_options(key: str, relation: Relations, test: InputSet) -> None:
    kinds = (
        CHANGES[relation.change]
        if relation.change
        else {"image" if relation.corruption else test.kind: set()}
    )
    if test.kind not in kinds:
        raise InputError(f"{key} is for {' or '.join(f'{kind}s' for kind in kinds)}, not {test.kind}s.")
    if {option for option in OPTIONS if getattr(relation, option)} != kinds[test.kind]:
        raise InputError(
            f"Of {', '.join(OPTIONS)}, {key} takes {' and '.join(sorted(kinds[test.kind])) or 'none'}."
        )
    require_inputs(test, relation.columns, key)


def _changed(relation: Relations, test: InputSet, seed: int, file: Path) -> Any:
    if relation.change:
        return BUILT_IN[relation.change](test.inputs, relation, np.random.default_rng(seed))
    function: Any = relation.function or relation.corruption
    if ":" in function:
        function = load_callable(spec := code_beside(function, file))
        relation.content = code_identity(spec)
    if relation.severity:
        return [corrupted(each, function, relation.severity, seed) for each in test.inputs]
    try:
        with seeded(seed):
            inputs = function(copy.deepcopy(test.inputs))
    except Exception as error:  # the user's code can raise anything
        raise InputError(f"{relation.function} raised {describe(error)}") from error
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
