import ast
import graphlib
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ORDER = ["data", "decisions", "models", "proxies", "cleaning", "corner_cases", "mutation", "execution"]
ORDER += ["studies", "assessment", "gate", "reports", "cli"]
SOURCES = [path.relative_to(ROOT) for folder in ORDER for path in (ROOT / folder).rglob("*.py")]


def imports(source):
    """Each name that it takes from the package, with the file that has it."""
    for node in ast.walk(ast.parse((ROOT / source).read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = Path(*source.parts[: -node.level], *(node.module or "").split("."))
            for name in node.names:
                files = (base / f"{name.name}.py", base / name.name / "__init__.py", Path(f"{base}.py"))
                yield name.name, next((f for f in files if (ROOT / f).exists()), base / "__init__.py")
        elif isinstance(node, ast.ImportFrom):
            assert not node.module.startswith("adequacy"), f"{source} must import relatively"


EDGES = [(source, name, file) for source in SOURCES for name, file in imports(source) if file in SOURCES]


def test_a_folder_imports_only_from_those_above_it():
    edges = {(source.parts[0], file.parts[0]) for source, _, file in EDGES}
    assert ("cli", "studies") in edges
    assert [edge for edge in edges if ORDER.index(edge[1]) > ORDER.index(edge[0])] == []


def test_no_private_name_crosses_a_folder():
    assert [edge for edge in EDGES if edge[1][0] == "_" and edge[0].parts[0] != edge[2].parts[0]] == []


def test_no_import_runs_in_a_circle():
    graph = {source: {file for each, _, file in EDGES if each == source} for source in SOURCES}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(SOURCES)


def test_every_folder_is_packaged():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert {".".join(["adequacy", *source.parent.parts]) for source in SOURCES} <= set(listed)


def test_the_light_package_is_the_whole_less_its_heavy_dependencies():
    whole, lite = (tomllib.loads((ROOT / each / "pyproject.toml").read_text()) for each in (".", "lite"))
    heavy = ("albumentations", "cloudpickle", "loky", "opencv", "torch")
    light = [each for each in whole["project"]["dependencies"] if not each.startswith(heavy)]
    assert [each.partition(",<")[0] for each in lite["project"]["dependencies"]] == light
    assert lite["tool"]["setuptools"] == whole["tool"]["setuptools"] | {"package-dir": {"adequacy": ".."}}


def run_without(modules, code):
    blocked = f"import sys; sys.modules.update(dict.fromkeys({modules!r}))\n"
    return subprocess.run([sys.executable, "-c", blocked + code], capture_output=True, text=True)


def test_help_needs_no_torch():
    result = run_without(["torch", "pandas"], "from adequacy.cli import main; main(['--help'])")
    assert result.returncode == 0, result.stderr
    assert all(name in result.stdout for name in ("demo", "assess", "corner-cases", "validate", "select"))


def test_decisions_need_no_torch():
    result = run_without(["torch"], "from adequacy import compare; compare([0, 1] * 20, *[[0, 1] * 20] * 2)")
    assert result.returncode == 0, result.stderr


def test_sets_are_read_without_the_heavy_libraries():
    code = "from adequacy.data import load_set, open_set; import pandas as pd; load_set('digits:test')\n"
    code += "open_set(pd.DataFrame({'age': [1, 2], 'label': ['a', 'b']}))\n"
    code += "assert not {'torch', 'torchvision', 'cv2', 'albumentations'} & sys.modules.keys()"
    result = run_without([], code)
    assert result.returncode == 0, result.stderr


def test_the_core_imports_on_a_bare_gpu_host():
    code = "import adequacy.data, adequacy.models, adequacy.proxies, adequacy.mutation"
    result = run_without(["albumentations", "pydantic", "cv2"], code)
    assert result.returncode == 0, result.stderr
