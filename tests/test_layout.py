import ast
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ORDER = ["data", "models", "proxies", "corner_cases", "mutation", "studies", "gate", "reports", "cli"]
SOURCES = [path.relative_to(ROOT) for folder in ORDER for path in (ROOT / folder).rglob("*.py")]


def imported_folders(source):
    for node in ast.walk(ast.parse((ROOT / source).read_text())):
        if isinstance(node, ast.ImportFrom) and node.level == len(source.parts):
            yield from [node.module.split(".")[0]] if node.module else [name.name for name in node.names]
        elif isinstance(node, ast.ImportFrom) and not node.level:
            assert not node.module.startswith("adequacy"), f"{source} must import relatively"


def test_a_folder_imports_only_from_those_above_it():
    edges = {(source.parts[0], folder) for source in SOURCES for folder in imported_folders(source)}
    assert ("cli", "studies") in edges
    assert [edge for edge in edges if ORDER.index(edge[1]) > ORDER.index(edge[0])] == []


def test_every_folder_is_packaged():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert {".".join(["adequacy", *source.parent.parts]) for source in SOURCES} <= set(listed)


def run_without(modules, code):
    blocked = f"import sys; sys.modules.update(dict.fromkeys({modules!r}))\n"
    return subprocess.run([sys.executable, "-c", blocked + code], capture_output=True, text=True)


def test_help_needs_no_torch():
    result = run_without(["torch", "pandas"], "from adequacy.cli import main; main(['--help'])")
    assert result.returncode == 0, result.stderr
    assert all(name in result.stdout for name in ("demo", "assess", "corner-cases", "validate", "select"))


def test_the_core_imports_on_a_bare_gpu_host():
    code = "import adequacy.data, adequacy.models, adequacy.proxies, adequacy.mutation"
    result = run_without(["albumentations", "pydantic", "cv2"], code)
    assert result.returncode == 0, result.stderr
