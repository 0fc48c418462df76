"""`adequacy validate`"""

from typing import Annotated

from typer import Option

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
    embedding: options.Embedding = None,
    device: options.Device = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> Outcome:
    """Ask whether images are like the training data and still show their label."""
    from dataclasses import asdict

    from ..corner_cases import ValidityCheck
    from ..corner_cases.validity.closeness import seeds_of
    from ..data import load_set
    from ..data.output_folder import OutputFolder
    from ..reports import corner_cases as report

    folder = out and OutputFolder(out, "validate", report.VERDICT_FILES, [train, images, seeds])
    training = load_set(train)
    judged = load_set(images, like=training)
    seed_set = load_set(seeds, like=training) if seeds else None
    seed_pixels = seeds_of(judged, seed_set) if seed_set else None
    editions = {"train": training.edition, "images": judged.edition, "seeds": seed_set and seed_set.edition}
    check = ValidityCheck.fit(training, device, embedding=embedding)
    verdicts = check(judged, seed_pixels)
    page = report.write_verdicts(judged, seed_pixels, verdicts, editions, folder) if folder else None
    data = {str(name): answers.tolist() for name, answers in verdicts.table().items()}
    facts = {"notes": verdicts.notes, "calibration": asdict(check.calibration)}
    return Outcome(data | facts | editions, lambda: report.show_verdicts(judged, verdicts, page))
