"""`adequacy compare`"""

from itertools import pairwise
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

from . import options
from .outcome import Outcome

FILE_HELP = "A table of predictions (CSV or Parquet), or a saved trace."
FILE_LISTS = ("--reseed",)


class FileLists(TyperCommand):
    """Lets several files follow one option, as a shell's pattern gives them, once OLD and NEW have come."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with_value = {
            name for each in self.params if not getattr(each, "is_flag", True) for name in each.opts
        }
        spelled, models, option, is_clear = [], 0, None, True
        for before, word in pairwise(["", *args]):
            if word.startswith("-") and before not in with_value:
                option = word.partition("=")[0]
                is_clear = is_clear and (models >= 2 or option not in FILE_LISTS)
            elif before not in with_value and (models := models + 1) > 2:
                if option not in FILE_LISTS or not is_clear:
                    ctx.fail(f"Name OLD and NEW first. If {word} is a reseed, put --reseed before it.")
                spelled.append(option)
            spelled.append(word)
        return super().parse_args(ctx, spelled)


def compare(
    old: Annotated[str, Argument(help=f"The old model's answers. {FILE_HELP}")],
    new: Annotated[str, Argument(help="The new model's answers on the same test set.")],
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
    label_column: Annotated[str | None, Option(metavar="COLUMN", help="The true classes or values.")] = None,
    prediction_column: Annotated[str | None, Option(metavar="COLUMN", help="The served answers.")] = None,
    score_column: Annotated[
        str | None, Option(metavar="COLUMN", help="The positive class's score, or each input's own.")
    ] = None,
    id_column: Annotated[str | None, Option(metavar="COLUMN", help="The key that pairs the rows.")] = None,
    classes: Annotated[
        str | None, Option(metavar="A,B|FILE", help="The class names, in the order of their numbers.")
    ] = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> Outcome:
    """Tell whether a new model is worse, better or within the noise of retraining. Exits 1 if it is worse."""
    from ..assessment.file_comparison import compare_files
    from ..data.class_lists import class_list
    from ..data.output_folder import OutputFolder
    from ..data.readers.answer_columns import Columns
    from ..data.readers.answer_tables import Reading
    from ..reports import comparison as report

    reseeds = reseed or []
    folder = out and OutputFolder(out, "compare", report.FILES, [old, new, *reseeds, cleaned])
    result = compare_files(
        old,
        new,
        reseeds,
        reading=Reading(
            "classes",
            Columns(label_column, prediction_column, score_column, id_column),
            None if classes is None else class_list(classes),
        ),
        groups=groups,
        slices=None if slices is None else options.names(",".join(slices)),
        retrained=not not_retrained,
        cleaned=cleaned,
    )
    page = folder and report.write(result, f"{new} against {old}", folder)
    return Outcome(
        result.to_dict() if as_json else {}, lambda: report.show(result, page), result.verdict != "worse"
    )
