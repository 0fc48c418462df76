"""Everything that determines a correlation study."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..corner_cases.corruptions import Corruption
from ..data.errors import InputError
from ..data.input_set import InputSet
from ..models.recipe import Recipe
from ..mutation.subject import TrainFunction
from ..proxies.registry import ProxyLike

# Raise this when the pool, the tracer, a proxy or the analysis changes what it computes. Studies then redo
# those steps, and keep their trainings.
ANALYSIS_VERSION = 2

# Mild and harsh settings of every operator that acts before training.
USUAL_MUTANTS = (
    *("change_labels=0.2", "change_labels=0.5", "delete_data=0.6", "delete_data=0.9"),
    *("unbalance_classes=0.8", "unbalance_classes=0.95", "add_noise=0.5", "overlap_classes=0.5"),
    *("learning_rate=0.1", "learning_rate=10", "epochs=0.5", "epochs=0.1", "batch_size=8", "optimiser=sgd"),
    *("loss=hinge", "weight_decay=0.01", "zero_gradients=never", "activation=tanh", "dropout=0.6"),
    *("remove_bias=all", "weight_init=large", "remove_batch_norm=all", "layer_width=0.5", "layer_width=0.25"),
)
DATA_MUTANTS = (
    *("change_labels=0.05", "change_labels=0.2", "change_labels=0.5", "delete_data=0.3", "delete_data=0.6"),
    *("delete_data=0.9", "unbalance_classes=0.5", "unbalance_classes=0.8", "overlap_classes=0.5"),
)
# Faults in a pretrained network itself wreck it, so these leave it alone.
FINE_TUNING_MUTANTS = (
    *DATA_MUTANTS,
    *("learning_rate=0.3", "learning_rate=0.1", "learning_rate=10", "epochs=0.5", "epochs=0.25"),
    *("freeze=more", "skip_normalisation=training", "swap_channels=training", "other_resize=serving"),
    "truncate_texts",
)
ESTIMATOR_MUTANTS = (*DATA_MUTANTS, "add_noise", "drop_column", "swap_columns", "capacity", "hyperparameter")


@dataclass(frozen=True, kw_only=True)
class StudySettings:
    """The data, the model, the mutants and the analysis of a study."""

    name: str
    train: str | InputSet
    test: str | InputSet
    network: Callable[[], Any]  # builds a module or a scikit-learn estimator, or is a `FineTuning`
    recipe: Recipe | TrainFunction = Recipe()  # noqa: RUF009 (it is frozen)
    mutants: tuple[str, ...] = USUAL_MUTANTS
    instances: int = 5
    originals: int = 14
    seed: int = 0
    sets: int = 400  # test sets drawn for each scope
    resamples: int = 50  # bootstrap resamples behind each interval
    corner_cases: int = 0  # the size of each test set of the paper's protocol; 0 leaves that protocol out
    minutes: float | None = None  # a time budget, which the number of instances and mutants is cut to
    proxies: tuple[ProxyLike, ...] | None = None  # all the built-in ones; the free baselines are always added
    corruptions: tuple[Corruption, ...] | None = None  # of the pool; all the built-in ones
    # Preprocessing. Pictures become squares of `size`. A pretrained model brings its own values.
    size: int | None = None
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    label_column: str | None = None
    text_column: str | None = None
    guides: tuple[str, ...] = ("nc", "kmnc", "nbc", "lscd")  # each steers the search for one fuzzed set
    paper_only: bool = False  # leave out the selection protocol

    def __post_init__(self) -> None:
        limits = {
            "sets": (8, 100_000),
            "resamples": (10, 10_000),
            "corner_cases": (0, 100_000),
            "seed": (0, 2**29),
        }
        for name, (least, most) in limits.items():
            if not least <= getattr(self, name) <= most:
                raise InputError(f"{name} must be from {least} to {most:,}, not {getattr(self, name)}.")
        if self.size is not None and not 8 <= self.size <= 4096:
            raise InputError(f"size must be from 8 to 4,096, not {self.size}.")
        if self.paper_only and not self.corner_cases:
            raise InputError("The paper's protocol needs corner cases.")
        if self.minutes is not None and not self.minutes > 0:
            raise InputError(f"minutes must be above 0, not {self.minutes}.")
