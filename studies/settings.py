"""Everything that determines a correlation study."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import nn

from ..data.errors import InputError
from ..data.image_set import ImageSet
from ..models.recipe import Recipe
from ..mutation.subject import TrainFunction

# Raise this when the pool, the tracer, a proxy or the analysis changes what it computes. Studies then redo
# those steps, and keep their trainings.
ANALYSIS_VERSION = 1

# Mild and harsh settings of every operator that acts before training.
USUAL_MUTANTS = (
    *("change_labels=0.2", "change_labels=0.5", "delete_data=0.6", "delete_data=0.9"),
    *("unbalance_classes=0.8", "unbalance_classes=0.95", "add_noise=0.5", "overlap_classes=0.5"),
    *("learning_rate=0.1", "learning_rate=10", "epochs=0.5", "epochs=0.1", "batch_size=8", "optimiser=sgd"),
    *("loss=hinge", "weight_decay=0.01", "zero_gradients=never", "activation=tanh", "dropout=0.6"),
    *("remove_bias=all", "weight_init=large", "remove_batch_norm=all", "layer_width=0.5", "layer_width=0.25"),
)


@dataclass(frozen=True, kw_only=True)
class StudySettings:
    name: str
    train: str | ImageSet
    test: str | ImageSet
    network: Callable[[], nn.Module]
    recipe: Recipe | TrainFunction = Recipe()  # noqa: RUF009 (it is frozen)
    mutants: tuple[str, ...] = USUAL_MUTANTS
    instances: int = 5
    originals: int = 10
    seed: int = 0
    sets: int = 400  # test sets drawn for each scope
    resamples: int = 50  # bootstrap resamples behind each interval
    corner_cases: int = 500  # per guide, for the paper protocol; 0 leaves that protocol out
    minutes: float | None = None  # a time budget, which the number of instances and mutants is cut to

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
        if self.minutes is not None and not self.minutes > 0:
            raise InputError(f"minutes must be above 0, not {self.minutes}.")
