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


def show(selection: Selection, score: str, out: Path) -> None:
    picked, random, whole = (selection.scores[name] for name in ROWS)
    say(
        f"The {len(selection.rows):,} selected inputs have a {score} score of {picked['all_operators']:.2f}, "
        f"and harmless retrainings reach {picked['control']:.2f} on them. A random pick has "
        f"{random['all_operators']:.2f}, and all the inputs have {whole['all_operators']:.2f}.",
        "bold",
    )
    say(f"The selected operators are {', '.join(selection.operators)}.")
    say(f"They train in {duration(selection.seconds)}, of {duration(selection.total_seconds)} for all.")
    caught, control = ("faults caught", "false alarms") if score == "detection" else (score, "harmless")
    columns = {"all_operators": caught, "control": control, "kept": "with its operators only"}
    rows = [
        (ROWS[name], *(f"{scores[key]:.3f}" for key in columns)) for name, scores in selection.scores.items()
    ]
    cells = pd.DataFrame(rows, columns=["pick", *columns.values()])
    show_table("Each operator is judged on a pick made without it, and by reseeds that did not pick", cells)
    say(f"\nOn the models that picked them, the score is {selection.score_when_selecting:.3f}.", "dim")
    say(f"The inputs are saved in {out}. Accuracy on them is no longer the accuracy in the field.")
