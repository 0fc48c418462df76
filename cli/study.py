"""`adequacy study run`, `adequacy study report` and `adequacy demo`"""

import atexit
import gc
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from . import options
from .outcome import Outcome

if TYPE_CHECKING:
    from ..data.output_folder import OutputFolder
    from ..studies import Study

RECORDED = "digits, mnist, gtsrb, cifar10, flowers, banking77, adult, paper-mnist, paper-gtsrb, paper-cifar10"


def run(
    study: Annotated[
        str,
        Argument(
            metavar="PRESET|FILE.toml",
            help=f"Your own file, or one of {RECORDED}. svhn and paper-svhn exist, but have not been run.",
        ),
    ],
    out: options.Out = None,
    mutants: Annotated[
        str | None, Option(metavar="A,B=0.5", help="Operators, with or without a setting, or all.")
    ] = None,
    proxies: options.Proxies = None,
    instances: Annotated[int | None, Option(min=1, help="Seeded trainings of each mutant.")] = None,
    originals: Annotated[int | None, Option(min=2, help="Seeded trainings of the original.")] = None,
    seed: Annotated[int | None, Option(min=0)] = None,
    full: Annotated[bool, Option("--full", help="A preset's scale for GPUs.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the plan and an estimated time.")] = False,
    workers: options.Workers = None,
    scheduler: Annotated[str | None, Option(metavar="tcp://…", help="Train on this Dask cluster.")] = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> Outcome:
    """Train mutants, and measure which proxy tracks the mutation score. Run it again to resume."""
    from ..reports.study import report_folder, show_plan
    from ..studies import preset, run_study
    from ..studies.run import dry_run as planned
    from ..studies.settings_file import read_settings

    is_file = study.lower().endswith(".toml")
    if is_file and full:
        raise BadParameter("--full is for presets. A file says its own scale.")
    settings = read_settings(study) if is_file else preset(study.lower(), full)
    given = {
        "mutants": None if mutants is None else tuple(options.names(mutants) or ()),
        "proxies": None if proxies is None else tuple(options.names(proxies) or ()),
        "instances": instances,
        "originals": originals or (instances and max(instances, settings.originals)),
        "seed": seed,
    }
    settings = replace(settings, **{name: value for name, value in given.items() if value is not None})
    out = out or options.default_out(settings.name)
    if dry_run:
        plan = planned(settings, out, workers, scheduler, device)
        return Outcome(plan, lambda: show_plan(plan))
    folder = report_folder(out)
    return _reported(run_study(settings, out, workers=workers, scheduler=scheduler, device=device), folder)


def report(
    study: Annotated[str, Argument(metavar="PRESET|DIR", help=f"A study's folder, or one of {RECORDED}.")],
    out: options.Out = None,
    as_json: options.Json = False,
) -> Outcome:
    """Rebuild a finished study's tables, plots and page. It needs no data set."""
    from ..reports.study import report_folder
    from ..studies import load_study
    from ..studies.claims import judged_again

    loaded = judged_again(load_study(study))
    out = out or loaded.folder or options.default_out(f"{loaded.name}-recorded")
    folder = report_folder(out)
    if (out / "study.zip").is_file() and load_study(out).info["key"] != loaded.info["key"]:
        raise BadParameter(f"{out} holds another study. Choose another folder.")
    return _reported(loaded, folder)


def demo(
    out: options.Out = None,
    workers: options.Workers = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> Outcome:
    """Do the whole job on scikit-learn's digits: train, mutate, make corner cases, assess, correlate."""
    gc.set_threshold(100_000)  # its data is small, and collecting would mostly walk the imported libraries
    atexit.register(gc.freeze)  # saves two seconds; with a user's code, it would leave open files unwritten
    from ..assessment.demo import run_demo
    from ..reports import demo as pages
    from ..reports.study import report_folder

    out = out or options.default_out("demo")
    folder = report_folder(out)
    result = run_demo(out, workers, device)
    page = pages.write(result, folder)
    data = result.study.to_dict() | {"assessment": result.assessment.to_dict(), "report": str(page)}
    data["decisions"] = {name: each.to_dict(flips=0) for name, each in result.decisions.items()}
    return Outcome(data, lambda: pages.show(result, page))


def _reported(study: "Study", folder: "OutputFolder") -> Outcome:
    from ..reports import study as pages

    page = pages.write(study, folder)
    return Outcome(study.to_dict() | {"report": str(page)}, lambda: pages.show(study, page))
