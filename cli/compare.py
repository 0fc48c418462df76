"""`adequacy compare`"""

from itertools import pairwise
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

from . import options
from .outcome import Outcome

FILE_HELP = "A table of predictions (CSV or Parquet), or a saved trace."
FILE_LISTS = ("--reseed", "--new-reseed", "--noise-from")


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


def _files(meaning: str) -> Any:
    return Option(metavar="FILE ...", help=meaning)


def compare(
    old: Annotated[str, Argument(help=f"The old model's answers. {FILE_HELP}")],
    new: Annotated[str, Argument(help="The new model's answers on the same test set.")],
    metric: options.Metric = None,
    reseed: Annotated[list[str] | None, _files("The old recipe, trained again with other seeds.")] = None,
    new_reseed: Annotated[list[str] | None, _files("The new recipe, trained again.")] = None,
    noise_from: Annotated[
        list[str] | None, _files("Runs of an earlier recipe, which lend their spread.")
    ] = None,
    margin: Annotated[
        float, Option(help="The loss that you accept, in the metric's units: 0.01 is a point.")
    ] = 0,
    level: Annotated[float, Option(help="The rate of false alarms, from 0.01 up.")] = 0.05,
    not_retrained: Annotated[
        bool, Option("--not-retrained", help="NEW is OLD exported or quantised, so nothing excuses a loss.")
    ] = False,
    groups: options.Groups = None,
    slices: Annotated[
        list[str] | None,
        Option(
            metavar="A,B",
            help="Columns whose values are checked as the classes are. "
            "Default: those of numbers or of few values that both files share. For none, pass ''.",
        ),
    ] = None,
    threshold: options.Threshold = None,
    positive: options.Positive = None,
    weights: options.WeightColumn = None,
    lower_is_better: options.LowerIsBetter = False,
    shared: Annotated[bool, Option("--shared", help="Compare only the ids that all the files have.")] = False,
    cleaned: Annotated[
        str | None,
        Option(metavar="FILE", help="The cleaned list of `assess --out`: use the rows that it keeps."),
    ] = None,
    max_changed: Annotated[
        float | None,
        Option(metavar="SHARE", help="Exit 1 if more of the answers changed. It needs no labels."),
    ] = None,
    to_label: Annotated[
        int | None, Option(metavar="N", min=1, help="Write N inputs on which the models disagree to --out.")
    ] = None,
    labels: Annotated[str | None, Option(metavar="FILE", help="That file, with labels filled in.")] = None,
    label_column: options.LabelColumn = None,
    prediction_column: options.PredictionColumn = None,
    score_column: options.ScoreColumn = None,
    id_column: options.IdColumn = None,
    text_column: options.TextColumn = None,
    classes: options.Classes = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> Outcome:
    """Tell whether a new model is worse, better or within the noise of retraining. Exits 1 if it is worse."""
    from ..assessment.file_comparison import Files, Question, compare_files
    from ..assessment.label_queue import QUEUE_FILE
    from ..data.class_lists import class_list
    from ..data.errors import InputError
    from ..data.output_folder import OutputFolder
    from ..data.readers.answer_columns import Columns
    from ..data.readers.answer_tables import Reading
    from ..reports import comparison as report

    if to_label and not out:
        raise InputError(f"--to-label needs --out, the folder to write {QUEUE_FILE} into.")
    files = Files(old, new, reseed or (), new_reseed or (), noise_from or (), cleaned, labels)
    names = [*report.FILES, QUEUE_FILE] if to_label else report.FILES
    folder = out and OutputFolder(out, "compare", names, [*files.tables, labels])
    columns = Columns(label_column, prediction_column, score_column, id_column, text_column)
    question = Question(
        metric=metric,
        lower_is_better=lower_is_better,
        threshold=options.thresholds(threshold),
        weights=weights,
        margin=margin,
        level=level,
        retrained=not not_retrained,
        groups=groups,
        slices=None if slices is None else options.names(",".join(slices)),
        shared_only=shared,
        max_changed=max_changed,
        to_label=to_label,
    )
    known = None if classes is None else class_list(classes)
    result = compare_files(files, Reading(columns=columns, known=known, positive=positive), question)
    page = folder and report.write(result, f"{new} against {old}", folder)
    return Outcome(result.to_dict() if as_json else {}, lambda: report.show(result, page), result.passed)
