"""`adequacy proxies` and `adequacy benchmark`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from . import options
from .outcome import Outcome


def proxies(as_json: options.Json = False) -> Outcome:
    """Say which proxy to use for each kind of model, and how well it does."""
    from ..reports.proxies import show_choices
    from ..studies.recordings import proxy_choices

    choices = proxy_choices()
    return Outcome({"choices": choices}, lambda: show_choices(choices))


def benchmark(
    proxies: Annotated[str, Argument(metavar="FILE.py:NAME", help="Your proxy, or several with commas.")],
    recordings: Annotated[
        str | None,
        Option(
            metavar="A,B",
            help="Recordings, such as mnist or paper-gtsrb, or folders of your own studies. "
            "Default: the recordings whose data you have.",
        ),
    ] = None,
    model: Annotated[
        str | None, Option(metavar="FILE.py:NAME", help="The network of your own study, if it has one.")
    ] = None,
    score: Annotated[
        str, Option(help="The mutation score: detection, disagreement, classes or statistical.")
    ] = "detection",
    out: Annotated[Path | None, Option(help="Write the tables, figures and paired tests here.")] = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> Outcome:
    """Rank your own proxy among the built-in ones, against recorded mutants. It trains no mutant."""
    from ..proxies.registry import chosen_proxies

    if not (names := options.names(proxies)):
        raise BadParameter("Name a proxy, such as mine.py:lead.")
    chosen = chosen_proxies(names)
    from ..data.output_folder import OutputFolder
    from ..models.loading import load_callable
    from ..reports.proxies import show_benchmark
    from ..reports.study import BENCHMARK_FILES, write_benchmark
    from ..studies import benchmark_proxies

    folder = OutputFolder(out, "benchmark", BENCHMARK_FILES) if out else None
    network = load_callable(model) if model else None
    found = benchmark_proxies(
        chosen, options.names(recordings), score=score.lower(), network=network, device=device
    )
    if folder:
        write_benchmark(found, folder)
    return Outcome(found.to_dict(), lambda: show_benchmark(found))
