"""`adequacy validate`"""

from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from . import options
from .outcome import Outcome


def validate(
    train: options.Train,
    images: Annotated[str, Option(metavar="SET", help="The images to judge, with their labels.")],
    seeds: Annotated[
        str | None,
        Option(
            metavar="SET", help="What they were made from: by their seed_row column, or else row for row."
        ),
    ] = None,
    to_label: Annotated[
        int | None, Option(min=1, help="Write this many of the most doubtful images for a person to label.")
    ] = None,
    labels: Annotated[
        str | None, Option(metavar="FILE", help="That to_label.csv, filled in. It overrules the check.")
    ] = None,
    embedding: options.Embedding = None,
    device: options.Device = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> Outcome:
    """Ask whether images are like the training data and still show their label."""
    from dataclasses import asdict, replace

    from ..assessment.label_queue import QUEUE_FILE, read_queue
    from ..corner_cases import ValidityCheck
    from ..corner_cases.validity import review
    from ..corner_cases.validity.closeness import seeds_of
    from ..data import load_set
    from ..data.output_folder import OutputFolder
    from ..reports import corner_cases as report

    if to_label and (labels or not out):
        raise BadParameter("--to-label needs --out, and a run of its own before the one with --labels.")
    sets = [Path(each).resolve() for each in (train, images, seeds) if each]
    if to_label and out and any(map(out.resolve().is_relative_to, sets)):
        raise BadParameter("--out is in an input folder, where the pictures to label would read as a class.")
    folder = out and OutputFolder(out, "validate", report.VERDICT_FILES, [train, images, seeds, labels])
    # The queue has an owner of its own, so that it outlasts a look at the labels that were given so far.
    queue = OutputFolder(out, "validate --to-label", [QUEUE_FILE]) if out and to_label else None
    training = load_set(train)
    judged = load_set(images, like=training)
    seed_set = load_set(seeds, like=training) if seeds else None
    seed_pixels = seeds_of(judged, seed_set) if seed_set else None
    editions = {"train": training.edition, "images": judged.edition, "seeds": seed_set and seed_set.edition}
    classes = (*judged.names_of(range(max(training.labels.max(), judged.labels.max()) + 1)), review.UNCLEAR)
    given = read_queue(labels, review.image_ids(judged), classes, all_classes_known=True) if labels else None
    check = ValidityCheck.fit(training, device, embedding=embedding)
    verdicts = check(judged, seed_pixels)
    if given is not None:
        verdicts = review.reviewed(verdicts, judged, given)
    if queue and to_label:
        verdicts = replace(
            verdicts, notes=(*verdicts.notes, report.write_queue(judged, verdicts, to_label, queue))
        )
    page = report.write_verdicts(judged, seed_pixels, verdicts, editions, folder) if folder else None
    data = {str(name): answers.tolist() for name, answers in verdicts.table().items()}
    facts = {"notes": verdicts.notes, "calibration": asdict(check.calibration)}
    return Outcome(data | facts | editions, lambda: report.show_verdicts(judged, verdicts, page))
