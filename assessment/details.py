"""A set's inputs one by one: their table, and the pictures or texts of some."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..cleaning import Audit
from ..cleaning.audit import listed
from ..data.pictures import shrink
from ..data.signatures import grey_thumbnails
from ..data.traced_sets import TracedSet
from ..proxies import Fitted

SHOWN, THUMBNAIL = 16, 128
TEXT_SHOWN = 400  # characters

# A picture, if there is one, and its row of a table.
Gallery = list[tuple[np.ndarray | None, dict[str, Any]]]


@dataclass(frozen=True)
class SetDetails:
    """What is too large for JSON. It is worked out only for those who ask."""

    traced: TracedSet
    class_names: list[str]
    fitted: Mapping[str, Fitted]
    audit: Audit | None
    pool: TracedSet | None
    runs: list[TracedSet]  # the refits and a study's originals, of which the user has no tables yet

    def run_tables(self) -> dict[str, pd.DataFrame]:
        """The model's table of predictions and those of the `runs`, by their names, if there are any runs."""
        named = {"model": self.traced} | {each.name: each for each in self.runs} if self.runs else {}
        names = np.array(self.class_names, object)
        return {name: listed(each, names, pd.DataFrame()) for name, each in named.items()}

    @cached_property
    def inputs(self) -> pd.DataFrame:
        """A row for each input, with the proxies that have a value for it."""
        trace, table = self.traced.trace, describe_inputs(self.traced, self.class_names)
        table.insert(0, "set", self.traced.name)
        if self.audit:
            table["suspect_label"] = self.audit.suspects.firm
        valued = {name: each for name, each in self.fitted.items() if each.proxy.has_per_input}
        return table.assign(**{name: each.per_input(trace) for name, each in valued.items()})

    def galleries(self, additions: Sequence[Mapping[str, Any]]) -> dict[str, Gallery]:
        shown, inputs, fitted = {}, self.inputs, self.fitted
        if self.audit and self.traced.trace.has_scores:
            rows = self.audit.listed_suspects[:SHOWN]
            likely = self.audit.class_names[self.audit.suspects.likely[rows]]
            suspects = inputs.iloc[rows].assign(predicted=likely)
            shown["The labels most likely to be wrong"] = _gallery(self.traced, suspects)
        valued = [name for name in fitted if name in inputs and inputs[name].notna().any()]
        if valued := [name for name in valued if name != "error_rate"]:
            name = max(valued, key=lambda n: (fitted[n].proxy.is_surprise, not fitted[n].proxy.forecasts))
            surprising = inputs.sort_values(name, ascending=False, kind="stable")
            shown[f"Most surprising, by {name}"] = _gallery(self.traced, surprising)
        if self.pool and additions:
            shown_rows = pd.Index([each["row"] for each in additions[:SHOWN]])
            rows = pd.Index(self.pool.indices).get_indexer(shown_rows)
            shown["The first inputs to add"] = self._of_rows(self.pool, rows)
        return shown

    def pairs(self) -> dict[str, list[tuple[Any, Any]]]:
        """The closest copies, each beside its original."""
        if not (found := self.audit):
            return {}
        kinds = {
            "Copies of training inputs, each with its original on the right": (found.copies, found.train),
            "Copies within the test set": (found.duplicates, found.test),
        }
        return {
            title: list(
                zip(self._of_rows(found.test, each.rows), self._of_rows(source, each.originals), strict=True)
            )
            for title, (each, source) in kinds.items()
            if each and source and len(each.rows)
        }

    def _of_rows(self, traced: TracedSet, rows: np.ndarray) -> Gallery:
        return _gallery(traced, describe_inputs(traced, self.class_names, rows[:SHOWN]))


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


def _gallery(traced: TracedSet, ranked: pd.DataFrame) -> Gallery:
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
