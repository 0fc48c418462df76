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
    say(f"Operators: {', '.join(selection.operators)}")
    say(f"Training time: {duration(selection.seconds)} of {duration(selection.total_seconds)}")
    columns = {"kept": "its operators only", "all_operators": "every operator", "control": "control"}
    rows = [
        (ROWS[name], *(f"{scores[key]:.3f}" for key in columns)) for name, scores in selection.scores.items()
    ]
    cells = pd.DataFrame(rows, columns=["pick", *columns.values()])
    show_table("The classes score that is kept, on instances that were not selected on", cells)
    say(
        f"\nOn the instances that it was selected on, it keeps {selection.score_when_selecting:.3f}.",
        "dim",
    )
    say(f"The {len(selection.rows):,} inputs: {images}")
