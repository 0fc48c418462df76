"""Print to the terminal. Nothing that passes through here is read as markup or as an escape sequence."""

from collections.abc import Iterable

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from .text import one_line


def say(text: str = "", style: str = "") -> None:
    """Print one line. Line breaks at its ends leave empty lines, and those inside it are spelled out."""
    line = text.strip("\n")
    Console().print(Text(text.replace(line, one_line(line), 1), style=style), soft_wrap=True)


def say_section(title: str, lines: Iterable[str]) -> None:
    say(title, "bold")
    for line in lines:
        say(f"  {line}")


def show_table(title: str, cells: pd.DataFrame) -> None:
    """`cells` are already text. The first column names the rows."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in cells.columns:
        table.add_column(Text(one_line(column)), overflow="fold")
    for row in cells.itertuples(index=False):
        table.add_row(*(Text(one_line(cell)) for cell in row))
    say(f"\n{title}", "bold")
    console = Console()
    if not console.is_terminal:
        console.width = 200  # a log or a pipe has no right edge to fold at
    console.print(table)
