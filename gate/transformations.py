"""The built-in changes of a relation. Each takes all the inputs, the relation, and a random generator."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..corner_cases import corrupt
from ..data import InputError
from ..data.classes import listing
from ..data.extras import library
from ..data.pictures import fit_picture
from ..models.faults import with_swapped_columns
from .settings import Relations

Random = np.random.Generator


def corrupted(picture: np.ndarray, corruption: Any, severity: int, seed: int) -> np.ndarray:
    """A 16-bit picture keeps its depth, and changes by what its 8-bit copy does."""
    shallow = fit_picture(picture, picture.shape)
    changed = corrupt(shallow[None], corruption, severity, seed)[0]
    if picture.dtype == np.uint8:
        return changed
    return (picture + 257 * (changed.astype(int) - shallow)).clip(0, 2**16 - 1).astype(np.uint16)


def resampled(clip: np.ndarray, speed: float) -> np.ndarray:
    return library("soxr").resample(clip, speed, 1)


def _noise(inputs: Any, relation: Relations, rng: Random) -> Any:
    """`amount` is a share of the standard deviation of the column, or of the clip."""

    def noisy(values: Any) -> Any:
        return values + (relation.amount or 0) * values.std() * rng.standard_normal(len(values), np.float32)

    return (
        _on_columns(inputs, relation, noisy) if isinstance(inputs, pd.DataFrame) else list(map(noisy, inputs))
    )


def _on_columns(rows: pd.DataFrame, relation: Relations, change: Callable[[Any], Any]) -> pd.DataFrame:
    """Whole numbers stay whole."""
    changed = rows.copy()
    for name in relation.columns:
        if rows[name].dtype.kind not in "iuf":
            raise InputError(f"The column {name!r} holds no numbers, so {relation.change} cannot change it.")
        values = change(rows[name])
        changed[name] = values if rows[name].dtype.kind == "f" else values.round().astype(rows[name].dtype)
    return changed


def _swap_columns(rows: pd.DataFrame, relation: Relations, rng: Random) -> pd.DataFrame:
    if len(relation.columns) != 2:
        raise InputError("swap_columns takes two columns.")
    return with_swapped_columns(rows, *relation.columns)


def _case(texts: list[str], relation: Relations, rng: Random) -> list[str]:
    others = ([each for each in (t.upper(), t.lower(), t.title()) if each != t] or [t] for t in texts)
    return [each[rng.integers(len(each))] for each in others]


def _spacing(texts: list[str], relation: Relations, rng: Random) -> list[str]:
    return ["".join(word + " " * rng.integers(1, 4) for word in ("", *text.split())) for text in texts]


def _typos(texts: list[str], relation: Relations, rng: Random) -> list[str]:
    """One letter inside a word is dropped, doubled, or swapped with the next."""

    def slip(text: str) -> str:
        if not (places := [at for at in range(1, len(text) - 2) if text[at - 1 : at + 3].isalpha()]):
            return text
        at = rng.choice(places)
        one, other = text[at : at + 2]
        return text[:at] + (other, one + one + other, other + one)[rng.integers(3)] + text[at + 2 :]

    return list(map(slip, texts))


def _speed(clips: list[np.ndarray], relation: Relations, rng: Random) -> list[np.ndarray]:
    low, high = sorted(relation.range or ())
    if low < 0.25 or high > 4:
        raise InputError("A range of speeds holds factors from 0.25 to 4, such as [0.9, 1.1].")
    return [clip if low == high == 1 else resampled(clip, rng.uniform(low, high)) for clip in clips]


def _gain(clips: list[np.ndarray], relation: Relations, rng: Random) -> list[np.ndarray]:
    """`range` is in decibels."""
    low, high = sorted(relation.range or ())
    return [(clip * 10 ** (rng.uniform(low, high) / 20)).clip(-1, 1) for clip in clips]


def _swap_documents(documents: pd.DataFrame, relation: Relations, rng: Random) -> pd.DataFrame:
    """The two trade all but their ids."""
    places, order = {name: place for place, name in enumerate(documents["id"])}, np.arange(len(documents))
    for pair in relation.equivalent:
        if absent := [name for name in pair if name not in places]:
            raise InputError(f"There is no document {listing(absent)}.")
        rows = [places[name] for name in pair]
        order[rows] = order[rows[::-1]]
    return documents.iloc[order].reset_index(drop=True).assign(id=documents["id"])


def _reorder_documents(documents: pd.DataFrame, relation: Relations, rng: Random) -> pd.DataFrame:
    return documents.sample(frac=1, random_state=rng, ignore_index=True)


def _raise(rows: pd.DataFrame, relation: Relations, rng: Random) -> pd.DataFrame:
    return _on_columns(rows, relation, lambda values: values + relation.amount)


class Change(NamedTuple):
    apply: Callable[[Any, Relations, Random], Any]
    wording: str  # which the relation's keys fill in
    keys: dict[str, set[str]]  # that it needs, for each kind of input that it is for


CHANGES = {
    "noise": Change(
        _noise, "noise of {amount:g} standard deviations", {"row": {"columns", "amount"}, "clip": {"amount"}}
    ),
    "raise": Change(_raise, "a rise of {amount:g}", {"row": {"columns", "amount"}}),
    "swap_columns": Change(_swap_columns, "a swap of the values", {"row": {"columns"}}),
    "case": Change(_case, "a change of letter case", {"text": set()}),
    "spacing": Change(_spacing, "a change of spacing", {"text": set()}),
    "typos": Change(_typos, "a typing slip", {"text": set()}),
    "speed": Change(_speed, "a speed of {range[0]:g} to {range[1]:g} times", {"clip": {"range"}}),
    "gain": Change(_gain, "a gain of {range[0]:g} to {range[1]:g} dB", {"clip": {"range"}}),
    "swap_documents": Change(_swap_documents, "a swap of equivalent documents", {"text": {"equivalent"}}),
    "reorder_documents": Change(_reorder_documents, "another order of the documents", {"text": set()}),
}
