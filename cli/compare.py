"""`adequacy compare`"""

from typing import Annotated

from typer import Argument, Option

from . import options
from .outcome import Outcome

FILE_HELP = "A table of predictions (CSV or Parquet), or a saved trace."


def compare(
    old: Annotated[str, Argument(help=f"The old model's answers. {FILE_HELP}")],
    new: Annotated[str, Argument(help="The new model's answers on the same test set.")],
    more_reseeds: Annotated[list[str] | None, Argument(hidden=True, metavar="")] = None,
    reseed: Annotated[
        list[str] | None,
        Option(metavar="FILE ...", help="The answers of the old recipe, trained again with other seeds."),
    ] = None,
    groups: Annotated[
        str | None, Option(metavar="COLUMN", help="Count the patients, tracks or the like, and not the rows.")
    ] = None,
    slices: Annotated[
        list[str] | None,
        Option(
            metavar="A,B",
            help="Columns whose values are checked as the classes are. "
            "Default: those with few values that both files share. For none, pass ''.",
        ),
    ] = None,
    not_retrained: Annotated[
        bool,
        Option("--not-retrained", help="NEW is OLD exported or quantised: use the stricter paired test."),
    ] = False,
    cleaned: Annotated[
        str | None,
        Option(metavar="FILE", help="The cleaned list of `assess --out`: use the rows that it keeps."),
    ] = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> Outcome:
    """Tell whether a new model is worse, better or within the noise of retraining. Exits 1 if it is worse."""
    from ..assessment.file_comparison import compare_files
    from ..data.errors import InputError
    from ..data.output_folder import OutputFolder
    from ..reports import comparison as report

    if more_reseeds and not reseed:
        raise InputError(
            f"Compare takes two files. If {more_reseeds[0]} is a reseed, put --reseed before it."
        )
    reseeds = [*(reseed or ()), *(more_reseeds or ())]
    folder = out and OutputFolder(out, "compare", report.FILES, [old, new, *reseeds, cleaned])
    result = compare_files(
        old,
        new,
        reseeds,
        groups=groups,
        slices=None if slices is None else options.names(",".join(slices)),
        retrained=not not_retrained,
        cleaned=cleaned,
    )
    page = folder and report.write(result, f"{new} against {old}", folder)
    return Outcome(
        result.to_dict() if as_json else {}, lambda: report.show(result, page), result.verdict != "worse"
    )
