"""A set's inputs one by one: their table, their place in a map of the latent space, and some pictures."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..cleaning import Audit
from ..data import Trace
from ..data.pictures import shrink
from ..data.signatures import grey_thumbnails
from ..data.traced_sets import TracedSet
from ..proxies import Fitted

MAP_ROWS, AXIS_ROWS, SHOWN, THUMBNAIL = 2000, 500, 16, 128

TEXT_SHOWN = 400  # characters

Gallery = list[tuple[np.ndarray | None, dict[str, Any]]]


class LatentMap:
    """The two principal axes of the training set's latent vectors."""

    def __init__(self, train: Trace) -> None:
        self.rows = np.random.default_rng(0).permutation(len(train))[:MAP_ROWS]
        latent = np.nan_to_num(train.latent[self.rows], posinf=0, neginf=0)
        self._centre = latent.mean(axis=0)
        self._axes = np.zeros((latent.shape[1], 2), latent.dtype)
        if "latent" in train.missing:
            return
        found = np.linalg.svd(latent[:AXIS_ROWS] - self._centre, full_matrices=False)[2][:2]
        self._axes[:, : len(found)] = found.T

    def __call__(self, latent: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip("xy", (latent @ self._axes - self._centre @ self._axes).T, strict=True))


def describe_inputs(traced: TracedSet, class_names: list[str], rows: Any = slice(None)) -> pd.DataFrame:
    trace, names = traced.trace, np.array(class_names, object)
    return pd.DataFrame(
        {
            "row": traced.indices[rows],
            "path": None if traced.paths is None else traced.paths[rows],
            "label": names[trace.labels[rows]] if traced.labelled else None,
            "predicted": names[trace.predictions[rows]],
            "confidence": trace.confidences[rows],
        },
        index=np.arange(len(trace))[rows],
    )


def values_per_input(fitted: Mapping[str, Fitted], trace: Trace) -> dict[str, np.ndarray]:
    return {name: each.per_input(trace) for name, each in fitted.items() if each.proxy.has_per_input}


def galleries(
    traced: TracedSet, inputs: pd.DataFrame, fitted: Mapping[str, Fitted], found: Audit
) -> dict[str, Gallery]:
    rows = found.listed_suspects[:SHOWN]
    suspects = inputs.iloc[rows].assign(predicted=found.class_names[found.suspects.likely[rows]])
    shown = {"The labels most likely to be wrong": gallery(traced, suspects)}
    valued = [name for name in fitted if name in inputs and inputs[name].notna().any()]
    if valued := [name for name in valued if name != "error_rate"]:
        name = max(
            valued, key=lambda name: (fitted[name].proxy.is_surprise, not fitted[name].proxy.forecasts)
        )
        surprising = inputs.sort_values(name, ascending=False, kind="stable")
        shown[f"Most surprising, by {name}"] = gallery(traced, surprising)
    return shown


def pairs(found: Audit) -> dict[str, list[tuple[Any, Any]]]:
    """The closest copies, each beside its original."""

    def side(traced: TracedSet, rows: np.ndarray) -> Gallery:
        return gallery(traced, describe_inputs(traced, list(found.class_names), rows[:SHOWN]))

    kinds = {
        "Copies of training inputs, each with its original on the right": (found.copies, found.train),
        "Copies within the test set": (found.duplicates, found.test),
    }
    return {
        title: list(zip(side(found.test, copies.rows), side(source, copies.originals), strict=True))
        for title, (copies, source) in kinds.items()
        if copies and source and len(copies.rows)
    }


def gallery(traced: TracedSet, ranked: pd.DataFrame) -> Gallery:
    entries, rows = ranked.head(SHOWN).to_dict("records"), ranked.index[:SHOWN].tolist()
    if traced.inputs is not None and traced.inputs.count is not None and entries:
        items = [item for item, _ in traced.inputs.read(rows)]
    elif traced.signatures is not None:
        items = list(grey_thumbnails(traced.signatures[rows])[..., None])
    else:
        items = (
            traced.metadata["text"].iloc[rows].tolist() if "text" in traced.metadata else [None] * len(rows)
        )
    return [
        (_thumbnail(item), {**entry, "text": _text(item)}) for item, entry in zip(items, entries, strict=True)
    ]  # pyright: ignore


def _text(item: Any) -> str | None:
    if isinstance(item, dict):
        item = ", ".join(f"{name}: {str(value).strip()}" for name, value in item.items())
    return item[:TEXT_SHOWN] if isinstance(item, str) else None


def _thumbnail(item: Any) -> np.ndarray | None:
    """A ready tensor's normalisation is unknown, so it is stretched from black to white."""
    if not isinstance(item, np.ndarray):
        return None
    if item.dtype != np.uint8:
        if item.ndim != 3 or not {1, 3} & {item.shape[0], item.shape[2]}:
            return None
        item = (255 * (item - item.min()) / (np.ptp(item) or 1)).astype(np.uint8)
        item = item if item.shape[2] in (1, 3) else item.transpose(1, 2, 0)
    return shrink(item, THUMBNAIL)
