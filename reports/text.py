"""Numbers and users' text, as they are shown."""

import math
import re
from collections.abc import Sequence

UNDEFINED = "–"
CONTROL_CHARACTERS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object) -> str:
    """Spell out the characters that a terminal would obey."""
    return CONTROL_CHARACTERS.sub(lambda found: ascii(found[0])[1:-1], str(text))


def one_line(text: object) -> str:
    """As `plain`, and a line break in a name starts no line."""
    return plain(text).replace("\n", "\\n")


def number(value: float | None, style: str = ".4g") -> str:
    return UNDEFINED if value is None or math.isnan(value) else format(value, f"z{style}")


def with_interval(value: float | None, interval: Sequence[float] | None, style: str = ".4g") -> str:
    shown = number(value, style)
    return f"{shown} [{number(interval[0], style)}, {number(interval[1], style)}]" if interval else shown


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.3g} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
