import subprocess
import sys
from pathlib import Path

BENCHMARKS = Path(__file__).resolve().parents[1] / "benchmarks"
ON_A_BARE_HOST = """
import runpy, sys
sys.modules.update(dict.fromkeys(["albumentations", "pydantic", "loky", "distributed", "fairlearn"]))
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


def test_it_runs_without_the_packages_that_a_gpu_host_lacks():
    command = [sys.executable, "-c", ON_A_BARE_HOST, BENCHMARKS / "gpu.py", "--device", "cpu", "--small"]
    result = subprocess.run(command, cwd=BENCHMARKS, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert all(line in result.stdout for line in ("ok    ResNet-18: logits", "ok    forecast_", "time  dsa"))
