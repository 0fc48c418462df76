"""One file for each kind of check. Each takes a trial, and yields those that the settings ask for."""

from collections.abc import Iterator

from ..results import Check
from ..trial import Trial
from .comparison import check_comparison
from .fairness import check_fairness
from .relations import check_relations
from .slices import check_slices
from .stability import check_outputs, check_repeatability


def shared_checks(trial: Trial) -> Iterator[Check]:
    """The checks that the artifact and its mutants share: lazily, and the cheapest first."""
    yield check_outputs(trial)
    for check in (
        check_comparison,
        check_slices,
        check_fairness,
        check_repeatability,
        check_relations,
    ):
        yield from check(trial)
