"""The one container of labelled inputs: pictures, texts, a table's rows or tensors."""

import copy
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from .arrays import as_labels
from .classes import ClassNames, renumber
from .copies import fingerprints
from .errors import InputError
from .hashing import digest
from .pictures import PictureFiles, Shape

Kind = Literal["image", "text", "row", "tensor", "clip"]
Rows = np.ndarray | Sequence[int]
PAIR_SEPARATOR = "\x1f"  # a pair of texts is kept as one text, with this between the two


class InputSet:
    """Inputs of one `kind`, with their class indices. Without `labels`, every label counts as 0.

    `inputs` is an array or a list of HWC pictures, texts or tensors, a DataFrame, or `PictureFiles`, which
    are decoded only when they are read. `metadata` has one row per input. `edition` says which copy of a
    data set this is; for the user's own inputs it is a hash of the content.
    """

    is_stored = True  # so that its length, labels and content are known without a pass over it
    notes: tuple[str, ...] = ()  # sentences on how it was read

    def __init__(
        self,
        inputs: Any,
        labels: Any,
        kind: Kind,
        *,
        class_names: Sequence[str] | None = None,
        metadata: pd.DataFrame | None = None,
        name: str = "inputs",
        edition: str | None = None,
    ) -> None:
        count = len(inputs)
        self.inputs, self.name, self._edition = inputs, name, edition
        self.kind: Kind = kind
        self.labelled = labels is not None
        self.labels = as_labels(labels, count) if self.labelled else np.zeros(count, np.int64)
        self.class_names = class_names if isinstance(class_names, tuple | None) else tuple(class_names)
        if self.class_names is not None and count and self.labels.max() >= len(self.class_names):
            raise InputError(f"{name}: label {self.labels.max()} has no class name.")
        if metadata is not None and len(metadata) != count:
            raise InputError(f"{name}: {len(metadata)} rows of metadata for {count} {kind}s.")
        self.metadata = (
            pd.DataFrame(index=range(count)) if metadata is None else metadata.reset_index(drop=True)
        )

    def __len__(self) -> int:
        return len(self.inputs)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r}, {self.count} {self.kind}s)"

    @property
    def count(self) -> int | None:
        """The number of inputs, or None if the set can only be read from start to end."""
        return len(self)

    @cached_property
    def digest(self) -> str:
        """A hash of the inputs as they are stored, and of the labels."""
        if isinstance(self.inputs, PictureFiles):
            return digest(self.inputs.digest, self.labels)
        numbers = isinstance(self.inputs, np.ndarray) and self.kind != "text"
        return digest(self.inputs if numbers else fingerprints(self.inputs), self.labels)

    @cached_property
    def identity(self) -> str:
        """The `digest` of the set as it was stored, which decoding it does not change."""
        return self.digest

    @property
    def edition(self) -> str:
        return self._edition or f"content {self.identity[:12]}"

    def class_name(self, label: int | np.integer) -> str:
        names = self.class_names or ()
        return names[label] if 0 <= label < len(names) else str(label)

    def names_of(self, labels: Any) -> np.ndarray:
        """Return the class name of each of these labels, in an array of their shape."""
        return np.vectorize(self.class_name, [object])(labels)

    def read(self, rows: Rows | None = None) -> Iterator[tuple[Any, int]]:
        """Yield each input as it is stored, with its label. A table's row comes as a dict."""
        chosen = slice(None) if rows is None else np.asarray(rows, int)
        inputs = select(self.inputs, chosen)
        each: Any = inputs.to_dict("records") if isinstance(inputs, pd.DataFrame) else inputs
        return zip(each, self.labels[chosen], strict=True)

    def usual_shape(self) -> Shape:
        """The height, width and channels that the set's pictures are brought to, unless others are given."""
        if isinstance(self.inputs, PictureFiles):
            return self.inputs.usual_shape()
        return next(self.read([0] if self.count else None))[0].shape

    def take(self, rows: Rows | slice) -> Self:
        """Return the set of these rows."""
        indices = np.arange(len(self))[rows]
        metadata = self.metadata.iloc[indices].reset_index(drop=True)
        return self._with(inputs=select(self.inputs, indices), labels=self.labels[indices], metadata=metadata)

    def numbered_as(self, known: ClassNames) -> Self:
        """Return the set with the labels that the `known` classes give it."""
        if known is None or not self.labelled:
            return self
        labels, class_names = renumber(self.labels, self.class_names, known, self.name)
        same = labels is self.labels and class_names == self.class_names
        return self if same else self._with(labels=labels, class_names=class_names)

    def arranged_as(self, train: "InputSet | None") -> Self:
        """Return the set with the training set's order of classes and of columns, as far as both have names.

        Sets that were read apart number their classes apart, as soon as one of them lacks a class.
        """
        if train is None:
            return self
        found = self.numbered_as(train.class_names) if self.class_names and self.is_stored else self
        if not (isinstance(self.inputs, pd.DataFrame) and isinstance(train.inputs, pd.DataFrame)):
            return found
        shared = [title for title in train.inputs if title in self.inputs]
        titles = list(dict.fromkeys([*shared, *self.inputs]))
        return found if titles == list(self.inputs) else found._with(inputs=self.inputs[titles])

    def _with(self, **changes: Any) -> Self:
        changed = copy.copy(self)
        changed.__dict__ = {k: v for k, v in vars(self).items() if k not in ("digest", "identity")} | changes
        return changed


def select(inputs: Any, rows: np.ndarray | slice) -> Any:
    """These rows, in a container of the same type."""
    if isinstance(inputs, pd.DataFrame):
        return inputs.iloc[rows]
    if isinstance(inputs, PictureFiles):
        return PictureFiles(select(inputs.files, rows))
    if isinstance(inputs, Sequence):
        return inputs[rows] if isinstance(rows, slice) else [inputs[row] for row in rows]
    return inputs[rows]
