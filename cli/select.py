"""`adequacy select`"""

from typing import Annotated

from typer import Argument, Option

from . import options
from .outcome import Outcome


def select(
    study: Annotated[
        str, Argument(metavar="DIR|PRESET", help="A finished study's folder, or a recorded study.")
    ],
    inputs: Annotated[int, Option(min=1, help="The most test inputs to keep.")] = 100,
    seconds: Annotated[
        float | None, Option(min=0, help="The most training time for the operators kept. Default: no limit.")
    ] = None,
    score: Annotated[
        str, Option(help="The mutation score: detection, statistical, deepcrime, classes or disagreement.")
    ] = "detection",
    clean_only: Annotated[
        bool, Option("--clean-only", help="Choose no corrupted image for classes or disagreement either.")
    ] = False,
    seed: options.Seed = 0,
    out: options.Out = None,
    as_json: options.Json = False,
) -> Outcome:
    """Pick the operators and test inputs that best tell faults from harmless retrainings."""
    owner = options.request("select", locals())
    from ..data.json_values import jsonable
    from ..data.output_folder import OutputFolder
    from ..reports.selection import show
    from ..studies import load_study
    from ..studies.selected_set import FILES, select_from

    loaded = load_study(study)
    out = out or options.default_out(f"{loaded.name}-selected-{inputs}")
    folder = OutputFolder(out, owner, FILES)
    selection = select_from(
        loaded, folder, score=score, inputs=inputs, seconds=seconds, clean_only=clean_only, seed=seed
    )
    return Outcome(
        jsonable(vars(selection))
        | {"score": score, "set": str(out), "edition": loaded.info["test"]["edition"]},
        lambda: show(selection, score, out),
    )
