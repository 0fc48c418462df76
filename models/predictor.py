"""A model with its preprocessing and its class names: the only way to batch and run one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
from torch import nn

from ..data.classes import ClassNames
from ..data.copies import fingerprints
from ..data.errors import InputError
from ..data.input_set import InputSet, Kind, Rows
from ..data.progress import progress_bar
from .batches import Batch, GrowingTables, Watch, needs_no_step, sliced_batches, streamed_batches
from .devices import full_precision, machine_fault, on_device, pick_device
from .forward import evaluating, outputs_of
from .preprocessing import PLAIN, UNCHANGED, Preprocessing, chosen_steps
from .recorder import PROBE_BATCH, Recorder

Form = Literal["network", "estimator", "onnx", "function"]

CPU = torch.device("cpu")
NO_CLASS = -1
SAMPLE_ROWS = 8
# As shares of the largest score. Another batch changes more than rounding does in a quantised model.
BETWEEN_RUNS, BETWEEN_BATCHES = 1e-4, 0.02
WITHOUT_LAYERS = {
    "estimator": "an estimator has no layers to watch",
    "onnx": "an ONNX graph does not show its neurons",
    "function": "a function has no layers to watch",
}


@dataclass(frozen=True)
class Outputs:
    """A row of `scores` for each input, and the model's own `answers`: a class, or `NO_CLASS`.

    They are `served_apart` if the model gave them itself, and otherwise follow from the scores.
    """

    scores: np.ndarray
    answers: np.ndarray
    served_apart: bool = False

    def __len__(self) -> int:
        return len(self.answers)

    def __getitem__(self, rows: Any) -> "Outputs":
        return Outputs(self.scores[rows], self.answers[rows], self.served_apart)


@dataclass(frozen=True, eq=False)
class Predictor:
    """`network` runs one batch on `device`. For any other `form` of model, it is a module around the model.

    `kind` and `class_names` are None unless the model declares them. `identity` is a hash of all that decides
    the answers and is neither a parameter nor the user's code, and `files` are those that it was read from.
    `unprepared` is the message for a model that cannot run until the user says how to prepare its inputs.
    """

    network: nn.Module
    preprocessing: Preprocessing = PLAIN
    class_names: ClassNames = None
    kind: Kind | None = None
    _: KW_ONLY
    form: Form = "network"
    identity: str = ""
    files: tuple[Path, ...] = ()
    notes: list[str] = field(default_factory=list)  # running the model may add to them
    unprepared: str | None = None
    reads_by_name: bool = False  # whether it finds a table's columns by their names
    text_columns: tuple[str, ...] = ()  # those that it takes as text, although they may look like numbers
    device: torch.device = CPU
    batch_size: int | None = None
    memory_format: torch.memory_format = torch.contiguous_format
    keeps_modes: bool = False  # otherwise every module runs in evaluation mode

    def __post_init__(self) -> None:
        if self.batch_size is not None and self.batch_size < 1:
            raise InputError("The batch size must be at least 1.")

    @property
    def why_no_layers(self) -> str | None:
        return WITHOUT_LAYERS.get(self.form)

    def on(self, device: str | torch.device | None) -> Self:
        """Return it on that device, or by default on the best. Only a network leaves the CPU."""
        chosen = pick_device(device) if self.form == "network" else CPU
        return replace(self, network=on_device(self.network, chosen), device=chosen)

    def prepared(self, given: Preprocessing = PLAIN, like: InputSet | None = None) -> Self:
        """Return it with the `given` steps over its own. `like`, the training set, fills in what is open."""
        if self.unprepared and not chosen_steps(given).keys() - {"size", "channels"}:
            raise InputError(self.unprepared)
        steps = self.preprocessing.overridden_by(given)
        by_position = not self.reads_by_name and steps.function in (None, UNCHANGED.function)
        if like is not None and like.kind == "image":
            steps = steps.for_pictures_like(like)
        elif like is not None and like.kind == "row" and by_position:
            steps = replace(steps, columns=steps.columns or tuple(like.inputs))
        if like is not None and self.form == "estimator" and not self.network.class_names:
            self.network.class_names = like.class_names  # pyright: ignore[reportArgumentType]
        return replace(self, preprocessing=steps, unprepared=None)

    def checked(self, inputs: InputSet, *, may_be_random: bool = False) -> Self:
        """The model's own answer decides, and that is its answer to an input that it gets alone.

        Return a predictor that gives this answer, going by a sample of the inputs, or stop if there is none.
        """
        if not may_be_random:
            self.require_fixed_inputs(inputs)
        sample, together = _sample(inputs), replace(self, batch_size=SAMPLE_ROWS)
        with self._keeping_buffers():
            first, second = together.predict(sample), together.predict(sample)
        if _differ(first, second, BETWEEN_RUNS):
            if may_be_random:
                return self
            raise InputError(
                "The model answers differently each time, so no number would hold. Is F.dropout called "
                "without training=self.training, or was the model exported in training mode? If it is random "
                "on purpose, assess a table of its predictions."
            )
        note = "The model's answers depend on the other inputs of a batch, so it got one input at a time."
        alone = replace(self, batch_size=1)
        try:
            if not _differ(first, alone.predict(sample), BETWEEN_BATCHES):
                return self
        except InputError:  # some networks lose their batch axis to `squeeze()`, and never run alone
            return self
        self.notes.append(note)
        return alone

    def require_fixed_inputs(self, inputs: InputSet) -> None:
        """Stop if the same rows come out differently each time, as under augmentation."""
        if inputs.count is None or (inputs.is_stored and not self.preprocessing.transform):
            return
        rows, prepare = spread_rows(inputs.count), self.preprocessing.of_one
        first, second = (
            fingerprints(prepare(each, inputs.kind) for each, _ in inputs.read(rows)) for _ in range(2)
        )
        if not np.array_equal(first, second):
            raise InputError(
                f"The inputs of {inputs.name} come out differently each time, so no number would hold and "
                "copies would go unseen. Give it the transform for evaluation, without augmentation."
            )

    def in_quickest_layout(self, inputs: InputSet) -> Self:
        """For a network of our own, whose weights this rearranges: channels last, unless it then fails."""
        if inputs.kind != "image":
            return self
        self.network.to(memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]
        quick = replace(self, memory_format=torch.channels_last)
        try:
            quick.ending(inputs)
        except InputError as error:  # that layout forbids `view` on a feature map
            if machine_fault(error):
                raise
            self.network.to(memory_format=torch.contiguous_format)  # pyright: ignore[reportCallIssue]
            return self
        return quick

    def predict(self, inputs: InputSet, rows: Rows | None = None) -> Outputs:
        """Run the set, or these rows of it. The scores are as the model returns them."""
        classes, squashed = self.ending(inputs)
        tables = self.gather(inputs, lambda batch: self.run(batch, classes=classes), rows)[0].tables
        scores = tables["scores"].numpy()
        if "answers" in tables:
            answers = tables["answers"][:, 0].long().numpy()
        elif scores.shape[1] == 1:
            answers = (scores[:, 0] > (0.5 if squashed else 0)).astype(np.int64)
        else:
            answers = scores.argmax(1)
        return Outputs(scores, np.where(np.isfinite(scores).all(1), answers, NO_CLASS), "answers" in tables)

    def ending(self, inputs: InputSet) -> tuple[int | None, bool]:
        """How many classes a network scores, and whether a softmax or a sigmoid comes last."""
        if self.form != "network":
            return None, False
        recorder, classes = Recorder(), self.class_count(inputs)
        with self.running():
            scores = self.run(self.probe_batch(inputs), recorder, classes)["scores"]
        return max(scores.shape[1], 2), recorder.squashed

    def class_count(self, inputs: InputSet) -> int | None:
        """As far as the names and the labels tell. None for a regression."""
        if inputs.labels.dtype.kind == "f":
            return None
        return len(self.class_names or inputs.class_names or ()) or int(inputs.labels.max(initial=1)) + 1

    def probe_batch(self, inputs: InputSet) -> Any:
        """The short batch from which a `Recorder` learns which axis of each tensor is the batch."""
        size = min(self.batch_size or PROBE_BATCH, PROBE_BATCH)
        return next(replace(self, batch_size=size).batches(inputs, [0] * size)).inputs

    def batches(
        self, inputs: InputSet, rows: Rows | None = None, watch: Watch | None = None
    ) -> Iterator[Batch]:
        """Yield the batches, which are the same in every run. Texts come by length, the longest first."""
        if inputs.count == 0:
            raise InputError(f"{inputs.name} has no {inputs.kind}s.")
        if not watch and needs_no_step(inputs, self.preprocessing):
            return sliced_batches(inputs, self.device, self.batch_size, rows)
        return streamed_batches(inputs, self.preprocessing, self.device, self.batch_size, rows, watch)

    def ready(self, batch: Any) -> Any:
        """Return what the network takes for a batch's inputs."""
        ready = self.preprocessing.of_batch(batch, self.device, self.memory_format)
        if self.form == "network" and isinstance(ready, torch.Tensor) and ready.is_floating_point():
            return ready.to(self._dtype)
        return ready

    def run(
        self, batch: Any, recorder: Recorder | None = None, classes: int | None = None
    ) -> dict[str, torch.Tensor]:
        """Return the "scores" of a batch's inputs and, where the model gives them apart, its "answers"."""
        scores, output = outputs_of(self.network, self.ready(batch), len(batch), recorder, classes)
        if self.form in ("network", "function") or "answers" not in output:
            return {"scores": scores}
        return {"scores": scores, "answers": output["answers"][:, None]}

    def gather(
        self,
        inputs: InputSet,
        compute: Callable[[Any], dict[str, torch.Tensor]],
        rows: Rows | None = None,
        watch: Watch | None = None,
    ) -> tuple[GrowingTables, np.ndarray]:
        """Return the tables that `compute` makes of the batches, and the labels, in the set's own order."""
        count = inputs.count if rows is None else len(rows)
        gathered, places, labels = GrowingTables(count or 0), [], []
        with self.running(), progress_bar(f"Running the model on {inputs.name}", count) as progress:
            for batch in self.batches(inputs, rows, watch):
                gathered.add(len(batch.rows), compute(batch.inputs))
                places.append(batch.rows)
                labels.append(batch.labels)
                progress.update(len(batch.rows))
        order = np.argsort(np.concatenate(places))
        if (np.diff(order) < 0).any():
            for table in gathered.tables.values():
                table.copy_(table[order])
        return gathered, np.concatenate(labels)[order]

    @contextmanager
    def running(self) -> Iterator[None]:
        """Inference, in full precision. Afterwards the model is as it was."""
        modes = nullcontext() if self.keeps_modes else evaluating(self.network)
        with modes, torch.no_grad(), full_precision(self.device):
            yield

    @cached_property
    def _dtype(self) -> torch.dtype:
        tensors = chain(self.network.parameters(), self.network.buffers())
        return next((tensor.dtype for tensor in tensors if tensor.is_floating_point()), torch.float32)

    @contextmanager
    def _keeping_buffers(self) -> Iterator[None]:
        """Evaluation mode does not reach a model that was exported in training mode."""
        buffers = [(buffer, buffer.clone()) for buffer in self.network.buffers()]
        yield
        if not all(buffer.allclose(kept, 0, 0, equal_nan=True) for buffer, kept in buffers):
            for buffer, kept in buffers:
                buffer.copy_(kept)
            raise InputError(
                "The model changes its buffers as it runs, as batch norm does in training. "
                "Export it in evaluation mode."
            )


def spread_rows(count: int) -> np.ndarray:
    """A few rows, from the first to the last."""
    return np.unique(np.linspace(0, count - 1, SAMPLE_ROWS).astype(int))


def _sample(inputs: InputSet) -> InputSet:
    if not inputs.is_stored:
        read, labels = zip(*islice(inputs.read(), SAMPLE_ROWS), strict=True)
        return InputSet(list(read), labels, inputs.kind, class_names=inputs.class_names)
    rows = spread_rows(len(inputs))
    if inputs.kind == "text":  # from the shortest to the longest, so that some are padded
        rows = np.argsort([len(text) for text in inputs.inputs], kind="stable")[rows]
    return inputs.take(rows)


def _differ(first: Outputs, second: Outputs, share: float) -> bool:
    """False where a score is NaN, which has a message of its own later on."""
    return bool(np.abs(first.scores - second.scores).max() > share * np.abs(first.scores).max())
