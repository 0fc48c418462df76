"""Plant faults in adequacy's own decisive code, and count those that its tests catch.

python benchmarks/planted_faults.py [SEED]

A fault swaps one operator, or removes one `not` or minus. Each runs in a fork that imports the changed file.
"""

import ast
import importlib.machinery
import os
import random
import resource
import sys
from pathlib import Path

import pandas  # noqa: F401 (every fork then has the slow imports done)
import pytest
import scipy.stats  # noqa: F401
import torch._dynamo  # noqa: F401

ROOT, PER_AREA, MOST_SECONDS = Path(__file__).resolve().parents[1], 25, 200
AREAS = {  # the source files, and their tests
    "statistics": (
        "mutation/statistics.py studies/correlation.py",
        "mutation/test_statistics.py mutation/test_detection.py studies/test_correlation.py",
    ),
    "kill rules": (
        "mutation/kill_rules.py mutation/scores.py",
        "mutation/test_detection.py mutation/test_scores.py",
    ),
    "compare": (
        "decisions/verdicts.py decisions/power.py decisions/bounds.py decisions/runs.py",
        "decisions/test_runs.py decisions/test_comparison.py decisions/test_sensitivity.py",
    ),
    "gate": (
        "gate/checks/slices.py gate/checks/fairness.py gate/checks/stability.py gate/baseline.py",
        "gate/test_baseline.py gate/test_checks.py gate/test_kinds.py",
    ),
}
SWAPS = {
    ast.Add: ast.Sub,
    ast.Mult: ast.Div,
    ast.Lt: ast.Gt,
    ast.LtE: ast.GtE,
    ast.Eq: ast.NotEq,
    ast.And: ast.Or,
}
SWAPS |= {new: old for old, new in SWAPS.items()} | {ast.BitAnd: ast.BitOr}


def with_fault(file: str, place: int) -> tuple[ast.Module, str] | None:
    tree = ast.parse((ROOT / file).read_text())
    node = list(ast.walk(tree))[place]
    before = ast.unparse(node) if isinstance(node, ast.expr) else ""
    if isinstance(node, ast.Compare) and type(node.ops[0]) in SWAPS:
        node.ops[0] = SWAPS[type(node.ops[0])]()
    elif isinstance(node, ast.BinOp | ast.BoolOp) and type(node.op) in SWAPS:
        node.op = SWAPS[type(node.op)]()
    elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not | ast.USub):
        node.operand = ast.copy_location(ast.UnaryOp(node.op, node.operand), node)
    else:
        return None
    return tree, f"{file}:{node.lineno}: {before[:70]}"


def passes(tests: str, file: str = "", tree: ast.Module | None = None) -> bool:
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    loader = importlib.machinery.SourceFileLoader
    usual = loader.get_code
    loader.get_code = lambda self, name: (
        compile(tree, file, "exec") if tree and Path(self.path) == ROOT / file else usual(self, name)
    )
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS,) * 2)  # a busy machine must not pass for a hang
    os._exit(pytest.main(["-x", "--tb=no", *(str(ROOT / "tests" / each) for each in tests.split())]))


rng = random.Random(int(sys.argv[1]) if sys.argv[1:] else 0)
for area, (files, tests) in AREAS.items():
    if not passes(tests):
        sys.exit(f"The tests of {area} fail with no fault.")
    places = [
        (f, n) for f in files.split() for n, _ in enumerate(ast.walk(ast.parse((ROOT / f).read_text())))
    ]
    rng.shuffle(places)
    tried = missed = 0
    for file, place in places:
        if tried < PER_AREA and (fault := with_fault(file, place)):
            tried += 1
            if passes(tests, file, fault[0]):
                missed += 1
                print("  missed", fault[1], flush=True)
    print(f"{area}: {tried - missed} of {tried} caught", flush=True)
