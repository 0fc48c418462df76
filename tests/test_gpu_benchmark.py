"""The GPU path, on a simulated device. As a script, this is the process in which that device exists."""

import runpy
import subprocess
import sys
from pathlib import Path

BENCHMARKS = Path(__file__).resolve().parents[1] / "benchmarks"
ABSENT_ON_A_GPU_HOST = ["albumentations", "pydantic", "loky", "distributed", "fairlearn"]


def test_a_second_device_gives_the_cpus_results(tmp_path):
    result = subprocess.run([sys.executable, __file__], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    checks = ["ResNet-18: logits", "forecast_", "frozen layers", "own training", "timm's ResNet, last block"]
    assert [name for name in checks if f"ok    {name}" not in result.stdout] == []
    assert "time  dsa" in result.stdout


def run_the_benchmark_on_a_bare_host(device):
    sys.modules.update(dict.fromkeys(ABSENT_ON_A_GPU_HOST))
    sys.path.append(str(BENCHMARKS))
    sys.argv[1:] = ["--device", device, "--small"]
    try:
        runpy.run_path(str(BENCHMARKS / "gpu.py"), run_name="__main__")
    except SystemExit as stop:
        assert not stop.code
    for name in ABSENT_ON_A_GPU_HOST:
        del sys.modules[name]


def accuracy_in_a_study_with_frozen_layers(device):
    import torch
    from torch import nn

    from adequacy.models import Recipe
    from adequacy.studies import StudySettings, run_study

    def network():
        frozen = nn.Linear(49, 49, bias=False).requires_grad_(False)
        frozen.weight.copy_(torch.eye(49))
        return nn.Sequential(nn.AvgPool2d(4), nn.Flatten(), frozen, nn.ReLU(), nn.Linear(49, 10))

    small = {"instances": 2, "originals": 4, "sets": 8, "resamples": 10, "corner_cases": 0, "corruptions": ()}
    settings = StudySettings(
        name="frozen",
        train="digits:train",
        test="digits:test",
        network=network,
        recipe=Recipe(epochs=5, learning_rate=0.2),
        mutants=("change_labels=0.5", "delete_data=0.6"),
        proxies=("lscd", "nc"),
        **small,
    )
    study = run_study(settings, device, workers=0, device=device)
    assert "computed once" in study.info["shortcuts"][0]
    assert not study.table.with_status("failed")
    return min(study.info["accuracy"])


if __name__ == "__main__":
    import os

    import pytest
    import simulated_device
    import torch

    simulated_device.install()
    with pytest.raises(RuntimeError, match="two devices"):
        torch.ones(2) + torch.ones(2, device=simulated_device.NAME)
    run_the_benchmark_on_a_bare_host(simulated_device.NAME)
    os.environ["ADEQUACY_CACHE"] = "cache"
    for name in ("cpu", simulated_device.NAME):
        simulated_device.counts.clear()
        assert accuracy_in_a_study_with_frozen_layers(name) > 0.8
        assert bool(simulated_device.counts) == (name != "cpu"), (
            "a study on the CPU must not start the device"
        )
