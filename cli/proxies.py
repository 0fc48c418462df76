"""`adequacy proxies` and `adequacy benchmark`"""

from typing import Annotated

from typer import Argument, BadParameter, Option

from . import options
from .outcome import Outcome


def proxies(as_json: options.Json = False) -> Outcome:
    """Say which proxy to use for each kind of model, how well it does, and what it costs."""
    from ..reports.proxies import show_choices
    from ..studies.proxy_choice import proxy_choices

    choices = proxy_choices()
    return Outcome({"choices": choices}, lambda: show_choices(choices))


def benchmark(
    proxies: Annotated[str, Argument(metavar="FILE.py:NAME", help="Your proxy, or several with commas.")],
    recordings: Annotated[
        str | None,
        Option(metavar="A,B", help="Use these, and download their data. Default: those whose data you have."),
    ] = None,
    score: Annotated[
        str, Option(help="The mutation score: detection, disagreement, classes or statistical.")
    ] = "detection",
    device: options.Device = None,
    as_json: options.Json = False,
) -> Outcome:
    """Rank your own proxy among the built-in ones, against recorded mutants. It trains no mutant."""
    from ..proxies.registry import chosen_proxies

    if not (names := options.names(proxies)):
        raise BadParameter("Name a proxy, such as mine.py:lead.")
    chosen = chosen_proxies(names)
    from ..reports.proxies import show_benchmark
    from ..studies import benchmark_proxies

    found = benchmark_proxies(chosen, options.names(recordings), score=score.lower(), device=device)
    return Outcome(found.to_dict(), lambda: show_benchmark(found))
