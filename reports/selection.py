"""What `select` chose."""

from pathlib import Path

import pandas as pd

from ..mutation.selection import Selection
from .terminal import say, show_table
from .text import duration

ROWS = {
    "selected": "selected",
    "random": "random pick of equal size",
    "everything": "all operators and inputs",
}


def show(selection: Selection, images: Path) -> None:
    picked, random = (selection.scores[name]["kept"] for name in ("selected", "random"))
    say(
        f"The {len(selection.rows):,} selected inputs keep a mutation score of {picked:.2f}, "
        f"and a random pick keeps {random:.2f}.",
        "bold",
    )
    say(f"The selected operators are {', '.join(selection.operators)}.")
    say(f"They train in {duration(selection.seconds)}, of {duration(selection.total_seconds)} for all.")
    columns = {"kept": "its operators only", "all_operators": "every operator", "control": "control"}
    rows = [
        (ROWS[name], *(f"{scores[key]:.3f}" for key in columns)) for name, scores in selection.scores.items()
    ]
    cells = pd.DataFrame(rows, columns=["pick", *columns.values()])
    show_table("The classes score that is kept, on instances that were not selected on", cells)
    say(
        f"\nOn the instances that it was selected on, it keeps {selection.score_when_selecting:.3f}. "
        "The control is the score of harmless retrainings.",
        "dim",
    )
    say(f"The inputs are saved in {images}.")
