"""Programs written against a release keep working. As a script, this records the installed release."""

import importlib
import inspect
import json
from pathlib import Path

import pytest
import typer

from adequacy.cli.app import app

RELEASES = sorted((Path(__file__).parent / "samples").glob("interface-*.json"))
FOLDERS = ["data", "models", "proxies", "corner_cases", "mutation", "studies", "gate", "cli"]
REQUIRED = "(required)"


def parameters(function):
    def default(value):
        plain = value is None or isinstance(value, str | int | float | tuple)
        return REQUIRED if value is inspect.Parameter.empty else repr(value) if plain else "(an object)"

    found = inspect.signature(function).parameters.values()
    return [[each.name, each.kind.name, default(each.default)] for each in found]


def describe(value):
    """The parameters of a function, or of a class and each of its public members."""
    if not inspect.isclass(value):
        return {"()": parameters(value) if inspect.isfunction(value) else None}
    members = dict.fromkeys(getattr(value, "__dataclass_fields__", ()))
    for name, member in inspect.getmembers(value):
        members[name] = parameters(member) if inspect.isfunction(member) or inspect.ismethod(member) else None
    wanted = ("__init__", "__call__", "__len__")
    return {name: found for name, found in members.items() if name in wanted or name[0] != "_"}


def commands(command, path=()):
    if hasattr(command, "commands"):
        return {k: v for n, c in command.commands.items() for k, v in commands(c, (*path, n)).items()}
    flags = {
        flag: REQUIRED if each.required else repr(each.default)
        for each in command.params
        for flag in each.opts + each.secondary_opts
    }
    return {" ".join(path): flags}


def assert_compatible(old, new, where):
    now = {name: (place, kind, default) for place, (name, kind, default) in enumerate(new)}
    for place, (name, kind, default) in enumerate(old):
        assert name in now, f"{where} lost {name}"
        assert kind != "POSITIONAL_OR_KEYWORD" or now[name][:2] == (place, kind), f"{where} moved {name}"
        assert default in (REQUIRED, now[name][2]), f"{where} changed the default of {name}"
    added = [each for each in new if each[0] not in {name for name, *_ in old} and "VAR_" not in each[1]]
    assert all(default != REQUIRED for *_, default in added), f"{where} requires more"


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_names_and_arguments(release):
    for path, members in json.loads(release.read_text())["names"].items():
        module, _, name = path.rpartition(".")
        now = describe(getattr(importlib.import_module(module), name))
        for member, old in members.items():
            assert member in now, f"{path} lost {member}"
            if old is not None:
                assert_compatible(old, now[member], f"{path}.{member}")


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_commands_and_flags(release):
    now = commands(typer.main.get_command(app))
    for command, flags in json.loads(release.read_text())["commands"].items():
        for flag, default in flags.items():
            assert default in (REQUIRED, now[command][flag]), f"{command} changed the default of {flag}"
        assert all(flags.get(flag) == REQUIRED for flag in now[command] if now[command][flag] == REQUIRED)


if __name__ == "__main__":
    modules = [importlib.import_module(f"adequacy.{folder}") for folder in FOLDERS]
    names = {f"{m.__name__}.{name}": describe(getattr(m, name)) for m in modules for name in m.__all__}
    print(json.dumps({"names": names, "commands": commands(typer.main.get_command(app))}))
