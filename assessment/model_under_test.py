"""The user's model, set up for the sets of one assessment. This is the only part of it that needs torch."""

from collections.abc import Sequence

from ..data import InputError, InputSet
from ..data.checks import Finding
from ..data.traced_sets import TracedSet
from ..models import Tracer
from ..models.streaming import answers_vary, is_random, trace_cached, trace_set
from . import checks
from .sets import Found


class ModelUnderTest:
    """The first set of pictures, normally the training set, gives the others their size and channels."""

    def __init__(self, tracer: Tracer, found: Sequence[Found]) -> None:
        sets, steps = [each for each in found if isinstance(each, InputSet)], tracer.preprocessing
        kinds = {each.kind: each for each in reversed(sets)}
        if len(kinds) > 1 and not (steps.transform and "tensor" in kinds):
            holds = ", ".join(f"{each.name} has {kind}s" for kind, each in kinds.items())
            raise InputError(
                f"The sets differ in kind: {holds}. "
                "For ready tensors beside pictures, pass the `transform` that makes them from a PIL image."
            )
        if (steps.size and "image" not in kinds) or (steps.transform and not kinds.keys() - {"tensor"}):
            raise InputError("A size or a transform is for pictures, and no set here has any. Leave it out.")
        if "image" in kinds:
            tracer.preprocessing = steps.settled_by(kinds["image"])
        self.tracer = tracer
        self.warnings = [checks.RANDOM_MODEL] if sets and answers_vary(tracer, sets[0]) else []

    def trace(self, inputs: InputSet, *, cached: bool = False) -> TracedSet:
        return (trace_cached if cached else trace_set)(self.tracer, inputs)

    def input_warnings(self, *sets: TracedSet | None) -> list[Finding]:
        inputs = [each.inputs for each in sets if each and each.inputs is not None]
        return checks.random_input_warnings([each.name for each in inputs if is_random(self.tracer, each)])
